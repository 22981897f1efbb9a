//! Takes one resource from what the state has to its goal.

use std::sync::Arc;

use plumb_core::decide::{self, Decision};
use plumb_core::diagnostic::shell_word;
use plumb_core::diff::Diff;
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, ReplaceCause, Step};
use plumb_core::sweep::Standing;
use plumb_core::value::{self, UNKNOWN_STRING};
use plumb_core::{Diagnostic, Properties, Resource, Role, Status, codes};

use super::book::Fate;
use super::builtin::Builtin;
use super::change::Slot;
use super::compare::Comparison;
use super::goal::Goal;
use super::providers::package_of_provider;
use super::{Done, Run, Stop};
use crate::deployment::Operation;
use crate::monitor::{Registered, Verdict};
use crate::provider::{Provider, Traced};

/// An entry of the old state, as it is now.
#[derive(Clone)]
pub(super) struct Old {
    pub entry: EntryId,
    pub resource: Arc<Resource>,
}

/// A goal, and the provider that is to reach it.
pub(super) struct Job<'a> {
    pub goal: &'a Goal,
    pub provider: Arc<dyn Provider>,
}

/// Where a goal has ended up.
pub(super) struct Reached {
    pub entry: EntryId,
    pub fate: Fate,
    pub step: Arc<Step>,
}

enum Ending {
    Reached(Reached),
    /// Left as it was, with its entry if it has one.
    Untouched(Option<EntryId>),
    Skipped,
}

impl Run {
    pub(super) async fn pursue(&self, goal: Goal) -> Done<Registered> {
        let urn = goal.resource.urn.clone();
        let (entry, fate, verdict, step) = match self.converge(&goal).await {
            Ok(Ending::Reached(Reached { entry, fate, step })) => {
                (Some(entry), fate, Verdict::Done, Some(step))
            }
            Ok(Ending::Untouched(Some(entry))) => (Some(entry), Fate::Settled, Verdict::Done, None),
            Ok(Ending::Untouched(None)) => (None, Fate::NotCreated, Verdict::Untargeted, None),
            Ok(Ending::Skipped) => (None, Fate::Failed, Verdict::Skipped, None),
            Err(stop) => {
                let blocked = matches!(stop, Stop::Blocked);
                self.fail(stop.located(&urn, goal.source.as_ref()));
                (None, Fate::Failed, if blocked { Verdict::Skipped } else { Verdict::Failed }, None)
            }
        };
        let state = self.conclude(&goal, entry, fate, step);
        if fate == Fate::Failed && self.halt.is_cancelled() {
            return Err(Stop::Told);
        }
        Ok(answer(urn, state.as_deref(), verdict))
    }

    /// Notes how a registration has ended, and returns its entry.
    pub(super) fn conclude(
        &self,
        goal: &Goal,
        entry: Option<EntryId>,
        fate: Fate,
        step: Option<Arc<Step>>,
    ) -> Option<Arc<Resource>> {
        let mut book = self.book.lock();
        let is_component = goal.resource.role == Role::Component;
        let is_change = step.as_ref().is_some_and(|step| step.op != Op::Same);
        // What an `apply` made last time hung on a resource that existed then.
        let existed = !book.old_ids(&goal.old_urn).is_empty();
        book.gave_unknowns |= self.info.preview && is_change && existed && goal.resource.has_object();
        if fate == Fate::Failed {
            let present: Vec<_> =
                book.old_entries(&goal.old_urn).map(|(entry, _)| (entry, Standing::Unsettled)).collect();
            book.standings.extend(present);
        }
        if let Some(node) = book.nodes.get_mut(&goal.resource.urn) {
            (node.entry, node.fate, node.open) = (entry, fate, step.filter(|_| is_component));
        }
        book.ledger.get(entry?).cloned()
    }

    async fn converge(&self, goal: &Goal) -> Done<Ending> {
        let wanted = &goal.resource;
        let lacks = |fate| {
            let book = self.book.lock();
            wanted.all_edges().find(|urn| book.fate(urn) == Some(fate)).cloned()
        };
        if self.operation != Operation::Update {
            return self.lend_provider(goal).await;
        }
        if lacks(Fate::Failed).is_some() {
            // It counts among those that a broken provider blocks, whatever else it waits for.
            wanted
                .provider
                .iter()
                .filter_map(|provider| self.instance(provider).ok())
                .try_for_each(|instance| instance.block(&wanted.urn))?;
            return Ok(Ending::Skipped);
        }
        let missing = lacks(Fate::NotCreated);
        let is_kept = self.options.keep_unregistered
            && wanted.import_id.is_none()
            && self.book.lock().live(&goal.old_urn).is_some();
        if !goal.targeted || is_kept || missing.is_some() && wanted.urn.is_provider() {
            return self.leave_alone(goal).await;
        }
        if let Some(missing) = missing {
            let message =
                format!("the resource depends on {missing}, which does not exist yet and is not a target");
            let remedy =
                format!("add `--target {}`, or leave this resource out too", shell_word(missing.as_str()));
            return Err(Diagnostic::error(codes::TARGET, message).remedy(remedy).into());
        }

        let (provider, launched) = self.provider_for(wanted).await?;
        if !self.options.continue_on_error && self.providers.any_blocked() {
            // The run has failed. The program goes on only so that the blocked resources can be counted.
            return Ok(Ending::Skipped);
        }
        let adopted = self.settle_pending(&goal.old_urn, Some(&wanted.inputs)).await?;
        let (old, _turn) = self.take_turn(goal).await;
        let reached = self.reach(&Job { goal, provider }, old, adopted).await?;
        self.book.lock().standings.insert(reached.entry, Standing::Current);
        if let Some((provider, resource)) = launched.zip(self.entry(reached.entry)) {
            self.install(resource, provider, goal.source.clone());
        }
        Ok(Ending::Reached(reached))
    }

    /// What takes the steps of `wanted`; and, if `wanted` is itself a provider, its plugin.
    async fn provider_for(&self, wanted: &Resource) -> Done<(Arc<dyn Provider>, Option<Arc<dyn Provider>>)> {
        if wanted.role == Role::Component {
            Ok((Arc::new(Builtin::Components), None))
        } else if wanted.urn.is_provider() {
            let package = Box::new(package_of_provider(wanted));
            let plugin = self.provider_named(&wanted.urn, &package).await?;
            Ok((Arc::new(Builtin::Settings { of: plugin.clone(), package }), Some(plugin)))
        } else {
            Ok((self.provider_of(wanted).await?, None))
        }
    }

    /// Locks the goal's old entry, which another resource's replacement may be deleting, and then reads it.
    pub(super) async fn take_turn(
        &self,
        goal: &Goal,
    ) -> (Option<Old>, Option<tokio::sync::MutexGuard<'_, ()>>) {
        let Some(entry) = self.book.lock().live(&goal.old_urn).map(|(entry, _)| entry) else {
            return (None, None);
        };
        let turn = self.locks[entry.0].lock().await;
        (self.entry(entry).map(|resource| Old { entry, resource }), Some(turn))
    }

    /// `announced` says that a step has already shown this resource in this run.
    async fn reach(&self, job: &Job<'_>, old: Option<Old>, mut announced: bool) -> Done<Reached> {
        let wanted = &job.goal.resource;
        let mut slot = Slot::Fresh;
        let mut old = match old {
            Some(old) if !self.options.keep_unregistered => {
                slot = Slot::Over(old.entry);
                self.verify(old).await?
            }
            unverified => unverified,
        };
        if let Some(id) = wanted.import_id.as_deref().filter(|id| self.needs_import(id, old.as_ref())) {
            let imported = self.import(job, id, old, slot).await?;
            let Some(resource) = self.entry(imported.entry).filter(|_| !self.options.keep_unregistered)
            else {
                return Ok(imported);
            };
            (old, announced) = (Some(Old { entry: imported.entry, resource }), true);
        }
        let Some(old) = old else {
            let findings = self.inspect(job, &wanted.inputs, None).await?;
            self.raise_all(job.goal, findings, true)?;
            let draft = self.draft(job).await?;
            let step = Step::new(Op::Create, wanted.urn.clone(), None, Some(draft.resource.clone()));
            self.admit(&step).await?;
            return self.create(job, step, draft, slot).await;
        };
        self.revise(job, old, announced).await
    }

    /// Decides between leaving, updating and replacing `old`, and does it.
    async fn revise(&self, job: &Job<'_>, old: Old, announced: bool) -> Done<Reached> {
        let wanted = &job.goal.resource;
        let inputs = self.without_ignored_changes(job.goal, &old.resource);
        let findings =
            self.inspect(job, inputs.as_ref().unwrap_or(&wanted.inputs), Some(&old.resource)).await?;
        if let Some(cause) = self.forced_replacement(&old, wanted).await? {
            self.raise_all(job.goal, findings, true)?;
            return self.replace(job, old, cause, Diff::default()).await;
        }
        let new = match self.check(job, inputs.as_ref().unwrap_or(&wanted.inputs), &old.resource.inputs).await
        {
            Ok((new, _)) => new,
            // Our account of a stray field says more than the provider's.
            Err(stop) => return self.raise_all(job.goal, findings, true).and(Err(stop)),
        };
        let mut comparison: Comparison = self.compare(job, &old, &new).await?;
        let decision = decide::decide(&old.resource, &new, &mut comparison.diff);
        self.raise_all(job.goal, findings, decision != Decision::Same)?;
        match decision {
            Decision::Same => self.keep(old, new, announced),
            Decision::Update => self.update(job, old, new, comparison).await,
            Decision::Replace(cause) => self.replace(job, old, cause, comparison.diff).await,
        }
    }

    async fn forced_replacement(&self, old: &Old, wanted: &Resource) -> Done<Option<ReplaceCause>> {
        let requested =
            self.settings.replace.contains(&wanted.urn) || self.settings.replace.contains(&old.resource.urn);
        let cause = {
            let book = self.book.lock();
            let taken_down = book
                .replacements
                .get(&old.entry)
                .filter(|_| old.resource.status == Status::AwaitingReplacement);
            let was_replaced = |urn: &_| book.fate(urn) == Some(Fate::Replaced);
            (taken_down.map(|replacement| replacement.cause.clone()))
                .or_else(|| decide::forced_replacement(&old.resource, wanted, requested, was_replaced))
        };
        match (cause, &old.resource.provider, &wanted.provider) {
            (None, Some(from), Some(to)) => Ok(self.moves(from, to).await?.then_some(ReplaceCause::Provider)),
            (cause, ..) => Ok(cause),
        }
    }

    /// The step that changes nothing but what the state says of the resource.
    pub(super) fn keep(&self, old: Old, mut new: Resource, announced: bool) -> Done<Reached> {
        let Old { entry, resource: old } = old;
        new.take_state_from(&old);
        if new.inputs != old.inputs {
            value::inherit_secrecy(&mut new.outputs, &new.inputs);
        }
        new.mark_secret_outputs();
        let (change, new) = if new == *old {
            (Change::Keep { entry }, old.clone())
        } else {
            let resource = Arc::new(new);
            (Change::Put { entry, resource: resource.clone() }, resource)
        };
        self.record(vec![change])?;
        let step =
            Step { diff: Diff::unchanged(), ..Step::new(Op::Same, new.urn.clone(), Some(old), Some(new)) };
        let step = if announced { Arc::new(step) } else { self.instant(step) };
        Ok(Reached { entry, fate: Fate::Settled, step })
    }

    /// A resource that the run is not to touch keeps its entry, and takes only its new name.
    async fn leave_alone(&self, goal: &Goal) -> Done<Ending> {
        let wanted = &goal.resource;
        let (Some(Old { entry, resource: old }), _turn) = self.take_turn(goal).await else {
            return Ok(Ending::Untouched(None));
        };
        let mut new = old.clone();
        if old.urn != wanted.urn {
            let renamed = Arc::make_mut(&mut new);
            (renamed.urn, renamed.parent) = (wanted.urn.clone(), wanted.parent.clone());
            self.record(vec![Change::Edit { entry, resource: new.clone() }])?;
        }
        let is_gone = old.status == Status::AwaitingReplacement;
        {
            let mut book = self.book.lock();
            let standing = if book.scope.excludes.contains(&wanted.urn) {
                Standing::Unsettled
            } else {
                Standing::Untargeted
            };
            book.standings.insert(entry, standing);
        }
        self.instant(Step::new(Op::Same, wanted.urn.clone(), Some(old), Some(new)));
        Ok(Ending::Untouched((!is_gone).then_some(entry)))
    }

    /// In a destroy or a refresh, the program is answered from the state. Only its providers' settings are taken,
    /// and only where they reach the same objects as the stored ones.
    async fn lend_provider(&self, goal: &Goal) -> Done<Ending> {
        let wanted = &goal.resource;
        let (old, _turn) = self.take_turn(goal).await;
        let entry = old.as_ref().map(|old| old.entry);
        if !wanted.urn.is_provider() || value::contains_unknown(&wanted.inputs) {
            return Ok(Ending::Untouched(entry));
        }
        let (provider, Some(plugin)) = self.provider_for(wanted).await? else {
            return Ok(Ending::Untouched(entry));
        };
        let job = Job { goal, provider };
        let no_inputs = Properties::new();
        let (mut new, _) = self
            .check(&job, &wanted.inputs, old.as_ref().map_or(&no_inputs, |old| &old.resource.inputs))
            .await?;
        new.id = Some(UNKNOWN_STRING.to_owned());
        if let Some(old) = old.filter(|old| old.resource.urn == wanted.urn) {
            if self.compare(&job, &old, &new).await?.diff.replaces() {
                return Ok(Ending::Untouched(entry));
            }
            new.id.clone_from(&old.resource.id);
        }
        self.install(Arc::new(new), plugin, goal.source.clone());
        Ok(Ending::Untouched(entry))
    }
}

pub(super) fn answer(urn: plumb_core::Urn, state: Option<&Resource>, verdict: Verdict) -> Registered {
    // A component's outputs are the program's own.
    let state = state.filter(|state| state.role != Role::Component);
    let id = state.and_then(|state| state.id.clone()).filter(|id| id != UNKNOWN_STRING);
    let values = state.map(|state| state.outputs.clone()).unwrap_or_default();
    Registered { urn, id, outputs: Traced { values, dependencies: Default::default() }, verdict }
}
