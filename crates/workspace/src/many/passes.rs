//! The two passes of a run of many stacks: the preview and the update.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use plumb_core::step::Op;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::{Event, Operation};
use plumb_plan::Plan;
use plumb_state::Session;
use tokio::sync::Semaphore;

use super::board::{Board, Shared};
use super::graph::Graph;
use super::schedule::Rules;
use super::{Ending, Member, StackOutcome, StacksOptions, StacksOutcome};
use crate::other_stacks::links::Links;
use crate::run::runner::Runner;
use crate::{Outcome, Result, Reviewer};

/// One stack's part in a run.
#[derive(Default)]
pub(super) struct Part {
    pub session: Option<Session>,
    /// Why its state cannot be used.
    pub fault: Option<Diagnostic>,
    /// Its preview as a plan, if one was asked for. That of a deferred stack allows nothing.
    pub plan: Option<Plan>,
    pub runner: Option<Runner>,
    /// Its latest run, unless that says nothing of the stack itself.
    pub outcome: Option<Outcome>,
    /// The events of its preview, until they are shown.
    pub events: Vec<Event>,
}

impl Part {
    /// Whether its preview has found nothing to do. Its key, which is slow to derive, is then most likely not needed.
    pub fn is_idle(&self) -> bool {
        self.outcome.as_ref().is_some_and(|preview| preview.succeeded() && !preview.summary.has_changes())
    }
}

pub(super) struct Run {
    pub shared: Arc<Shared>,
    pub options: StacksOptions,
    pub reviewer: Arc<dyn Reviewer>,
    pub is_only_preview: bool,
    pub makes_plans: bool,
    /// Errors that belong to no stack's events are not told either.
    pub is_quiet: bool,
    /// What each stack needed when it was last deployed.
    old: Graph,
    declared: Graph,
}

impl Run {
    pub fn new(
        members: &[Member],
        before: Vec<Snapshot>,
        options: StacksOptions,
        reviewer: Arc<dyn Reviewer>,
    ) -> Self {
        let stored = members
            .iter()
            .zip(&before)
            .map(|(own, state)| own.find_all(members, &Links::of(state).needs(&own.stack)));
        let declared = members.iter().map(|own| own.find_all(members, own.declared.all()));
        let (old, declared) = (Graph(stored.collect()), Graph(declared.collect()));
        let shared = Arc::new(Shared {
            members: members.to_vec(),
            before: before.into_iter().map(Arc::new).collect(),
            operation: options.run.operation,
            slots: Arc::new(Semaphore::new(options.run.parallel.clamp(1, Semaphore::MAX_PERMITS))),
            pinned: Mutex::default(),
        });
        Self {
            shared,
            options,
            reviewer,
            is_only_preview: false,
            makes_plans: false,
            is_quiet: false,
            old,
            declared,
        }
    }

    /// A failed refresh leaves nothing that could mislead another stack.
    pub fn keeps_going(&self) -> bool {
        self.options.run.engine.continue_on_error || self.shared.operation == Operation::Refresh
    }

    /// `is_first` says that programs have still to be built.
    fn rules(&self, is_preview: bool, is_first: bool, imports: Graph) -> Rules {
        let (members, old) = (&self.shared.members, self.old.clone().acyclic());
        let rivals = |own: &Member| {
            // Their tools do not lock the folder that they build in.
            let builds = is_first && matches!(own.runtime(), "dotnet" | "java");
            (0..members.len()).filter(|&other| builds && members[other].folder == own.folder).collect()
        };
        Rules {
            hints: if self.shared.operation == Operation::Update {
                old.clone()
            } else {
                Graph::empty(members.len())
            },
            old: if self.shared.operation == Operation::Update { self.old.clone() } else { old },
            imports,
            rivals: Graph(members.iter().map(rivals).collect()),
            limit: self.options.parallel_stacks.max(1),
            keeps_going: is_preview || self.keeps_going(),
        }
    }

    /// For each stack, those that must come before it even starts.
    fn prerequisites(&self) -> Graph {
        match self.shared.operation {
            Operation::Update => self.declared.clone(),
            Operation::Destroy => self.old.clone().acyclic().with(&self.declared).acyclic().reversed(),
            Operation::Refresh => Graph::empty(self.shared.members.len()),
        }
    }

    pub async fn preview(&self, parts: &mut [Part]) -> Arc<Board> {
        let rules = self.rules(true, true, Graph::empty(parts.len()));
        let (board, first) = (&Board::new(&self.shared, true, rules), &self.prerequisites());
        let all = parts.iter_mut().enumerate().map(|(at, part)| async move {
            let ending = Box::pin(self.preview_one(board, at, &first.0[at], part)).await;
            self.end(board, at, ending, part);
        });
        join_all(all).await;
        for at in self.order(board) {
            self.reviewer.replay(self.shared.members[at].stack.name(), std::mem::take(&mut parts[at].events));
        }
        board.clone()
    }

    /// `preview` is the pass before it, unless that was skipped.
    pub async fn update(&self, parts: &mut [Part], preview: Option<&Board>) -> Arc<Board> {
        let imports = Graph(parts.iter().map(|part| self.holders_of_imports(part)).collect());
        let board = &Board::new(&self.shared, false, self.rules(false, preview.is_none(), imports));
        let previewed = preview.map(|preview| preview.schedule.borrow().needs.clone());
        let first = &self.prerequisites().with(&previewed.unwrap_or_default());
        let all = parts.iter_mut().enumerate().map(|(at, part)| async move {
            let ending = Box::pin(self.update_one(board, at, &first.0[at], part, preview)).await;
            self.end(board, at, ending, part);
        });
        join_all(all).await;
        board.clone()
    }

    fn end(&self, board: &Board, at: usize, ending: Result<Ending>, part: &Part) {
        let ending = ending.unwrap_or_else(|error| {
            let stack = &self.shared.members[at].stack;
            if !self.is_quiet {
                stack.workspace.notice(&error.clone().note(format!("in the stack {}", stack.title())));
            }
            Ending::Failed(error)
        });
        let is_own = |outcome: &&Outcome| outcome.is_preview == board.is_preview;
        board.end(at, ending, part.outcome.as_ref().filter(is_own).map(|outcome| &outcome.snapshot));
    }

    fn holders_of_imports(&self, part: &Part) -> BTreeSet<usize> {
        let steps = part.outcome.iter().flat_map(|preview| &preview.steps);
        let imports = steps.filter(|step| matches!(step.op, Op::Import | Op::ImportReplacement));
        let ids: HashSet<_> = imports.filter_map(|step| step.new.as_ref()?.id.as_deref()).collect();
        let holds = |state: &Snapshot| state.resources.iter().any(|entry| ids.contains(entry.id_str()));
        (0..self.shared.before.len())
            .filter(|&at| !ids.is_empty() && holds(&self.shared.before[at]))
            .collect()
    }

    /// The stacks that are to be updated after their `preview`.
    pub fn previewed(&self, preview: &Board) -> Vec<usize> {
        let schedule = preview.schedule.borrow();
        let goes_on = |at: &usize| {
            matches!(
                schedule.stacks[*at].ending,
                Some(Ending::Succeeded | Ending::Deferred(_) | Ending::Incomplete(_))
            )
        };
        (0..schedule.stacks.len()).filter(goes_on).collect()
    }

    /// What each stack needs, as far as `board` and the states show.
    fn needs(&self, board: &Board) -> Graph {
        let (schedule, mut old) = (board.schedule.borrow(), self.old.clone());
        if self.shared.operation != Operation::Update {
            return old.with(&self.declared);
        }
        let ran_through = |at: &usize| {
            matches!(schedule.stacks[*at].ending, Some(Ending::Succeeded | Ending::Incomplete(_)))
        };
        (0..old.0.len()).filter(ran_through).for_each(|at| old.0[at].clear());
        old.with(&schedule.needs)
    }

    /// The order in which the stacks are shown.
    fn order(&self, board: &Board) -> Vec<usize> {
        let mut order = self.needs(board).order();
        if self.shared.operation == Operation::Destroy {
            order.reverse();
        }
        order
    }

    pub fn outcome(&self, board: &Board, parts: &[Part]) -> StacksOutcome {
        let (needs, order) = (self.needs(board), self.order(board));
        let schedule = board.schedule.borrow();
        let of = |at: usize| StackOutcome {
            stack: self.shared.members[at].stack.clone(),
            ending: schedule.stacks[at].ending.clone().unwrap_or(Ending::Interrupted),
            needs: needs.0[at].iter().map(|&need| board.title(need)).collect(),
            outcome: parts[at].outcome.clone(),
        };
        StacksOutcome { is_preview: board.is_preview, stacks: order.into_iter().map(of).collect() }
    }
}
