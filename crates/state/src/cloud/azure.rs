//! Tokens from Microsoft Entra ID, sought in the order of Azure's `DefaultAzureCredential`.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_core::http::{ClientOptions, Transport};
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use plumb_base::{Environment, http};
use reqwest::ClientBuilder;
use tokio::sync::Mutex;

use super::{Attempt, CALL_TIMEOUT, causes};

/// Outside Azure, nothing answers for the machine's identity.
const MACHINE_TIMEOUT: Duration = Duration::from_secs(4);
/// A token is renewed this long before it expires. Entra hands out none with less than five minutes to live.
const MARGIN: Duration = Duration::from_secs(120);

pub(crate) struct Entra {
    variables: Environment,
    scope: String,
    cached: Mutex<Option<AccessToken>>,
}

impl Entra {
    /// `resource` is what the token is for, such as `https://storage.azure.com`.
    pub fn new(variables: &Environment, resource: &str) -> Self {
        Self { variables: variables.clone(), scope: format!("{resource}/.default"), cached: Mutex::default() }
    }

    pub async fn token(&self) -> Attempt<String> {
        let mut cached = self.cached.lock().await;
        let fresh = match cached.take().filter(|token| token.expires_on > SystemTime::now() + MARGIN) {
            Some(token) => token,
            None => self.fetch().await.map_err(|cause| format!("no Azure credentials: {cause}"))?,
        };
        Ok(cached.insert(fresh).token.secret().to_owned())
    }

    async fn fetch(&self) -> Attempt<AccessToken> {
        let get = |name| self.variables.get(name);
        let needed = |name| get(name).ok_or_else(|| format!("{name} is not set"));
        let client_options = options(http::builder(&self.variables)?)?;
        if let Some(secret) = get("AZURE_CLIENT_SECRET") {
            let (tenant, client) = (needed("AZURE_TENANT_ID")?, needed("AZURE_CLIENT_ID")?.to_owned());
            let options = Some(ClientSecretCredentialOptions { client_options });
            let application = ClientSecretCredential::new(tenant, client, secret.to_owned().into(), options);
            return self.ask(application, CALL_TIMEOUT).await;
        }
        if get("AZURE_FEDERATED_TOKEN_FILE").is_some() {
            let credential_options = ClientAssertionCredentialOptions { client_options };
            let options = WorkloadIdentityCredentialOptions { credential_options, ..Default::default() };
            return self.ask(WorkloadIdentityCredential::new(Some(options)), CALL_TIMEOUT).await;
        }
        if get("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
            let remedy = "unset it, and run `az login` with the certificate";
            return Err(format!("AZURE_CLIENT_CERTIFICATE_PATH is not supported; {remedy}"));
        }
        let machine = ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
            user_assigned_id: get("AZURE_CLIENT_ID").map(|id| UserAssignedId::ClientId(id.to_owned())),
            // Its endpoint is the machine's own, and must not be asked through a proxy.
            client_options: options(http::builder(&self.variables)?.no_proxy())?,
        }));
        match self.ask(machine, MACHINE_TIMEOUT).await {
            Ok(token) => Ok(token),
            Err(first) => (self.ask(AzureCliCredential::new(None), CALL_TIMEOUT).await)
                .map_err(|second| format!("managed identity: {first}; az: {second}")),
        }
    }

    async fn ask(
        &self,
        credential: azure_core::Result<Arc<impl TokenCredential>>,
        patience: Duration,
    ) -> Attempt<AccessToken> {
        let token = async { credential?.get_token(&[&self.scope], None).await };
        tokio::time::timeout(patience, token).await.map_err(|_| "no answer")?.map_err(|error| causes(&error))
    }
}

fn options(client: ClientBuilder) -> Attempt<ClientOptions> {
    let client = client.build().map_err(|error| causes(&error))?;
    Ok(ClientOptions { transport: Some(Transport::new(Arc::new(client))), ..ClientOptions::default() })
}
