//! Google's application default credentials, and the two variables that Pulumi puts before them.

mod federation;

use jiff::Timestamp;
use plumb_base::{Environment, http};
use serde_json::{Value as Json, json};

use crate::renewal::{Expiring, Renewing, in_seconds, time_at};
use crate::request::ask_machine;
use crate::{Attempt, call, field, jwt, parse_json, read_file};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

type Token = Expiring<String>;

pub struct Google {
    environment: Environment,
    token: Renewing<String>,
}

impl Google {
    pub fn new(environment: &Environment) -> Self {
        Self { environment: environment.clone(), token: Renewing::new() }
    }

    pub async fn token(&self) -> Attempt<String> {
        self.token.get(self.fetch()).await.map_err(|cause| format!("no Google credentials: {cause}"))
    }

    async fn fetch(&self) -> Attempt<Token> {
        let environment = &self.environment;
        let gcloud = (environment.path("CLOUDSDK_CONFIG"))
            .or(environment.path("APPDATA").filter(|_| cfg!(windows)).map(|folder| folder.join("gcloud")))
            .or(environment.home().map(|home| home.join(".config/gcloud")));
        let login = gcloud.map(|folder| folder.join("application_default_credentials.json"));
        let file = environment.path("GOOGLE_APPLICATION_CREDENTIALS").or(login.filter(|path| path.exists()));
        let text =
            match (environment.get("GOOGLE_CREDENTIALS"), environment.get("GOOGLE_OAUTH_ACCESS_TOKEN"), file)
            {
                // Google's provider takes the name of a file there too.
                (Some(path), ..) if environment.absolute(path).is_file() => {
                    read_file(&environment.absolute(path))?
                }
                (Some(text), ..) => text.to_owned(),
                (None, Some(token), _) => return Ok(Token { value: token.trim().to_owned(), end: None }),
                (None, None, Some(file)) => read_file(&file)?,
                (None, None, None) => return self.of_machine().await,
            };
        let file = parse_json(text.as_bytes(), "their description")?;
        match file["type"].as_str() {
            Some("impersonated_service_account") => {
                self.impersonate(&file, self.redeem(&file["source_credentials"]).await?).await
            }
            _ => self.redeem(&file).await,
        }
    }

    async fn redeem(&self, file: &Json) -> Attempt<Token> {
        let get = |name: &str| needed(file, name);
        let client = http::client(&self.environment)?;
        let request = match get("type")? {
            "service_account" => return self_signed(file),
            "external_account" => return self.impersonate(file, self.federate(file).await?).await,
            "authorized_user" => {
                client.post(get("token_uri").unwrap_or("https://oauth2.googleapis.com/token")).form(&[
                    ("grant_type", "refresh_token"),
                    ("refresh_token", get("refresh_token")?),
                    ("client_id", get("client_id")?),
                    ("client_secret", get("client_secret")?),
                ])
            }
            "external_account_authorized_user" => (client.post(get("token_url")?))
                .basic_auth(get("client_id")?, Some(get("client_secret")?))
                .form(&[("grant_type", "refresh_token"), ("refresh_token", get("refresh_token")?)]),
            kind => return Err(format!("credentials of the type {kind:?} are not supported")),
        };
        Token::from_oauth(&call(request).await?)
    }

    /// Trades `token` at `url` for that of a service account, and says when that one ends.
    pub async fn token_of_account(
        &self,
        url: &str,
        token: String,
        seconds: Option<u64>,
    ) -> Attempt<(String, Option<Timestamp>)> {
        let lifetime = json!({ "token_lifetime_seconds": seconds });
        let file =
            json!({ "service_account_impersonation_url": url, "service_account_impersonation": lifetime });
        self.impersonate(&file, Token { value: token, end: None }).await.map(|own| (own.value, own.end))
    }

    /// Trades `token` for that of the service account that `file` names, if it names one.
    async fn impersonate(&self, file: &Json, token: Token) -> Attempt<Token> {
        let Ok(url) = needed(file, "service_account_impersonation_url") else { return Ok(token) };
        let seconds =
            file["service_account_impersonation"]["token_lifetime_seconds"].as_u64().unwrap_or(3600);
        let delegates = file["delegates"].as_array().cloned().unwrap_or_default();
        let body = json!({ "scope": [SCOPE], "lifetime": format!("{seconds}s"), "delegates": delegates });
        let answer =
            call(http::client(&self.environment)?.post(url).bearer_auth(token.value).json(&body)).await?;
        Ok(Token { value: field(&answer, "/accessToken")?, end: time_at(&answer, "/expireTime")? })
    }

    async fn of_machine(&self) -> Attempt<Token> {
        let host = self.environment.get("GCE_METADATA_HOST").unwrap_or("169.254.169.254");
        let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
        let answer =
            ask_machine(&self.environment, |client| client.get(url).header("metadata-flavor", "Google"));
        let answer = answer.await.and_then(|answer| answer.success()?.json());
        Token::from_oauth(&answer.map_err(|cause| {
            format!("no metadata server gives any ({cause}); run `gcloud auth application-default login`")
        })?)
    }
}

fn needed<'a>(file: &'a Json, name: &str) -> Attempt<&'a str> {
    file[name]
        .as_str()
        .filter(|text| !text.is_empty())
        .ok_or_else(|| format!("their description lacks `{name}`"))
}

/// Google's services take a service account's own signature for a token.
fn self_signed(file: &Json) -> Attempt<Token> {
    let (account, now) = (needed(file, "client_email")?, Timestamp::now().as_second() - 10);
    let claims = json!({ "iss": account, "sub": account, "scope": SCOPE, "iat": now, "exp": now + 3600 });
    let value =
        jwt::with_rsa(needed(file, "private_key")?, json!({ "kid": file["private_key_id"] }), &claims)?;
    Ok(Token { value, end: in_seconds(3500) })
}
