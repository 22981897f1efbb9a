//! AWS's credentials, regions and endpoints, found as its SDK for Go finds them.

mod machine;
mod profiles;
mod sessions;
mod signature;
mod source;
mod sts;

use plumb_base::{Environment, http};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::Value as Json;

use self::profiles::Profiles;
pub use self::signature::{Credentials, sign};
use self::source::Source;
pub use self::sts::Role;
use crate::renewal::Renewing;
use crate::{Attempt, call, certificates, read_file};

/// The two names of a service.
#[derive(Clone, Copy)]
pub struct Service {
    /// As in its host, and in signatures.
    pub name: &'static str,
    /// As in `AWS_ENDPOINT_URL_S3`.
    pub id: &'static str,
}

impl Service {
    pub const KMS: Self = Self { name: "kms", id: "KMS" };
    pub const S3: Self = Self { name: "s3", id: "S3" };
    pub const SECRETS_MANAGER: Self = Self { name: "secretsmanager", id: "SECRETS_MANAGER" };
    pub const SSM: Self = Self { name: "ssm", id: "SSM" };
    const SIGN_IN: Self = Self { name: "signin", id: "SIGNIN" };
    const SSO: Self = Self { name: "portal.sso", id: "SSO" };
    const SSO_OIDC: Self = Self { name: "oidc", id: "SSO_OIDC" };
    const STS: Self = Self { name: "sts", id: "STS" };
}

/// What outranks the variables and the profile.
#[derive(Default)]
pub struct Options {
    pub region: Option<String>,
    pub profile: Option<String>,
    /// The ARN of a role to assume, with the credentials that are found.
    pub role: Option<String>,
    /// The URL of the service that is called. Those that give credentials keep their own.
    pub endpoint: Option<String>,
    pub fips: bool,
    pub dual_stack: bool,
}

/// One account's way to AWS.
pub struct Aws {
    environment: Environment,
    options: Options,
    profiles: Profiles,
    /// The name of the profile in use, which need not exist.
    profile: String,
    client: Client,
    credentials: Renewing<Credentials>,
}

impl Aws {
    /// Reads the profiles. Credentials are sought when they are first needed.
    pub fn new(environment: &Environment, options: Options) -> Attempt<Self> {
        let named = options.profile.as_deref().or(environment.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
        let (profiles, profile) = (Profiles::read(environment)?, named.unwrap_or("default").to_owned());
        let bundle = environment.get("AWS_CA_BUNDLE").or(profiles.get(&profile, "ca_bundle"));
        let client = client_builder(environment, bundle)?.build().map_err(http::describe)?;
        let (environment, credentials) = (environment.clone(), Renewing::new());
        Ok(Self { environment, options, profiles, profile, client, credentials })
    }

    /// It trusts `AWS_CA_BUNDLE`, and follows no redirect.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The variable `AWS_<KEY>`, or else that key of the profile.
    fn setting(&self, key: &str) -> Option<&str> {
        let variable = self.environment.get(&format!("AWS_{}", key.to_uppercase()));
        variable.or(self.profiles.get(&self.profile, key))
    }

    fn is_on(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The region that the options, the variables or the profile give.
    pub fn configured_region(&self) -> Option<&str> {
        let given = self.options.region.as_deref();
        given.or(self.environment.first(&["AWS_REGION", "AWS_DEFAULT_REGION"])).or(self.setting("region"))
    }

    /// [`Self::configured_region`], or else that of the instance that this runs on.
    pub async fn region(&self) -> Attempt<String> {
        match self.configured_region() {
            Some(region) => Ok(region.to_owned()),
            None => (self.instance_metadata("placement/region").await)
                .map_err(|_| "no AWS region is set; add `?region=` to the URL, or set AWS_REGION".into()),
        }
    }

    /// The server that stands in for AWS's own, if one is set.
    pub fn custom_endpoint(&self, service: Service) -> Option<&str> {
        self.options.endpoint.as_deref().or(self.configured_endpoint(service))
    }

    fn configured_endpoint(&self, Service { id, .. }: Service) -> Option<&str> {
        let by_variable = self.environment.first(&[&format!("AWS_ENDPOINT_URL_{id}"), "AWS_ENDPOINT_URL"]);
        let by_profile = || self.profiles.endpoint(&self.profile, &id.to_lowercase());
        by_variable.or_else(by_profile).filter(|_| !self.is_on("ignore_configured_endpoint_urls"))
    }

    /// The URL of a service at AWS itself.
    pub fn own_endpoint(&self, Service { name, .. }: Service, region: &str) -> Attempt<String> {
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{region:?} is not the name of a region"));
        }
        let partition = PARTITIONS.iter().find(|(start, ..)| region.starts_with(start));
        let (_, domain, dual_domain) = partition.unwrap_or(&("", "amazonaws.com", "api.aws"));
        let has_fips = !matches!(name, "portal.sso" | "oidc");
        let fips =
            if has_fips && (self.options.fips || self.is_on("use_fips_endpoint")) { "-fips" } else { "" };
        Ok(match (name, self.options.dual_stack || self.is_on("use_dualstack_endpoint")) {
            ("signin", _) if region.starts_with("cn-") => format!("https://{region}.signin.amazonaws.cn"),
            ("signin", _) if region.starts_with("us-gov-") => {
                format!("https://{region}.signin.amazonaws-us-gov.com")
            }
            ("signin", _) if partition.is_none() => format!("https://{region}.signin.aws.amazon.com"),
            ("s3", true) => format!("https://s3{fips}.dualstack.{region}.{domain}"),
            (_, true) => format!("https://{name}{fips}.{region}.{dual_domain}"),
            (_, false) => format!("https://{name}{fips}.{region}.{domain}"),
        })
    }

    /// The URL of a service that gives credentials, with no slash at its end.
    fn credential_endpoint(&self, service: Service, region: &str) -> Attempt<String> {
        let custom = self.configured_endpoint(service).map(|url| Ok(url.trim_end_matches('/').to_owned()));
        custom.unwrap_or_else(|| self.own_endpoint(service, region))
    }

    pub async fn credentials(&self) -> Attempt<Credentials> {
        let fetch = async { self.redeem(&Source::find(self)?).await };
        self.credentials.get(fetch).await.map_err(|cause| format!("no AWS credentials: {cause}"))
    }

    /// Signs a request that is otherwise complete.
    pub async fn sign(
        &self,
        request: RequestBuilder,
        service: Service,
        region: &str,
    ) -> Attempt<RequestBuilder> {
        signature::signed(request, &self.credentials().await?, service, region)
    }

    /// Calls a service that speaks JSON 1.1. `target` is as `TrentService.Decrypt`.
    pub async fn call(&self, service: Service, target: &str, body: &Json) -> Attempt<Json> {
        let region = self.region().await?;
        let url = match self.custom_endpoint(service) {
            Some(url) => url.to_owned(),
            None => self.own_endpoint(service, &region)?,
        };
        let request = self.client.post(url).header("content-type", "application/x-amz-json-1.1");
        let request = request.header("x-amz-target", target).body(body.to_string());
        call(self.sign(request, service, &region).await?).await
    }
}

/// How a region's name starts, its domain, and its dual-stack domain.
const PARTITIONS: [(&str, &str, &str); 6] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
];

fn client_builder(environment: &Environment, bundle: Option<&str>) -> Attempt<ClientBuilder> {
    let builder = crate::request::strict_client(environment)?;
    let Some(path) = bundle else { return Ok(builder) };
    let roots = read_file(&environment.absolute(path)).and_then(|pem| certificates(&pem));
    Ok(builder.tls_certs_only(roots.map_err(|cause| format!("the CA bundle {path} is of no use: {cause}"))?))
}
