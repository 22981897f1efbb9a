//! A locked stack.

mod rename;

use std::sync::Arc;

use bytes::Bytes;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::Journal;

use crate::checkpoint::{Compression, Crypter, Decoding, Frame, StoredCheckpoint};
use crate::journal::writer::Running;
use crate::lock::{self, Lock};
use crate::recovery::{Misfits, Recovery};
use crate::{Key, Keyring, Result, Stack, State, Update, blocking, codes};

/// The right to change a stack. It must end in `finish`, `release`, `rename` or `remove`, on every path:
/// dropping it is a crash, and leaves the lock for the next run to take over.
#[must_use]
pub struct Session {
    stack: Stack,
    lock: Lock,
    checkpoint: StoredCheckpoint,
    /// What the next checkpoint is written with.
    frame: Frame,
    crypter: Crypter,
    /// The one that `load` was given.
    keyring: Option<Keyring>,
    journal: Option<Running>,
    notices: Vec<Diagnostic>,
}

impl Session {
    pub(crate) async fn begin(stack: &Stack, lock: Lock, misfits: Misfits) -> Result<Self> {
        let mut recovery = Recovery { stack, lock: &lock, misfits, notices: Vec::new() };
        let (recovered, notices) = (recovery.run().await, recovery.notices);
        match recovered {
            Ok(checkpoint) => {
                let frame = checkpoint.parsed.as_ref().map(|parsed| parsed.frame.clone()).unwrap_or_default();
                let (stack, crypter) = (stack.clone(), Crypter::without_key());
                Ok(Self { stack, lock, checkpoint, frame, crypter, keyring: None, journal: None, notices })
            }
            // Pulumi stays locked out for as long as it was.
            Err(error) if lock.predecessor.is_some() && error.code != codes::STACK_NOT_FOUND => {
                lock.abandon().await;
                Err(error)
            }
            Err(error) => {
                let _ = lock.release().await;
                Err(error)
            }
        }
    }

    /// What the user should be told of the recovery that came with the lock.
    pub fn notices(&self) -> &[Diagnostic] {
        &self.notices
    }

    /// The state when the lock was taken. If this fails, `finish` can still replace the checkpoint.
    pub fn state(&self) -> Result<State> {
        Ok(State::new(self.checkpoint.parsed.clone()?, Vec::new()))
    }

    /// The snapshot to update or edit, decrypted. Its integrity is not checked. A secret in it that does not
    /// change keeps its ciphertext.
    pub async fn load(&mut self, keyring: &Keyring) -> Result<Snapshot> {
        let state = self.state()?;
        let crypter = state.crypter(keyring).await;
        let snapshot = state.decode_aside(Decoding::Decrypted(crypter.clone())).await?;
        if self.frame.secrets.as_ref() == state.secrets_provider() && crypter.key().is_some() {
            self.crypter = crypter;
        }
        self.keyring = Some(keyring.clone());
        Ok(snapshot)
    }

    /// Chooses the key that `finish` encrypts with, in place of the one that `load` used.
    pub fn set_key(&mut self, key: Arc<Key>) {
        if self.frame.secrets.as_ref() != Some(key.provider()) {
            self.frame.secrets = Some(key.provider().clone());
            self.frame.secrets_extra.clear();
        }
        if self.crypter.key().is_none_or(|current| current.provider() != key.provider()) {
            self.crypter = Crypter::new(Ok(key));
        }
    }

    /// For an import: takes over the fields of `imported` that Plumb does not know, and returns its snapshot,
    /// decrypted. Call `set_key` with the stack's own key, and `finish` encrypts every secret anew.
    pub async fn import(&mut self, imported: &State, keyring: &Keyring) -> Result<Snapshot> {
        let snapshot = imported.snapshot(Some(keyring)).await?;
        let Frame { file, deployment, manifest, .. } = imported.frame().clone();
        self.frame = Frame { file, deployment, manifest, ..self.frame.clone() };
        Ok(snapshot)
    }

    /// The journal that extends what `load` gave. `key` encrypts it, and the checkpoint from now on.
    pub async fn journal(&mut self, key: Arc<Key>) -> Result<Arc<dyn Journal>> {
        if let Some(running) = &self.journal {
            return Ok(running.appender.clone());
        }
        let state = self.state()?;
        self.set_key(key);
        // A journal shares its checkpoint's key, so that it can be folded by somebody who has none.
        if state.secrets_provider() != self.frame.secrets.as_ref() {
            let old = match &self.keyring {
                Some(keyring) => state.crypter(keyring).await,
                None => Crypter::without_key(),
            };
            let text = self.encode(state.decode_aside(Decoding::Decrypted(old)).await?).await?;
            self.checkpoint =
                self.stack.replace_checkpoint(&self.checkpoint, text).await?.ok_or_else(lock::lost)?;
            self.stack.archive(&self.checkpoint.bytes, None).await?;
        }
        let digest = self.checkpoint.digest().await;
        let running = Running::start(&self.stack, self.lock.tenure.clone(), digest, self.crypter.clone());
        Ok(self.journal.insert(running).appender.clone())
    }

    /// Saves `snapshot` as the checkpoint, with a history entry and a backup, and unlocks. After an update it
    /// must be the replay of the journal. If it cannot be saved, the error says where the results are.
    pub async fn finish(mut self, snapshot: Snapshot, update: Update) -> Result<()> {
        let writer = match self.journal.take() {
            Some(running) => Some(running.close().await?),
            None => None,
        };
        self.frame.folded = writer.as_ref().map(|_| self.lock.tenure.id.clone());
        let saved = match (self.save(snapshot).await, &writer) {
            (Ok(saved), _) => saved,
            (Err(error), Some(writer)) => {
                let error = writer.account_for_results(error).await;
                self.lock.abandon().await;
                return Err(error);
            }
            (Err(error), None) => return Err::<(), _>(error).and(self.lock.release().await),
        };
        let deletion = async { if let Some(writer) = &writer { writer.delete().await } else { Ok(()) } };
        let (archived, deleted) = futures::join!(self.stack.archive(&saved, Some(update)), deletion);
        let unlocked = unlock_after(self.lock, deleted).await;
        archived.and(unlocked).map_err(|error| error.note("the checkpoint itself was saved"))
    }

    /// Unlocks without saving. A journal that has records stays, for the next run to fold.
    pub async fn release(mut self) -> Result<()> {
        let Some(running) = self.journal.take() else { return self.lock.release().await };
        let (has_records, writer) = (running.has_records(), running.close().await?);
        if has_records {
            self.lock.abandon().await;
            return Ok(());
        }
        unlock_after(self.lock, writer.delete().await).await
    }

    /// Removes the stack with its history and tags, whatever it holds. Unless `with_backups`, the backups
    /// stay, and so does the last checkpoint, as `.bak`.
    pub async fn remove(self, with_backups: bool) -> Result<()> {
        let removed = self.delete_files(with_backups).await;
        removed.and(self.release().await)
    }

    async fn delete_files(&self, with_backups: bool) -> Result<()> {
        let (stack, store, name) = (&self.stack, self.stack.store(), self.stack.name());
        let current = stack.checkpoint_key(self.checkpoint.place.compression);
        let checkpoints = Compression::ALL.map(|kind| stack.checkpoint_key(kind));
        self.lock.tenure.confirm().await?;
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
        self.lock.tenure.confirm().await?;
        store.delete(&current).await
    }

    async fn encode(&self, snapshot: Snapshot) -> Result<Bytes> {
        let (frame, name, crypter) = (self.frame.clone(), self.stack.name().clone(), self.crypter.clone());
        blocking(move || frame.write_checkpoint(&name, &snapshot, &crypter)).await.map(Bytes::from)
    }

    /// Gives the checkpoint as it was stored.
    async fn save(&self, snapshot: Snapshot) -> Result<Bytes> {
        let (text, ()) = futures::try_join!(self.encode(snapshot), self.lock.tenure.confirm())?;
        let written = self.stack.put_checkpoint(text, Some(&self.checkpoint)).await?;
        written.map(|(_, bytes)| bytes).ok_or_else(|| {
            lock::lost().note("the checkpoint is no longer the one that this run started from")
        })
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
