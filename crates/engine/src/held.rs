//! Events and records that wait, in their order, until something is known.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::Diagnostic;
use plumb_core::journal::Record;
use tokio_util::sync::CancellationToken;

use crate::deployment::Journal;

pub(crate) struct Backlog<T>(Mutex<Option<Vec<T>>>);

impl<T> Backlog<T> {
    /// It lets items pass until [`Self::hold`].
    pub fn open() -> Self {
        Self(Mutex::new(None))
    }

    pub fn hold(&self) {
        self.0.lock().get_or_insert_default();
    }

    /// Keeps `item`, or gives it back if it may go on.
    pub fn pass(&self, item: T) -> Option<T> {
        match &mut *self.0.lock() {
            Some(held) => held.push(item),
            None => return Some(item),
        }
        None
    }

    /// Hands what was kept to `send`. No later item passes before that returns, so it must add none.
    pub fn release<R>(&self, send: impl FnOnce(std::vec::IntoIter<T>) -> R) -> R {
        let mut held = self.0.lock();
        send(held.take().unwrap_or_default().into_iter())
    }
}

/// Stores nothing until it is released. A sync waits for that, and so does every change to an object.
pub(crate) struct HeldJournal {
    journal: Arc<dyn Journal>,
    backlog: Backlog<Record>,
    released: CancellationToken,
}

impl HeldJournal {
    pub fn new(journal: Arc<dyn Journal>) -> Arc<Self> {
        let backlog = Backlog::open();
        backlog.hold();
        Arc::new(Self { journal, backlog, released: CancellationToken::new() })
    }

    pub fn release(&self) -> Result<(), Diagnostic> {
        self.backlog.release(|mut records| records.try_for_each(|record| self.journal.append(&record)))?;
        self.released.cancel();
        Ok(())
    }
}

#[async_trait]
impl Journal for HeldJournal {
    fn append(&self, record: &Record) -> Result<(), Diagnostic> {
        self.backlog.pass(record.clone()).map_or(Ok(()), |record| self.journal.append(&record))
    }

    async fn sync(&self) -> Result<(), Diagnostic> {
        self.released.cancelled().await;
        self.journal.sync().await
    }
}
