//! A locked stack.

mod rename;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::Journal;

use super::StoredStack;
use super::checkpoint::StoredCheckpoint;
use super::history::Archive;
use super::journal::writer::Writer;
use super::lock::Lock;
use super::recovery::Recovery;
use crate::checkpoint::{Compression, Crypter, Encoding};
use crate::queue::Queued;
use crate::stack::lock_lost;
use crate::traits::{self, UnfitJournal};
use crate::{Result, StackName, State, Update, codes};

pub(super) struct StoreSession {
    stack: StoredStack,
    lock: Lock,
    checkpoint: StoredCheckpoint,
    journal: Option<Queued<Writer>>,
    notices: Vec<Diagnostic>,
}

#[async_trait]
impl traits::Session for StoreSession {
    fn notices(&self) -> &[Diagnostic] {
        &self.notices
    }

    fn state(&self) -> Result<State> {
        Ok(State::new(self.checkpoint.parsed.clone()?, Vec::new()))
    }

    fn journal_is_private(&self) -> bool {
        true
    }

    async fn journal(
        &mut self,
        base: Snapshot,
        encoding: &Encoding,
        is_new: bool,
    ) -> Result<Arc<dyn Journal>> {
        // A journal shares its checkpoint's key, so that it can be folded by somebody who has none.
        if is_new {
            let text = self.encode(base, encoding.clone()).await?;
            self.checkpoint =
                self.stack.replace_checkpoint(&self.checkpoint, text).await?.ok_or_else(lock_lost)?;
            self.stack.archive(&self.checkpoint.bytes, None).await?;
        }
        let digest = self.checkpoint.digest().await;
        let writer = Writer::new(&self.stack, self.lock.held.clone(), digest, encoding.crypter.clone());
        Ok(self.journal.insert(Queued::start(writer)).journal())
    }

    async fn finish(
        mut self: Box<Self>,
        snapshot: Snapshot,
        mut encoding: Encoding,
        update: Update,
    ) -> Result<()> {
        let writer = match self.journal.take() {
            Some(queued) => Some(queued.close().await?),
            None => None,
        };
        encoding.frame.folded = writer.as_ref().map(|_| self.lock.held.id.clone());
        let is_confirmed = writer.as_ref().is_some_and(Writer::has_confirmed_lock);
        let stack = self.stack.clone();
        let (archive, versioned) = match (self.save(&stack, snapshot, encoding, is_confirmed).await, &writer)
        {
            (Ok(saved), _) => saved,
            (Err(error), Some(writer)) => {
                let error = writer.account_for_results(error).await;
                self.lock.abandon().await;
                return Err(error);
            }
            (Err(error), None) => return Err::<(), _>(error).and(self.lock.release().await),
        };
        let deletion = async { if let Some(writer) = &writer { writer.delete().await } else { Ok(()) } };
        let entry = async { versioned.map(|()| archive.put_entry(update))?.await };
        // The checkpoint is saved. A spare copy of the old one that cannot be made must not say otherwise.
        let (entered, backed_up, deleted, _) =
            futures::join!(entry, archive.put_backups(), deletion, stack.keep_previous(&self.checkpoint));
        let unlocked = unlock_after(self.lock, deleted).await;
        entered.and(backed_up).and(unlocked).map_err(|error| error.note("the checkpoint itself was saved"))
    }

    /// A journal that has records stays, for the next run to fold.
    async fn release(mut self: Box<Self>) -> Result<()> {
        let Some(queued) = self.journal.take() else { return self.lock.release().await };
        let writer = queued.close().await?;
        if writer.has_records() {
            self.lock.abandon().await;
            return Ok(());
        }
        unlock_after(self.lock, writer.delete().await).await
    }

    async fn remove(self: Box<Self>, with_backups: bool) -> Result<()> {
        let removed = self.delete_files(with_backups).await;
        removed.and(self.release().await)
    }

    async fn rename(self: Box<Self>, name: StackName) -> Result<()> {
        match self.copy_to(&self.stack.backend().stack(&name)).await {
            Ok(()) => self.remove(false).await,
            Err(error) => Err::<(), _>(error).and(self.release().await),
        }
    }
}

impl StoreSession {
    pub async fn begin(stack: StoredStack, lock: Lock, unfit: UnfitJournal) -> Result<Box<Self>> {
        let mut recovery = Recovery { stack: &stack, lock: &lock, unfit, notices: Vec::new() };
        let (recovered, notices) = (recovery.run().await, recovery.notices);
        match recovered {
            Ok(checkpoint) => Ok(Box::new(Self { stack, lock, checkpoint, journal: None, notices })),
            // Pulumi stays locked out for as long as it was.
            Err(error) if !lock.predecessors.is_empty() && error.code != codes::STACK_NOT_FOUND => {
                lock.abandon().await;
                Err(error)
            }
            Err(error) => {
                let _ = lock.release().await;
                Err(error)
            }
        }
    }

    async fn delete_files(&self, with_backups: bool) -> Result<()> {
        let (stack, store, name) = (&self.stack, self.stack.store(), self.stack.name());
        let current = stack.checkpoint_key(self.checkpoint.place.compression);
        let checkpoints = Compression::ALL.map(|kind| stack.checkpoint_key(kind));
        self.lock.held.confirm().await?;
        if with_backups {
            store.clear(&name.backup_folder()).await?;
            store.delete_all(checkpoints.iter().map(|key| format!("{key}.bak")).collect()).await?;
        } else {
            stack.keep_previous(&self.checkpoint).await?;
        }
        store.clear(&name.history_folder()).await?;
        let others = checkpoints.into_iter().filter(|key| *key != current);
        store.delete_all(others.chain([name.tags_key()]).collect()).await?;
        // Last, so that a removal that is cut short can be run again.
        self.lock.held.confirm().await?;
        store.delete(&current).await
    }

    async fn encode(&self, snapshot: Snapshot, Encoding { frame, crypter }: Encoding) -> Result<Bytes> {
        let name = self.stack.name().clone();
        let write = move |crypter: &Crypter| frame.clone().write_checkpoint(&name, &snapshot, crypter);
        crypter.run(write).await.map(Bytes::from)
    }

    /// Writes the checkpoint and, in the same round trip, the history's copy. Gives how the second went.
    async fn save<'a>(
        &self,
        stack: &'a StoredStack,
        snapshot: Snapshot,
        encoding: Encoding,
        is_confirmed: bool,
    ) -> Result<(Archive<'a>, Result<()>)> {
        let confirm = async { if is_confirmed { Ok(()) } else { self.lock.held.confirm().await } };
        let (text, ()) = futures::try_join!(self.encode(snapshot, encoding), confirm)?;
        let new = stack.pack(text).await;
        let archive = Archive::new(stack, new.bytes.clone());
        let (written, versioned) =
            futures::join!(stack.put_checkpoint(&new, Some(&self.checkpoint.place)), archive.put_version());
        let replaced = || lock_lost().note("the checkpoint is no longer the one that this run started from");
        let Err(error) = written.and_then(|place| place.ok_or_else(replaced)) else {
            return Ok((archive, versioned));
        };
        if versioned.is_ok() {
            // If it stays, it is only a file too many.
            let _ = archive.withdraw_version().await;
        }
        Err(error)
    }
}

/// A journal that could not be deleted keeps Pulumi out, or it would no longer match the checkpoint.
async fn unlock_after(lock: Lock, journal_deleted: Result<()>) -> Result<()> {
    if journal_deleted.is_ok() {
        return lock.release().await;
    }
    lock.abandon().await;
    journal_deleted
}
