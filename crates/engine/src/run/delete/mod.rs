//! Deletes: at the end of a run, of what the program no longer has; and before a replacement that needs room.
//!
//! `core::deletes` decides which entries go. `assess` finds what would make a delete wrong or fail, for all of them
//! before the first goes, and `remove` makes the calls.

mod assess;
mod manifests;
mod remove;
mod shared;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use plumb_core::deletes::{self, Disposition, Doomed, Method, Protection, Request};
use plumb_core::guard::{Guard, recovery};
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, Replacement, Step};
use plumb_core::{CollectMap, Diagnostic, Resource, Role, Status, codes};

use self::assess::Assessment;
use self::remove::Removal;
use super::config::Config;
use super::entries::now;
use super::neighbours::{Neighbours, Others};
use super::perform::Executor;
use super::progress::Progress;
use super::providers::Providers;
use super::read::Reader;
use super::registry::Registry;
use super::state::{Entry, State};
use super::views::Views;
use super::{Done, Stop};
use crate::deployment::Operation;

pub(super) struct Deleter {
    pub config: Arc<Config>,
    pub progress: Arc<Progress>,
    pub state: Arc<State>,
    pub registry: Arc<Registry>,
    pub providers: Arc<Providers>,
    pub executor: Arc<Executor>,
    pub reader: Arc<Reader>,
    pub neighbours: Arc<Neighbours>,
    pub views: Arc<Views>,
}

fn has_objects(doomed: &Doomed) -> bool {
    doomed.values().any(|resource| deletes::owns_object(resource) && !resource.retain_on_delete)
}

impl Deleter {
    /// Whether an old entry is left that the program has not kept, or a pending create that may turn out to be one.
    pub fn has_work(&self) -> bool {
        let is_open = |id: EntryId| self.state.disposition(id).is_none();
        let is_unwanted = |disposition: &Disposition| {
            matches!(
                disposition,
                Disposition::Removed(_) | Disposition::Replaced(_) | Disposition::Unreached(..)
            )
        };
        self.dispositions().iter().any(is_unwanted) || self.state.stand_ins().any(|(id, _)| is_open(id))
    }

    /// What the run has made of each old entry, and why the program has not registered those that it has not.
    fn dispositions(&self) -> Vec<Disposition> {
        let gap = self.registry.gap().filter(|_| self.config.operation == Operation::Update);
        let of = |id: EntryId| {
            let (noted, Some(Entry { resource, .. })) = (self.state.disposition(id), self.state.entry(id))
            else {
                return self.state.disposition(id).unwrap_or(Disposition::Gone);
            };
            let is_in_scope =
                self.state.replacement(id).is_some() || self.registry.is_in_scope(&resource.urn);
            match (noted, &gap) {
                (Some(noted), _) => noted,
                // It goes with its owner, and only then.
                _ if resource.view_of.is_some() => Disposition::Gone,
                _ if !is_in_scope && self.registry.is_excluded(&resource.urn) => Disposition::Kept,
                _ if !is_in_scope => Disposition::NotTargeted,
                _ if resource.status == Status::Condemned => Disposition::Replaced(resource),
                (None, Some(gap)) => Disposition::Unreached(resource, gap.clone()),
                (None, None) => Disposition::Removed(resource),
            }
        };
        (0..self.state.prior().len()).map(EntryId).map(of).collect()
    }

    fn plan(&self, dispositions: &[Disposition]) -> deletes::Plan {
        let options = &self.config.options;
        let protection = match (options.ignore_protect, options.exclude_protected) {
            (_, true) => Protection::Skip,
            (true, false) => Protection::Ignore,
            (false, false) => Protection::Enforce,
        };
        let (prior, graph) = (self.state.prior(), self.state.graph());
        deletes::plan(Request { prior, graph, dispositions, course: self.progress.course(), protection })
    }

    pub async fn delete_unwanted(&self) {
        let had_stack = self.state.old_state().iter().any(|old| old.urn.is_root_stack());
        if self.config.operation == Operation::Update && had_stack && self.registry.root_stack().is_none() {
            let message = "the program ended without registering its stack, so nothing is deleted";
            self.progress.abort(
                Diagnostic::error(codes::INVALID_REGISTRATION, message)
                    .remedy("to remove everything, run `plumb destroy`"),
            );
        } else if self.has_work()
            && let Err(stop) = self.try_delete_unwanted().await
        {
            self.progress.fail_and_halt(stop);
        }
        if self.config.operation == Operation::Update && self.progress.may_go_on() {
            // A failure has halted the run.
            let _ = self.forget_doubts_of_sharing().and_then(|()| self.forget_unneeded_stacks());
        }
    }

    async fn try_delete_unwanted(&self) -> Done {
        let mut dispositions = self.dispositions();
        let deletes::Plan { mut doomed, diagnostics } = self.plan(&dispositions);
        for diagnostic in diagnostics {
            if diagnostic.is_error() {
                self.progress.fail(diagnostic.into())
            } else {
                self.progress.report(diagnostic)
            }
        }
        let others = match has_objects(&doomed) && self.progress.may_go_on() {
            true => {
                self.registry.check_excludes()?;
                self.neighbours.fresh().await
            }
            false => Arc::new(Others::new(Vec::new())),
        };
        // An entry that must stay keeps what it needs, which changes what may go.
        let assessment = loop {
            if !self.progress.may_go_on() {
                return Ok(());
            }
            let mut assessment = self.assess(&doomed, &others).await;
            let mut staying = std::mem::take(&mut assessment.obstacles);
            for (index, finding) in std::mem::take(&mut assessment.in_use) {
                staying.extend(self.keep_for_others(index, &doomed[&index], finding)?);
            }
            if staying.is_empty() {
                break assessment;
            }
            for (index, stop) in staying {
                dispositions[index] = Disposition::Kept;
                stop.into_iter().for_each(|stop| self.progress.fail(stop.located(&doomed[&index].urn, None)));
            }
            doomed = self.plan(&dispositions).doomed;
        };
        let mut removals = self.removals(&doomed, assessment, |old| self.step_for(old), false);
        // The delete of what this run has replaced was admitted with its replacement.
        for removal in removals.values().filter(|removal| removal.step.replacement.is_none()) {
            self.executor.admit(&removal.step).await?;
        }
        self.distrust_shared(&mut removals)?;
        self.remove_in_parallel(removals).await;
        Ok(())
    }

    /// An update keeps an object that another stack uses, and says so. A destroy fails. Gives the entry if it stays.
    fn keep_for_others(
        &self,
        index: usize,
        resource: &Resource,
        finding: Diagnostic,
    ) -> Done<Option<(usize, Option<Stop>)>> {
        if self.config.operation == Operation::Destroy {
            let error = finding.remedy(
                "destroy or update the stacks that use it first, or run `plumb destroy --all` above them all",
            );
            return Ok(self.progress.raise(Guard::OtherStacks, error).err().map(|stop| (index, Some(stop))));
        }
        let remedy = "update the stacks that use it; the next `plumb up` of this stack then deletes it";
        self.progress.warn(Guard::OtherStacks, finding.note("it is kept for now").remedy(remedy));
        if resource.notes.kept_since.is_none() {
            let mut kept = resource.clone();
            kept.notes.kept_since = now();
            self.state.record(vec![Change::Edit { entry: EntryId(index), resource: Arc::new(kept) }])?;
        }
        Ok(Some((index, None)))
    }

    /// Only a whole run shows that nothing is left of what needed them.
    fn forget_unneeded_stacks(&self) -> Done {
        let options = &self.config.options;
        if self.progress.has_failed() || !options.targets.is_empty() || !options.excludes.is_empty() {
            return Ok(());
        }
        let forget =
            |root: &mut Resource| root.notes.depends_on.retain(|name| options.depends_on.contains(name));
        self.state.edit_all(|entry| !entry.notes.depends_on.is_empty(), forget)
    }

    /// Entries with one id that the program has registered in one run are two resources to it, whatever made them.
    fn forget_doubts_of_sharing(&self) -> Done {
        let unregistered = (0..self.state.prior().len())
            .map(EntryId)
            .filter(|&id| !matches!(self.state.disposition(id), Some(Disposition::Registered)));
        let still_in_question: HashSet<_> =
            unregistered.filter_map(|id| self.state.entry(id)?.resource.id.clone()).collect();
        let is_settled =
            |entry: &Resource| entry.notes.maybe_shared && !still_in_question.contains(entry.id_str());
        self.state.edit_all(is_settled, |entry| entry.notes.maybe_shared = false)
    }

    fn step_for(&self, old: &Entry) -> Step {
        let Resource { urn, role, status, .. } = &*old.resource;
        let replacement = self.state.replacement(old.id);
        let op = match (role, status) {
            (Role::External, Status::Condemned) => Op::DiscardReplaced,
            (Role::External, _) => Op::Discard,
            (_, Status::Condemned) => Op::DeleteReplaced,
            (_, Status::AwaitingReplacement) if replacement.is_none() => Op::RemovePendingReplace,
            _ => Op::Delete,
        };
        Step {
            replacement: replacement.filter(|_| *status == Status::Condemned),
            uncertain: op == Op::Delete
                && self.config.may_register_late
                && self.registry.gave_unknowns()
                && !urn.is_default_provider(),
            ..Step::new(op, urn.clone(), Some(old.resource.clone()), None)
        }
    }

    /// Also tells why objects are retained. `make_room` says that live entries stay until their replacements come.
    fn removals(
        &self,
        doomed: &Doomed,
        assessment: Assessment,
        step: impl Fn(&Entry) -> Step,
        make_room: bool,
    ) -> BTreeMap<usize, Removal> {
        assessment.notices.into_iter().for_each(|(guard, notice)| self.progress.warn(guard, notice));
        let removal = |(index, method): (usize, Method)| {
            let old = Entry { id: EntryId(index), resource: doomed[&index].clone() };
            let step = Step { retained: method == Method::Retain, ..step(&old) };
            (
                index,
                Removal {
                    awaits_replacement: make_room && old.resource.status == Status::Live,
                    old,
                    step,
                    method,
                },
            )
        };
        assessment.methods.into_iter().map(removal).collect()
    }

    /// Makes room for a replacement of `root`, which has been admitted. Nothing goes unless all can.
    pub async fn delete_first(&self, going: Vec<(Entry, Replacement)>, root: EntryId) -> Done {
        let doomed: Doomed = going.iter().map(|(old, _)| (old.id.0, old.resource.clone())).collect();
        let causes: BTreeMap<_, _> =
            going.into_iter().map(|(old, replacement)| (old.id, replacement)).collect_map();
        if self.progress.events.has_error() {
            return Err(Stop::Told);
        }
        let others = match has_objects(&doomed) {
            true => {
                self.registry.check_excludes()?;
                self.neighbours.cached().await
            }
            false => Arc::new(Others::new(Vec::new())),
        };
        let mut names_in_use = Vec::new();
        // In order, so that two of these cannot wait for each other.
        for name in
            doomed.values().filter_map(|old| Some(recovery::given_name(old)?.1)).collect::<BTreeSet<_>>()
        {
            names_in_use.push(self.executor.name_lock(name).write_owned().await);
        }
        let mut assessment = self.assess(&doomed, &others).await;
        if let Some((index, Some(stop))) = assessment.obstacles.pop_first() {
            return Err(stop.located(&doomed[&index].urn, None));
        }
        for (_, finding) in std::mem::take(&mut assessment.in_use) {
            let remedy = "take the object out of those stacks first; or have its replacement made first, under another name";
            self.progress.raise(
                Guard::OtherStacks,
                finding.note("it must be deleted before its replacement is made").remedy(remedy),
            )?;
        }
        let step = |old: &Entry| Step {
            replacement: causes.get(&old.id).cloned(),
            ..Step::new(Op::DeleteReplaced, old.resource.urn.clone(), Some(old.resource.clone()), None)
        };
        let mut removals = self.removals(&doomed, assessment, step, true);
        for removal in removals.values().rev().filter(|removal| removal.old.id != root) {
            self.executor.admit(&removal.step).await?;
        }
        causes.into_iter().for_each(|(id, replacement)| self.state.note_replacement(id, replacement));
        self.distrust_shared(&mut removals)?;
        self.remove_in_turn(removals).await
    }
}
