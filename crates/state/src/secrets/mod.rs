//! Secrets providers, and the keys that they guard.

mod key;
mod service;

use std::collections::HashMap;
use std::sync::Arc;

use plumb_base::Environment;
use plumb_core::Diagnostic;
use serde_json::{Map, Value as Json, json};
use tokio::sync::Mutex;
use zeroize::Zeroizing;

pub use self::key::{Key, LocalKey};
use crate::{Backend, Result, Service, StackName, blocking, codes, service_url};

/// What a checkpoint or a stack's config file says about its key. Nothing in it is secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SecretsProvider {
    /// `encryptionsalt` in a config file.
    Passphrase { salt: String },
    /// `secretsprovider` and `encryptedkey` (base64) in a config file.
    Cloud { url: String, encrypted_key: String },
    /// The key that the service at `url` keeps for `stack`. A config file selects it by naming no other.
    Service { url: String, stack: StackName },
    /// One that Plumb cannot unlock.
    Other { kind: String },
}

impl SecretsProvider {
    /// Takes the fields that it knows out of a checkpoint's `secrets_providers`.
    pub(crate) fn take_from(fields: &mut Map<String, Json>) -> Option<Self> {
        let kind = fields.remove("type")?.as_str().filter(|kind| !kind.is_empty())?.to_owned();
        if kind == "service"
            && let Some(provider) = fields.get("state").and_then(Self::in_service)
        {
            return Some(provider);
        }
        let mut take = |key: &str| {
            let value = fields.get_mut("state")?.as_object_mut()?.remove(key)?;
            value.as_str().map(str::to_owned)
        };
        Some(match kind.as_str() {
            "passphrase" => Self::Passphrase { salt: take("salt").unwrap_or_default() },
            "cloud" => Self::Cloud {
                url: take("url").unwrap_or_default(),
                encrypted_key: take("encryptedkey").unwrap_or_default(),
            },
            _ => Self::Other { kind },
        })
    }

    fn in_service(state: &Json) -> Option<Self> {
        let [url, owner, project, stack] =
            ["url", "owner", "project", "stack"].map(|key| state[key].as_str());
        Some(Self::Service {
            url: url?.to_owned(),
            stack: StackName::new(owner?, Some(project?), stack?).ok()?,
        })
    }

    /// The reverse of [`Self::take_from`].
    pub(crate) fn put_into(&self, mut fields: Map<String, Json>) -> Map<String, Json> {
        let (kind, known) = match self {
            Self::Passphrase { salt } => ("passphrase", vec![("salt", salt.as_str())]),
            Self::Cloud { url, encrypted_key } => {
                ("cloud", vec![("url", url.as_str()), ("encryptedkey", encrypted_key)])
            }
            Self::Service { url, stack } => {
                let (owner, project) = (stack.organization(), stack.project().unwrap_or_default());
                (
                    "service",
                    vec![
                        ("url", url.as_str()),
                        ("owner", owner),
                        ("project", project),
                        ("stack", stack.stack()),
                    ],
                )
            }
            Self::Other { kind } => (kind.as_str(), Vec::new()),
        };
        fields.insert("type".into(), kind.into());
        for (key, value) in known {
            if let Json::Object(state) = fields.entry("state").or_insert_with(|| json!({})) {
                state.insert(key.into(), value.into());
            }
        }
        fields
    }
}

/// A [`Keyring`]'s request for a passphrase.
pub struct PassphraseRequest<'a> {
    /// Identifies the key.
    pub salt: &'a str,
    /// How many answers for this key were wrong.
    pub attempt: u32,
}

type Ask = dyn Fn(PassphraseRequest<'_>) -> Result<Option<String>> + Send + Sync;

/// Unlocks keys, each at most once and only when it is asked to. Clones share their keys.
#[derive(Clone)]
pub struct Keyring {
    environment: Environment,
    ask: Arc<Ask>,
    unlocked: Arc<Mutex<Unlocked>>,
    services: Arc<parking_lot::Mutex<Vec<Service>>>,
}

#[derive(Default)]
struct Unlocked {
    keys: HashMap<SecretsProvider, Result<Arc<Key>>>,
    /// Those that have fitted a key. They are tried on the next one before the user is asked.
    passphrases: Vec<Zeroizing<String>>,
}

impl Keyring {
    /// `ask` runs off the async threads and may prompt. It is asked again after each wrong passphrase, until
    /// it answers `None`. The variables hold the credentials of key services.
    pub fn new(
        environment: Environment,
        ask: impl Fn(PassphraseRequest<'_>) -> Result<Option<String>> + Send + Sync + 'static,
    ) -> Self {
        Self { environment, ask: Arc::new(ask), unlocked: Arc::default(), services: Arc::default() }
    }

    /// Lets the keys that `backend` keeps be used with its token. Any other service gets only its stored login.
    pub fn trust(&self, backend: &Backend) {
        self.services.lock().extend(backend.service().cloned());
    }

    async fn service(&self, url: &str) -> Result<Service> {
        let url =
            service_url(url).ok_or_else(|| crate::store::invalid_url(url, "it is not a service's".into()))?;
        let trusted = self.services.lock().iter().find(|service| service.url() == url).cloned();
        match trusted {
            Some(service) => Ok(service),
            None => Service::open_with_stored_login(&url, &self.environment).await,
        }
    }

    pub async fn unlock(&self, provider: &SecretsProvider) -> Result<Arc<Key>> {
        let mut unlocked = self.unlocked.lock().await;
        if let Some(key) = unlocked.keys.get(provider) {
            return key.clone();
        }
        let key = match provider {
            SecretsProvider::Passphrase { salt } => {
                let (salt, known, ask) = (salt.clone(), unlocked.passphrases.clone(), self.ask.clone());
                blocking(move || find_passphrase(&salt, &known, &*ask)).await.map(|(key, learnt)| {
                    unlocked.passphrases.extend(learnt);
                    key
                })
            }
            SecretsProvider::Cloud { url, encrypted_key } => {
                let bytes = Box::pin(service::unwrap(url, encrypted_key, &self.environment)).await;
                bytes.map(|bytes| Key::new(provider.clone(), &bytes))
            }
            SecretsProvider::Service { url, stack } => {
                Box::pin(self.service(url)).await.map(|service| service.key_named(stack, provider.clone()))
            }
            SecretsProvider::Other { kind } => Err(Diagnostic::error(
                codes::SECRETS_PROVIDER_FAILED,
                format!("the secrets are encrypted by the provider {kind:?}, which Plumb does not support"),
            )
            .remedy("export the stack with `pulumi stack export --show-secrets`, and import that file")),
        };
        unlocked.keys.entry(provider.clone()).or_insert(key.map(Arc::new)).clone()
    }

    /// [`Self::unlock`], put off until [`Key::unlocked`] or the first secret.
    pub fn defer(&self, provider: SecretsProvider) -> Arc<Key> {
        Arc::new(Key::deferred(provider, self.clone()))
    }

    /// A new key with a new salt. The passphrase will also be tried on other keys, so a change of passphrase
    /// that was interrupted can be run again: make the new key first, and unlock the old ones after.
    pub async fn new_passphrase_key(&self, passphrase: String) -> Result<Arc<Key>> {
        let passphrase = Zeroizing::new(passphrase);
        self.unlocked.lock().await.passphrases.push(passphrase.clone());
        Ok(self.remember(blocking(move || Key::generate(&passphrase)).await?).await)
    }

    /// A new random key, wrapped by the key service at `url`. It is unwrapped once before anything relies on it.
    pub async fn new_cloud_key(&self, url: &str) -> Result<Arc<Key>> {
        let bytes = Zeroizing::new(rand::random());
        let encrypted_key = Box::pin(service::wrap(url, &bytes, &self.environment)).await?;
        self.unlock(&SecretsProvider::Cloud { url: url.to_owned(), encrypted_key }).await
    }

    async fn remember(&self, key: Key) -> Arc<Key> {
        let key = Arc::new(key);
        self.unlocked.lock().await.keys.insert(key.provider().clone(), Ok(key.clone()));
        key
    }
}

/// The key, and its passphrase if that is not among the `known`.
fn find_passphrase(
    salt: &str,
    known: &[Zeroizing<String>],
    ask: &Ask,
) -> Result<(Key, Option<Zeroizing<String>>)> {
    for passphrase in known {
        if let Some(key) = Key::unlock(passphrase, salt)? {
            return Ok((key, None));
        }
    }
    let mut attempt = 0;
    while let Some(passphrase) = ask(PassphraseRequest { salt, attempt })?.map(Zeroizing::new) {
        if !known.contains(&passphrase)
            && let Some(key) = Key::unlock(&passphrase, salt)?
        {
            return Ok((key, Some(passphrase)));
        }
        attempt += 1;
    }
    Err(Diagnostic::error(codes::WRONG_PASSPHRASE, "incorrect passphrase")
        .remedy("set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE to this stack's passphrase"))
}
