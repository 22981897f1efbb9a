//! A stack's state as it was read, before any secret is decrypted.

use std::sync::Arc;

use bytes::Bytes;
use memchr::memmem;
use plumb_core::journal::Ledger;
use plumb_core::value::{SECRET_SIGNATURE, contains_unknown};
use plumb_core::{Diagnostic, Package, Properties, Resource, Snapshot, Status};
use sha2::{Digest, Sha256};

use crate::checkpoint::{
    Checkpoint, Crypter, Decoding, Frame, MAX_JSON_DEPTH, Sealed, StoredResource, corrupt, expand,
};
use crate::self_managed::journal::format;
use crate::{Keyring, Result, SecretsProvider, codes};

/// A checkpoint and the journal records that extend it, or an export. Cheap to clone.
///
/// Where a method takes a keyring, `None` leaves secrets encrypted. With one, a key is unlocked only if what
/// is asked for holds an encrypted secret.
#[derive(Clone)]
pub struct State {
    checkpoint: Arc<Checkpoint>,
    records: Arc<[Bytes]>,
}

impl State {
    pub(crate) fn new(checkpoint: Arc<Checkpoint>, records: Vec<Bytes>) -> Self {
        Self { checkpoint, records: records.into() }
    }

    /// Reads an export or a checkpoint, compressed or not. `origin` names it in messages.
    pub fn parse(content: Vec<u8>, origin: &str) -> Result<Self> {
        let text = expand(content.into()).map_err(|cause| corrupt(origin, cause))?;
        Ok(Self::new(Arc::new(Checkpoint::parse(&text, origin)?), Vec::new()))
    }

    pub fn secrets_provider(&self) -> Option<&SecretsProvider> {
        self.frame().secrets.as_ref()
    }

    /// When the checkpoint was written.
    pub fn written(&self) -> Option<jiff::Timestamp> {
        self.frame().manifest.get("time")?.as_str()?.parse().ok()
    }

    /// Equal for two readings of one stack between which no resource was written.
    pub fn digest(&self) -> String {
        // A service lists pending operations in any order.
        let mut digests: Vec<_> = self.texts().map(Sha256::digest).collect();
        digests.sort_unstable();
        hex::encode(Sha256::digest(digests.concat()))
    }

    pub fn resource_count(&self) -> Result<usize> {
        if self.records.is_empty() {
            return Ok(self.checkpoint.resource_count());
        }
        Ok(self.decode(&Decoding::Verbatim)?.resources.len())
    }

    /// Its integrity is not checked. Without a keyring each secret is a secret unknown, so that such a
    /// snapshot is for showing, and never for saving.
    pub async fn snapshot(&self, keyring: Option<&Keyring>) -> Result<Snapshot> {
        self.decode_aside(self.decoding(keyring, self.texts(), Decoding::Masked).await).await
    }

    /// The packages of those among the first `most` live providers that another entry names. This needs no key and
    /// little time, and so leaves out what a secret or a journal may change.
    pub fn packages_in_use(&self, most: usize) -> Vec<Package> {
        if !self.records.is_empty() {
            return Vec::new();
        }
        let is_used = |provider: &Arc<Resource>| {
            let end_of_reference = format!("::{}\"", provider.id_str());
            let finder = memmem::Finder::new(&end_of_reference);
            self.checkpoint.texts().any(|text| finder.find(text).is_some())
        };
        let live = self.checkpoint.providers().filter(|provider| provider.status == Status::Live);
        let plain = live.take(most).filter(|provider| !contains_unknown(&provider.inputs));
        plain.filter(is_used).map(|provider| Package::of_provider(&provider)).collect()
    }

    /// The outputs of the root stack.
    pub async fn outputs(&self, keyring: Option<&Keyring>) -> Result<Properties> {
        let Some(root) = self.verbatim_root()? else { return Ok(Properties::new()) };
        self.decode_outputs(&root, root.outputs.clone(), keyring).await
    }

    /// [`Self::outputs`] for another stack, which may use only some of them. A secret that cannot be decrypted is
    /// a secret unknown, and the diagnostic says why. A service that is down is an error all the same.
    pub async fn reference_outputs(&self, keyring: &Keyring) -> Result<(Properties, Option<Diagnostic>)> {
        let why = match self.outputs(Some(keyring)).await {
            Ok(outputs) => return Ok((outputs, None)),
            Err(error) if error.code == codes::SERVICE_FAILED => return Err(error),
            Err(error) => error,
        };
        let mut outputs = self.outputs(None).await?;
        // The key is there, so that one damaged secret need not hide the others.
        if let Some(root) = self.verbatim_root()?.filter(|_| why.code == codes::BAD_SECRET) {
            for (name, value) in &root.outputs {
                let one = self.decode_outputs(&root, [(name.clone(), value.clone())].into(), Some(keyring));
                outputs.extend(one.await.unwrap_or_default());
            }
        }
        Ok((outputs, Some(why)))
    }

    async fn decode_outputs(
        &self,
        root: &Resource,
        outputs: Properties,
        keyring: Option<&Keyring>,
    ) -> Result<Properties> {
        let unreadable = |cause| corrupt("the stack's outputs", cause);
        let bare = Resource { outputs, ..Resource::new(root.urn.clone(), root.role) };
        let text = Bytes::from(serde_json::to_vec(&Sealed(&bare, None)).map_err(unreadable)?);
        let decoding = self.decoding(keyring, [&text].into_iter(), Decoding::Masked).await;
        let decode = move |decoding: &Decoding| {
            let stored = StoredResource::parse(&text, MAX_JSON_DEPTH).map_err(unreadable)?;
            Ok(decoding.resource(stored)?.outputs)
        };
        decoding.run(decode).await
    }

    /// The text of `stack export`. With a keyring, secrets are written as marked plaintext.
    pub async fn export(&self, keyring: Option<&Keyring>) -> Result<Vec<u8>> {
        let (state, decoding) =
            (self.clone(), self.decoding(keyring, self.texts(), Decoding::Verbatim).await);
        decoding.run(move |decoding| state.frame().write_export(&state.decode(decoding)?)).await
    }

    pub(crate) fn frame(&self) -> &Frame {
        &self.checkpoint.frame
    }

    fn texts(&self) -> impl Iterator<Item = &Bytes> + Send {
        self.checkpoint.texts().chain(self.records.iter())
    }

    fn verbatim_root(&self) -> Result<Option<Arc<Resource>>> {
        if !self.records.is_empty() {
            return Ok(self.decode(&Decoding::Verbatim)?.root_stack().cloned());
        }
        let is_root = |resource: &Arc<Resource>| resource.urn.is_root_stack() && resource.parent.is_none();
        self.checkpoint
            .resources(&Decoding::Verbatim)
            .find(|found| found.as_ref().map_or(true, is_root))
            .transpose()
    }

    async fn decoding(
        &self,
        keyring: Option<&Keyring>,
        texts: impl Iterator<Item = &Bytes> + Send,
        keyless: Decoding,
    ) -> Decoding {
        match keyring {
            Some(keyring) => Decoding::Decrypted(self.crypter_for(keyring, texts).await),
            None => keyless,
        }
    }

    pub(crate) async fn crypter(&self, keyring: &Keyring) -> Crypter {
        self.crypter_for(keyring, self.texts()).await
    }

    async fn crypter_for(
        &self,
        keyring: &Keyring,
        mut texts: impl Iterator<Item = &Bytes> + Send,
    ) -> Crypter {
        match self.secrets_provider() {
            Some(provider) if has_secrets(&mut texts) => Crypter::new(keyring.unlock(provider).await),
            _ => Crypter::without_key(),
        }
    }

    pub(crate) async fn decode_aside(&self, decoding: Decoding) -> Result<Snapshot> {
        let state = self.clone();
        decoding.run(move |decoding| state.decode(decoding)).await
    }

    fn decode(&self, decoding: &Decoding) -> Result<Snapshot> {
        let snapshot = self.checkpoint.snapshot(decoding)?;
        if self.records.is_empty() {
            return Ok(snapshot);
        }
        let mut ledger = Ledger::new(&snapshot);
        drop(snapshot);
        for text in self.records.iter() {
            ledger
                .apply(&format::decode_record(text, decoding)?)
                .map_err(|error| error.remedy(format::SET_ASIDE))?;
        }
        Ok(ledger.snapshot())
    }
}

/// Neither generic nor part of an `async fn`, so that it is compiled in this crate.
fn has_secrets(mut texts: &mut dyn Iterator<Item = &Bytes>) -> bool {
    let signature = memmem::Finder::new(SECRET_SIGNATURE);
    (&mut texts).any(|text| signature.find(text).is_some())
}
