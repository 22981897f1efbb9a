//! One stack of a backend: what can be done to it without a session.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use plumb_core::Diagnostic;

use crate::traits::UnfitJournal;
use crate::{Backend, Key, Reporter, Result, SecretsProvider, Session, StackName, State, Update, codes};

pub type Tags = BTreeMap<String, String>;

/// The tag of a stack that a migration is still filling. Its state may be an old one, so it takes no update.
pub const UNFINISHED_MIGRATION: &str = "plumb:unfinishedMigration";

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

    /// The shortest name that means this stack inside `current_project`.
    pub fn label(&self, current_project: Option<&str>) -> String {
        let (organization, stack) = (self.name.organization(), self.name.stack());
        match (self.name.project() == current_project, organization == self.backend.default_organization()) {
            (true, true) => stack.to_owned(),
            (true, false) => format!("{organization}/{stack}"),
            (false, _) => self.name.to_string(),
        }
    }

    /// The key that the backend keeps for the stack, if it is a service. A stack that names no other uses it.
    pub fn backend_key(&self) -> Option<Arc<Key>> {
        self.backend.service().map(|service| service.key(&self.name).into())
    }

    pub async fn exists(&self) -> Result<bool> {
        self.backend.0.exists(&self.name).await
    }

    /// Makes the stack, empty. Of several who try at once, one succeeds.
    pub async fn create(&self, secrets: Option<&SecretsProvider>) -> Result<()> {
        self.backend.0.create(&self.name, secrets).await
    }

    /// The state, with all that a running or dead update has recorded. Takes no lock.
    pub async fn read(&self) -> Result<State> {
        self.backend.0.read(&self.name).await
    }

    /// The state as the update with that [`Update::version`] left it.
    pub async fn read_version(&self, version: usize) -> Result<State> {
        self.backend.0.read_version(&self.name, version).await
    }

    /// The history, newest first. `range` counts from the newest: `0..usize::MAX` is all of it.
    pub async fn history(&self, range: Range<usize>) -> Result<Vec<Update>> {
        self.backend.0.history(&self.name, range).await
    }

    pub async fn tags(&self) -> Result<Tags> {
        self.backend.0.tags(&self.name).await
    }

    /// Replaces all tags.
    pub async fn set_tags(&self, tags: &Tags) -> Result<()> {
        self.backend.0.set_tags(&self.name, tags).await
    }

    /// Whether any lock is in place, be its holder alive or not.
    pub async fn is_locked(&self) -> Result<bool> {
        self.backend.0.is_locked(&self.name).await
    }

    /// Waits up to `timeout` for the stack to be free, and recovers what an unfinished run has left.
    ///
    /// A service is locked only once the session writes, and refuses that if the state has changed meanwhile.
    pub async fn lock(&self, timeout: Duration) -> Result<Session> {
        let (session, tags) = futures::join!(self.backend.0.lock(&self.name, timeout), self.tags());
        // Damaged tags must not stand in the way of an update.
        Ok(Session::new(session?, tags.is_ok_and(|tags| tags.contains_key(UNFINISHED_MIGRATION))))
    }

    /// Breaks every lock, Pulumi's too, and keeps all that the holder had recorded. Needs no key.
    /// Returns what the user should be told.
    pub async fn cancel(&self) -> Result<Vec<Diagnostic>> {
        self.backend.0.cancel(&self.name, UnfitJournal::Refuse).await
    }

    /// [`Self::cancel`], which also moves a damaged or mismatched journal out of the way. The state that it
    /// describes is written to an export, where that can be done.
    pub async fn set_journal_aside(&self) -> Result<Vec<Diagnostic>> {
        self.backend.0.cancel(&self.name, UnfitJournal::SetAside).await
    }

    /// Tells the backend of a preview, which must end in [`Reporter::finish`]. Its `kind` is `preview`, or that
    /// of the update that it comes before.
    pub async fn announce_preview(&self, update: &Update) -> Result<Reporter> {
        self.backend.0.announce_preview(&self.name, update).await
    }
}

/// The Automation API knows this error by its words.
pub(crate) fn already_exists(name: &StackName) -> Diagnostic {
    Diagnostic::error(codes::STACK_EXISTS, format!("stack '{name}' already exists"))
        .remedy(format!("choose another name, or run `plumb stack select {name}`"))
}

/// This one too.
pub(crate) fn not_found(name: &StackName, backend: &str) -> Diagnostic {
    Diagnostic::error(codes::STACK_NOT_FOUND, format!("no stack named '{}' found", name.stack()))
        .note(format!("the backend is {backend}"))
        .remedy(format!(
            "make it with `plumb stack init {}`, or see the others with `plumb stack ls`",
            name.in_its_project()
        ))
}

pub(crate) fn version_not_found(reason: String) -> Diagnostic {
    Diagnostic::error(codes::VERSION_NOT_FOUND, reason).remedy("see the versions with `plumb stack history`")
}

pub(crate) const WAIT_OR_CANCEL: &str =
    "wait for the other run, as `--lock-timeout` does; if you are sure that it has ended, run `plumb cancel`";

pub(crate) fn lock_lost() -> Diagnostic {
    Diagnostic::error(
        codes::LOCK_LOST,
        "this run no longer holds the stack's lock: it was cancelled or taken over",
    )
    .remedy("wait for the other run to end, and run the command again")
}
