//! The files of one stack.

use plumb_core::{Diagnostic, Snapshot};
use serde::{Deserialize, Serialize};

use super::SelfManaged;
use crate::checkpoint::{Compression, Crypter, Frame, corrupt, expand};
use crate::stack::{already_exists, not_found};
use crate::store::Store;
use crate::{Result, Settings, StackName, Tags, codes};

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u64,
    tags: Option<Tags>,
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct StoredStack {
    backend: SelfManaged,
    name: StackName,
}

impl StoredStack {
    pub fn new(backend: SelfManaged, name: StackName) -> Self {
        Self { backend, name }
    }

    pub fn name(&self) -> &StackName {
        &self.name
    }

    pub fn backend(&self) -> &SelfManaged {
        &self.backend
    }

    pub fn store(&self) -> &(dyn Store + 'static) {
        &*self.backend.store
    }

    pub fn settings(&self) -> &Settings {
        &self.backend.settings
    }

    pub async fn exists(&self) -> Result<bool> {
        let keys = Compression::ALL.map(|kind| self.checkpoint_key(kind));
        Ok(self.store().get_all(keys.into()).await?.iter().any(Option::is_some))
    }

    /// Gives the checkpoint as it was stored.
    pub async fn create_from(&self, frame: Frame, verbatim: &Snapshot) -> Result<bytes::Bytes> {
        let text = frame.write_checkpoint(&self.name, verbatim, &Crypter::without_key())?;
        self.backend.declare_layout().await?;
        let new = self.pack(text.into()).await;
        self.put_checkpoint(&new, None).await?.map(|_| new.bytes).ok_or_else(|| already_exists(&self.name))
    }

    pub async fn refuse_if_exists(&self) -> Result<()> {
        if self.exists().await? { Err(already_exists(&self.name)) } else { Ok(()) }
    }

    pub async fn tags(&self) -> Result<Tags> {
        let key = self.name.tags_key();
        let Some(object) = self.store().get(&key).await? else { return Ok(Tags::new()) };
        let place = self.store().locate(&key);
        let unreadable = |cause: String| corrupt(&place, cause).remedy("mend the file, or delete it");
        let text = expand(object.bytes).map_err(|cause| unreadable(cause.to_string()))?;
        match serde_json::from_slice(&text).map_err(|cause| unreadable(cause.to_string()))? {
            TagsFile { version: 1, tags } => Ok(tags.unwrap_or_default()),
            TagsFile { version, .. } => Err(Diagnostic::error(
                codes::UNSUPPORTED_STATE,
                format!("{place} has version {version}, and Plumb reads version 1"),
            )
            .remedy("upgrade Plumb")),
        }
    }

    pub async fn set_tags(&self, tags: &Tags) -> Result<()> {
        if tags.is_empty() {
            return self.store().delete(&self.name.tags_key()).await;
        }
        let file = serde_json::json!(TagsFile { version: 1, tags: Some(tags.clone()) });
        self.store().overwrite(&self.name.tags_key(), file.to_string()).await
    }

    pub fn not_found(&self) -> Diagnostic {
        not_found(&self.name, &self.backend.url)
    }
}
