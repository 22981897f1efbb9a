//! A stack's checkpoint as it lies in the store, and its replacement by a conditional write.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::StoredStack;
use crate::checkpoint::{Checkpoint, Compression, corrupt, expand};
use crate::store::{Condition, Version};
use crate::{Result, blocking};

/// Which of the possible files a checkpoint is, and which write to it.
#[derive(Clone)]
pub(crate) struct Place {
    pub compression: Compression,
    pub version: Version,
}

#[derive(Clone)]
pub(crate) struct StoredCheckpoint {
    pub place: Place,
    pub bytes: Bytes,
    /// A damaged checkpoint can still be replaced or removed, so the fault is raised only on use.
    pub parsed: Result<Arc<Checkpoint>>,
    text: Bytes,
}

/// A checkpoint that is ready to be written.
pub(crate) struct NewCheckpoint {
    text: Bytes,
    /// With the compression that is set.
    pub bytes: Bytes,
}

impl StoredCheckpoint {
    pub async fn new(place: Place, bytes: Bytes, origin: String) -> Self {
        blocking(move || {
            let text = expand(bytes.clone()).map_err(|cause| corrupt(&origin, cause));
            let parsed = text.clone().and_then(|text| Checkpoint::parse(&text, &origin)).map(Arc::new);
            Self { place, bytes, parsed, text: text.unwrap_or_default() }
        })
        .await
    }

    /// The name by which a journal knows this checkpoint.
    pub async fn digest(&self) -> String {
        let text = self.text.clone();
        blocking(move || format!("sha256:{}", hex::encode(Sha256::digest(&text)))).await
    }
}

impl StoredStack {
    pub(crate) fn checkpoint_key(&self, compression: Compression) -> String {
        self.name().checkpoint_key() + compression.extension()
    }

    /// Where a change of compression has left several files, the newest counts, as in Pulumi.
    pub(crate) async fn find_checkpoint(&self) -> Result<Option<StoredCheckpoint>> {
        let found =
            self.store().get_all(Compression::ALL.map(|kind| self.checkpoint_key(kind)).into()).await?;
        let candidates =
            Compression::ALL.into_iter().zip(found).filter_map(|(kind, found)| Some((kind, found?)));
        let Some((compression, object)) = candidates.max_by_key(|(_, object)| object.modified) else {
            return Ok(None);
        };
        Ok(Some(self.stored(Place { compression, version: object.version }, object.bytes).await))
    }

    pub(crate) async fn pack(&self, text: Bytes) -> NewCheckpoint {
        NewCheckpoint { bytes: compress(self.settings().compression, text.clone()).await, text }
    }

    /// Writes the checkpoint over `old`, or as the first one. Gives `None` if somebody else wrote first.
    pub(crate) async fn put_checkpoint(
        &self,
        new: &NewCheckpoint,
        old: Option<&Place>,
    ) -> Result<Option<Place>> {
        let (wanted, bytes) = (self.settings().compression, new.bytes.clone());
        let Some(Place { compression, version }) = old else {
            return self.put_as(wanted, bytes, Condition::Absent).await;
        };
        if *compression == wanted {
            return self.put_as(wanted, bytes, Condition::Unchanged(version)).await;
        }
        // Only the write to the old file is fenced, so it is made even when the compression changes.
        let as_before = compress(*compression, new.text.clone()).await;
        if self.put_as(*compression, as_before, Condition::Unchanged(version)).await?.is_none() {
            return Ok(None);
        }
        let converted = self.put_as(wanted, bytes, Condition::Always).await?;
        self.store().delete(&self.checkpoint_key(*compression)).await?;
        Ok(converted)
    }

    /// [`Self::put_checkpoint`] for a caller who goes on from the new checkpoint.
    pub(crate) async fn replace_checkpoint(
        &self,
        old: &StoredCheckpoint,
        text: Bytes,
    ) -> Result<Option<StoredCheckpoint>> {
        let new = self.pack(text).await;
        let Some(place) = self.put_checkpoint(&new, Some(&old.place)).await? else { return Ok(None) };
        // The checkpoint is saved. A spare copy that cannot be made must not say otherwise.
        let _ = self.keep_previous(old).await;
        Ok(Some(self.stored(place, new.bytes).await))
    }

    pub(crate) async fn keep_previous(&self, old: &StoredCheckpoint) -> Result<()> {
        self.store()
            .overwrite(&(self.checkpoint_key(old.place.compression) + ".bak"), old.bytes.clone())
            .await
    }

    async fn stored(&self, place: Place, bytes: Bytes) -> StoredCheckpoint {
        let origin =
            format!("the checkpoint {}", self.store().locate(&self.checkpoint_key(place.compression)));
        StoredCheckpoint::new(place, bytes, origin).await
    }

    async fn put_as(
        &self,
        compression: Compression,
        bytes: Bytes,
        condition: Condition<'_>,
    ) -> Result<Option<Place>> {
        let key = self.checkpoint_key(compression);
        let version = self.store().put_surely(&key, bytes, condition, self.settings().patience).await?;
        Ok(version.map(|version| Place { compression, version }))
    }
}

async fn compress(compression: Compression, text: Bytes) -> Bytes {
    blocking(move || compression.compress(text)).await
}
