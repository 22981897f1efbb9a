//! AES-256-GCM in Pulumi's text form.

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use pbkdf2::{Algorithm, Params};
use plumb_core::Diagnostic;
use plumb_core::value::json::Cipher;
use zeroize::Zeroizing;

use crate::{Result, SecretsProvider, codes};

pub(super) type KeyBytes = Zeroizing<[u8; 32]>;

const ROUNDS: Params = match Params::new(1_000_000) {
    Ok(rounds) => rounds,
    Err(_) => panic!("a million rounds are enough"),
};
/// A salt carries the encryption of this word, by which a passphrase is tested.
const PROBE: &str = "pulumi";

/// An unlocked key, for the secrets of state and of config.
pub struct Key {
    provider: SecretsProvider,
    cipher: Aes256Gcm,
}

impl Key {
    pub(super) fn new(provider: SecretsProvider, bytes: &KeyBytes) -> Self {
        Self { provider, cipher: Aes256Gcm::new((&**bytes).into()) }
    }

    /// What must be stored to unlock this key again.
    pub fn provider(&self) -> &SecretsProvider {
        &self.provider
    }

    /// Slow by design.
    pub(super) fn generate(passphrase: &str) -> Result<Self> {
        let random: [u8; 8] = rand::random();
        let mut key = Self::derive(passphrase, &random, "");
        let salt = format!("v1:{}:{}", BASE64_STANDARD.encode(random), key.encrypt(PROBE)?);
        key.provider = SecretsProvider::Passphrase { salt };
        Ok(key)
    }

    /// Slow by design. Gives `None` for the wrong passphrase.
    pub(super) fn unlock(passphrase: &str, salt: &str) -> Result<Option<Self>> {
        let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
        let parts = parts.and_then(|(random, probe)| Some((BASE64_STANDARD.decode(random).ok()?, probe)));
        let (random, probe) = parts.filter(|(_, probe)| split(probe).is_some()).ok_or_else(|| {
            Diagnostic::error(codes::SECRETS_PROVIDER_FAILED, "the stack's encryption salt is malformed")
                .remedy("restore `encryptionsalt` in the stack's config file from version control")
        })?;
        let key = Self::derive(passphrase, &random, salt);
        Ok(key.decrypt(probe).is_ok_and(|word| word == PROBE).then_some(key))
    }

    fn derive(passphrase: &str, random: &[u8], salt: &str) -> Self {
        let mut bytes = KeyBytes::default();
        // Unlike the generic functions, this one is compiled in its own crate, which every profile optimises.
        pbkdf2::pbkdf2_hmac_with_params(
            passphrase.as_bytes(),
            random,
            Algorithm::Pbkdf2Sha256,
            ROUNDS,
            &mut *bytes,
        );
        Self::new(SecretsProvider::Passphrase { salt: salt.to_owned() }, &bytes)
    }
}

impl Cipher for Key {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        let nonce: [u8; 12] = rand::random();
        let sealed = (self.cipher.encrypt(&nonce.into(), plaintext.as_bytes()))
            .map_err(|_| Diagnostic::error(codes::BAD_SECRET, "a secret is too long to encrypt"))?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce), BASE64_STANDARD.encode(sealed)))
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let opened =
            split(ciphertext).and_then(|(nonce, sealed)| self.cipher.decrypt(&nonce.into(), &*sealed).ok());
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
