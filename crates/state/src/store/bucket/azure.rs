//! `azblob://container/prefix?options`.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::azure::{
    AzureAuthorizer, AzureConfigKey, AzureCredential, AzureCredentialProvider, MicrosoftAzureBuilder,
};
use object_store::client::{HttpClient, HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::path::Path;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use plumb_base::Environment;

use super::{Bucket, client_options, no_credentials, quick_retries};
use crate::Settings;
use crate::cloud::azure::Entra;
use crate::cloud::{Attempt, Location, causes};
use crate::settings::is_true;
use crate::store::remote::Remote;

pub fn open(mut location: Location, settings: &Settings) -> Attempt<impl crate::store::Store + use<>> {
    let variables = &settings.variables;
    let account = location.take("storage_account");
    let account = account
        .as_deref()
        .or(variables.get("AZURE_STORAGE_ACCOUNT"))
        .or(connection(variables, "AccountName"));
    let account =
        account.ok_or("no storage account is set; add `?storage_account=`, or set AZURE_STORAGE_ACCOUNT")?;
    let endpoint = endpoint(&mut location, variables, account)?;
    let builder = MicrosoftAzureBuilder::new()
        .with_client_options(client_options(&endpoint))
        .with_retry(quick_retries())
        .with_account(account)
        .with_container_name(&location.host)
        .with_endpoint(endpoint.clone());
    let with_key = |key| (AzureConfigKey::AccessKey, key);
    let with_sas = |token| (AzureConfigKey::SasKey, token);
    let secret = (variables.get("AZURE_STORAGE_KEY").map(with_key))
        .or(variables.get("AZURE_STORAGE_SAS_TOKEN").map(with_sas))
        .or(connection(variables, "AccountKey").map(with_key))
        .or(connection(variables, "SharedAccessSignature").map(with_sas));
    let builder = match secret {
        Some((kind, secret)) => builder.with_config(kind, secret),
        None => builder.with_credentials(Arc::new(Entra::new(variables, "https://storage.azure.com"))),
    };
    let client = Box::new(builder.build().map_err(|error| causes(&error))?);
    let http =
        ReqwestConnector::default().connect(&client_options(&endpoint)).map_err(|error| causes(&error))?;
    let container = format!("{}/{}", endpoint.trim_end_matches('/'), location.host);
    let deleter =
        Deleter { http, container, account: account.to_owned(), credentials: client.credentials().clone() };
    let remote = Remote::new(&location, settings);
    location.finish().map(|()| Bucket { client, deleter: Some(deleter), server: endpoint, remote })
}

/// Deletes with a plain request. The client only sends batches, which not every signature may.
pub(super) struct Deleter {
    http: HttpClient,
    container: String,
    account: String,
    credentials: AzureCredentialProvider,
}

impl Deleter {
    pub async fn delete(&self, path: &Path) -> object_store::Result<()> {
        let failed = |cause: String| object_store::Error::Generic { store: "Azure", source: cause.into() };
        let parts: Vec<_> = path
            .as_ref()
            .split('/')
            .map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string())
            .collect();
        let request = http::Request::delete(format!("{}/{}", self.container, parts.join("/")));
        let mut request = request.body(HttpRequestBody::empty()).map_err(|error| failed(causes(&error)))?;
        let credential = self.credentials.get_credential().await?;
        AzureAuthorizer::new(&credential, &self.account).try_authorize(&mut request)?;
        // The whole error could quote the request, and with it a signature.
        let response =
            self.http.execute(request).await.map_err(|error| failed(format!("{:?} error", error.kind())))?;
        match response.status() {
            status if status.is_success() || status == http::StatusCode::NOT_FOUND => Ok(()),
            status => Err(failed(format!("the server answered with status code: {status}"))),
        }
    }
}

/// A part of the connection string.
fn connection<'a>(variables: &'a Environment, name: &str) -> Option<&'a str> {
    let text = variables.first(&["AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGEBLOB_CONNECTIONSTRING"])?;
    text.split(';').find_map(|part| part.strip_prefix(name)?.strip_prefix('='))
}

fn endpoint(location: &mut Location, variables: &Environment, account: &str) -> Attempt<String> {
    let mut setting = |option, variable| location.take(option).or(variables.get(variable).map(str::to_owned));
    let (domain, protocol) =
        (setting("domain", "AZURE_STORAGE_DOMAIN"), setting("protocol", "AZURE_STORAGE_PROTOCOL"));
    let is_cdn = setting("cdn", "AZURE_STORAGE_IS_CDN").is_some_and(|text| is_true(&text));
    let is_emulator =
        setting("localemu", "AZURE_STORAGE_IS_LOCAL_EMULATOR").is_some_and(|text| is_true(&text));
    if let (None, Some(endpoint)) = (&domain, connection(variables, "BlobEndpoint")) {
        return Ok(endpoint.to_owned());
    }
    let suffix = connection(variables, "EndpointSuffix").unwrap_or("core.windows.net");
    let domain = domain.unwrap_or_else(|| format!("blob.{suffix}"));
    match protocol.as_deref().or(connection(variables, "DefaultEndpointsProtocol")).unwrap_or("https") {
        protocol @ ("http" | "https") => Ok(match () {
            () if is_emulator || domain.starts_with("127.0.0.1") || domain.starts_with("localhost") => {
                format!("{protocol}://{domain}/{account}")
            }
            () if is_cdn => format!("{protocol}://{domain}"),
            () => format!("{protocol}://{account}.{domain}"),
        }),
        other => Err(format!("the protocol {other:?} is neither http nor https")),
    }
}

impl std::fmt::Debug for Entra {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Entra")
    }
}

#[async_trait]
impl CredentialProvider for Entra {
    type Credential = AzureCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AzureCredential>> {
        self.token().await.map(|token| Arc::new(AzureCredential::BearerToken(token))).map_err(no_credentials)
    }
}
