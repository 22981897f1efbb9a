//! `azblob://container/prefix?options`.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};

use super::{Bucket, client_options, no_credentials, quick_retries};
use crate::cloud::azure::Entra;
use crate::cloud::{self, Attempt, Location, causes};
use crate::settings::is_true;
use crate::store::remote::Remote;
use crate::{Settings, Variables};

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
        .with_endpoint(endpoint);
    let with_key = |key| (AzureConfigKey::AccessKey, key);
    let with_sas = |token| (AzureConfigKey::SasKey, token);
    let secret = (variables.get("AZURE_STORAGE_KEY").map(with_key))
        .or(variables.get("AZURE_STORAGE_SAS_TOKEN").map(with_sas))
        .or(connection(variables, "AccountKey").map(with_key))
        .or(connection(variables, "SharedAccessSignature").map(with_sas));
    let builder = match secret {
        Some((kind, secret)) => builder.with_config(kind, secret),
        None => builder.with_credentials(Arc::new(Entra::new(
            cloud::client()?,
            variables,
            "https://storage.azure.com".into(),
        ))),
    };
    let client = Box::new(builder.build().map_err(|error| causes(&error))?);
    let remote = Remote::new(&location, settings);
    location.finish().map(|()| Bucket { client, remote })
}

/// A part of the connection string.
fn connection<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    let text = variables.first(&["AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGEBLOB_CONNECTIONSTRING"])?;
    text.split(';').find_map(|part| part.strip_prefix(name)?.strip_prefix('='))
}

fn endpoint(location: &mut Location, variables: &Variables, account: &str) -> Attempt<String> {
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
