//! One run, from the first event to the last.
//!
//! Each request of the program is a task of its own. Tasks share the [`Book`] under a lock that is never held
//! across an await, and hold an old entry's own lock while they work on it.

mod book;
mod builtin;
mod change;
mod compare;
mod converge;
mod defaults;
mod delete;
mod goal;
mod hooks;
mod import;
mod inherit;
mod inspect;
mod invoke;
mod outputs;
mod owners;
mod perform;
mod providers;
mod recover;
mod refresh;
mod replace;
mod requests;
mod search;
mod settings;
mod sweep;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use plumb_core::graph::Graph;
use plumb_core::guard::Guard;
use plumb_core::{Diagnostic, Resource, Urn, codes};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::book::Book;
use self::providers::Providers;
use self::settings::Settings;
use crate::deployment::{
    Deployment, Gate, Journal, Operation, Options, Outcome, Policy, Surroundings, Verdict,
};
use crate::event::{Event, Events, Summary};
use crate::monitor::{Failure, Program, RunInfo};
use crate::provider::ProviderError;

/// Checks and diffs change nothing, so a low `--parallel` need not slow them.
const LEAST_PLANNING_SLOTS: usize = 32;

/// Why a piece of work ended early.
#[derive(Clone, Debug)]
enum Stop {
    /// The cause has still to be told.
    Failed(Diagnostic),
    /// The cause has been told, or the run is halting.
    Told,
    /// The provider is unusable. That is told once, at the end, with a count.
    Blocked,
}

impl From<Diagnostic> for Stop {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic)
    }
}

impl From<ProviderError> for Stop {
    fn from(error: ProviderError) -> Self {
        Self::Failed(error.diagnostic)
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(diagnostic) => Self::New(diagnostic),
            Stop::Told | Stop::Blocked => Self::Reported,
        }
    }
}

type Done<T = ()> = Result<T, Stop>;

struct Run {
    this: Weak<Run>,
    operation: Operation,
    info: RunInfo,
    options: Options,
    settings: Settings,
    seed: [u8; 32],
    /// The old state, followed by a stand-in for each pending create. A position here is an `EntryId`.
    prior: Vec<Arc<Resource>>,
    graph: OnceLock<Graph>,
    /// One for each of `prior`. A task takes them in rising order, so that none waits in a circle.
    locks: Vec<tokio::sync::Mutex<()>>,
    pending: recover::PendingCreates,
    book: Mutex<Book>,
    providers: Providers,
    extensions: Mutex<hooks::Extensions>,
    program: Option<Arc<dyn Program>>,
    surroundings: Arc<dyn Surroundings>,
    journal: Option<Arc<dyn Journal>>,
    gate: Option<Arc<dyn Gate>>,
    policies: Vec<Arc<dyn Policy>>,
    events: Events,
    tasks: TaskTracker,
    changing: Arc<Semaphore>,
    planning: Arc<Semaphore>,
    /// The slots of the creates and updates in flight, which their providers may give back early.
    held_slots: Mutex<HashMap<Urn, OwnedSemaphorePermit>>,
    /// No provider call that changes anything starts after this.
    halt: CancellationToken,
    /// The program registers no more.
    registered: CancellationToken,
    /// All steps are done.
    ended: CancellationToken,
    failed: AtomicBool,
    journal_failed: AtomicBool,
    /// A call that changes an object has been started.
    has_acted: AtomicBool,
    /// The errors that belong to a step. Any others come from the program, and so rule out deletes.
    step_errors: AtomicUsize,
}

pub(crate) async fn run(deployment: Deployment) -> Outcome {
    let began = Instant::now();
    let Deployment { operation, info, events, interrupt, .. } = &deployment;
    let (events, interrupt) = (events.clone(), interrupt.clone());
    let (project, stack) = (info.project.clone(), info.stack.clone());
    events.emit(Event::Started { operation: *operation, preview: info.preview, project, stack });

    let untouched = deployment.snapshot.clone();
    let (snapshot, changes, failed) = match Run::new(deployment) {
        Ok(run) => {
            run.watch(&interrupt).await;
            let book = run.book.lock();
            (book.ledger.snapshot(), book.changes.clone(), run.has_failed())
        }
        Err(diagnostic) => {
            events.report(diagnostic);
            (untouched, Default::default(), true)
        }
    };
    let verdict = match (interrupt.is_cancelled(), failed) {
        (true, _) => Verdict::Interrupted,
        (false, true) => Verdict::Failed,
        (false, false) => Verdict::Succeeded,
    };
    let summary = Summary { verdict, changes, duration: began.elapsed() };
    events.emit(Event::Finished(summary.clone()));
    Outcome { summary, snapshot }
}

impl Run {
    fn new(deployment: Deployment) -> Result<Arc<Self>, Diagnostic> {
        let Deployment { operation, info, options, snapshot, events, .. } = deployment;
        snapshot.verify()?;
        info.config.values().filter(|value| value.secret).for_each(|value| events.hide(&value.text));
        let (prior, pending) = recover::PendingCreates::append_to(&snapshot);
        for resource in &prior {
            events.hide_secrets_of(&resource.inputs);
            events.hide_secrets_of(&resource.outputs);
        }
        let settings = Settings::read(&info.config, &options, &events)?;
        let book = Book::new(&snapshot, &prior, &options)?;
        let parallel = info.parallel.clamp(1, Semaphore::MAX_PERMITS);
        Ok(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            operation,
            seed: options.seed.unwrap_or_else(rand::random),
            options,
            settings,
            graph: OnceLock::new(),
            locks: prior.iter().map(|_| Default::default()).collect(),
            pending,
            book: Mutex::new(book),
            providers: Providers::new(deployment.providers, &snapshot, deployment.handover),
            prior,
            extensions: Mutex::default(),
            program: deployment.program,
            surroundings: deployment.surroundings,
            journal: deployment.journal.filter(|_| !info.preview),
            gate: deployment.gate,
            policies: deployment.policies,
            info,
            events,
            tasks: TaskTracker::new(),
            changing: Arc::new(Semaphore::new(parallel)),
            planning: Arc::new(Semaphore::new(parallel.max(LEAST_PLANNING_SLOTS))),
            held_slots: Mutex::default(),
            halt: deployment.interrupt.child_token(),
            registered: CancellationToken::new(),
            ended: CancellationToken::new(),
            failed: AtomicBool::new(false),
            journal_failed: AtomicBool::new(false),
            has_acted: AtomicBool::new(false),
            step_errors: AtomicUsize::new(0),
        }))
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a run is only reached through its Arc")
    }

    fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::new(&self.prior))
    }

    /// Drives the run, and passes an interrupt on.
    async fn watch(&self, interrupt: &CancellationToken) {
        let relay = async {
            interrupt.cancelled().await;
            self.events.emit(Event::Stopping);
            self.providers.cancel().await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = relay => {}
            () = self.drive() => {}
        }
        self.hand_over_providers();
        self.providers.close().await;
        // A program's callbacks hold the monitor, which is this run.
        *self.extensions.lock() = hooks::Extensions::default();
        self.book.lock().nodes.clear();
    }

    async fn drive(&self) {
        self.inherit_providers();
        self.warm_up_providers();
        self.note_interrupted_changes();
        let refreshes = self.operation == Operation::Refresh || self.options.refresh;
        // An update's program needs the refreshed state; any other is run to lend its providers to the refresh.
        let refreshes_first = refreshes && self.operation == Operation::Update;
        if self.operation != Operation::Update {
            self.check_targets();
        }
        if refreshes_first {
            self.refresh().await;
        }

        let stop = CancellationToken::new();
        let mut program = self.start_program(&stop);
        self.wait_for_registrations(&mut program).await;
        if refreshes && !refreshes_first && self.may_go_on() {
            self.refresh().await;
        }
        if self.operation == Operation::Update && self.may_go_on() {
            self.check_targets();
            self.analyze_stack().await;
        }
        if self.operation != Operation::Refresh && !self.options.keep_unregistered && self.may_go_on() {
            self.sweep().await;
        }
        self.report_blocked_providers();
        self.save_stack_outputs();
        // An error here has been reported, and fails the run.
        let _ = self.sync().await;

        self.ended.cancel();
        if let Some(mut program) = program {
            let ended = tokio::select! {
                ended = &mut program => ended,
                () = self.halt.cancelled() => {
                    stop.cancel();
                    program.await
                }
            };
            self.note_program_end(ended);
        }
        self.tasks.wait().await;
    }

    fn start_program(&self, stop: &CancellationToken) -> Option<JoinHandle<Result<(), Failure>>> {
        let program = self.program.clone().filter(|_| !self.halt.is_cancelled())?;
        let (monitor, stop) = (self.shared(), stop.clone());
        Some(tokio::spawn(async move { program.run(monitor, stop).await }))
    }

    /// Waits until the program has exited or said that it is done, or the run halts; then for the work in hand.
    async fn wait_for_registrations(&self, program: &mut Option<JoinHandle<Result<(), Failure>>>) {
        if let Some(running) = program {
            tokio::select! {
                ended = running => {
                    self.note_program_end(ended);
                    *program = None;
                }
                () = self.registered.cancelled() => {}
                () = self.halt.cancelled() => {}
            }
        }
        self.registered.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn note_program_end(&self, ended: Result<Result<(), Failure>, tokio::task::JoinError>) {
        let Err(failure) = ended.unwrap_or_else(|panic| Err(internal(&panic).into())) else { return };
        // After another failure, or an interrupt, the program's end is only a consequence.
        if let Failure::New(diagnostic) = failure
            && !self.halt.is_cancelled()
            && !self.providers.any_blocked()
        {
            self.events.report(diagnostic);
        }
        self.failed.store(true, SeqCst);
        self.halt.cancel();
    }

    fn has_failed(&self) -> bool {
        self.failed.load(SeqCst) || self.events.errors() > 0
    }

    /// Whether the next phase may start.
    fn may_go_on(&self) -> bool {
        let only_steps_failed = self.events.errors() <= self.step_errors.load(SeqCst);
        !self.halt.is_cancelled()
            && (!self.has_failed() || self.options.continue_on_error && only_steps_failed)
    }

    /// Records that a step has failed. Unless the run is to go on after errors, it halts.
    fn fail(&self, stop: Stop) {
        self.failed.store(true, SeqCst);
        let halts = !self.options.continue_on_error && !matches!(stop, Stop::Blocked);
        if let Stop::Failed(diagnostic) = stop {
            self.report_step_error(diagnostic);
        }
        if halts {
            self.halt.cancel();
        }
    }

    fn report_step_error(&self, diagnostic: Diagnostic) {
        self.step_errors.fetch_add(1, SeqCst);
        self.events.report(diagnostic.with_severity(plumb_core::Severity::Error));
    }

    /// Reports an error after which nothing may go on.
    fn abort(&self, diagnostic: Diagnostic) -> Stop {
        self.events.report(diagnostic);
        self.halt.cancel();
        Stop::Told
    }

    /// Tells what a guard has found, as its level says. A finding that is still an error is the caller's to raise.
    fn raise(&self, guard: Guard, finding: Diagnostic) -> Done {
        match guard.grade(self.settings.level(guard), finding) {
            Some(error) if error.is_error() => return Err(error.into()),
            Some(warning) => self.events.report(warning),
            None => {}
        }
        Ok(())
    }

    fn warn(&self, guard: Guard, finding: Diagnostic) {
        let warning = finding.with_severity(plumb_core::Severity::Warning);
        guard
            .grade(self.settings.level(guard), warning)
            .into_iter()
            .for_each(|warning| self.events.report(warning));
    }

    /// A URN that is given in full must name something.
    fn check_targets(&self) {
        let unknown = self.book.lock().unknown_targets(&self.settings.replace);
        for urn in unknown {
            let message = format!("the stack has no resource {urn}");
            self.abort(
                Diagnostic::error(codes::TARGET, message).remedy("`plumb stack --show-urns` lists the URNs"),
            );
        }
    }
}

fn internal(cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::INTERNAL, format!("a fault in Plumb: {cause}"))
        .remedy("run the command again, and please report this")
}

fn now() -> Option<String> {
    Some(jiff::Timestamp::now().to_string())
}
