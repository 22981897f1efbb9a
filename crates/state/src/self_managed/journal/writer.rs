//! Writes the journal of a running update to its store.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use plumb_core::journal::Record;
use plumb_core::{Diagnostic, Resource};

use super::rescue::{self, Mirror};
use super::{format, segment_key};
use crate::checkpoint::Crypter;
use crate::queue::{self, BatchWriter};
use crate::self_managed::StoredStack;
use crate::self_managed::lock::HeldLock;
use crate::stack::lock_lost;
use crate::store::Condition;
use crate::{Result, blocking};

/// More changes than this take long enough to encode that they would hold up the provider calls of the same thread.
const SHORT_BATCH: usize = 256;

pub(crate) struct Writer {
    stack: StoredStack,
    lock: Arc<HeldLock>,
    crypter: Crypter,
    /// The digest of the checkpoint that the journal extends.
    checkpoint: String,
    mirror: Arc<Mutex<Mirror>>,
    /// How many records it was given.
    count: u64,
    /// How many segments may exist.
    segments: u64,
    /// The length of the text that is in the store.
    length: u64,
    /// Until when the last write vouches for the lock.
    confirmed_until: Option<Instant>,
    /// After one failure the store is left alone, so that its journal has no gap.
    failure: Option<Diagnostic>,
    /// The results that the store has not taken.
    unsaved: Vec<Arc<Resource>>,
}

#[async_trait]
impl BatchWriter for Writer {
    fn is_remote(&self) -> bool {
        self.stack.store().as_folder().is_none()
    }

    async fn open(&mut self) -> Result<()> {
        self.add(Ok(format::header_line(self.checkpoint.clone()))).await
    }

    async fn write(&mut self, records: Vec<Record>) -> Result<()> {
        let (first, results) = (self.count + 1, Vec::from_iter(queue::results(&records)));
        self.count += records.len() as u64;
        let is_short = records.iter().map(|record| record.0.len()).sum::<usize>() <= SHORT_BATCH;
        let encode = move |crypter: &Crypter| {
            let mut text = Vec::new();
            for (number, record) in (first..).zip(&records) {
                format::push_line(&mut text, number, &format::encode_record(record, crypter)?);
            }
            Ok(text)
        };
        let text =
            if is_short { self.crypter.run_briefly(encode).await } else { self.crypter.run(encode).await };
        let added = self.add(text).await;
        if added.is_err() {
            self.unsaved.extend(results);
            // If this fails too, the end of the run tries again and reports it.
            let _ = self.keep_locally().await;
        }
        added
    }
}

impl Writer {
    pub fn new(stack: &StoredStack, lock: Arc<HeldLock>, checkpoint: String, crypter: Crypter) -> Self {
        let mirror = Arc::new(Mutex::new(Mirror::new(rescue::path(stack, &lock.id))));
        let (stack, unsaved) = (stack.clone(), Vec::new());
        Self {
            stack,
            lock,
            crypter,
            checkpoint,
            mirror,
            count: 0,
            segments: 0,
            length: 0,
            confirmed_until: None,
            failure: None,
            unsaved,
        }
    }

    pub fn has_records(&self) -> bool {
        self.count > 0
    }

    /// Whether the store has only just said that the lock is ours.
    pub fn has_confirmed_lock(&self) -> bool {
        self.failure.is_none() && self.confirmed_until.is_some_and(|end| Instant::now() < end)
    }

    async fn add(&mut self, text: Result<Vec<u8>>) -> Result<()> {
        self.mirror.lock().add(text.as_deref());
        if self.failure.is_none() {
            self.failure = async { self.store(text?.into()).await }.await.err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    async fn store(&mut self, text: Bytes) -> Result<()> {
        self.lock.check()?;
        let (lock, length) = (self.lock.clone(), text.len() as u64);
        if self.length == 0 {
            if !self.is_remote() {
                lock.confirm().await?;
            }
            self.write_segment(text).await?;
            // Whoever took the lock before the header was there has not seen this journal, and will not seal it.
            lock.confirm().await?;
        } else if let Some(folder) = self.stack.store().as_folder() {
            let [journal, seal] = [0, 1].map(|number| segment_key(&self.stack, &lock.id, number));
            if !folder.append(&journal, self.length, text, &seal, &lock.key).await? {
                return Err(lock_lost());
            }
        } else {
            self.confirmed_until = Some(lock.confirm_beside(self.write_segment(text)).await?);
        }
        self.length += length;
        Ok(())
    }

    async fn write_segment(&mut self, text: Bytes) -> Result<()> {
        let (key, patience) =
            (segment_key(&self.stack, &self.lock.id, self.segments), self.stack.settings().patience);
        self.segments += 1;
        if self.stack.store().put_surely(&key, text, Condition::Absent, patience).await?.is_none() {
            // The segment that was in the way is a seal, and not ours to delete.
            self.segments -= 1;
            return Err(lock_lost());
        }
        Ok(())
    }

    async fn keep_locally(&self) -> Result<PathBuf, String> {
        let mirror = self.mirror.clone();
        blocking(move || mirror.lock().keep().map(PathBuf::from)).await
    }

    /// Removes the journal, once a checkpoint holds it.
    pub async fn delete(&self) -> Result<()> {
        let keys = (0..self.segments).map(|number| segment_key(&self.stack, &self.lock.id, number));
        self.stack.store().delete_all(keys.collect()).await?;
        rescue::remove(&self.stack, &self.lock.id)
    }

    /// Adds to the error that kept the checkpoint from being written where the run's results are.
    pub async fn account_for_results(&self, error: Diagnostic) -> Diagnostic {
        if self.failure.is_none() || !self.has_records() {
            return error
                .note("nothing is lost: this run's journal is in the store, and the next run recovers it");
        }
        match self.keep_locally().await {
            Ok(path) => crate::rescue::kept_in(error, &path),
            Err(cause) => crate::rescue::not_kept(error, &cause, &self.unsaved),
        }
    }
}
