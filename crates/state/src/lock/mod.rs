//! A stack's lock.
//!
//! Plumb's runs exclude each other by conditional writes to one file. That file lies in Pulumi's lock folder,
//! where each tool writes its own and then looks for others. The lock alone does not stop a holder that was
//! replaced: the seal on its journal and the new version of the checkpoint do.

mod acquire;
mod holder;
mod process;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use plumb_core::Diagnostic;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use self::holder::Holder;
use crate::store::{Condition, Version};
use crate::{Result, Stack, codes};

pub(crate) enum Claim {
    Wait(Duration),
    /// Whoever holds it.
    Force,
}

/// The run whose lock was taken over.
#[derive(Clone)]
pub(crate) enum Predecessor {
    Dead {
        id: String,
    },
    /// It may wake up.
    Displaced,
}

/// Dropping it leaves the lock in place, as a crash does.
pub(crate) struct Lock {
    pub tenure: Arc<Tenure>,
    pub predecessor: Option<Predecessor>,
    _renewer: Option<AbortOnDropHandle<()>>,
}

/// The part of a lock that the journal and the renewer share.
pub(crate) struct Tenure {
    pub id: String,
    stack: Stack,
    key: String,
    /// What was last written. `None` once the lock is given up.
    held: Mutex<Option<Holder>>,
    lost: AtomicBool,
}

impl Lock {
    fn new(tenure: Tenure, predecessor: Option<Predecessor>, lease: Option<Duration>) -> Self {
        let tenure = Arc::new(tenure);
        let renewer =
            lease.map(|lease| AbortOnDropHandle::new(tokio::spawn(tenure.clone().keep_renewing(lease))));
        Self { tenure, predecessor, _renewer: renewer }
    }

    pub async fn release(self) -> Result<()> {
        // Waits for a renewal in flight, and allows no other.
        let held = self.tenure.held.lock().await.take();
        if held.is_some() && self.tenure.is_ours().await? {
            // Not tried again: if only the reply was lost, the lock may by then be somebody else's.
            self.tenure.stack.store().delete(&self.tenure.key).await?;
        }
        Ok(())
    }

    /// Leaves the lock in place for Pulumi, and free for the next run of Plumb. If even that cannot be
    /// written, the end of this process or of its lease has the same effect.
    pub async fn abandon(self) {
        let _ = self.tenure.rewrite(true).await;
    }
}

impl Tenure {
    /// Asks the store whether the lock is still ours.
    pub async fn confirm(&self) -> Result<()> {
        if self.is_ours().await? { Ok(()) } else { Err(lost()) }
    }

    async fn is_ours(&self) -> Result<bool> {
        let found = self.stack.store().patiently(self.stack.settings().patience, || self.current_version());
        Ok(found.await?.is_some())
    }

    /// The same where that is cheap. A remote store is not asked: the renewer has done so lately.
    pub async fn check(&self) -> Result<()> {
        if self.stack.store().as_folder().is_some() {
            return self.confirm().await;
        }
        if self.lost.load(Ordering::Relaxed) { Err(lost()) } else { Ok(()) }
    }

    async fn current_version(&self) -> Result<Option<Version>> {
        let is_ours = |bytes: &[u8]| Holder::parse(bytes).is_some_and(|holder| holder.id() == Some(&self.id));
        let found = self.stack.store().get(&self.key).await?;
        Ok(found.filter(|object| is_ours(&object.bytes)).map(|object| object.version))
    }

    async fn keep_renewing(self: Arc<Self>, lease: Duration) {
        loop {
            tokio::time::sleep(lease / 6).await;
            // An outage is the journal's to report. The lease may yet outlast it.
            if let Ok(false) = self.rewrite(false).await {
                return self.lost.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Gives whether the lock is still ours.
    async fn rewrite(&self, abandoned: bool) -> Result<bool> {
        let mut held = self.held.lock().await;
        let Some(holder) = &mut *held else { return Ok(false) };
        // Reading first copes with a renewal whose reply was lost, and with stores that take a condition on
        // a deleted object as met.
        let Some(version) = self.current_version().await? else { return Ok(false) };
        if let Some(terms) = &mut holder.plumb {
            terms.renewals += 1;
            terms.abandoned = abandoned;
        }
        // If somebody else gets in between, the next reading shows it.
        self.stack.store().put(&self.key, holder.to_bytes(), Condition::Unchanged(&version)).await?;
        if abandoned {
            *held = None;
        }
        Ok(true)
    }
}

pub(crate) fn lost() -> Diagnostic {
    Diagnostic::error(
        codes::LOCK_LOST,
        "this run no longer holds the stack's lock: it was cancelled or taken over",
    )
    .remedy("wait for the other run to end, and run the command again")
}
