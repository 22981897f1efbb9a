//! Google's application default credentials, and the two variables that Pulumi puts before them.

use std::path::Path;

use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use plumb_base::Environment;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::{Attempt, CALL_TIMEOUT, causes, read_file};

const SCOPES: [&str; 1] = ["https://www.googleapis.com/auth/cloud-platform"];

pub(crate) struct Google {
    variables: Environment,
    credentials: OnceCell<AccessTokenCredentials>,
}

impl Google {
    pub fn new(variables: &Environment) -> Self {
        Self { variables: variables.clone(), credentials: OnceCell::new() }
    }

    pub async fn token(&self) -> Attempt<String> {
        let given = self.variables.get("GOOGLE_OAUTH_ACCESS_TOKEN");
        if let Some(token) = given.filter(|_| self.variables.get("GOOGLE_CREDENTIALS").is_none()) {
            return Ok(token.to_owned());
        }
        let fetch = async {
            let credentials = self.credentials.get_or_try_init(async || self.find()).await?;
            let answer = tokio::time::timeout(CALL_TIMEOUT, credentials.access_token()).await;
            Ok(answer.map_err(|error| causes(&error))?.map_err(|error| causes(&error))?.token)
        };
        fetch.await.map_err(|cause: String| format!("no Google credentials: {cause}"))
    }

    fn find(&self) -> Attempt<AccessTokenCredentials> {
        let get = |name| self.variables.get(name);
        let gcloud = get("HOME").map(|home| format!("{home}/.config/gcloud"));
        let gcloud = get("CLOUDSDK_CONFIG").map(str::to_owned).or(gcloud);
        let login = gcloud.map(|folder| format!("{folder}/application_default_credentials.json"));
        let login = login.filter(|path| Path::new(path).exists());
        match (get("GOOGLE_CREDENTIALS"), get("GOOGLE_APPLICATION_CREDENTIALS").or(login.as_deref())) {
            (Some(text), _) => described_by(text),
            (None, Some(path)) => described_by(&read_file(path)?),
            (None, None) => {
                let host = get("GCE_METADATA_HOST").unwrap_or("metadata.google.internal");
                let machine = mds::Builder::default().with_endpoint(format!("http://{host}"));
                machine.build_access_token_credentials().map_err(|error| causes(&error))
            }
        }
    }
}

/// The parsers' messages are left out, since they could quote a key.
fn described_by(text: &str) -> Attempt<AccessTokenCredentials> {
    let file: Json = serde_json::from_str(text).map_err(|_| "the credentials are not JSON")?;
    let kind = file["type"].clone();
    let credentials = match kind.as_str().unwrap_or_default() {
        "service_account" => service_account::Builder::new(file)
            .with_access_specifier(AccessSpecifier::from_scopes(SCOPES))
            .build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(file).build_access_token_credentials(),
        "impersonated_service_account" => impersonated::Builder::new(file).build_access_token_credentials(),
        "external_account" => external_account::Builder::new(file).build_access_token_credentials(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(file).build_access_token_credentials()
        }
        _ => return Err(format!("credentials of the type {kind} are not supported")),
    };
    credentials.map_err(|_| format!("the credentials, of the type {kind}, are incomplete"))
}
