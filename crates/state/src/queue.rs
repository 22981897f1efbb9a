//! The journal of a running update. One task encrypts and writes it, a batch at a time, so that the engine never
//! waits for a key, and concurrent steps share a write.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::journal::{Change, Record};
use plumb_core::{Diagnostic, Resource};
use plumb_engine::deployment::Journal;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::Result;
use crate::stack::lock_lost;

/// How long a record that nobody waits for may stay in memory.
pub(crate) const LINGER: Duration = Duration::from_millis(250);
/// A write that took longer met an outage, and says nothing of the next one.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(500);

/// A backend's end.
#[async_trait]
pub(crate) trait BatchWriter: Send + 'static {
    /// Whether a write crosses a network, so that it pays to wait for more records.
    fn is_remote(&self) -> bool;

    fn linger(&self) -> Duration {
        LINGER
    }

    /// Runs in the background, while the program starts.
    async fn open(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes `records` durable. After one failure each later batch fails too, and is kept as safely as it can be.
    async fn write(&mut self, records: Vec<Record>) -> Result<()>;
}

/// The engine's end.
struct Appender {
    queue: Mutex<Queue>,
    wanted: Notify,
    progress: watch::Receiver<Progress>,
}

#[derive(Default)]
struct Queue {
    records: Vec<Record>,
    /// The number of records so far, queued or written.
    count: u64,
    is_closed: bool,
}

#[derive(Default)]
struct Progress {
    /// The writer has dealt with this many records.
    handled: u64,
    failure: Option<Diagnostic>,
}

#[async_trait]
impl Journal for Appender {
    fn append(&self, record: &Record) -> Result<()> {
        let mut queue = self.queue.lock();
        queue.count += 1;
        queue.records.push(record.clone());
        Ok(())
    }

    async fn sync(&self) -> Result<()> {
        let count = self.queue.lock().count;
        self.wanted.notify_one();
        let mut progress = self.progress.clone();
        let progress =
            progress.wait_for(|progress| progress.handled >= count).await.map_err(|_| lock_lost())?;
        progress.failure.clone().map_or(Ok(()), Err)
    }
}

impl Appender {
    async fn drain<W: BatchWriter>(self: Arc<Self>, mut writer: W, progress: watch::Sender<Progress>) -> W {
        progress.send_replace(Progress { handled: 0, failure: writer.open().await.err() });
        let mut last_write = Duration::ZERO;
        loop {
            let _ = tokio::time::timeout(writer.linger(), self.wanted.notified()).await;
            if writer.is_remote() {
                self.gather(last_write).await;
            }
            let (records, handled, is_closed) = {
                let mut queue = self.queue.lock();
                (std::mem::take(&mut queue.records), queue.count, queue.is_closed)
            };
            if !records.is_empty() {
                let started = Instant::now();
                progress.send_replace(Progress { handled, failure: writer.write(records).await.err() });
                last_write = started.elapsed().min(LONGEST_ROUND_TRIP);
            }
            if is_closed {
                return writer;
            }
        }
    }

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

/// The session's end. Dropping it stops the writing, as a crash does.
pub(crate) struct Queued<W> {
    appender: Arc<Appender>,
    task: AbortOnDropHandle<W>,
}

impl<W: BatchWriter> Queued<W> {
    pub fn start(writer: W) -> Self {
        let (sender, progress) = watch::channel(Progress::default());
        let appender = Arc::new(Appender { queue: Mutex::default(), wanted: Notify::new(), progress });
        Self { task: AbortOnDropHandle::new(tokio::spawn(appender.clone().drain(writer, sender))), appender }
    }

    pub fn journal(&self) -> Arc<dyn Journal> {
        self.appender.clone()
    }

    /// Writes what is queued, and stops.
    pub async fn close(self) -> Result<W> {
        self.appender.queue.lock().is_closed = true;
        self.appender.wanted.notify_one();
        self.task.await.map_err(|_| lock_lost())
    }
}

/// The results of provider calls among `records`.
pub(crate) fn results(records: &[Record]) -> impl Iterator<Item = Arc<Resource>> {
    let ending =
        records.iter().filter(|record| record.0.iter().any(|change| matches!(change, Change::End { .. })));
    ending.flat_map(|record| &record.0).filter_map(|change| match change {
        Change::Put { resource, .. } => Some(resource.clone()),
        _ => None,
    })
}
