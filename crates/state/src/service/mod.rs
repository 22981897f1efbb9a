//! Pulumi Cloud, and any other server of its protocol, as a backend. docs/pulumi-cloud.md describes it.

mod backend;
mod client;
mod entries;
mod environments;
mod history;
mod keys;
mod logins;
mod notes;
mod rescue;
mod session;
mod update;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::client::Client;
pub use self::environments::{EnvironmentText, NamedEnvironment};
pub(crate) use self::keys::ServiceKey;
use self::logins::Account;
pub use self::logins::Logins;
pub use self::update::{Reporter, RequiredPolicy};
use crate::{Key, Result, SecretsProvider, Settings, StackName, codes};

/// The service that Pulumi runs.
pub const PULUMI_CLOUD: &str = "https://api.pulumi.com";
const ACCESS_TOKEN: &str = "PULUMI_ACCESS_TOKEN";

/// A service, as one user sees it. Cheap to clone.
#[derive(Clone)]
pub struct Service {
    client: Arc<Client>,
    settings: Arc<Settings>,
    user: Arc<User>,
    default_organization: Arc<str>,
    capabilities: Capabilities,
}

/// Whom a token stands for.
pub struct User {
    pub name: String,
    pub organizations: Vec<String>,
    /// The token's `name`, and its `organization` or `team`, if it is not a person's.
    pub token: Option<Json>,
}

/// What a login is made with.
pub enum Proof {
    /// `PULUMI_ACCESS_TOKEN`, or else the stored login.
    AtHand,
    AccessToken(String),
    /// A token of an issuer that the organization trusts. `scope` is empty, `team:NAME` or `user:NAME`.
    Oidc {
        token: String,
        organization: String,
        scope: String,
        lifetime: Duration,
    },
}

#[derive(Clone, Copy, Default)]
struct Capabilities {
    batch_encrypt: bool,
    /// It takes states of version 4.
    features: bool,
}

/// The URL under which Pulumi keeps the login to `url`, if that is a service's.
pub fn service_url(url: &str) -> Option<String> {
    let url = url.trim_end_matches('/');
    let url = if url == "https://app.pulumi.com" { PULUMI_CLOUD } else { url };
    (url.starts_with("https://") || url.starts_with("http://")).then(|| url.to_owned())
}

impl Service {
    /// `url` is the backend that the user chose, and so may have `PULUMI_ACCESS_TOKEN`.
    pub(crate) async fn open(url: &str, settings: Settings) -> Result<Self> {
        Self::connect(url, account_at_hand(url, &settings.environment)?, settings).await
    }

    /// For a URL that only a state names. It gets no token but the one that was stored for it.
    pub(crate) async fn open_with_stored_login(url: &str, environment: &Environment) -> Result<Self> {
        let settings = Settings::new(environment.clone().without(ACCESS_TOKEN), Default::default())?;
        Self::open(url, settings)
            .await
            .map_err(|error| error.note("that service holds the key of the secrets"))
    }

    /// Checks the proof with the service, and only then stores the login as the current one.
    pub async fn log_in(url: &str, proof: Proof, insecure: bool, settings: Settings) -> Result<Self> {
        let account = match proof {
            Proof::AtHand => account_at_hand(url, &settings.environment)?,
            Proof::AccessToken(access_token) => Account { access_token, ..Account::default() },
            Proof::Oidc { token, organization, scope, lifetime } => {
                let anonymous = Account { insecure, ..Account::default() };
                let client = Client::new(url, anonymous, &settings.environment, settings.patience)?;
                let access_token = exchange(&client, &token, &organization, &scope, lifetime).await?;
                Account { access_token, ..Account::default() }
            }
        };
        let logins = Logins::new(&settings.environment)?;
        let service =
            Self::connect(url, Account { insecure: insecure || account.insecure, ..account }, settings)
                .await?;
        let mut stored = json!(service.client.account().await);
        stored["username"] = service.user.name.as_str().into();
        stored["organizations"] = json!(service.user.organizations);
        logins.log_in_as(url, stored).map(|()| service)
    }

    async fn connect(url: &str, account: Account, settings: Settings) -> Result<Self> {
        let is_plain = |url: url::Url| url.username().is_empty() && url.password().or(url.query()).is_none();
        if !url::Url::parse(url).is_ok_and(is_plain) {
            return Err(crate::store::invalid_url(url, "it must be a host and perhaps a path".into()));
        }
        let client = Client::new(url, account, &settings.environment, settings.patience)?;
        let (user, capabilities, organization) = futures::try_join!(
            user(&client),
            capabilities(&client),
            default_organization(&client, &settings)
        )?;
        let default_organization = organization.as_deref().unwrap_or(&user.name).into();
        Ok(Self {
            client: client.into(),
            settings: settings.into(),
            user: user.into(),
            default_organization,
            capabilities,
        })
    }

    pub fn url(&self) -> &str {
        &self.client.url
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    /// The key that the service keeps for a stack. Nothing is asked until it is used.
    pub(crate) fn key(&self, stack: &StackName) -> Key {
        self.key_named(stack, SecretsProvider::Service { url: self.url().to_owned(), stack: stack.clone() })
    }

    /// [`Self::key`], as a state spells its name.
    pub(crate) fn key_named(&self, stack: &StackName, provider: SecretsProvider) -> Key {
        Key::in_service(provider, ServiceKey::new(self.client.clone(), stack.clone(), self.capabilities))
    }
}

/// Every part of a name is safe in a URL.
fn stack_path(name: &StackName) -> String {
    format!("/api/stacks/{name}")
}

fn account_at_hand(url: &str, environment: &Environment) -> Result<Account> {
    let stored = Logins::new(environment)?.account(url);
    match environment.get(ACCESS_TOKEN) {
        Some(token) => {
            let insecure = stored.ok().flatten().is_some_and(|account| account.insecure);
            Ok(Account { access_token: token.trim().to_owned(), refresh_token: None, insecure })
        }
        None => stored?.ok_or_else(|| {
            let url = crate::redact_url(url);
            Diagnostic::error(codes::NOT_LOGGED_IN, format!("you are not logged in to {url}"))
                .remedy(format!("run `plumb login {url}`, or set {ACCESS_TOKEN} if that is the backend"))
        }),
    }
}

async fn exchange(
    client: &Client,
    token: &str,
    organization: &str,
    scope: &str,
    life: Duration,
) -> Result<String> {
    let kind = match scope.split_once(':') {
        Some(("team", _)) => "team",
        Some(_) => "personal",
        None => "organization",
    };
    let form = [
        ("audience", &*format!("urn:pulumi:org:{organization}")),
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("requested_token_type", &format!("urn:pulumi:token-type:access_token:{kind}")),
        ("scope", scope),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
        ("subject_token", token),
        ("expiration", &life.as_secs().to_string()),
    ];
    Ok(client.grant(&form).await?.access_token)
}

async fn user(client: &Client) -> Result<User> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Named {
        github_login: String,
        organizations: Option<Vec<Named>>,
        token_info: Option<Json>,
    }
    let Named { github_login: name, organizations, token_info } = client.get("/api/user").answer().await?;
    if name.is_empty() {
        return Err(client.unexpected().into());
    }
    let organizations = organizations.into_iter().flatten().map(|named| named.github_login).collect();
    Ok(User { name, organizations, token: token_info })
}

async fn capabilities(client: &Client) -> Result<Capabilities> {
    let answer: Json = client.get("/api/capabilities").find().await?.unwrap_or_default();
    let find = |name: &str| answer["capabilities"].as_array()?.iter().find(|each| each["capability"] == name);
    let version =
        find("deployment-schema-version").and_then(|found| found["configuration"]["version"].as_u64());
    Ok(Capabilities { batch_encrypt: find("batch-encrypt").is_some(), features: version >= Some(4) })
}

async fn default_organization(client: &Client, settings: &Settings) -> Result<Option<String>> {
    let chosen = match settings.environment.get("PULUMI_DEFAULT_ORGANIZATION") {
        Some(name) => Some(name.to_owned()),
        None => Logins::new(&settings.environment)?.default_organization(&client.url)?,
    };
    if chosen.is_some() {
        return Ok(chosen);
    }
    let answer: Option<serde_json::Map<_, _>> = client.get("/api/user/organizations/default").find().await?;
    let login = answer.into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case("githubLogin"));
    Ok(login.and_then(|(_, name)| name.as_str().filter(|name| !name.is_empty()).map(str::to_owned)))
}
