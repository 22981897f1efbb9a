//! What happens to secrets between a stored resource and one in memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::value::json::Cipher;
use plumb_core::{Diagnostic, Urn};
use sha2::{Digest, Sha256};

use super::Frame;
use crate::{Key, Result, blocking, codes};

#[derive(Clone)]
pub(crate) enum Decoding {
    /// Properties stay the JSON that they are, ciphertexts included. Writing them back needs no key.
    Verbatim,
    /// Each encrypted secret becomes a secret unknown. Never to be written back.
    Masked,
    Decrypted(Crypter),
}

impl Decoding {
    /// [`Crypter::run`], for work that reads.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        match self {
            Self::Decrypted(crypter) => {
                crypter.run(move |crypter| work(&Self::Decrypted(crypter.clone()))).await
            }
            keyless => blocking(move || work(&keyless)).await,
        }
    }
}

/// All that a snapshot is written with.
#[derive(Clone)]
pub(crate) struct Encoding {
    pub frame: Frame,
    pub crypter: Crypter,
}

/// A secret's resource, its text, and how many times that text came earlier in the resource.
type Place = ([u8; 32], u32);

/// A key that gives an unchanged secret the ciphertext that it was read or last written with.
///
/// Ciphertexts are remembered by place, so that equal secrets cannot be told to be equal.
#[derive(Clone)]
pub(crate) struct Crypter {
    /// The reason for having no key matters only once a secret is met.
    key: Result<Arc<Key>>,
    known: Arc<Mutex<Known>>,
    /// In a trial run: what a service must be asked.
    missing: Option<Arc<Mutex<Missing>>>,
}

#[derive(Default)]
struct Known {
    ciphertexts: HashMap<Place, Box<str>>,
    /// What a service has decrypted, by ciphertext.
    plaintexts: HashMap<String, String>,
}

#[derive(Default)]
struct Missing {
    to_encrypt: HashMap<Place, String>,
    to_decrypt: HashSet<String>,
}

impl Crypter {
    pub fn new(key: Result<Arc<Key>>) -> Self {
        Self { key, known: Arc::default(), missing: None }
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

    /// Does `work`, which reads or writes secrets, off the async threads.
    ///
    /// With a service's key it is first done as a trial. If that meets secrets that are not known yet, the service is
    /// asked for all of them at once, and the work is done again.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let work = Arc::new(work);
        let attempt = |crypter: Self| {
            let work = work.clone();
            blocking(move || work(&crypter))
        };
        if let Some(key) = self.key().filter(|key| key.local().is_none()) {
            let missing = Arc::new(Mutex::new(Missing::default()));
            let trial = attempt(Self { missing: Some(missing.clone()), ..self.clone() }).await;
            let Missing { to_encrypt, to_decrypt } = std::mem::take(&mut *missing.lock());
            if to_encrypt.is_empty() && to_decrypt.is_empty() {
                return trial;
            }
            drop(trial);
            let ((places, plaintexts), to_decrypt): ((Vec<_>, _), Vec<_>) =
                (to_encrypt.into_iter().unzip(), to_decrypt.into_iter().collect());
            let (ciphertexts, plaintexts) =
                futures::try_join!(key.encrypt_all(plaintexts), key.decrypt_all(to_decrypt.clone()))?;
            let mut known = self.known.lock();
            known.ciphertexts.extend(places.into_iter().zip(ciphertexts.into_iter().map(Box::from)));
            known.plaintexts.extend(to_decrypt.into_iter().zip(plaintexts));
        }
        attempt(self.clone()).await
    }

    /// [`Self::run`] for work that takes less time than to hand it to another thread.
    pub async fn run_briefly<T: Send + 'static>(
        &self,
        work: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        if self.key().is_some_and(|key| key.local().is_some()) { work(self) } else { self.run(work).await }
    }

    pub fn for_resource<'a>(&'a self, urn: &'a Urn) -> ResourceCipher<'a> {
        ResourceCipher { crypter: self, urn, repeats: Mutex::default() }
    }

    /// Notes what the service must be asked, and gives a text to go on with, whose result is thrown away.
    fn defer(&self, note: impl FnOnce(&mut Missing)) -> Result<String> {
        let outside_run = || Diagnostic::error(codes::BAD_SECRET, "a secret was not sent to its service");
        note(&mut self.missing.as_ref().ok_or_else(outside_run)?.lock());
        Ok("null".into())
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
        let (place, known) = (self.next_place(plaintext), &self.crypter.known);
        if let Some(ciphertext) = known.lock().ciphertexts.get(&place) {
            return Ok(ciphertext.to_string());
        }
        let Some(key) = self.key()?.local() else {
            return self.crypter.defer(|missing| missing.to_encrypt.extend([(place, plaintext.to_owned())]));
        };
        let ciphertext = key.encrypt(plaintext)?;
        known.lock().ciphertexts.insert(place, ciphertext.as_str().into());
        Ok(ciphertext)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        let known = &self.crypter.known;
        let plaintext = match self.key()?.local() {
            Some(key) => Some(key.decrypt(ciphertext)?),
            None => known.lock().plaintexts.get(ciphertext).cloned(),
        };
        let Some(plaintext) = plaintext else {
            return self.crypter.defer(|missing| missing.to_decrypt.extend([ciphertext.to_owned()]));
        };
        known.lock().ciphertexts.insert(self.next_place(&plaintext), ciphertext.into());
        Ok(plaintext)
    }
}
