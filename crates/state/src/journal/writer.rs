//! The journal of a running update. One task writes it, a batch at a time, so concurrent steps share a sync.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use plumb_core::journal::{Change, Record};
use plumb_core::{Diagnostic, Resource};
use plumb_engine::deployment::Journal;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::rescue::{self, Mirror};
use super::{format, segment_key};
use crate::checkpoint::Crypter;
use crate::lock::{self, Tenure};
use crate::store::Condition;
use crate::{Result, Stack, blocking};

/// How long a record that nobody waits for may stay in memory.
const LINGER: Duration = Duration::from_millis(250);
/// A write that took longer met an outage, and says nothing of the next one.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(500);

/// The engine's end.
pub(crate) struct Appender {
    crypter: Crypter,
    queue: Mutex<Queue>,
    wanted: Notify,
    progress: watch::Receiver<Progress>,
}

#[derive(Default)]
struct Queue {
    text: Vec<u8>,
    /// The number of records so far, queued or written.
    count: u64,
    /// The results of provider calls among the queued records.
    results: Vec<Arc<Resource>>,
    is_closed: bool,
}

#[derive(Default)]
struct Progress {
    /// This many records are in the store or, after a failure, as safe as they can be made.
    handled: u64,
    failure: Option<Diagnostic>,
}

impl Appender {
    /// Waits while records keep coming, for at most half a round trip. The steps that one write releases
    /// come back over a few milliseconds, and each that misses the next write waits for two.
    async fn gather(&self, round_trip: Duration) {
        for _ in 0..8 {
            let before = self.queue.lock().count;
            tokio::time::sleep(round_trip / 16).await;
            if self.queue.lock().count == before {
                return;
            }
        }
    }
}

#[async_trait]
impl Journal for Appender {
    fn append(&self, record: &Record) -> Result<()> {
        let json = format::encode_record(record, &self.crypter)?;
        let mut queue = self.queue.lock();
        queue.count += 1;
        let number = queue.count;
        format::push_line(&mut queue.text, number, &json);
        if record.0.iter().any(|change| matches!(change, Change::End { .. })) {
            queue.results.extend(record.0.iter().filter_map(|change| match change {
                Change::Put { resource, .. } => Some(resource.clone()),
                _ => None,
            }));
        }
        Ok(())
    }

    async fn sync(&self) -> Result<()> {
        let count = self.queue.lock().count;
        self.wanted.notify_one();
        let mut progress = self.progress.clone();
        let progress =
            progress.wait_for(|progress| progress.handled >= count).await.map_err(|_| lock::lost())?;
        progress.failure.clone().map_or(Ok(()), Err)
    }
}

/// The session's end. Dropping it stops the writing, as a crash does.
pub(crate) struct Running {
    pub appender: Arc<Appender>,
    task: AbortOnDropHandle<Writer>,
}

impl Running {
    /// The header is written in the background, while the program starts.
    pub fn start(stack: &Stack, tenure: Arc<Tenure>, checkpoint: String, crypter: Crypter) -> Self {
        let (progress, watched) = watch::channel(Progress::default());
        let appender =
            Arc::new(Appender { crypter, queue: Mutex::default(), wanted: Notify::new(), progress: watched });
        let mirror = Arc::new(Mutex::new(Mirror::new(rescue::path(stack, &tenure.id))));
        let writer = Writer {
            stack: stack.clone(),
            tenure,
            progress,
            mirror,
            segments: 0,
            length: 0,
            unsaved: Vec::new(),
        };
        let task = tokio::spawn(writer.run(format::header_line(checkpoint).into(), appender.clone()));
        Self { appender, task: AbortOnDropHandle::new(task) }
    }

    /// Writes what is queued, and stops.
    pub async fn close(self) -> Result<Writer> {
        self.appender.queue.lock().is_closed = true;
        self.appender.wanted.notify_one();
        self.task.await.map_err(|_| lock::lost())
    }

    pub fn has_records(&self) -> bool {
        self.appender.queue.lock().count > 0
    }
}

pub(crate) struct Writer {
    stack: Stack,
    tenure: Arc<Tenure>,
    progress: watch::Sender<Progress>,
    mirror: Arc<Mutex<Mirror>>,
    /// How many segments may exist.
    segments: u64,
    /// The length of the text that is in the store.
    length: u64,
    /// The results that the store has not taken.
    unsaved: Vec<Arc<Resource>>,
}

impl Writer {
    async fn run(mut self, header: Bytes, appender: Arc<Appender>) -> Self {
        self.handle(header, 0, Vec::new()).await;
        let mut last_write = Duration::ZERO;
        loop {
            let _ = tokio::time::timeout(LINGER, appender.wanted.notified()).await;
            if self.stack.store().as_folder().is_none() {
                appender.gather(last_write).await;
            }
            let Queue { text, count, results, is_closed } = {
                let mut queue = appender.queue.lock();
                let empty = Queue { count: queue.count, is_closed: queue.is_closed, ..Queue::default() };
                std::mem::replace(&mut *queue, empty)
            };
            if !text.is_empty() {
                let started = Instant::now();
                self.handle(text.into(), count, results).await;
                last_write = started.elapsed().min(LONGEST_ROUND_TRIP);
            }
            if is_closed {
                return self;
            }
        }
    }

    /// After one failure the store is left alone, so that its journal has no gap.
    async fn handle(&mut self, text: Bytes, count: u64, results: Vec<Arc<Resource>>) {
        self.mirror.lock().add(&text);
        let mut failure = self.progress.borrow().failure.clone();
        if failure.is_none() {
            failure = self.store(text).await.err();
        }
        if failure.is_some() && count > 0 {
            self.unsaved.extend(results);
            // If this fails too, the end of the run tries again and reports it.
            let _ = self.keep_locally().await;
        }
        self.progress.send_replace(Progress { handled: count, failure });
    }

    async fn store(&mut self, text: Bytes) -> Result<()> {
        self.tenure.check().await?;
        let (store, length) = (self.stack.store(), text.len() as u64);
        let key = |number| segment_key(&self.stack, &self.tenure.id, number);
        let is_written = match store.as_folder() {
            Some(folder) if self.segments > 0 => folder.append(&key(0), self.length, text, &key(1)).await?,
            _ => {
                let key = key(self.segments);
                self.segments += 1;
                let written =
                    store.put_surely(&key, text, Condition::Absent, self.stack.settings().patience).await?;
                // The segment that was in the way is a seal, and not ours to delete.
                self.segments -= u64::from(written.is_none());
                written.is_some()
            }
        };
        if !is_written {
            return Err(lock::lost());
        }
        // Whoever took the lock before the header was there has not seen this journal, and will not seal it.
        if self.length == 0 {
            self.tenure.confirm().await?;
        }
        self.length += length;
        Ok(())
    }

    async fn keep_locally(&self) -> Result<String, String> {
        let mirror = self.mirror.clone();
        blocking(move || mirror.lock().keep().map(|path| path.display().to_string())).await
    }

    /// Removes the journal, once a checkpoint holds it.
    pub async fn delete(&self) -> Result<()> {
        let keys = (0..self.segments).map(|number| segment_key(&self.stack, &self.tenure.id, number));
        self.stack.store().delete_all(keys.collect()).await?;
        rescue::remove(&self.stack, &self.tenure.id)
    }

    /// Adds to the error that kept the checkpoint from being written where the run's results are.
    pub async fn account_for_results(&self, error: Diagnostic) -> Diagnostic {
        let (is_whole, count) = {
            let progress = self.progress.borrow();
            (progress.failure.is_none(), progress.handled)
        };
        if is_whole || count == 0 {
            return error
                .note("nothing is lost: this run's journal is in the store, and the next run recovers it");
        }
        match self.keep_locally().await {
            Ok(path) => error.note(format!("nothing is lost: this run's results are kept in {path}")).note(
                "the next `plumb up`, `refresh`, `destroy` or `cancel` of this stack on this machine brings them back",
            ),
            Err(cause) => {
                let made = self.unsaved.iter().filter(|resource| resource.id.is_some());
                let lines = made.map(|resource| format!("{} has the id {:?}", resource.urn, resource.id_str()));
                let error = error.note(format!("the last results could not be kept on this machine either: {cause}")).note(
                    "their operations stay pending, and the next run looks for them; `plumb recover` takes these ids",
                );
                lines.fold(error, Diagnostic::note)
            }
        }
    }
}
