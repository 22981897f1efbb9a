//! A stack whose state is in memory, and what a run of it reports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::guard::users::OtherStack;
use plumb_core::journal::{Ledger, Record, replay};
use plumb_core::step::{Op, Step};
use plumb_core::{Code, Diagnostic, Properties, Resource, Role, Snapshot, Status, Value};
use plumb_engine::deployment::{Assets, Gate, Journal, Options, OtherStacks, RunStatus};
use plumb_engine::monitor::{ConfigValue, RunInfo};
use plumb_engine::{Deletes, Deployment, Event, Events, Mode, Operation, Program, ProviderPool};
use tokio_util::sync::CancellationToken;

use crate::cloud::{Cloud, Fault};
use crate::program::Listing;

/// When the engine dies.
#[derive(Clone, Copy, Debug)]
pub struct Crash {
    /// Just as it writes this record.
    pub at_record: usize,
    /// What had not been synced is lost, as in a power cut.
    pub loses_unsynced: bool,
}

/// Options for the next run alone.
#[derive(Default)]
pub struct Next {
    pub options: Options,
    pub parallel: Option<usize>,
    pub crash: Option<Crash>,
    pub interrupt_after: Option<Duration>,
    pub gate: Option<Arc<dyn Gate>>,
    /// The journal's store fails from this sync on.
    pub failing_sync: Option<usize>,
    pub pool: Option<ProviderPool>,
    pub deletes: Option<Deletes>,
}

#[derive(Default)]
pub struct Stack {
    pub cloud: Cloud,
    pub snapshot: Snapshot,
    pub next: Next,
    pub others: Vec<OtherStack>,
    pub variables: BTreeMap<String, String>,
    config: BTreeMap<String, ConfigValue>,
    runs: u8,
}

pub struct Report {
    pub status: RunStatus,
    pub changes: BTreeMap<Op, usize>,
    pub started: Vec<Arc<Step>>,
    pub steps: Vec<Arc<Step>>,
    pub diagnostics: Vec<Diagnostic>,
    /// The cloud's changes, with generated suffixes cut off.
    pub calls: Vec<String>,
    pub records: usize,
    pub crashed: bool,
    pub readings_of_others: usize,
}

#[derive(Default)]
struct Tape {
    records: Vec<Record>,
    synced: usize,
    syncs: usize,
}

struct Recorder {
    tape: Mutex<Tape>,
    cloud: Cloud,
    crash: Option<Crash>,
    failing_sync: Option<usize>,
}

#[async_trait]
impl Journal for Recorder {
    fn append(&self, record: &Record) -> Result<(), Diagnostic> {
        let mut tape = self.tape.lock();
        if self.crash.is_some_and(|crash| crash.at_record == tape.records.len()) {
            self.cloud.0.lock().frozen = true;
        } else {
            tape.records.push(record.clone());
        }
        Ok(())
    }

    async fn sync(&self) -> Result<(), Diagnostic> {
        let written = self.tape.lock().records.len();
        tokio::time::sleep(Duration::from_millis(1)).await;
        let mut tape = self.tape.lock();
        tape.syncs += 1;
        if self.failing_sync.is_some_and(|first| tape.syncs >= first) {
            return Err(Diagnostic::error(plumb_core::codes::LOG, "the disk is full"));
        }
        if !self.cloud.0.lock().frozen {
            tape.synced = tape.synced.max(written);
        }
        Ok(())
    }
}

struct Elsewhere {
    others: Vec<OtherStack>,
    readings: Mutex<usize>,
}

#[async_trait]
impl Assets for Elsewhere {
    async fn hash_assets(&self, _: &mut Properties) -> Result<(), Diagnostic> {
        Ok(())
    }
}

#[async_trait]
impl OtherStacks for Elsewhere {
    async fn all(&self) -> Result<Vec<OtherStack>, Diagnostic> {
        *self.readings.lock() += 1;
        Ok(self.others.clone())
    }

    async fn outputs(&self, name: &str) -> Result<Properties, Diagnostic> {
        Ok([("stack".into(), name.into()), ("password".into(), Value::secret("hunter2"))].into())
    }
}

impl Stack {
    /// A stack on which `program` has been deployed.
    pub fn with(program: impl Into<Listing>) -> Self {
        let mut stack = Self::default();
        stack.up(program).succeeded();
        stack
    }

    pub fn configure(&mut self, key: &str, text: &str) {
        self.config.insert(key.into(), ConfigValue { text: text.into(), secret: false, quoted: true });
    }

    /// `call` is a verb and a resource's name.
    pub fn fault(&self, call: &str, faults: impl IntoIterator<Item = Fault>) {
        self.cloud.0.lock().faults.insert(call.into(), faults.into_iter().collect());
    }

    pub fn flags(&mut self, change: impl FnOnce(&mut Options)) -> &mut Self {
        change(&mut self.next.options);
        self
    }

    pub fn up(&mut self, program: impl Into<Listing>) -> Report {
        self.run(Operation::Update, Some(Arc::new(program.into())), false)
    }

    pub fn preview(&mut self, program: impl Into<Listing>) -> Report {
        self.run(Operation::Update, Some(Arc::new(program.into())), true)
    }

    pub fn refresh(&mut self) -> Report {
        self.run(Operation::Refresh, None, false)
    }

    pub fn destroy(&mut self) -> Report {
        self.run(Operation::Destroy, None, false)
    }

    pub fn run(&mut self, operation: Operation, program: Option<Arc<dyn Program>>, preview: bool) -> Report {
        let Next { mut options, parallel, crash, interrupt_after, gate, failing_sync, pool, deletes } =
            std::mem::take(&mut self.next);
        self.runs += 1;
        options.seed = Some([self.runs; 32]);
        let recorder =
            Arc::new(Recorder { tape: Mutex::default(), cloud: self.cloud.clone(), crash, failing_sync });
        let events = Arc::new(Mutex::new(Vec::new()));
        let (sink, interrupt) = (events.clone(), CancellationToken::new());
        let (project, stack, config) = ("app".into(), "dev".into(), self.config.clone());
        let elsewhere = Arc::new(Elsewhere { others: self.others.clone(), readings: Mutex::default() });
        let deployment = Deployment {
            operation,
            mode: if preview { Mode::Preview } else { Mode::Update { journal: recorder.clone(), gate } },
            info: RunInfo {
                organization: "org".into(),
                project,
                stack,
                config,
                preview,
                parallel: parallel.unwrap_or(8),
                debug: false,
            },
            options,
            snapshot: self.snapshot.clone(),
            program,
            providers: Arc::new(self.cloud.clone()),
            variables: self.variables.clone(),
            pool,
            assets: elsewhere.clone(),
            stacks: elsewhere.clone(),
            slots: None,
            policies: Vec::new(),
            events: Events::new(move |event| sink.lock().push(event)),
            interrupt: interrupt.clone(),
        };
        // Time passes only while all tasks wait, so a run is quick, and one that hangs fails at once.
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let outcome = runtime.block_on(async {
            if let Some(delay) = interrupt_after {
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    interrupt.cancel()
                });
            }
            let run = async { deployment.apply().await.finish(deletes.unwrap_or(Deletes::Run)).await };
            tokio::time::timeout(Duration::from_secs(3600), run).await.expect("the run hangs")
        });

        let crashed = std::mem::take(&mut self.cloud.0.lock().frozen);
        let Tape { mut records, synced, .. } = std::mem::take(&mut *recorder.tape.lock());
        let mut ledger = Ledger::new(&self.snapshot);
        for record in &records {
            ledger.apply(record).unwrap();
            if let Err(fault) = ledger.snapshot().verify() {
                panic!(
                    "a prefix of the journal is not a valid state: {fault}, at {:?}, after {record:?}",
                    fault.urn
                );
            }
        }
        let written = records.len();
        if crashed && crash.is_some_and(|crash| crash.loses_unsynced) {
            records.truncate(synced);
        }
        let saved = replay(&self.snapshot, records).unwrap();
        assert!(if preview { written == 0 } else { crashed || saved == outcome.snapshot });
        self.snapshot = saved;

        let calls = std::mem::take(&mut self.cloud.0.lock().calls);
        let mut report = Report {
            status: outcome.summary.status,
            changes: outcome.summary.changes,
            started: Vec::new(),
            steps: Vec::new(),
            diagnostics: Vec::new(),
            calls: calls.iter().map(|call| plain(call)).collect(),
            records: written,
            crashed,
            readings_of_others: *elsewhere.readings.lock(),
        };
        assert!(!preview || report.calls.is_empty(), "a preview has changed the cloud");
        for event in std::mem::take(&mut *events.lock()) {
            match event {
                Event::StepStarted(step) => report.started.push(step),
                Event::StepFinished(step) => report.steps.push(step),
                Event::Diagnostic(diagnostic) => report.diagnostics.push(diagnostic),
                _ => {}
            }
        }
        report
    }

    pub fn entry(&self, name: &str) -> &Resource {
        self.snapshot
            .resources
            .iter()
            .find(|entry| entry.urn.name() == name && entry.status != Status::Condemned)
            .unwrap()
    }

    pub fn objects(&self) -> Vec<String> {
        self.cloud.0.lock().objects.keys().cloned().collect()
    }

    pub fn object(&self, name: &str) -> Properties {
        self.cloud.0.lock().objects[self.entry(name).id_str()].clone()
    }

    /// Creates or changes an object behind the engine's back.
    pub fn tamper(&self, id: &str, values: Properties) {
        let mut world = self.cloud.0.lock();
        world.objects.entry(id.into()).or_insert_with(|| [("name".into(), id.into())].into()).extend(values);
    }

    pub fn managed_ids(&self) -> Vec<String> {
        let exists = |entry: &&Arc<Resource>| {
            entry.role == Role::Managed && entry.has_object() && entry.status != Status::AwaitingReplacement
        };
        let mut ids: Vec<_> =
            self.snapshot.resources.iter().filter(exists).map(|entry| entry.id_str().to_owned()).collect();
        ids.sort();
        ids
    }

    #[track_caller]
    pub fn assert_agrees_with_the_cloud(&self) {
        assert_eq!(self.managed_ids(), self.objects());
        assert_eq!(self.snapshot.pending, []);
    }
}

fn plain(call: &str) -> String {
    let generated = call.rsplit_once('-').filter(|(_, suffix)| suffix.len() == 8);
    generated.map_or(call, |(name, _)| name).to_owned()
}

impl Report {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, RunStatus::Succeeded, "{:#?}", self.diagnostics);
        self
    }

    /// Succeeded with exactly these calls.
    #[track_caller]
    pub fn did<const N: usize>(self, calls: [&str; N]) -> Self {
        let report = self.succeeded();
        assert_eq!(report.calls, calls);
        report
    }

    /// Succeeded with no call, no change and no word.
    #[track_caller]
    pub fn was_idle(self) {
        let report = self.did([]);
        assert_eq!((report.changes.keys().find(|op| **op != Op::Same), report.diagnostics), (None, vec![]));
    }

    /// Failed with exactly one error, which has this code. Returns all its text.
    #[track_caller]
    pub fn failed_with(&self, code: Code) -> String {
        let errors: Vec<_> = self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
        assert_eq!(
            (self.status, errors.iter().map(|error| error.code.name).collect()),
            (RunStatus::Failed, vec![code.name]),
            "{errors:#?}"
        );
        text_of(errors[0])
    }

    /// The text of the diagnostics with this code that are not errors.
    pub fn said(&self, code: Code) -> String {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.code == code && !diagnostic.is_error())
            .map(text_of)
            .collect()
    }

    pub fn ops_of(&self, name: &str) -> Vec<Op> {
        self.steps.iter().filter(|step| step.urn.name() == name).map(|step| step.op).collect()
    }
}

fn text_of(diagnostic: &Diagnostic) -> String {
    [&diagnostic.message]
        .into_iter()
        .chain(&diagnostic.notes)
        .chain(&diagnostic.remedy)
        .map(|text| format!("{text}\n"))
        .collect()
}
