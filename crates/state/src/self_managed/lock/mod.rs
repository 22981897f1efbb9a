//! A stack's lock.
//!
//! Each run writes a file of its own in Pulumi's lock folder and then looks for others, as Pulumi does. So an unlock,
//! however late it arrives, can remove no lock but its own. The lock alone does not stop a holder that was replaced:
//! the seal on its journal and the new version of the checkpoint do.

mod acquire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::StoredStack;
use crate::Result;
use crate::holder::Holder;
use crate::stack::lock_lost;
use crate::store::{Condition, Version};

/// Another run needs this many round trips to take the lock and read the checkpoint, and more to change anything.
const TRIPS_TO_TAKE_OVER: u32 = 4;
/// An answer that was slow met an outage, and says nothing of another run's round trips.
const LONGEST_TRUST: Duration = Duration::from_millis(500);

pub(crate) enum Claim {
    Wait(Duration),
    /// Whoever holds it.
    Force,
}

/// A run whose lock was taken over.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Predecessor {
    Dead {
        id: String,
    },
    /// It may wake up.
    Displaced,
}

/// Dropping it leaves the lock in place, as a crash does.
pub(crate) struct Lock {
    pub held: Arc<HeldLock>,
    pub predecessors: Vec<Predecessor>,
    _renewer: Option<AbortOnDropHandle<()>>,
}

/// The part of a lock that the journal and the renewer share.
pub(crate) struct HeldLock {
    pub id: String,
    pub key: String,
    stack: StoredStack,
    /// What was last written. `None` once the lock is given up.
    holder: Mutex<Option<Holder>>,
    lost: AtomicBool,
}

impl Lock {
    fn new(held: HeldLock, predecessors: Vec<Predecessor>, lease: Option<Duration>) -> Self {
        let held = Arc::new(held);
        let renewer =
            lease.map(|lease| AbortOnDropHandle::new(tokio::spawn(held.clone().keep_renewing(lease))));
        Self { held, predecessors, _renewer: renewer }
    }

    pub async fn release(self) -> Result<()> {
        // Waits for a renewal in flight, and allows no other.
        self.held.holder.lock().await.take();
        let (store, patience) = (self.held.stack.store(), self.held.stack.settings().patience);
        store.patiently(patience, || store.delete(&self.held.key)).await
    }

    /// Leaves the lock in place for Pulumi, and free for the next run of Plumb. If even that cannot be
    /// written, the end of this process or of its lease has the same effect.
    pub async fn abandon(self) {
        let _ = self.held.rewrite(true).await;
    }
}

impl HeldLock {
    /// Asks the store whether the lock is still ours.
    pub async fn confirm(&self) -> Result<()> {
        let found = self.stack.store().patiently(self.stack.settings().patience, || self.current_version());
        found.await?.map(drop).ok_or_else(lock_lost)
    }

    /// Fails if the renewer has found the lock lost.
    pub fn check(&self) -> Result<()> {
        if self.lost.load(Ordering::Relaxed) { Err(lock_lost()) } else { Ok(()) }
    }

    /// Runs `write` and asks for the lock in the same round trip. Gives when that answer will be out of date.
    pub async fn confirm_beside(&self, write: impl Future<Output = Result<()>>) -> Result<Instant> {
        let confirm = async {
            let asked = Instant::now();
            self.confirm().await?;
            Result::<_>::Ok(Instant::now() + (asked.elapsed() * TRIPS_TO_TAKE_OVER).min(LONGEST_TRUST))
        };
        let (written, good_until) = futures::join!(write, confirm);
        written.and(good_until)
    }

    async fn current_version(&self) -> Result<Option<Version>> {
        Ok(self.stack.store().get(&self.key).await?.map(|object| object.version))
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
    async fn rewrite(&self, gives_up: bool) -> Result<bool> {
        let mut written = self.holder.lock().await;
        let Some(holder) = &mut *written else { return Ok(false) };
        // Reading first copes with a renewal whose reply was lost, and with stores that take a condition on
        // a deleted object as met.
        let Some(version) = self.current_version().await? else { return Ok(false) };
        holder.renew();
        if gives_up {
            holder.give_up();
        }
        // If somebody removes it in between, the next reading shows it.
        self.stack.store().put(&self.key, holder.to_bytes(), Condition::Unchanged(&version)).await?;
        written.take_if(|_| gives_up);
        Ok(true)
    }
}
