//! Whose turn it is, and whose deletes may go: the rules of one pass over many stacks, with no I/O.
//!
//! A stack has two parts. Its creates and updates end when it publishes its outputs, for which the stacks that read it
//! wait. Its deletes come once every stack has published, and those that used it have ended.

use std::collections::BTreeSet;
use std::sync::Arc;

use plumb_core::{Properties, Snapshot};

use super::Ending;
use super::graph::Graph;

/// What the readers of a stack get.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Published {
    Outputs(Properties),
    /// In a preview: not even the names of its outputs are known.
    Deferred,
    Failed,
}

#[derive(Clone)]
pub(super) struct Progress {
    pub has_started: bool,
    pub published: Option<Published>,
    pub ending: Option<Ending>,
    /// Its newest state, which in a preview is the planned one. `None` once it is deferred.
    pub state: Option<Arc<Snapshot>>,
    /// That state is not the one that the run began with.
    pub has_changed: bool,
}

#[derive(Clone)]
pub(super) struct Schedule {
    pub stacks: Vec<Progress>,
    /// What each stack has asked for in this pass. It has no cycle.
    pub needs: Graph,
    /// A stack has asked for one that waits for it.
    pub has_cycle: bool,
    rules: Rules,
}

#[derive(Clone)]
pub(super) struct Rules {
    /// What each stack needed when it was last deployed. It orders the deletes.
    pub old: Graph,
    /// What each stack is likely to ask for, without cycles. To start it earlier would only have it wait in memory.
    pub hints: Graph,
    /// The stacks whose objects each stack is about to import.
    pub imports: Graph,
    /// The stacks that each stack cannot start beside.
    pub rivals: Graph,
    /// How many stacks may work at once.
    pub limit: usize,
    /// A failure stops only what depends on it.
    pub keeps_going: bool,
}

impl Schedule {
    pub fn new(states: &[Arc<Snapshot>], rules: Rules) -> Self {
        let waiting = |state: &Arc<Snapshot>| Progress {
            has_started: false,
            published: None,
            ending: None,
            state: Some(state.clone()),
            has_changed: false,
        };
        let (stacks, needs) = (states.iter().map(waiting).collect(), Graph::empty(states.len()));
        Self { stacks, needs, has_cycle: false, rules }
    }

    /// Notes that `at` waits for `upstream`. If that closes a cycle, gives its stacks, from `upstream` to `at`.
    pub fn need(&mut self, at: usize, upstream: usize) -> Result<(), Vec<usize>> {
        if let Some(cycle) = self.needs.path(upstream, at) {
            self.has_cycle = true;
            return Err(cycle);
        }
        self.needs.0[at].insert(upstream);
        Ok(())
    }

    fn has_published(&self, at: usize) -> bool {
        self.stacks[at].published.is_some()
    }

    fn has_failed(&self, at: usize) -> bool {
        self.stacks[at].published == Some(Published::Failed)
            || !matches!(self.stacks[at].ending, None | Some(Ending::Succeeded | Ending::Deferred(_)))
    }

    /// Whether all that `at` has asked for is there.
    pub fn is_served(&self, at: usize) -> bool {
        self.needs.0[at].iter().all(|&need| self.has_published(need))
    }

    /// A failed stack, if that ends the whole run.
    pub fn stopped_by(&self) -> Option<usize> {
        let is_cause = |own: &Progress| match &own.ending {
            Some(ending) => matches!(ending, Ending::Failed(_)),
            None => own.published == Some(Published::Failed),
        };
        self.stacks.iter().position(is_cause).filter(|_| !self.rules.keeps_going)
    }

    /// A stack that `at` is likely to read, and that has failed.
    pub fn failed_hint(&self, at: usize) -> Option<usize> {
        self.rules.hints.0[at]
            .iter()
            .copied()
            .find(|&hint| self.stacks[hint].published == Some(Published::Failed))
    }

    /// A stack that waits for another counts against the limit, except for the start of one that is waited for. So some
    /// stack can always go on, whatever the hints say.
    pub fn may_start(&self, at: usize) -> bool {
        let all = 0..self.stacks.len();
        let live = all.clone().filter(|&other| self.stacks[other].has_started && !self.has_published(other));
        let working: BTreeSet<_> = live.clone().filter(|&other| self.is_served(other)).collect();
        let is_awaited =
            || all.clone().any(|other| !self.has_published(other) && self.needs.0[other].contains(&at));
        let is_next = || {
            live.clone().count() < self.rules.limit
                && self.rules.hints.0[at].iter().all(|&hint| self.has_published(hint))
        };
        working.len() < self.rules.limit
            && self.is_served(at)
            && self.rules.rivals.0[at].is_disjoint(&working)
            && (is_next() || is_awaited())
    }

    /// `None` until it is known whether the deletes of `at` may go. The error is the stack that holds them back.
    pub fn deletes(&self, at: usize) -> Option<Result<(), usize>> {
        // Any stack may yet import one of its objects.
        if !(0..self.stacks.len()).all(|other| self.has_published(other)) {
            return None;
        }
        let Rules { old, imports, .. } = &self.rules;
        // A run that was killed while an edge turned round leaves a cycle. What goes is at the edge that is dropped.
        let order = old.acyclic_without(&self.needs);
        if order.reversed().reach([at]).into_iter().any(|user| self.stacks[user].ending.is_none()) {
            return None;
        }
        let users = old.clone().with(&self.needs).with(imports).reversed().reach([at]);
        let failed = users.into_iter().find(|&user| user != at && self.has_failed(user));
        Some(failed.or(self.stopped_by()).map_or(Ok(()), Err))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::{IndexedRandom, SliceRandom};
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Each has edges only towards the front of an order of its own, so that two of them together may have cycles.
    fn random_graph(size: usize, rng: &mut StdRng) -> Graph {
        let (mut order, mut graph) = (Vec::from_iter(0..size), Graph::empty(size));
        order.shuffle(rng);
        for (position, &at) in order.iter().enumerate() {
            graph.0[at].extend(order[..position].iter().filter(|_| rng.random_bool(0.3)));
        }
        graph
    }

    #[test]
    fn where_an_edge_has_turned_round_the_stack_that_has_left_the_other_deletes_first() {
        for (reader, former_reader) in [(0, 1), (1, 0)] {
            let (old, none) = (Graph(vec![[1].into(), [0].into()]), Graph::empty(2));
            let rules = Rules {
                old,
                hints: none.clone(),
                imports: none.clone(),
                rivals: none,
                limit: 2,
                keeps_going: false,
            };
            let mut schedule = Schedule::new(&[Arc::default(), Arc::default()], rules);
            schedule.need(reader, former_reader).unwrap();
            schedule
                .stacks
                .iter_mut()
                .for_each(|own| own.published = Some(Published::Outputs(Properties::new())));
            assert_eq!((schedule.deletes(former_reader), schedule.deletes(reader)), (Some(Ok(())), None));
        }
    }

    #[test]
    fn every_pass_ends_whatever_the_hints_and_no_delete_comes_before_its_users_have_ended() {
        for seed in 0..300 {
            let rng = &mut StdRng::seed_from_u64(seed);
            let size = rng.random_range(1..9);
            let (old, mut reads) = (random_graph(size, rng), random_graph(size, rng));
            let (hints, imports, rivals) = (old.clone(), Graph::empty(size), random_graph(size, rng));
            let limit = rng.random_range(1..4);
            let rules = Rules { old: old.clone(), hints, imports, rivals, limit, keeps_going: true };
            let mut schedule = Schedule::new(&vec![Arc::default(); size], rules);
            let mut is_sound = vec![true; size];
            while schedule.stacks.iter().any(|own| own.ending.is_none()) {
                let can_move = |&at: &usize| match &schedule.stacks[at] {
                    Progress { ending: Some(_), .. } => false,
                    Progress { has_started: false, .. } => schedule.may_start(at),
                    Progress { published: None, .. } => schedule.is_served(at),
                    _ => schedule.deletes(at).is_some(),
                };
                let movable: Vec<_> = (0..size).filter(can_move).collect();
                let at = *movable.choose(rng).unwrap_or_else(|| panic!("seed {seed} is stuck"));
                if !std::mem::replace(&mut schedule.stacks[at].has_started, true) {
                    continue;
                }
                if let Some(upstream) = reads.0[at].pop_first() {
                    schedule.need(at, upstream).unwrap();
                } else if schedule.stacks[at].published.is_none() {
                    is_sound[at] = rng.random_bool(0.9);
                    let outputs = Published::Outputs(Properties::new());
                    schedule.stacks[at].published =
                        Some(if is_sound[at] { outputs } else { Published::Failed });
                } else {
                    let mut users = old.reversed().reach([at]).into_iter();
                    let have_left =
                        users.all(|user| is_sound[user] && schedule.stacks[user].ending.is_some());
                    let deletes = schedule.deletes(at) == Some(Ok(()));
                    assert!(have_left || !deletes, "seed {seed}");
                    assert!(deletes || is_sound.contains(&false), "seed {seed}");
                    schedule.stacks[at].ending = Some(Ending::Succeeded);
                }
            }
        }
    }
}
