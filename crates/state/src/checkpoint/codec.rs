//! What happens to secrets between a stored resource and one in memory.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::value::json::Cipher;
use plumb_core::{Diagnostic, Urn};
use sha2::{Digest, Sha256};

use crate::{Key, Result, codes};

#[derive(Clone)]
pub(crate) enum Decoding {
    /// Properties stay the JSON that they are, ciphertexts included. Writing them back needs no key.
    Verbatim,
    /// Each encrypted secret becomes a secret unknown. Never to be written back.
    Masked,
    Decrypted(Crypter),
}

/// A secret's resource, its text, and how many times that text came earlier in the resource.
type Place = ([u8; 32], u32);

/// A key that gives an unchanged secret the ciphertext that it was read with.
///
/// Ciphertexts are remembered by place, so that equal secrets cannot be told to be equal.
#[derive(Clone)]
pub(crate) struct Crypter {
    /// The reason for having no key matters only once a secret is met.
    key: Result<Arc<Key>>,
    seen: Arc<Mutex<HashMap<Place, Box<str>>>>,
}

impl Crypter {
    pub fn new(key: Result<Arc<Key>>) -> Self {
        Self { key, seen: Arc::default() }
    }

    pub fn without_key() -> Self {
        Self::new(Err(Diagnostic::error(
            codes::BAD_SECRET,
            "the state holds a secret, but names no secrets provider",
        )
        .remedy("put `secrets_providers` back from an earlier checkpoint, or import a state that has it")))
    }

    pub fn key(&self) -> Option<&Arc<Key>> {
        self.key.as_ref().ok()
    }

    pub fn for_resource<'a>(&'a self, urn: &'a Urn) -> ResourceCipher<'a> {
        ResourceCipher { crypter: self, urn, repeats: Mutex::default() }
    }
}

pub(crate) struct ResourceCipher<'a> {
    crypter: &'a Crypter,
    urn: &'a Urn,
    repeats: Mutex<HashMap<[u8; 32], u32>>,
}

impl ResourceCipher<'_> {
    fn key(&self) -> Result<&Key> {
        self.crypter.key.as_deref().map_err(Clone::clone)
    }

    fn next_place(&self, plaintext: &str) -> Place {
        let hasher = Sha256::new().chain_update(self.urn.as_str()).chain_update([0]).chain_update(plaintext);
        let digest = hasher.finalize().into();
        (digest, *self.repeats.lock().entry(digest).and_modify(|count| *count += 1).or_default())
    }
}

impl Cipher for ResourceCipher<'_> {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        let known = self.crypter.seen.lock().get(&self.next_place(plaintext)).map(|text| text.to_string());
        known.map_or_else(|| self.key()?.encrypt(plaintext), Ok)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let plaintext = self.key()?.decrypt(ciphertext)?;
        self.crypter.seen.lock().insert(self.next_place(&plaintext), ciphertext.into());
        Ok(plaintext)
    }
}
