//! AWS's credentials and regions, found as its own SDK finds them.

use std::time::{Duration, Instant, SystemTime};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use plumb_base::Environment;
use tokio::sync::Mutex;

use super::{Attempt, Location, causes};

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(300);
/// But not more often than this, for a source that has none fresher.
const PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Aws {
    pub region: Option<String>,
    /// The one that the URL, the environment or the profile gives.
    pub endpoint: Option<String>,
    pub anonymous: bool,
    fips: bool,
    dual_stack: bool,
    source: Option<SharedCredentialsProvider>,
    cached: Mutex<Option<(Credentials, Instant)>>,
}

impl Aws {
    /// Takes the options that all AWS URLs share. `service` is as in `AWS_ENDPOINT_URL_S3`.
    pub async fn configure(location: &mut Location, service: &str, variables: &Environment) -> Attempt<Self> {
        // These tune Go's SDK, and change nothing about where the data is.
        location.ignore(&[
            "awssdk",
            "rate_limiter_capacity",
            "request_checksum_calculation",
            "response_checksum_validation",
        ]);
        let scheme = if location.flag(&["disableSSL", "disable_https"])? { "http" } else { "https" };
        let tls = Provider::Rustls(CryptoMode::Ring);
        let http = aws_smithy_http_client::Builder::new().tls_provider(tls).build_https();
        let (region, profile) = (location.take("region"), location.take("profile"));
        let region = region.or(variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).map(str::to_owned));
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http.clone());
        if let Some(region) = region {
            loader = loader.region(Region::new(region));
        }
        if let Some(profile) = &profile {
            loader = loader.profile_name(profile);
        } else if let Some((id, secret)) =
            variables.get("AWS_ACCESS_KEY_ID").zip(variables.get("AWS_SECRET_ACCESS_KEY"))
        {
            let token = variables.get("AWS_SESSION_TOKEN").map(str::to_owned);
            loader = loader.credentials_provider(Credentials::new(id, secret, token, None, "environment"));
        }
        let mut config = loader.load().await;
        if let Some(profile) = profile {
            // A profile in the URL outranks keys in the environment, which the default chain would prefer.
            let context =
                ProviderConfig::without_region().with_http_client(http).with_region(config.region().cloned());
            let source =
                ProfileFileCredentialsProvider::builder().configure(&context).profile_name(profile).build();
            config =
                config.into_builder().credentials_provider(SharedCredentialsProvider::new(source)).build();
        }
        let source = match location.take("role") {
            Some(role) => {
                let assumed =
                    AssumeRoleProvider::builder(role).session_name("plumb").configure(&config).build().await;
                Some(SharedCredentialsProvider::new(assumed))
            }
            None => config.credentials_provider(),
        };
        let inherited = variables.first(&[&format!("AWS_ENDPOINT_URL_{service}"), "AWS_ENDPOINT_URL"]);
        let endpoint = location.take("endpoint").or(inherited.or(config.endpoint_url()).map(str::to_owned));
        Ok(Self {
            region: config.region().map(ToString::to_string),
            endpoint: endpoint.map(|url| if url.contains("://") { url } else { format!("{scheme}://{url}") }),
            anonymous: location.flag(&["anonymous"])?,
            fips: location.flag(&["fips"])? || config.use_fips() == Some(true),
            dual_stack: location.flag(&["dualstack"])? || config.use_dual_stack() == Some(true),
            source,
            cached: Mutex::default(),
        })
    }

    /// The host of a service at AWS itself.
    pub fn host(&self, service: &str, region: &str) -> String {
        let fips = if self.fips { "-fips" } else { "" };
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match service {
            "s3" if self.dual_stack => format!("s3{fips}.dualstack.{region}.{domain}"),
            _ if self.dual_stack => format!("{service}{fips}.{region}.api.aws"),
            _ => format!("{service}{fips}.{region}.{domain}"),
        }
    }

    pub async fn credentials(&self) -> Attempt<Credentials> {
        let mut cached = self.cached.lock().await;
        if let Some((credentials, fetched)) = &*cached
            && (fetched.elapsed() < PAUSE
                || credentials.expiry().is_none_or(|end| end > SystemTime::now() + MARGIN))
        {
            return Ok(credentials.clone());
        }
        let source = self.source.as_ref().ok_or("no AWS credentials were found")?;
        let fresh = source
            .provide_credentials()
            .await
            .map_err(|error| format!("no AWS credentials: {}", causes(&error)))?;
        Ok(cached.insert((fresh, Instant::now())).0.clone())
    }
}
