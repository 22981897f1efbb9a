//! One run, from the first event to the last.
//!
//! [`Run`] only assembles the parts and takes them through the phases. Each part holds the lower ones that it needs:
//! `requests` turn the program's calls into goals, `steps` reach those, `delete` removes what is left, and all of them
//! change the state through `state` and call providers through `perform` and `read`.

mod batches;
mod builtin;
mod check;
mod compare;
mod config;
mod delete;
mod entries;
mod hooks;
mod index;
mod instance;
mod memo;
mod neighbours;
mod owners;
mod perform;
mod progress;
mod providers;
mod read;
mod recover;
mod refresh;
mod registry;
mod requests;
mod reuse;
mod search;
mod slow;
mod state;
mod steps;
mod views;

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use plumb_core::{Diagnostic, Properties, Snapshot, codes};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::check::Checker;
use self::compare::Differ;
use self::config::Config;
use self::delete::Deleter;
use self::hooks::Callbacks;
use self::neighbours::Neighbours;
use self::owners::Owners;
use self::perform::Executor;
use self::progress::{Phase, Progress};
use self::providers::Providers;
use self::read::Reader;
use self::recover::Recovery;
use self::refresh::Refresher;
use self::registry::Registry;
use self::requests::Requests;
use self::search::Searcher;
use self::slow::waiting_for;
use self::state::State;
use self::steps::Steps;
use self::views::Views;
use crate::deployment::{Deletes, Deployment, Operation, Outcome, RunStatus};
use crate::event::{Event, Events, Summary};
use crate::monitor::{Failure, Monitor};
use crate::provider::ProviderError;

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
type RunningProgram = JoinHandle<Result<(), Failure>>;

struct Run {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    providers: Arc<Providers>,
    recovery: Arc<Recovery>,
    refresher: Arc<Refresher>,
    deleter: Arc<Deleter>,
    requests: Arc<Requests>,
    /// A program with hooks stays to serve them during the deletes.
    program: Mutex<Option<RunningProgram>>,
    stop_program: CancellationToken,
    _interrupt_relay: AbortOnDropHandle<()>,
}

/// A run, or the state of one that could not begin and the reason.
pub(crate) struct Started {
    run: Result<Run, (Snapshot, Diagnostic)>,
    first_event: Option<Event>,
    began: Instant,
    events: Events,
    interrupt: CancellationToken,
}

impl Started {
    pub fn new(deployment: Deployment) -> Self {
        let began = Instant::now();
        let Deployment { operation, mode, info, events, interrupt, snapshot, .. } = &deployment;
        let (events, interrupt, untouched) = (events.clone(), interrupt.clone(), snapshot.clone());
        let (project, stack) = (info.project.clone(), info.stack.clone());
        let first_event =
            Some(Event::Started { operation: *operation, preview: mode.is_preview(), project, stack });
        let run = Run::new(deployment).map_err(|diagnostic| (untouched, diagnostic));
        run.iter().for_each(|run| run.providers.start_early());
        Self { run, first_event, began, events, interrupt }
    }

    pub async fn apply(&mut self) {
        self.first_event.take().into_iter().for_each(|event| self.events.emit(event));
        match &self.run {
            Ok(run) => run.apply().await,
            Err((_, diagnostic)) => self.events.report(diagnostic.clone()),
        }
    }

    pub async fn abandon(self) {
        if let Ok(run) = &self.run {
            run.providers.close().await;
        }
    }

    pub fn succeeded(&self) -> bool {
        self.run.as_ref().is_ok_and(|run| {
            !run.progress.has_failed() && !run.progress.is_halted() && !run.providers.any_blocked()
        })
    }

    pub async fn publish_outputs(&self) -> Properties {
        if let Ok(run) = &self.run {
            run.requests.save_stack_outputs();
            // An error here has been reported, and fails the run.
            let _ = run.state.sync().await;
        }
        self.snapshot().outputs()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.run.as_ref().map_or_else(|(untouched, _)| untouched.clone(), |run| run.state.snapshot())
    }

    pub fn has_deletes(&self) -> bool {
        self.run.as_ref().is_ok_and(|run| run.may_delete() && run.deleter.has_work())
    }

    pub async fn finish(self, deletes: Deletes) -> Outcome {
        if let Ok(run) = &self.run {
            run.finish(deletes).await;
        }
        let status = match &self.run {
            _ if self.interrupt.is_cancelled() => RunStatus::Interrupted,
            Ok(run) if !run.progress.has_failed() => RunStatus::Succeeded,
            _ => RunStatus::Failed,
        };
        let changes = self.run.as_ref().map(|run| run.progress.changes()).unwrap_or_default();
        let (snapshot, summary) =
            (self.snapshot(), Summary { status, changes, duration: self.began.elapsed() });
        self.events.emit(Event::Finished(summary.clone()));
        Outcome { summary, snapshot }
    }
}

impl Run {
    fn new(deployment: Deployment) -> Result<Self, Diagnostic> {
        deployment.snapshot.verify()?;
        let config = Arc::new(Config::new(&deployment)?);
        let Deployment {
            snapshot,
            program,
            providers: host,
            pool,
            assets,
            stacks,
            slots,
            policies,
            events,
            interrupt,
            ..
        } = deployment;
        let progress = Arc::new(Progress::new(config.clone(), events, interrupt));
        let state = Arc::new(State::new(&snapshot, &config.mode, progress.clone()));
        let registry = Arc::new(Registry::new(&config.options, state.clone())?);
        let views = Arc::new(Views::new(&progress, &state, &registry));
        let callbacks = Arc::new(Callbacks::new(&config, program.is_some(), progress.clone()));
        let neighbours = Arc::new(Neighbours::new(stacks, progress.clone()));
        let executor = Arc::new(Executor::new(&config, &progress, &state, &callbacks, slots));
        let providers = Arc::new(Providers::new(&config, &progress, &state, &neighbours, host, pool));
        let reader = Arc::new(Reader::new(&config, &progress, &state, &providers));
        let checker = Arc::new(Checker::new(&config, &progress, &providers, policies));
        let owners = Arc::new(Owners::new(&config, &progress, &state, &reader, &neighbours));
        let differ =
            Arc::new(Differ { config: config.clone(), progress: progress.clone(), owners: owners.clone() });
        let searcher = Searcher { state: state.clone(), reader: reader.clone(), checker: checker.clone() };
        let recovery = Arc::new(Recovery::new(&config, &progress, &state, &providers, searcher));
        let refresher = Arc::new(Refresher {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            providers: providers.clone(),
            reader: reader.clone(),
            differ: differ.clone(),
            views: views.clone(),
        });
        let deleter = Arc::new(Deleter {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            registry: registry.clone(),
            providers: providers.clone(),
            executor: executor.clone(),
            reader: reader.clone(),
            neighbours: neighbours.clone(),
            views: views.clone(),
        });
        let steps = Steps {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            registry,
            providers: providers.clone(),
            executor,
            reader,
            checker,
            differ,
            recovery: recovery.clone(),
            refresher: refresher.clone(),
            deleter: deleter.clone(),
            views,
        };
        let requests = Arc::new_cyclic(|this: &Weak<Requests>| Requests {
            this: this.clone(),
            steps,
            program,
            assets,
            neighbours,
            default_providers: Default::default(),
            stack_outputs: Mutex::default(),
            tasks: TaskTracker::new(),
        });
        providers.serve_with(&(requests.clone() as Arc<dyn Monitor>));
        let relay = tokio::spawn(relay_interrupt(progress.clone(), providers.clone()));
        Ok(Self {
            config,
            progress,
            state,
            providers,
            recovery,
            refresher,
            deleter,
            requests,
            program: Mutex::default(),
            stop_program: CancellationToken::new(),
            _interrupt_relay: AbortOnDropHandle::new(relay),
        })
    }

    /// Everything but the deletes.
    async fn apply(&self) {
        let Self { config, progress, requests, .. } = self;
        self.recovery.note_interrupted_changes();
        // An error here has been reported, and halts the run.
        let _ = self.state.reveal_ids_if_asked();
        let is_update = config.operation == Operation::Update;
        let refreshes = config.operation == Operation::Refresh || config.options.refresh;
        if !is_update {
            self.check_targets();
        }
        // An update's program needs the refreshed state; any other is run to lend its providers to the refresh.
        if refreshes && is_update {
            self.refresh().await;
        }
        self.run_program().await;
        if refreshes && !is_update && progress.may_go_on() {
            self.refresh().await;
        }
        if is_update && progress.may_go_on() {
            self.check_targets();
            requests.steps.checker.analyze_stack(|| requests.steps.registry.registered_entries()).await;
        }
    }

    fn may_delete(&self) -> bool {
        self.config.operation != Operation::Refresh
            && !self.config.options.keep_unregistered
            && self.progress.may_go_on()
    }

    async fn finish(&self, deletes: Deletes) {
        if deletes == Deletes::Run && self.may_delete() {
            self.settle_leftovers().await;
            self.deleter.delete_unwanted().await;
        }
        self.providers.report_blocked();
        self.requests.save_stack_outputs();
        // An error here has been reported, and fails the run.
        let _ = self.state.sync().await;
        self.progress.advance(Phase::Finished);

        let program = self.program.lock().take();
        if let Some(mut program) = program {
            let ended = match self.progress.unless_halted(&mut program).await {
                Some(ended) => ended,
                None => {
                    self.stop_program.cancel();
                    program.await
                }
            };
            self.note_program_end(ended);
        }
        self.requests.tasks.wait().await;
        self.providers.close().await;
        self.requests.release_callbacks();
    }

    async fn refresh(&self) {
        let registry = &self.requests.steps.registry;
        if !self.config.options.settlements.is_empty() {
            return self.recovery.settle_as_told().await;
        }
        if self.config.operation == Operation::Refresh {
            self.settle_leftovers().await;
        }
        self.refresher.refresh(|urn| registry.is_in_scope(urn)).await;
    }

    async fn settle_leftovers(&self) {
        self.recovery.settle_leftovers(|urn| self.requests.steps.registry.is_in_scope(urn)).await;
    }

    /// Waits until the program has exited or said that it is done, or the run halts; then for the work in hand.
    async fn run_program(&self) {
        if let Some(program) = self.requests.program.clone().filter(|_| !self.progress.is_halted()) {
            let (monitor, stop) = (self.requests.clone(), self.stop_program.clone());
            let run =
                async move { waiting_for(|| "the program to end".into(), program.run(monitor, stop)).await };
            let mut running = tokio::spawn(run);
            tokio::select! {
                ended = &mut running => self.note_program_end(ended),
                () = self.progress.reached(Phase::Registered) => *self.program.lock() = Some(running),
            }
        }
        self.progress.advance(Phase::Registered);
        self.requests.tasks.close();
        self.requests.tasks.wait().await;
    }

    fn note_program_end(&self, ended: Result<Result<(), Failure>, JoinError>) {
        let Err(failure) = ended.unwrap_or_else(|panic| Err(internal(&panic).into())) else { return };
        // After another failure, or an interrupt, the program's end is only a consequence.
        if let Failure::New(diagnostic) = failure
            && !self.progress.is_halted()
            && !self.providers.any_blocked()
        {
            self.progress.report(diagnostic);
        }
        self.progress.fail_and_halt(Stop::Told);
    }

    fn check_targets(&self) {
        for diagnostic in self.requests.steps.registry.unmatched_flags() {
            if diagnostic.is_error() {
                self.progress.abort(diagnostic);
            } else {
                self.progress.report(diagnostic);
            }
        }
    }
}

async fn relay_interrupt(progress: Arc<Progress>, providers: Arc<Providers>) {
    progress.interrupted().await;
    progress.events.emit(Event::Stopping);
    progress.advance(Phase::Halted);
    providers.cancel().await;
}

fn internal(cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::INTERNAL, format!("a fault in Plumb: {cause}"))
        .remedy("run the command again, and please report this")
}
