//! Where the stacks of one pass wait for each other, and hand on their outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::{CollectMap, Diagnostic, Properties, Resource, Snapshot, Value, value};
use plumb_engine::{Applied, Deletes, Operation};
use plumb_state::StackName;
use tokio::sync::{Semaphore, watch};

use super::schedule::{Published, Rules, Schedule};
use super::{Ending, Member};
use crate::other_stacks::States;
use crate::run::runner::Peers;
use crate::{Result, Stack, codes};

/// What the passes of one run share.
pub(super) struct Shared {
    pub members: Vec<Member>,
    /// The states that the run began with.
    pub before: Vec<Arc<Snapshot>>,
    pub operation: Operation,
    pub slots: Arc<Semaphore>,
    /// The outputs of stacks outside the run, by backend. They hold no lock, and the update must get what the preview got.
    pub pinned: Mutex<BTreeMap<(String, StackName), Properties>>,
}

/// What a stack has met while it ran.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// Every stack that it has read, in the run or not.
    pub read: BTreeSet<StackName>,
    /// A stack whose outputs it got with some still unknown.
    pub unknown_from: Option<usize>,
    /// What another stack has made of its run.
    pub obstacle: Option<Ending>,
}

pub(super) struct Board {
    pub shared: Arc<Shared>,
    pub is_preview: bool,
    pub schedule: watch::Sender<Schedule>,
    pub findings: Vec<Mutex<Findings>>,
}

impl Board {
    pub fn new(shared: &Arc<Shared>, is_preview: bool, rules: Rules) -> Arc<Self> {
        let schedule = watch::Sender::new(Schedule::new(&shared.before, rules));
        let findings = shared.members.iter().map(|_| Mutex::default()).collect();
        Arc::new(Self { shared: shared.clone(), is_preview, schedule, findings })
    }

    pub fn title(&self, at: usize) -> String {
        self.shared.members[at].stack.title()
    }

    /// Waits until `step` gives an answer. It is tried after each change, and may make one when it answers.
    async fn wait<T>(&self, mut step: impl FnMut(&mut Schedule) -> Option<T>) -> T {
        let mut changes = self.schedule.subscribe();
        loop {
            let mut answer = None;
            self.schedule.send_if_modified(|schedule| {
                answer = step(schedule);
                answer.is_some()
            });
            if let Some(answer) = answer {
                return answer;
            }
            // The sender is this board's own.
            let _ = changes.changed().await;
        }
    }

    fn need(&self, at: usize, upstream: usize) -> Result<()> {
        let mut result = Ok(());
        self.schedule.send_modify(|schedule| result = schedule.need(at, upstream));
        result.map_err(|cycle| {
            let names: Vec<_> = [at].into_iter().chain(cycle).map(|at| self.title(at)).collect();
            Diagnostic::error(
                codes::STACK_CYCLE,
                format!("stacks need each other in a circle: {}", names.join(" → ")),
            )
            .remedy("move what they share into a stack of its own, or leave one of them out with --except")
        })
    }

    /// What becomes of a stack that needs `upstream`, if that has no outputs to give.
    fn obstacle(&self, schedule: &Schedule, upstream: usize) -> Option<Ending> {
        match schedule.stacks[upstream].published.as_ref()? {
            Published::Outputs(_) => None,
            Published::Deferred => Some(Ending::Deferred(format!("it waits for {}", self.title(upstream)))),
            Published::Failed => Some(Ending::Skipped(format!("{} did not succeed", self.title(upstream)))),
        }
    }

    /// Waits for the stacks `first`, and then for room. The inner error says why `at` is not to run.
    pub async fn take_turn(&self, at: usize, first: &BTreeSet<usize>) -> Result<Result<(), Ending>> {
        first.iter().try_for_each(|&upstream| self.need(at, upstream))?;
        let turn = |schedule: &mut Schedule| {
            let likely = schedule.failed_hint(at).filter(|_| !self.is_preview);
            let mut causes = first.iter().copied().chain(likely).chain(schedule.stopped_by());
            if let Some(ending) = causes.find_map(|cause| self.obstacle(schedule, cause)) {
                return Some(Err(ending));
            }
            schedule.may_start(at).then(|| schedule.stacks[at].has_started = true).map(Ok)
        };
        Ok(self.wait(turn).await)
    }

    fn set_state(&self, schedule: &mut Schedule, at: usize, mut state: Snapshot) {
        schedule.stacks[at].has_changed = !is_same_state(&self.shared.before[at], &state);
        // What is not known yet is no use of an object that exists.
        let has_unknown = |entry: &Resource| {
            value::contains_unknown(&entry.inputs) || value::contains_unknown(&entry.outputs)
        };
        for entry in state
            .resources
            .iter_mut()
            .filter(|entry| self.is_preview && has_unknown(entry))
            .map(Arc::make_mut)
        {
            for value in entry.inputs.values_mut().chain(entry.outputs.values_mut()) {
                value.rewrite(&mut |part| {
                    if matches!(part, Value::Unknown) {
                        *part = Value::Null;
                    }
                });
            }
        }
        schedule.stacks[at].state = Some(Arc::new(state));
    }

    /// Every stack must come here, or others wait for ever. `state` is what its run has left, if it had one.
    pub fn end(&self, at: usize, ending: Ending, state: Option<&Snapshot>) {
        self.schedule.send_modify(|schedule| {
            let published = match ending {
                Ending::Succeeded => Published::Outputs(state.unwrap_or(&self.shared.before[at]).outputs()),
                Ending::Deferred(_) => Published::Deferred,
                _ => Published::Failed,
            };
            match (&published, state) {
                (Published::Deferred, _) => schedule.stacks[at].state = None,
                (Published::Failed, _) if self.is_preview => {}
                (_, state) => state.into_iter().for_each(|state| self.set_state(schedule, at, state.clone())),
            }
            schedule.stacks[at].published.get_or_insert(published);
            schedule.stacks[at].ending = Some(ending);
        });
    }
}

/// Whether a run has left nothing to record. It may have put the entries in another order.
fn is_same_state(before: &Snapshot, after: &Snapshot) -> bool {
    fn sorted(state: &Snapshot) -> Vec<&Arc<Resource>> {
        let mut entries = Vec::from_iter(&state.resources);
        entries.sort_by_key(|entry| (&entry.urn, &entry.id));
        entries
    }
    before.pending.is_empty() && after.pending.is_empty() && sorted(before) == sorted(after)
}

/// One stack's place at a board.
pub(super) struct Seat {
    pub board: Arc<Board>,
    pub at: usize,
    /// It previews in the middle of an update, and so hands nothing on.
    pub is_late_preview: bool,
}

impl Seat {
    fn member(&self) -> &Member {
        &self.board.shared.members[self.at]
    }

    /// Ends the program's run on account of another stack.
    fn stop(&self, ending: Ending) -> Diagnostic {
        let message = format!("the stack cannot go on: {}", ending.reason().unwrap_or_default());
        self.board.findings[self.at].lock().obstacle.get_or_insert(ending);
        Diagnostic::error(codes::UPSTREAM_FAILED, message)
    }

    async fn pinned_outputs(&self, of: &Stack, as_written: &str) -> Result<Properties> {
        let (pinned, key) = (&self.board.shared.pinned, (self.member().backend.clone(), of.name().clone()));
        let known = pinned.lock().get(&key).cloned();
        let outputs = match known {
            Some(outputs) => outputs,
            None => of.stored_outputs(as_written).await?,
        };
        Ok(pinned.lock().entry(key).or_insert(outputs).clone())
    }

    /// `outputs` in the form in which the program's SDK takes an unknown for one.
    fn for_sdk(&self, mut outputs: Properties, upstream: usize) -> Result<Properties> {
        if !value::contains_unknown(&outputs) {
            return Ok(outputs);
        }
        self.board.findings[self.at].lock().unknown_from = Some(upstream);
        match self.member().runtime() {
            "nodejs" | "bun" | "python" | "yaml" | "rust" => {}
            // Its SDK reads the marker as nil, and a missing key as unknown.
            "go" => outputs.retain(|_, value| !value.contains_unknown()),
            // One unknown would spread to all outputs, and show replacements that will not happen.
            _ => {
                let reason = format!("outputs of {} are not known yet", self.board.title(upstream));
                return Err(self.stop(Ending::Deferred(reason)));
            }
        }
        Ok(outputs)
    }
}

#[async_trait]
impl Peers for Seat {
    async fn outputs(&self, of: &Stack, as_written: &str) -> Result<Properties> {
        let Self { board, at, .. } = self;
        board.findings[*at].lock().read.insert(of.name().clone());
        let found = self.member().find(&board.shared.members, of.name());
        let Some(upstream) = found.filter(|found| found != at && board.shared.operation == Operation::Update)
        else {
            return self.pinned_outputs(of, as_written).await;
        };
        board.need(*at, upstream)?;
        let answer = |schedule: &mut Schedule| match &schedule.stacks[upstream].published {
            Some(Published::Outputs(outputs)) => Some(Ok(outputs.clone())),
            _ => board.obstacle(schedule, upstream).map(Err),
        };
        let outputs = board.wait(answer).await.map_err(|ending| self.stop(ending))?;
        self.for_sdk(outputs, upstream)
    }

    fn states(&self) -> States {
        let schedule = self.board.schedule.borrow();
        let all = self.board.shared.members.iter().zip(&schedule.stacks);
        let neighbours = all.filter(|(other, _)| other.backend == self.member().backend);
        // A late preview must show all that the update may delete once the stacks below have had their turn.
        neighbours
            .map(|(other, progress)| {
                let counts = !self.is_late_preview || progress.published.is_some();
                (other.stack.name().clone(), progress.state.clone().filter(|_| counts))
            })
            .collect_map()
    }

    fn slots(&self) -> Arc<Semaphore> {
        self.board.shared.slots.clone()
    }

    async fn before_deletes(&self, applied: &Applied) -> Deletes {
        let (board, at) = (&self.board, self.at);
        if board.shared.operation != Operation::Update || self.is_late_preview {
            return Deletes::Run;
        }
        // Its errors will tell whether it has failed or is deferred.
        if board.is_preview && !applied.succeeded() {
            return Deletes::Keep;
        }
        let outputs = applied.publish_outputs().await;
        let published = if applied.succeeded() { Published::Outputs(outputs) } else { Published::Failed };
        board.schedule.send_modify(|schedule| {
            board.set_state(schedule, at, applied.snapshot());
            schedule.stacks[at].published = Some(published);
        });
        if !applied.has_deletes() {
            return Deletes::Run;
        }
        tracing::debug!("{}: its deletes wait for the other stacks", board.title(at));
        let Err(cause) = board.wait(|schedule| schedule.deletes(at)).await else { return Deletes::Run };
        if applied.succeeded() {
            let reason = format!("its deletes wait until {} succeeds", board.title(cause));
            board.findings[at].lock().obstacle.get_or_insert(Ending::Incomplete(reason));
        }
        Deletes::Keep
    }
}
