//! One stack of a backend: what can be done to it without a session.

use std::collections::BTreeMap;
use std::time::Duration;

use plumb_core::{Diagnostic, Snapshot};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Compression, Crypter, Frame, corrupt, expand};
use crate::lock::{Claim, Lock};
use crate::recovery::{self, Misfits};
use crate::store::Store;
use crate::{Backend, Result, SecretsProvider, Session, Settings, StackName, State, codes};

pub type Tags = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct TagsFile {
    version: u64,
    tags: Option<Tags>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Stack {
    backend: Backend,
    name: StackName,
}

impl Stack {
    pub(crate) fn new(backend: Backend, name: StackName) -> Self {
        Self { backend, name }
    }

    pub fn name(&self) -> &StackName {
        &self.name
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    pub(crate) fn store(&self) -> &(dyn Store + 'static) {
        &*self.backend.store
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.backend.settings
    }

    pub async fn exists(&self) -> Result<bool> {
        let keys = Compression::ALL.map(|kind| self.checkpoint_key(kind));
        Ok(self.store().get_all(keys.into()).await?.iter().any(Option::is_some))
    }

    /// Makes the stack, empty. Of several who try at once, one succeeds.
    pub async fn create(&self, secrets: Option<&SecretsProvider>) -> Result<()> {
        let frame = Frame { secrets: secrets.cloned(), ..Frame::default() };
        self.refuse_if_exists().await?;
        self.create_from(frame, &Snapshot::default()).await.map(drop)
    }

    /// Gives the checkpoint as it was stored.
    pub(crate) async fn create_from(&self, frame: Frame, verbatim: &Snapshot) -> Result<bytes::Bytes> {
        let text = frame.write_checkpoint(&self.name, verbatim, &Crypter::without_key())?;
        self.backend.declare_layout().await?;
        let written = self.put_checkpoint(text.into(), None).await?;
        written.map(|(_, bytes)| bytes).ok_or_else(|| self.already_exists())
    }

    pub(crate) async fn refuse_if_exists(&self) -> Result<()> {
        if self.exists().await? { Err(self.already_exists()) } else { Ok(()) }
    }

    /// The checkpoint, with all that a running or dead update has recorded since. Takes no lock.
    pub async fn read(&self) -> Result<State> {
        recovery::read(self).await
    }

    /// Whether any lock is in place, be its holder alive or not.
    pub async fn is_locked(&self) -> Result<bool> {
        Ok(!self.store().children(&self.name.lock_folder()).await?.is_empty())
    }

    /// Takes the lock, waiting up to `timeout` for it, and recovers what an unfinished run has left.
    pub async fn lock(&self, timeout: Duration) -> Result<Session> {
        Session::begin(self, Lock::acquire(self, Claim::Wait(timeout)).await?, Misfits::Refuse).await
    }

    /// Breaks every lock, Pulumi's too, and folds the holder's journal into the checkpoint. Needs no key.
    /// Returns what the user should be told.
    pub async fn cancel(&self) -> Result<Vec<Diagnostic>> {
        self.break_lock(Misfits::Refuse).await
    }

    /// [`Self::cancel`], which also moves a damaged or mismatched journal out of the way. The state that it
    /// describes is written to an export, where that can be done.
    pub async fn set_journal_aside(&self) -> Result<Vec<Diagnostic>> {
        self.break_lock(Misfits::SetAside).await
    }

    async fn break_lock(&self, misfits: Misfits) -> Result<Vec<Diagnostic>> {
        let session = Session::begin(self, Lock::acquire(self, Claim::Force).await?, misfits).await?;
        let notices = session.notices().to_vec();
        session.release().await.map(|()| notices)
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

    /// The Automation API knows this error by its words.
    fn already_exists(&self) -> Diagnostic {
        Diagnostic::error(codes::STACK_EXISTS, format!("stack '{}' already exists", self.name))
            .remedy(format!("choose another name, or run `plumb stack select {}`", self.name.stack()))
    }

    /// This one too.
    pub(crate) fn not_found(&self) -> Diagnostic {
        let stack = self.name.stack();
        Diagnostic::error(codes::STACK_NOT_FOUND, format!("no stack named '{stack}' found"))
            .note(format!("the backend is {}", self.backend.url()))
            .remedy(format!(
                "make it with `plumb stack init {stack}`, or see the others with `plumb stack ls`"
            ))
    }
}
