//! What one stack does in a pass over many.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::{Gate, RunStatus};
use plumb_engine::{Event, Operation};
use plumb_plan::{Approval, Plan};
use plumb_state::Key;

use super::Ending;
use super::board::{Board, Seat};
use super::passes::{Part, Run};
use super::schedule::Published;
use crate::run::Locked;
use crate::run::outcome::Recorder;
use crate::run::runner::{self, Pass, Runner};
use crate::{Outcome, Question, Result, Revision, RunOptions};

/// The launchers of Node and Python end a program with these words when it awaits an output that is not known.
const AWAITS_UNKNOWN: &str = "is not known until its stack is deployed";

/// Lets no change through before the key is known to work, so that no result is lost for want of it.
struct KeyFirst {
    key: Arc<Key>,
    gate: Arc<dyn Gate>,
}

#[async_trait]
impl Gate for KeyFirst {
    async fn admit(&self, step: &Step) -> Result<()> {
        self.key.unlocked().await?;
        self.gate.admit(step).await
    }
}

impl Run {
    async fn take_turn(
        &self,
        board: &Board,
        at: usize,
        first: &BTreeSet<usize>,
        part: &mut Part,
    ) -> Result<Result<(), Ending>> {
        part.fault.take().map_or(Ok(()), Err)?;
        let turn = board.take_turn(at, first).await?;
        let interrupt = self.shared.members[at].stack.workspace.settings().frontend.interrupt();
        Ok(if interrupt.is_cancelled() { Err(Ending::Interrupted) } else { turn })
    }

    async fn runner(&self, at: usize) -> Result<Runner> {
        let member = &self.shared.members[at];
        let plan = self.options.plan.as_ref().and_then(|plans| plans.of(&member.stack)).cloned();
        let mut options = RunOptions { plan, ..self.options.run.clone() };
        options.engine.replace.retain(|urn| member.has(urn));
        options.engine.adopt.retain(|urn| member.has(urn));
        let mut runner = Runner::new(&member.stack, options, self.reviewer.clone()).await?;
        runner.is_only_preview = self.is_only_preview;
        Ok(runner)
    }

    /// A stack whose outputs the environment of `at` reads, and that are not the stored ones any more.
    fn changed_environment(&self, board: &Board, at: usize) -> Option<usize> {
        let (member, schedule) = (&self.shared.members[at], board.schedule.borrow());
        let is_changed = |&upstream: &usize| {
            let stored = Published::Outputs(self.shared.before[upstream].outputs());
            schedule.stacks[upstream].published.as_ref().is_some_and(|now| *now != stored)
        };
        let read = member.find_all(&self.shared.members, &member.declared.in_environment);
        read.into_iter().filter(|_| self.shared.operation == Operation::Update).find(is_changed)
    }

    /// A stack that `at` declares that it needs, and that has changes.
    fn changed_prerequisite(&self, board: &Board, at: usize) -> Option<usize> {
        let (member, schedule) = (&self.shared.members[at], board.schedule.borrow());
        let listed = member.find_all(&self.shared.members, &member.declared.listed).into_iter();
        listed
            .filter(|_| self.shared.operation == Operation::Update)
            .find(|&upstream| schedule.stacks[upstream].has_changed)
    }

    pub(super) async fn preview_one(
        &self,
        board: &Arc<Board>,
        at: usize,
        first: &BTreeSet<usize>,
        part: &mut Part,
    ) -> Result<Ending> {
        let (member, before) = (&self.shared.members[at], &*self.shared.before[at]);
        if self.makes_plans {
            part.plan = Some(Plan::new(member.origin(before)?, rand::random(), &[], |_| Default::default()));
        }
        if let Err(ending) = self.take_turn(board, at, first, part).await? {
            return Ok(ending);
        }
        // Config cannot be unknown.
        if let Some(upstream) = self.changed_environment(board, at) {
            return Ok(Ending::Deferred(format!(
                "its environment reads outputs of {} that change",
                board.title(upstream)
            )));
        }
        let runner = part.runner.insert(self.runner(at).await?);
        runner.is_new = member.is_new;
        runner.peers = Some(Arc::new(Seat { board: board.clone(), at, is_late_preview: false }));
        let (outcome, recorder, events) = held_preview(runner, before).await?;
        let ending = self
            .reason_to_defer(board, at, &outcome)
            .map_or_else(|| ending_of(board, at, &outcome), Ending::Deferred);
        if !matches!(ending, Ending::Deferred(_) | Ending::Skipped(_)) {
            if self.makes_plans {
                part.plan = Some(runner.plan(before, &outcome.steps, &recorder)?);
            }
            (part.outcome, part.events) = (Some(outcome), events);
        }
        Ok(ending)
    }

    /// Why `preview` says nothing of what the update will do, if it was thrown by something that is not there yet.
    fn reason_to_defer(&self, board: &Board, at: usize, preview: &Outcome) -> Option<String> {
        let failure = preview.errors.first().filter(|_| preview.summary.status == RunStatus::Failed);
        let is_cycle = |error: &Diagnostic| error.code == crate::codes::STACK_CYCLE;
        if preview.errors.iter().any(is_cycle)
            || matches!(board.findings[at].lock().obstacle, Some(Ending::Skipped(_)))
        {
            return None;
        }
        if let Some((upstream, error)) = self.changed_prerequisite(board, at).zip(failure) {
            return Some(format!("it fails before {} is deployed: {}", board.title(upstream), error.message));
        }
        let upstream = board.title(board.findings[at].lock().unknown_from?);
        // These SDKs give nothing to code that awaits an unknown. It then fails, or leaves resources out.
        let is_silent = matches!(self.shared.members[at].runtime(), "go" | "rust");
        let is_programs = |error: &Diagnostic| error.urn.as_ref().is_none_or(|urn| urn.is_root_stack());
        let is_delete =
            |step: &Arc<Step>| step.op == Op::Delete && step.old.as_ref().is_some_and(|old| old.has_object());
        let awaits = preview.errors.iter().any(|error| error.message.contains(AWAITS_UNKNOWN));
        match failure {
            _ if awaits => Some(format!("it awaits an output of {upstream} that is not known yet")),
            Some(error) if is_silent && preview.errors.iter().all(is_programs) => {
                Some(format!("it fails while outputs of {upstream} are not known: {}", error.message))
            }
            None if is_silent && preview.steps.iter().any(is_delete) => {
                Some(format!("it leaves resources out while outputs of {upstream} are not known"))
            }
            _ => None,
        }
    }

    pub(super) async fn update_one(
        &self,
        board: &Arc<Board>,
        at: usize,
        first: &BTreeSet<usize>,
        part: &mut Part,
        preview: Option<&Board>,
    ) -> Result<Ending> {
        let (is_idle, shown) = (part.is_idle(), part.outcome.take());
        let previewed = preview.and_then(|preview| preview.schedule.borrow().stacks[at].ending.clone());
        if let Some(ending @ (Ending::Failed(_) | Ending::Skipped(_) | Ending::Interrupted)) = previewed {
            return Ok(ending);
        }
        if let Err(ending) = self.take_turn(board, at, first, part).await? {
            return Ok(ending);
        }
        let mut runner = match part.runner.take().filter(|_| self.changed_environment(board, at).is_none()) {
            Some(runner) => runner,
            None => self.runner(at).await?,
        };
        runner.is_new = false;
        let seat = |is_late_preview| Arc::new(Seat { board: board.clone(), at, is_late_preview });
        let gate = match shown {
            Some(shown) => Some(runner.gate(&shown)),
            None if preview.is_some() => {
                runner.peers = Some(seat(true));
                let late = self.preview_late(&runner, at).await?;
                if !late.succeeded() {
                    return Ok(ending_of(board, at, &late));
                }
                Some(runner.gate(&late))
            }
            None => None,
        };
        runner.peers = Some(seat(false));

        let (stack, recorder) = (&runner.stack, &runner.recorder());
        let key = if is_idle { stack.deferred_key().await? } else { stack.key().await? };
        let gate = gate.map(|gate| Arc::new(KeyFirst { key: key.clone(), gate }) as Arc<dyn Gate>);
        let session = part.session.take().ok_or_else(crate::errors::declined)?;
        let mut locked = Locked { session, key, snapshot: Snapshot::clone(&self.shared.before[at]) };
        let work = async {
            let (update, journal) = runner.start_update(&mut locked, recorder).await?;
            let snapshot = locked.snapshot.clone();
            let outcome = runner
                .run(Pass { snapshot, recorder, journal: Some(journal), gate, pool: None, key: None })
                .await?;
            let revision = Revision {
                snapshot: outcome.snapshot.clone(),
                update: runner::with_result(update, &outcome),
            };
            Ok((outcome, Some(revision)))
        };
        let work = work.await;
        let outcome = part.outcome.insert(stack.conclude(locked.session, work).await?);
        Ok(ending_of(board, at, outcome))
    }

    /// The preview of a deferred stack, now that its turn has come. It asks before any delete or replacement.
    async fn preview_late(&self, runner: &Runner, at: usize) -> Result<Outcome> {
        let before = &*self.shared.before[at];
        let (late, recorder, events) = held_preview(runner, before).await?;
        self.reviewer.replay(runner.stack.name(), events);
        if !late.succeeded() {
            return Ok(late);
        }
        if let Some(plan) = &runner.options.plan {
            let deferred =
                |error: Diagnostic| error.note("the stack was deferred, so the plan may hold nothing of it");
            plan.check_changes(&runner.plan(before, &late.steps, &recorder)?).map_err(deferred)?;
            return Ok(late);
        }
        let nothing_shown = Approval::new(&[], None);
        for step in &late.steps {
            if let Err(deviation) = nothing_shown.admit(step).await {
                let asked = self.reviewer.confirm(Question::Deferred(&runner.stack)).await;
                asked
                    .map_err(|_| deviation.note("the stack was deferred in the preview of the whole run"))?;
                break;
            }
        }
        Ok(late)
    }
}

/// Previews the state `before`, and keeps the events back: previews that run side by side are shown one after another.
async fn held_preview(runner: &Runner, before: &Snapshot) -> Result<(Outcome, Recorder, Vec<Event>)> {
    let held = Arc::new(Mutex::new(Vec::new()));
    let (sink, reviewer, name) = (held.clone(), runner.reviewer.clone(), runner.stack.name().clone());
    let recorder = runner.recorder_to(move |event| match event {
        Event::Download { .. } => reviewer.event(&name, event),
        event => sink.lock().push(event),
    });
    let pass = Pass {
        snapshot: before.clone(),
        recorder: &recorder,
        journal: None,
        gate: None,
        pool: None,
        key: None,
    };
    let outcome = runner.run(pass).await?;
    let events = std::mem::take(&mut *held.lock());
    Ok((outcome, recorder, events))
}

fn ending_of(board: &Board, at: usize, outcome: &Outcome) -> Ending {
    let failed = || {
        let unexplained = || Diagnostic::error(plumb_core::codes::LOG, "see its errors above");
        Ending::Failed(outcome.errors.first().cloned().unwrap_or_else(unexplained))
    };
    match (outcome.summary.status, board.findings[at].lock().obstacle.clone()) {
        (RunStatus::Interrupted, _) => Ending::Interrupted,
        (RunStatus::Failed, None | Some(Ending::Incomplete(_))) => failed(),
        (RunStatus::Succeeded, None) => Ending::Succeeded,
        (_, Some(obstacle)) => obstacle,
    }
}
