//! How far a run has come, whether it has failed, and all that it tells of that.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::deletes::Course;
use plumb_core::guard::{Guard, Level};
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Severity};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::config::Config;
use super::{Done, Stop};
use crate::deployment::Operation;
use crate::event::{Event, Events};

/// A run only moves forward through these, and may skip to the last from any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The program registers resources.
    Registering,
    /// It registers no more.
    Registered,
    /// All steps are done.
    Finished,
    /// No provider call that changes anything starts. Those in flight finish, and are recorded.
    Halted,
}

#[derive(Clone, Copy)]
struct Status {
    phase: Phase,
    has_failed_step: bool,
}

/// What a guard has against something.
pub(super) type Findings = Vec<(Guard, Diagnostic)>;

pub(super) struct Progress {
    config: Arc<Config>,
    pub events: Events,
    interrupt: CancellationToken,
    status: watch::Sender<Status>,
    changes: Mutex<BTreeMap<Op, usize>>,
}

impl Progress {
    pub fn new(config: Arc<Config>, events: Events, interrupt: CancellationToken) -> Self {
        let status = watch::Sender::new(Status { phase: Phase::Registering, has_failed_step: false });
        Self { config, events, interrupt, status, changes: Mutex::default() }
    }

    pub fn phase(&self) -> Phase {
        if self.interrupt.is_cancelled() { Phase::Halted } else { self.status.borrow().phase }
    }

    pub fn advance(&self, phase: Phase) {
        self.status.send_modify(|status| status.phase = status.phase.max(phase));
    }

    /// Waits until the run is in `phase` or past it.
    pub async fn reached(&self, phase: Phase) {
        let _ = self.status.subscribe().wait_for(|status| status.phase >= phase).await;
    }

    pub async fn interrupted(&self) {
        self.interrupt.cancelled().await;
    }

    pub fn is_halted(&self) -> bool {
        self.phase() == Phase::Halted
    }

    /// Drops `work` if the run halts first.
    pub async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.reached(Phase::Halted) => None,
            done = work => Some(done),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.status.borrow().has_failed_step || self.events.has_error()
    }

    pub fn course(&self) -> Course {
        if self.is_halted() || self.events.has_error() {
            Course::Stopped
        } else if !self.has_failed() {
            Course::Sound
        } else if self.config.options.continue_on_error {
            Course::GoesOnAfterErrors
        } else {
            Course::Stopped
        }
    }

    /// Whether the next phase may start.
    pub fn may_go_on(&self) -> bool {
        self.course() != Course::Stopped
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        self.events.report(diagnostic);
    }

    /// Fails the run at its end, and lets all else go on until then.
    pub fn mark_failed(&self) {
        self.status.send_modify(|status| status.has_failed_step = true);
    }

    /// Tells an error that belongs to one step.
    pub fn report_step_error(&self, diagnostic: Diagnostic) {
        self.mark_failed();
        self.events.send(Event::Diagnostic(diagnostic.with_severity(Severity::Error)));
    }

    /// Records that a step has failed. Unless the run is to go on after errors, it halts.
    pub fn fail(&self, stop: Stop) {
        // The program goes on past a provider that is unusable, so that the resources it blocks can be counted.
        let halts = !self.config.options.continue_on_error && !matches!(stop, Stop::Blocked);
        self.mark_failed();
        if let Stop::Failed(diagnostic) = stop {
            self.report_step_error(diagnostic);
        }
        if halts {
            self.advance(Phase::Halted);
        }
    }

    /// Records a failure after which nothing may go on.
    pub fn fail_and_halt(&self, stop: Stop) {
        self.fail(stop);
        self.advance(Phase::Halted);
    }

    /// [`Self::fail_and_halt`] for an error that has still to be told.
    pub fn abort(&self, diagnostic: Diagnostic) -> Stop {
        self.fail_and_halt(diagnostic.into());
        Stop::Told
    }

    pub fn level(&self, guard: Guard) -> Level {
        self.config.level(guard)
    }

    /// Tells what a guard has found, as its level says. A finding that is still an error is the caller's to raise.
    pub fn raise(&self, guard: Guard, finding: Diagnostic) -> Done {
        match guard.grade(self.level(guard), finding) {
            Some(error) if error.is_error() => return Err(error.into()),
            Some(warning) => self.report(warning),
            None => {}
        }
        Ok(())
    }

    pub fn warn(&self, guard: Guard, finding: Diagnostic) {
        let _never_an_error = self.raise(guard, finding.with_severity(Severity::Warning));
    }

    /// Tells all findings, and fails if one is an error. `harmful` says whether the inputs are about to be sent.
    pub fn raise_all(&self, findings: impl IntoIterator<Item = (Guard, Diagnostic)>, harmful: bool) -> Done {
        let mut result = Ok(());
        for (guard, finding) in findings {
            if !harmful {
                self.warn(guard, finding);
            } else if let Err(Stop::Failed(error)) = self.raise(guard, finding) {
                self.report_step_error(error);
                result = Err(Stop::Told);
            }
        }
        result
    }

    pub fn step_started(&self, step: &Step) {
        self.events.emit(Event::StepStarted(Arc::new(step.clone())));
    }

    /// Announces a step that has finished, and counts it.
    pub fn step_finished(&self, step: Step) -> Arc<Step> {
        // Drift that an update or a destroy finds on the way is not a change that it makes.
        let counts = step.op != Op::Refresh || self.config.operation == Operation::Refresh;
        if let Some(op) = step.counts_as().filter(|_| counts) {
            *self.changes.lock().entry(op).or_default() += 1;
        }
        let step = Arc::new(step);
        self.events.emit(Event::StepFinished(step.clone()));
        step
    }

    /// Announces a step that takes no time.
    pub fn instant_step(&self, step: Step) -> Arc<Step> {
        self.step_started(&step);
        self.step_finished(step)
    }

    pub fn step_failed(&self, step: &Step, stop: impl Into<Stop>) -> Stop {
        self.events.emit(Event::StepFailed(Arc::new(step.clone())));
        stop.into()
    }

    pub fn changes(&self) -> BTreeMap<Op, usize> {
        self.changes.lock().clone()
    }
}
