//! The journal of a running update. One task encrypts and writes it, a batch at a time, so that the engine never
//! waits for a key, and concurrent steps share a write.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::journal::{Change, OperationId, Record};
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
/// How long a write to a disk may wait for the results of calls in flight, as with PostgreSQL's `commit_delay`. A sync takes
/// more processor time than a call, and the calls that one sync releases reach their provider together.
const COMMIT_DELAY: Duration = Duration::from_millis(1);
const FEWEST_TO_WAIT_FOR: usize = 8;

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
    /// The operations that have begun and not ended.
    open: HashSet<OperationId>,
    /// How many of them have their intent among `records`, and so cannot make their call yet.
    held_up: usize,
    is_closed: bool,
}

impl Queue {
    /// Whether so many calls are in flight that more records are about to come, and that they keep the providers busy.
    fn may_wait(&self) -> bool {
        let in_flight = self.open.len().saturating_sub(self.held_up);
        in_flight >= FEWEST_TO_WAIT_FOR && in_flight > self.held_up && !self.is_closed
    }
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
        for change in &record.0 {
            match change {
                Change::Begin { operation, .. } => {
                    queue.held_up += usize::from(queue.open.insert(*operation))
                }
                Change::End { operation } => _ = queue.open.remove(operation),
                _ => {}
            }
        }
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
            } else {
                let _ = tokio::time::timeout(COMMIT_DELAY, self.wait_for_calls()).await;
            }
            let (records, handled, is_closed) = {
                let mut queue = self.queue.lock();
                queue.held_up = 0;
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

    async fn wait_for_calls(&self) {
        while self.queue.lock().may_wait() {
            self.wanted.notified().await;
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

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use plumb_core::snapshot::OperationKind;
    use plumb_core::{Role, Urn};
    use tokio::time::Instant;

    use super::*;

    /// Counts the records of each write.
    struct Disk(Vec<usize>);

    #[async_trait]
    impl BatchWriter for Disk {
        fn is_remote(&self) -> bool {
            false
        }

        async fn write(&mut self, records: Vec<Record>) -> Result<()> {
            self.0.push(records.len());
            Ok(())
        }
    }

    /// Gives the time, by the paused clock, until the intents are durable.
    async fn begin(journal: &dyn Journal, operations: Range<usize>) -> Duration {
        let resource = Arc::new(Resource::new(Urn::root_stack("dev", "app"), Role::Component));
        let began = Instant::now();
        for operation in operations.map(OperationId) {
            let intent =
                Change::Begin { operation, kind: OperationKind::Deleting, resource: resource.clone() };
            journal.append(&Record(vec![intent])).unwrap();
        }
        journal.sync().await.unwrap();
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_waits_only_beside_many_calls_and_never_for_their_end() {
        let queued = Queued::start(Disk(Vec::new()));
        let journal = &*queued.journal();
        assert_eq!(begin(journal, 0..7).await, Duration::ZERO);
        assert_eq!(begin(journal, 7..8).await, Duration::ZERO);
        assert_eq!(begin(journal, 8..9).await, COMMIT_DELAY);
        assert_eq!(begin(journal, 9..18).await, Duration::ZERO);
        assert_eq!(queued.close().await.unwrap().0, [7, 1, 1, 9]);
    }

    #[tokio::test(start_paused = true)]
    async fn results_that_come_one_by_one_share_a_write() {
        let queued = Queued::start(Disk(Vec::new()));
        let mut syncs = tokio::task::JoinSet::new();
        begin(&*queued.journal(), 0..20).await;
        let began = Instant::now();
        for operation in (0..13).map(OperationId) {
            let journal = queued.journal();
            journal.append(&Record(vec![Change::End { operation }])).unwrap();
            syncs.spawn(async move { journal.sync().await });
            tokio::task::yield_now().await;
        }
        assert!(syncs.join_all().await.iter().all(Result::is_ok));
        assert_eq!(began.elapsed(), Duration::ZERO);
        assert_eq!(queued.close().await.unwrap().0, [20, 13]);
    }
}
