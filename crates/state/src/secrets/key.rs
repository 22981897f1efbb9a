//! Keys: those that are at hand, which are AES-256-GCM in Pulumi's text form, and those that a service keeps.

use std::sync::Arc;

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use pbkdf2::{Algorithm, Params};
use plumb_core::Diagnostic;
use plumb_core::value::json::Cipher;
use tokio::sync::OnceCell;
use zeroize::Zeroizing;

use crate::service::ServiceKey;
use crate::{Keyring, Result, SecretsProvider, codes};

pub(super) type KeyBytes = Zeroizing<[u8; 32]>;

const ROUNDS: Params = match Params::new(1_000_000) {
    Ok(rounds) => rounds,
    Err(_) => panic!("a million rounds are enough"),
};
/// A salt carries the encryption of this word, by which a passphrase is tested.
const PROBE: &str = "pulumi";

/// A key for the secrets of state and of config.
pub struct Key {
    provider: SecretsProvider,
    kind: Kind,
}

enum Kind {
    Local(Box<LocalKey>),
    Service(ServiceKey),
    /// Not derived until it is needed.
    Deferred(Keyring, OnceCell<Result<Arc<Key>>>),
}

/// A key that works without the network.
pub struct LocalKey(Aes256Gcm);

impl Key {
    pub(super) fn new(provider: SecretsProvider, bytes: &KeyBytes) -> Self {
        Self { provider, kind: Kind::Local(LocalKey::new(bytes).into()) }
    }

    pub(crate) fn in_service(provider: SecretsProvider, key: ServiceKey) -> Self {
        Self { provider, kind: Kind::Service(key) }
    }

    /// A local key that takes the place of a service's while that cannot be reached.
    pub(crate) fn standing_in(provider: SecretsProvider, bytes: [u8; 32]) -> Self {
        Self::new(provider, &Zeroizing::new(bytes))
    }

    pub(super) fn deferred(provider: SecretsProvider, keyring: Keyring) -> Self {
        Self { provider, kind: Kind::Deferred(keyring, OnceCell::new()) }
    }

    /// The key, once it is known to work. One from [`Keyring::defer`] is derived here, and its passphrase may be wrong.
    pub async fn unlocked(&self) -> Result<&Self> {
        let Kind::Deferred(keyring, key) = &self.kind else { return Ok(self) };
        key.get_or_init(|| keyring.unlock(&self.provider)).await.as_deref().map_err(Clone::clone)
    }

    /// The key as a cipher, if it is at hand: not kept by a service, and not still to be derived.
    pub fn local(&self) -> Option<&LocalKey> {
        match &self.kind {
            Kind::Local(key) => Some(key),
            Kind::Service(_) => None,
            Kind::Deferred(_, key) => key.get()?.as_ref().ok()?.local(),
        }
    }

    /// The ciphertexts, in the same order. A service is asked for all at once.
    pub async fn encrypt_all(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        match &self.kind {
            Kind::Local(key) => plaintexts.iter().map(|text| key.encrypt(text)).collect(),
            Kind::Service(key) => key.encrypt_all(plaintexts).await,
            Kind::Deferred(..) => Box::pin(self.unlocked().await?.encrypt_all(plaintexts)).await,
        }
    }

    /// The reverse of [`Self::encrypt_all`].
    pub async fn decrypt_all(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        match &self.kind {
            Kind::Local(key) => ciphertexts.iter().map(|text| key.decrypt(text)).collect(),
            Kind::Service(key) => key.decrypt_all(ciphertexts).await,
            Kind::Deferred(..) => Box::pin(self.unlocked().await?.decrypt_all(ciphertexts)).await,
        }
    }

    /// What must be stored to unlock this key again.
    pub fn provider(&self) -> &SecretsProvider {
        &self.provider
    }

    /// Slow by design.
    pub(super) fn generate(passphrase: &str) -> Result<Self> {
        let random: [u8; 8] = rand::random();
        let key = LocalKey::derive(passphrase, &random);
        let salt = format!("v1:{}:{}", BASE64_STANDARD.encode(random), key.encrypt(PROBE)?);
        Ok(Self { provider: SecretsProvider::Passphrase { salt }, kind: Kind::Local(key.into()) })
    }

    /// Slow by design. Gives `None` for the wrong passphrase.
    pub(super) fn unlock(passphrase: &str, salt: &str) -> Result<Option<Self>> {
        let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
        let parts = parts.and_then(|(random, probe)| Some((BASE64_STANDARD.decode(random).ok()?, probe)));
        let (random, probe) = parts.filter(|(_, probe)| split(probe).is_some()).ok_or_else(|| {
            Diagnostic::error(codes::SECRETS_PROVIDER_FAILED, "the stack's encryption salt is malformed")
                .remedy("restore `encryptionsalt` in the stack's config file from version control")
        })?;
        let (key, provider) =
            (LocalKey::derive(passphrase, &random), SecretsProvider::Passphrase { salt: salt.into() });
        Ok(key
            .decrypt(probe)
            .is_ok_and(|word| word == PROBE)
            .then(|| Self { provider, kind: Kind::Local(key.into()) }))
    }
}

/// For a key that is at hand. Any other needs [`Key::encrypt_all`] and [`Key::decrypt_all`].
impl Cipher for Key {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        self.local().ok_or_else(needs_network)?.encrypt(plaintext)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        self.local().ok_or_else(needs_network)?.decrypt(ciphertext)
    }
}

fn needs_network() -> Diagnostic {
    Diagnostic::error(codes::BAD_SECRET, "a service's key cannot be used here")
}

impl LocalKey {
    fn new(bytes: &KeyBytes) -> Self {
        Self(Aes256Gcm::new((&**bytes).into()))
    }

    fn derive(passphrase: &str, random: &[u8]) -> Self {
        let mut bytes = KeyBytes::default();
        // Unlike the generic functions, this one is compiled in its own crate, which every profile optimises.
        pbkdf2::pbkdf2_hmac_with_params(
            passphrase.as_bytes(),
            random,
            Algorithm::Pbkdf2Sha256,
            ROUNDS,
            &mut *bytes,
        );
        Self::new(&bytes)
    }
}

impl Cipher for LocalKey {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        let nonce: [u8; 12] = rand::random();
        let sealed = (self.0.encrypt(&nonce.into(), plaintext.as_bytes()))
            .map_err(|_| Diagnostic::error(codes::BAD_SECRET, "a secret is too long to encrypt"))?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce), BASE64_STANDARD.encode(sealed)))
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let opened =
            split(ciphertext).and_then(|(nonce, sealed)| self.0.decrypt(&nonce.into(), &*sealed).ok());
        opened.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| {
            Diagnostic::error(
                codes::BAD_SECRET,
                "cannot decrypt a secret: it is damaged, or belongs to another key",
            )
            .remedy("set it again with `plumb config set --secret`, or restore it from an earlier version")
        })
    }
}

fn split(ciphertext: &str) -> Option<([u8; 12], Vec<u8>)> {
    let (nonce, sealed) = ciphertext.strip_prefix("v1:")?.split_once(':')?;
    Some((BASE64_STANDARD.decode(nonce).ok()?.try_into().ok()?, BASE64_STANDARD.decode(sealed).ok()?))
}
