//! Google's application default credentials, and the two variables that Pulumi puts before them.

use object_store::gcp::GoogleCloudStorageBuilder;
use reqwest::Client;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Attempt, TokenCache, call, call_text, causes, field, read_file};
use crate::Variables;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

pub(crate) struct Google {
    client: Client,
    variables: Variables,
    cache: TokenCache,
}

/// The kinds of credentials file.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Account {
    #[serde(rename = "service_account")]
    Service,
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        token_uri: Option<String>,
    },
    /// Workload identity federation.
    #[serde(rename = "external_account")]
    External {
        audience: String,
        subject_token_type: String,
        token_url: String,
        credential_source: SubjectSource,
    },
    #[serde(rename = "impersonated_service_account")]
    Impersonated { source_credentials: Json },
}

#[derive(Deserialize)]
struct SubjectSource {
    file: Option<String>,
    url: Option<String>,
    environment_id: Option<String>,
    #[serde(default)]
    headers: std::collections::BTreeMap<String, String>,
    #[serde(default)]
    format: Json,
}

impl Google {
    pub fn new(client: Client, variables: &Variables) -> Self {
        Self { client, variables: variables.clone(), cache: TokenCache::default() }
    }

    pub async fn token(&self) -> Attempt<String> {
        self.cache.get_or(self.fetch()).await.map_err(|cause| format!("no Google credentials: {cause}"))
    }

    async fn fetch(&self) -> Attempt<String> {
        let get = |name| self.variables.get(name);
        let gcloud = get("HOME").map(|home| format!("{home}/.config/gcloud"));
        let gcloud = get("CLOUDSDK_CONFIG").map(str::to_owned).or(gcloud);
        let login = gcloud.map(|folder| format!("{folder}/application_default_credentials.json"));
        let login = login.filter(|path| std::path::Path::new(path).exists());
        let text = if let Some(text) = get("GOOGLE_CREDENTIALS") {
            text.to_owned()
        } else if let Some(token) = get("GOOGLE_OAUTH_ACCESS_TOKEN") {
            return Ok(token.to_owned());
        } else if let Some(path) = get("GOOGLE_APPLICATION_CREDENTIALS").or(login.as_deref()) {
            read_file(path)?
        } else {
            let host = get("GCE_METADATA_HOST").unwrap_or("metadata.google.internal");
            let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
            return field(
                &call(self.client.get(url).header("Metadata-Flavor", "Google")).await?,
                "/access_token",
            );
        };
        self.redeem(&serde_json::from_str(&text).map_err(|_| "the credentials are not JSON")?).await
    }

    async fn redeem(&self, file: &Json) -> Attempt<String> {
        let unknown =
            |_| format!("the credentials, of type {}, are incomplete or not supported", file["type"]);
        let token = match Account::deserialize(file).map_err(unknown)? {
            Account::Service => self_signed(file).await?,
            Account::Impersonated { source_credentials } => {
                Box::pin(self.redeem(&source_credentials)).await?
            }
            Account::AuthorizedUser { client_id, client_secret, refresh_token, token_uri } => {
                let form = [
                    ("grant_type", "refresh_token"),
                    ("client_id", &client_id),
                    ("client_secret", &client_secret),
                    ("refresh_token", &refresh_token),
                ];
                self.exchange(token_uri.as_deref().unwrap_or(TOKEN_URL), &form).await?
            }
            Account::External { audience, subject_token_type, token_url, credential_source } => {
                let form = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                    ("scope", SCOPE),
                    ("audience", &audience),
                    ("subject_token_type", &subject_token_type),
                    ("subject_token", &self.subject_token(credential_source).await?),
                ];
                self.exchange(&token_url, &form).await?
            }
        };
        let Some(url) = file["service_account_impersonation_url"].as_str() else { return Ok(token) };
        let request = json!({ "scope": [SCOPE], "delegates": file["delegates"] });
        field(&call(self.client.post(url).bearer_auth(token).json(&request)).await?, "/accessToken")
    }

    async fn exchange(&self, url: &str, form: &[(&str, &str)]) -> Attempt<String> {
        field(&call(self.client.post(url).form(form)).await?, "/access_token")
    }

    async fn subject_token(&self, source: SubjectSource) -> Attempt<String> {
        let text =
            match (source.file, source.url, source.environment_id) {
                (Some(path), _, None) => read_file(path)?,
                (_, Some(url), None) => {
                    let add = |request: reqwest::RequestBuilder, (name, value)| request.header(name, value);
                    call_text(source.headers.iter().fold(self.client.get(url), add)).await?
                }
                _ => return Err(
                    "only a file or a URL is supported as `credential_source`; set GOOGLE_OAUTH_ACCESS_TOKEN"
                        .into(),
                ),
            };
        match source.format["subject_token_field_name"].as_str() {
            Some(name) => field(&serde_json::from_str(&text).unwrap_or_default(), &format!("/{name}")),
            None => Ok(text),
        }
    }
}

/// A service account signs its own token. `object_store` does that only on behalf of a bucket's client.
async fn self_signed(key: &Json) -> Attempt<String> {
    let builder =
        GoogleCloudStorageBuilder::new().with_bucket_name("none").with_service_account_key(key.to_string());
    let client = builder.build().map_err(|error| causes(&error))?;
    Ok(client.credentials().get_credential().await.map_err(|error| causes(&error))?.bearer.clone())
}
