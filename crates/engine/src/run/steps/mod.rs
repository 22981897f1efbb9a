//! Takes one resource from what the state has to its goal.

mod create;
mod import;
mod replace;
mod revise;
mod untouched;
mod update;

use std::sync::Arc;

use plumb_core::deletes::{Disposition, Gap};
use plumb_core::diagnostic::shell_word;
use plumb_core::guard::Guard;
use plumb_core::journal::EntryId;
use plumb_core::step::{Op, Step};
use plumb_core::value::{self, UNKNOWN_STRING};
use plumb_core::{Diagnostic, Package, Resource, Role, SourcePosition, Urn, codes};
use tokio::sync::MutexGuard;

use super::builtin::Builtin;
use super::check::Checker;
use super::compare::Differ;
use super::config::Config;
use super::delete::Deleter;
use super::perform::Executor;
use super::progress::{Findings, Progress};
use super::providers::Providers;
use super::read::Reader;
use super::recover::Recovery;
use super::refresh::Refresher;
use super::registry::{Registry, Stage};
use super::state::{Entry, Position, State};
use super::views::Views;
use super::{Done, Stop};
use crate::deployment::{Declared, Operation};
use crate::monitor::{Registered, StepResult};
use crate::provider::{Provider, Traced};

pub(super) struct Steps {
    pub config: Arc<Config>,
    pub progress: Arc<Progress>,
    pub state: Arc<State>,
    pub registry: Arc<Registry>,
    pub providers: Arc<Providers>,
    pub executor: Arc<Executor>,
    pub reader: Arc<Reader>,
    pub checker: Arc<Checker>,
    pub differ: Arc<Differ>,
    pub recovery: Arc<Recovery>,
    pub refresher: Arc<Refresher>,
    pub deleter: Arc<Deleter>,
    pub views: Arc<Views>,
}

/// A resource as the program wants it.
#[derive(Clone)]
pub(super) struct Goal {
    /// With the program's own inputs.
    pub resource: Resource,
    /// The URN under which the old state would have it.
    pub old_urn: Urn,
    pub is_targeted: bool,
    pub declared: Declared,
    pub source: Option<SourcePosition>,
    /// That of the code which has registered it, where that is known.
    pub runtime: Option<String>,
}

impl Goal {
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        locate(diagnostic, &self.resource.urn, self.source.as_ref())
    }

    pub fn locate_all(&self, findings: Findings) -> Findings {
        findings.into_iter().map(|(guard, finding)| (guard, self.locate(finding))).collect()
    }
}

/// Adds the resource and its line to a diagnostic that names none.
pub(super) fn locate(mut diagnostic: Diagnostic, urn: &Urn, source: Option<&SourcePosition>) -> Diagnostic {
    if diagnostic.urn.get_or_insert_with(|| urn.clone()) == urn && diagnostic.source.is_none() {
        diagnostic.source = source.cloned();
    }
    diagnostic
}

impl Stop {
    pub(super) fn located(self, urn: &Urn, source: Option<&SourcePosition>) -> Self {
        if let Self::Failed(diagnostic) = self { Self::Failed(locate(diagnostic, urn, source)) } else { self }
    }
}

/// A goal, and the provider that is to reach it.
pub(super) struct Job<'a> {
    pub goal: &'a Goal,
    pub provider: Arc<dyn Provider>,
}

/// A goal that a step has reached.
struct Reached {
    entry: EntryId,
    stage: Stage,
    step: Arc<Step>,
}

/// How a registration has ended.
enum Ending {
    Reached(Reached),
    /// Its entry is as it was.
    Untouched(EntryId),
    /// A read whose id the preview does not know. The update will make it.
    NotKnownYet,
    /// It has no object, and the run is limited to other resources.
    LeftOut,
    /// It was not tried, because something that it needs has failed.
    Skipped,
    Failed,
}

impl Steps {
    /// Creates, updates or replaces the resource, and gives the program's answer.
    pub async fn converge(&self, goal: Goal) -> Done<Registered> {
        let ending = match self.try_converge(&goal).await {
            Ok(ending) => ending,
            Err(stop) => {
                let ending = if matches!(stop, Stop::Blocked) { Ending::Skipped } else { Ending::Failed };
                self.progress.fail(stop.located(&goal.resource.urn, goal.source.as_ref()));
                ending
            }
        };
        self.conclude(&goal, ending)
    }

    fn conclude(&self, goal: &Goal, ending: Ending) -> Done<Registered> {
        let wanted = &goal.resource;
        let (entry, stage, result, step) = match ending {
            Ending::Reached(Reached { entry, stage, step }) => {
                (Some(entry), stage, StepResult::Done, Some(step))
            }
            Ending::Untouched(entry) => (Some(entry), Stage::Done, StepResult::Done, None),
            Ending::NotKnownYet => {
                self.registry.note_unknowns();
                (None, Stage::Done, StepResult::Done, None)
            }
            Ending::LeftOut => (None, Stage::LeftOut, StepResult::Untargeted, None),
            Ending::Skipped => (None, Stage::Failed, StepResult::Skipped, None),
            Ending::Failed => (None, Stage::Failed, StepResult::Failed, None),
        };
        // What an `apply` made last time hung on a resource that existed then.
        let is_change = step.as_ref().is_some_and(|step| !matches!(step.op, Op::Same | Op::Read));
        if self.config.is_preview()
            && is_change
            && wanted.has_object()
            && !self.state.old_ids(&goal.old_urn).is_empty()
        {
            self.registry.note_unknowns();
        }
        if stage == Stage::Failed {
            self.keep_old_entries(goal);
        }
        self.registry.conclude(&wanted.urn, entry, stage, step.filter(|_| wanted.role == Role::Component));
        if stage == Stage::Failed && self.progress.is_halted() {
            return Err(Stop::Told);
        }
        let entry = entry.and_then(|entry| self.state.entry(entry));
        Ok(answer(wanted.urn.clone(), entry.as_ref().map(|entry| &*entry.resource), result))
    }

    fn keep_old_entries(&self, goal: &Goal) {
        self.state
            .old_entries(&goal.old_urn)
            .iter()
            .for_each(|old| self.state.set_disposition(old.id, Disposition::Kept));
    }

    async fn try_converge(&self, goal: &Goal) -> Done<Ending> {
        let (wanted, options) = (&goal.resource, &self.config.options);
        if self.config.operation != Operation::Update {
            return self.lend_provider(goal).await;
        }
        let has_failed_input = !self.config.is_preview()
            && matches!(self.registry.gap(), Some(Gap::Failed(_)))
            && value::contains_unknown(&wanted.inputs);
        if has_failed_input || self.registry.dependency_in(wanted, Stage::Failed).is_some() {
            // It counts among those that a broken provider blocks, whatever else it waits for.
            let instance =
                wanted.provider.as_ref().and_then(|provider| self.providers.instance(provider).ok());
            instance.map_or(Ok(()), |instance| instance.block(&wanted.urn))?;
            return Ok(Ending::Skipped);
        }
        let missing = self.registry.dependency_in(wanted, Stage::LeftOut);
        let is_kept = options.keep_unregistered
            && wanted.import_id.is_none()
            && self.state.live(&goal.old_urn).is_some();
        if !goal.is_targeted || is_kept || missing.is_some() && wanted.urn.is_provider() {
            return self.leave_alone(goal).await;
        }
        if let Some(missing) = missing {
            let message =
                format!("the resource depends on {missing}, which does not exist yet and is not a target");
            let remedy =
                format!("add `--target {}`, or leave this resource out too", shell_word(missing.as_str()));
            return Err(Diagnostic::error(codes::TARGET, message).remedy(remedy).into());
        }

        let (provider, plugin) = self.provider_for(wanted).await?;
        if !options.continue_on_error && self.providers.any_blocked() {
            // The run has failed. The program goes on only so that the blocked resources can be counted.
            return Ok(Ending::Skipped);
        }
        for warning in self.differ.owners.mixes_of(wanted, |urn| self.registry.current(urn)) {
            self.progress.warn(Guard::TwoOwners, goal.locate(warning));
        }
        let adopted = self.recovery.settle(&goal.old_urn, &wanted.inputs).await?;
        let (old, _lock) = self.lock_old_entry(goal).await;
        let reached = self.reach(&Job { goal, provider }, old, adopted).await?;
        self.state.set_disposition(reached.entry, Disposition::Registered);
        if plugin.as_ref().is_some_and(|plugin| !plugin.reads_are_conclusive()) {
            self.record_variables(reached.entry)?;
        }
        if let Some((plugin, entry)) = plugin.zip(self.state.entry(reached.entry)) {
            self.providers.install(entry.resource, plugin, goal.source.clone());
        }
        Ok(Ending::Reached(reached))
    }

    /// What takes the steps of `wanted`; and, if `wanted` is itself a provider, its plugin.
    async fn provider_for(&self, wanted: &Resource) -> Done<(Arc<dyn Provider>, Option<Arc<dyn Provider>>)> {
        if wanted.role == Role::Component {
            Ok((Arc::new(Builtin::Components), None))
        } else if wanted.urn.is_provider() {
            let package = Box::new(Package::of_provider(wanted));
            let plugin = self.providers.named(&wanted.urn, &package).await?;
            Ok((Arc::new(Builtin::Settings { of: plugin.clone(), package }), Some(plugin)))
        } else {
            Ok((self.providers.of(wanted).await?, None))
        }
    }

    /// Locks the goal's old entry, which another resource's replacement may be deleting, and then reads it.
    async fn lock_old_entry(&self, goal: &Goal) -> (Option<Entry>, Option<MutexGuard<'_, ()>>) {
        let Some(Entry { id, .. }) = self.state.live(&goal.old_urn) else { return (None, None) };
        let lock = self.state.lock(id).await;
        (self.state.entry(id), Some(lock))
    }

    /// `announced` says that a step has already shown this resource in this run.
    async fn reach(&self, job: &Job<'_>, old: Option<Entry>, announced: bool) -> Done<Reached> {
        let wanted = &job.goal.resource;
        let (old, position) = match old {
            Some(old) if !self.config.options.keep_unregistered => {
                (self.refresher.verify(old.clone()).await?, Position::Over(old.id))
            }
            unverified => (unverified, Position::New),
        };
        if let Some(id) = wanted.import_id.as_deref().filter(|id| self.needs_import(job, id, old.as_ref())) {
            return self.import_and_revise(job, id, old, position).await;
        }
        if let Some(old) = old {
            return self.revise(job, old, announced).await;
        }
        if let Some(id) = self.object_to_adopt(job).await {
            let goal = Goal {
                resource: Resource { import_id: Some(id.clone()), ..wanted.clone() },
                ..job.goal.clone()
            };
            // The object may have appeared since the preview, which then showed a create.
            self.executor
                .admit(&Step::new(
                    Op::Import,
                    wanted.urn.clone(),
                    None,
                    Some(Arc::new(goal.resource.clone())),
                ))
                .await?;
            return self
                .import_and_revise(&Job { goal: &goal, provider: job.provider.clone() }, &id, None, position)
                .await;
        }
        self.progress.raise_all(self.checker.inspect(job, &wanted.inputs, None).await?, true)?;
        let draft = self.draft(job).await?;
        let step = Step::new(Op::Create, wanted.urn.clone(), None, Some(draft.resource.clone()));
        self.executor.admit(&step).await?;
        self.create(job, step, draft, position).await
    }
}

pub(super) fn answer(urn: Urn, state: Option<&Resource>, result: StepResult) -> Registered {
    // A component's outputs are the program's own.
    let state = state.filter(|state| state.role != Role::Component);
    let id = state.and_then(|state| state.id.clone()).filter(|id| id != UNKNOWN_STRING);
    let values = state.map(|state| state.outputs.clone()).unwrap_or_default();
    Registered { urn, id, outputs: Traced { values, dependencies: Default::default() }, result }
}
