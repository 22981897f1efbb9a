//! What a kind of backend provides. [`crate::Backend`], [`crate::Stack`] and [`crate::Session`] are handles on these.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::Journal;

use crate::checkpoint::Encoding;
use crate::{Reporter, Result, SecretsProvider, Service, StackName, StackSummary, State, Tags, Update};

/// What to do with a journal that is damaged, or extends another checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnfitJournal {
    Refuse,
    SetAside,
}

/// A place that holds stacks. Each method is described on its handle.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    fn url(&self) -> &str;

    fn service(&self) -> Option<&Service> {
        None
    }

    fn default_organization(&self) -> &str;

    fn parse_name(&self, text: &str, current_project: Option<&str>) -> Result<StackName>;

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackName>>;

    async fn summaries(&self, _project: Option<&str>) -> Result<Option<Vec<StackSummary>>> {
        Ok(None)
    }

    async fn stamps(&self, organization: &str) -> Result<Vec<(StackName, Option<String>)>>;

    async fn upgrade(&self, _project: Option<&str>) -> Result<Vec<StackName>> {
        Ok(Vec::new())
    }

    async fn exists(&self, name: &StackName) -> Result<bool>;

    async fn create(&self, name: &StackName, secrets: Option<&SecretsProvider>) -> Result<()>;

    async fn read(&self, name: &StackName) -> Result<State>;

    async fn read_version(&self, name: &StackName, version: usize) -> Result<State>;

    async fn history(&self, name: &StackName, range: Range<usize>) -> Result<Vec<Update>>;

    async fn tags(&self, name: &StackName) -> Result<Tags>;

    async fn set_tags(&self, name: &StackName, tags: &Tags) -> Result<()>;

    async fn is_locked(&self, name: &StackName) -> Result<bool>;

    async fn lock(&self, name: &StackName, timeout: Duration) -> Result<Box<dyn Session>>;

    async fn cancel(&self, name: &StackName, unfit: UnfitJournal) -> Result<Vec<Diagnostic>>;

    async fn announce_preview(&self, _name: &StackName, _update: &Update) -> Result<Reporter> {
        Ok(Reporter::default())
    }
}

/// The right to change one stack. Whatever it writes must replace exactly [`Self::state`], or fail.
#[async_trait]
pub(crate) trait Session: Send + Sync {
    fn notices(&self) -> &[Diagnostic];

    fn state(&self) -> Result<State>;

    async fn announce(&mut self, _update: &Update) -> Result<Reporter> {
        Ok(Reporter::default())
    }

    /// Whether to start a journal tells nobody of an update.
    fn journal_is_private(&self) -> bool {
        false
    }

    /// Called at most once. `base` is the state, decrypted. With `is_new`, it or its key is not the stored one.
    async fn journal(
        &mut self,
        base: Snapshot,
        encoding: &Encoding,
        is_new: bool,
    ) -> Result<Arc<dyn Journal>>;

    async fn finish(self: Box<Self>, snapshot: Snapshot, encoding: Encoding, update: Update) -> Result<()>;

    async fn release(self: Box<Self>) -> Result<()>;

    async fn remove(self: Box<Self>, with_backups: bool) -> Result<()>;

    async fn rename(self: Box<Self>, name: StackName) -> Result<()>;
}
