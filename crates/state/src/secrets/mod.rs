//! Secrets providers, and the keys that they guard.

mod key;
mod service;

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::Diagnostic;
use serde_json::{Map, Value as Json, json};
use tokio::sync::Mutex;
use zeroize::Zeroizing;

pub use self::key::Key;
use crate::{Result, Variables, blocking, codes};

/// What a checkpoint or a stack's config file says about its key. Nothing in it is secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SecretsProvider {
    /// `encryptionsalt` in a config file.
    Passphrase { salt: String },
    /// `secretsprovider` and `encryptedkey` (base64) in a config file.
    Cloud { url: String, encrypted_key: String },
    /// One that Plumb cannot unlock, such as Pulumi Cloud's `service`.
    Other { kind: String },
}

impl SecretsProvider {
    /// Takes the fields that it knows out of a checkpoint's `secrets_providers`.
    pub(crate) fn take_from(fields: &mut Map<String, Json>) -> Option<Self> {
        let kind = fields.remove("type")?.as_str().filter(|kind| !kind.is_empty())?.to_owned();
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

    /// The reverse of [`Self::take_from`].
    pub(crate) fn put_into(&self, mut fields: Map<String, Json>) -> Map<String, Json> {
        let (kind, known) = match self {
            Self::Passphrase { salt } => ("passphrase", vec![("salt", salt)]),
            Self::Cloud { url, encrypted_key } => {
                ("cloud", vec![("url", url), ("encryptedkey", encrypted_key)])
            }
            Self::Other { kind } => (kind.as_str(), Vec::new()),
        };
        fields.insert("type".into(), kind.into());
        for (key, value) in known {
            if let Json::Object(state) = fields.entry("state").or_insert_with(|| json!({})) {
                state.insert(key.into(), value.as_str().into());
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
    variables: Variables,
    ask: Arc<Ask>,
    unlocked: Arc<Mutex<Unlocked>>,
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
        variables: Variables,
        ask: impl Fn(PassphraseRequest<'_>) -> Result<Option<String>> + Send + Sync + 'static,
    ) -> Self {
        Self { variables, ask: Arc::new(ask), unlocked: Arc::default() }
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
                let bytes = service::unwrap(url, encrypted_key, &self.variables).await;
                bytes.map(|bytes| Key::new(provider.clone(), &bytes))
            }
            SecretsProvider::Other { kind } => Err(Diagnostic::error(
                codes::SECRETS_PROVIDER_FAILED,
                format!("the secrets are encrypted by the provider {kind:?}, which Plumb does not support"),
            )
            .remedy("export the stack with `pulumi stack export --show-secrets`, and import that file")),
        };
        unlocked.keys.entry(provider.clone()).or_insert(key.map(Arc::new)).clone()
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
        let encrypted_key = service::wrap(url, &bytes, &self.variables).await?;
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
