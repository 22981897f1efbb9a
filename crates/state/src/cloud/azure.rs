//! Tokens from Microsoft Entra ID, sought in the order of Azure's `DefaultAzureCredential`.

use std::time::Duration;

use reqwest::Client;

use super::{Attempt, TokenCache, call, causes, field, read_file};
use crate::Variables;

const INSTANCE_METADATA: &str = "http://169.254.169.254";
/// Outside Azure nothing answers at that address.
const INSTANCE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Entra {
    client: Client,
    variables: Variables,
    /// What the token is for, such as `https://storage.azure.com`.
    resource: String,
    cache: TokenCache,
}

impl Entra {
    pub fn new(client: Client, variables: &Variables, resource: String) -> Self {
        Self { client, variables: variables.clone(), resource, cache: TokenCache::default() }
    }

    pub async fn token(&self) -> Attempt<String> {
        self.cache.get_or(self.fetch()).await.map_err(|cause| format!("no Azure credentials: {cause}"))
    }

    async fn fetch(&self) -> Attempt<String> {
        let get = |name| self.variables.get(name);
        if let Some(secret) = get("AZURE_CLIENT_SECRET") {
            return self.as_application(&[("client_secret", secret)]).await;
        }
        if let Some(path) = get("AZURE_FEDERATED_TOKEN_FILE") {
            let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
            return self.as_application(&[kind, ("client_assertion", &read_file(path)?)]).await;
        }
        if get("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
            return Err("AZURE_CLIENT_CERTIFICATE_PATH is not supported; unset it, and run `az login` with the certificate".into());
        }
        match self.as_managed_identity().await {
            Ok(token) => Ok(token),
            Err(first) => {
                self.as_logged_in().await.map_err(|second| format!("managed identity: {first}; az: {second}"))
            }
        }
    }

    async fn as_application(&self, proof: &[(&str, &str)]) -> Attempt<String> {
        let needed = |name| self.variables.get(name).ok_or_else(|| format!("{name} is not set"));
        let authority =
            self.variables.get("AZURE_AUTHORITY_HOST").unwrap_or("https://login.microsoftonline.com");
        let url =
            format!("{}/{}/oauth2/v2.0/token", authority.trim_end_matches('/'), needed("AZURE_TENANT_ID")?);
        let scope = format!("{}/.default", self.resource);
        let grant = [
            ("grant_type", "client_credentials"),
            ("client_id", needed("AZURE_CLIENT_ID")?),
            ("scope", &scope),
        ];
        field(&call(self.client.post(url).form(&[&grant, proof].concat())).await?, "/access_token")
    }

    async fn as_managed_identity(&self) -> Attempt<String> {
        let get = |name| self.variables.get(name);
        // These endpoints are the machine's own, and must not be asked through a proxy.
        let client = super::client_builder().no_proxy().connect_timeout(INSTANCE_TIMEOUT).build();
        let client = client.map_err(|error| causes(&error))?;
        let request = match get("IDENTITY_ENDPOINT").zip(get("IDENTITY_HEADER")) {
            Some((url, secret)) => {
                client.get(url).header("X-IDENTITY-HEADER", secret).query(&[("api-version", "2019-08-01")])
            }
            None => {
                let host = get("AZURE_POD_IDENTITY_AUTHORITY_HOST").unwrap_or(INSTANCE_METADATA);
                let request = client.get(format!("{host}/metadata/identity/oauth2/token"));
                request.header("Metadata", "true").query(&[("api-version", "2018-02-01")])
            }
        };
        let query = [("resource", Some(self.resource.as_str())), ("client_id", get("AZURE_CLIENT_ID"))];
        field(&call(request.query(&query)).await?, "/access_token")
    }

    async fn as_logged_in(&self) -> Attempt<String> {
        let mut command = tokio::process::Command::new("az");
        command.args(["account", "get-access-token", "--output", "json", "--resource", &self.resource]);
        command.envs(self.variables.get("PATH").map(|path| ("PATH", path))).kill_on_drop(true);
        let output = command.output().await.map_err(|error| causes(&error))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
        }
        field(&serde_json::from_slice(&output.stdout).unwrap_or_default(), "/accessToken")
    }
}
