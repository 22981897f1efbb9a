//! Creates and updates, and what is recorded of each way in which they can end.

use std::sync::Arc;

use plumb_core::diagnostic::shell_word;
use plumb_core::guard::errors::is_already_exists;
use plumb_core::guard::{recovery, unkept};
use plumb_core::journal::{Change, EntryId};
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::OperationKind;
use plumb_core::step::{Op, Step};
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Diagnostic, Properties, Resource, Role, Status, Value, codes};

use super::book::Fate;
use super::compare::Comparison;
use super::converge::{Job, Old, Reached};
use super::perform::{Attempt, Intent, timeout};
use super::recover::Retry;
use super::{Done, Run, Stop, now};
use crate::provider::{CreateRequest, Effect, ObjectState, Partial, ProviderError, Stored, UpdateRequest};

/// Where a new object's entry goes.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Fresh,
    /// In the place of an entry whose object is gone.
    Over(EntryId),
    /// Beside an entry, which is condemned in the same record.
    Beside(EntryId),
}

/// A resource that is ready to be created.
pub(super) struct Draft {
    pub resource: Arc<Resource>,
    pub fixed_name: bool,
    /// The interrupted create whose name it has.
    retry: Option<Retry>,
}

impl Run {
    /// Checks a goal as a new object, so that its generated names are fresh, unless an interrupted create has one.
    pub(super) async fn draft(&self, job: &Job<'_>) -> Done<Draft> {
        let wanted = &job.goal.resource;
        let retry = self.retry_for(job.goal)?;
        let no_inputs = Properties::new();
        let (mut new, fixed_name) =
            self.check(job, &wanted.inputs, retry.as_ref().map_or(&no_inputs, |retry| &retry.inputs)).await?;
        let retry = retry.filter(|retry| retry.lend_name(&wanted.inputs, &mut new.inputs));
        Ok(Draft { resource: Arc::new(new), fixed_name, retry })
    }

    /// The changes that put `resource` into `slot`, and its entry.
    pub(super) fn fill(&self, slot: Slot, resource: Arc<Resource>) -> (EntryId, Vec<Change>) {
        let mut book = self.book.lock();
        let entry = if let Slot::Over(entry) = slot { entry } else { book.ledger.new_entry() };
        let mut changes = Vec::new();
        if let Slot::Beside(old) = slot {
            changes.extend(book.ledger.get(old).map(|replaced| condemn(old, replaced, &resource.urn)));
        }
        changes.push(Change::Put { entry, resource });
        (entry, changes)
    }

    /// `new`, with what its provider has answered.
    pub(super) fn absorb(&self, mut new: Resource, state: ObjectState) -> Resource {
        if !state.id.is_empty() {
            new.id = Some(state.id);
        } else if new.id.is_none() && new.urn.is_provider() {
            new.id = Some(UNKNOWN_STRING.to_owned());
        }
        (new.outputs, new.refresh_before_update) = (state.outputs, state.refresh_before_update);
        new.modified = now();
        new.created = new.created.or_else(|| new.modified.clone());
        new.mark_secret_outputs();
        self.events.hide_secrets_of(&new.outputs);
        new
    }

    pub(super) fn unready(&self, new: Resource, partial: Partial) -> Resource {
        let mut new = self.absorb(new, partial.state);
        new.init_errors =
            if partial.reasons.is_empty() { vec!["the last change failed".into()] } else { partial.reasons };
        // They are stored in the clear.
        new.init_errors.iter_mut().for_each(|reason| self.events.mask(reason));
        new.notes.unverified = true;
        new
    }

    pub(super) async fn create(
        &self,
        job: &Job<'_>,
        mut step: Step,
        draft: Draft,
        slot: Slot,
    ) -> Done<Reached> {
        let Draft { resource: new, retry, .. } = draft;
        let mut pending = (*new).clone();
        pending.notes.generated = recovery::generated_paths(&job.goal.resource.inputs, &new.inputs);
        let supersedes = retry.as_ref().map(|retry| retry.operation);
        let intent = Intent { kind: OperationKind::Creating, resource: Arc::new(pending), supersedes };
        let preview = self.info.preview;
        let request = CreateRequest {
            urn: &new.urn,
            inputs: &new.inputs,
            timeout: timeout(new.custom_timeouts.create),
            preview,
        };
        let Attempt { mut end, mut result, mut earlier } = self
            .perform(&step, HookPoint::BeforeCreate, Some(intent), || job.provider.create(request))
            .await?;
        if let Some(retry) = &retry {
            result = self.finish_retry(job, retry, result).await;
        }

        let (made, failure) = match result {
            Ok(state) if state.id.is_empty() && !end.is_empty() => {
                return Err(self.step_failed(
                    &step,
                    outcome_unknown(ProviderError::refused("the provider's create returned no id")),
                ));
            }
            Ok(state) => (self.absorb((*new).clone(), state), None),
            Err(ProviderError { effect: Effect::Partial(partial), diagnostic })
                if !partial.state.id.is_empty() =>
            {
                (self.unready((*new).clone(), *partial), Some(diagnostic))
            }
            Err(error) if end.is_empty() => return Err(self.step_failed(&step, error)),
            Err(error) => match (earlier.pop().filter(|partial| !partial.state.id.is_empty()), &error.effect)
            {
                (Some(partial), effect) => {
                    end.retain(|_| *effect != Effect::Unknown);
                    (self.unready((*new).clone(), partial), Some(error.diagnostic))
                }
                // The intent stays open, and so becomes a pending create.
                (None, Effect::Unknown | Effect::Partial(_)) => {
                    return Err(self.step_failed(&step, outcome_unknown(error)));
                }
                (None, Effect::None | Effect::Unstated | Effect::Unsupported) => {
                    let committed = self.commit(end, []).await;
                    return Err(self
                        .step_failed(&step, committed.err().unwrap_or_else(|| refusal(&new, error).into())));
                }
            },
        };
        let made = self.with_notes(made, Properties::new());
        let (entry, mut changes) = self.fill(slot, made.clone());
        for partial in earlier
            .into_iter()
            .filter(|partial| !partial.state.id.is_empty() && partial.state.id != made.id_str())
        {
            let abandoned = Resource { status: Status::Condemned, ..self.unready((*new).clone(), partial) };
            changes.extend(self.fill(Slot::Fresh, Arc::new(abandoned)).1);
        }
        if made.has_object() {
            self.book.lock().created.insert(entry);
        }
        step.new = Some(made);
        let committed = self.commit(end, changes).await;
        let step = self
            .complete(job, step, failure.map(Stop::from).or(committed.err()), HookPoint::AfterCreate)
            .await?;
        Ok(Reached { entry, fate: Fate::Settled, step })
    }

    pub(super) async fn update(
        &self,
        job: &Job<'_>,
        old: Old,
        mut new: Resource,
        comparison: Comparison,
    ) -> Done<Reached> {
        let Comparison { diff, excused } = comparison;
        let widened = self.widen(job, &old, &new).await?;
        let Old { entry, resource: old } = old;
        new.take_state_from(&old);
        let asked = Arc::new(Resource { outputs: Properties::new(), ..new.clone() });
        let mut step =
            Step { diff, ..Step::new(Op::Update, new.urn.clone(), Some(old.clone()), Some(asked.clone())) };
        self.admit(&step).await?;

        let (inputs, mut outputs) = widened.map_or_else(
            || (new.inputs.clone(), old.outputs.clone()),
            |widened| (widened.inputs, widened.live),
        );
        unkept::restore(&mut outputs, &new.inputs, &excused);
        let ignore_changes: Vec<String> = new.ignore_changes.iter().chain(excused.keys()).cloned().collect();
        let request = UpdateRequest {
            urn: &asked.urn,
            old: Stored { id: old.id_str(), inputs: &old.inputs, outputs: &outputs },
            inputs: &inputs,
            ignore_changes: &ignore_changes,
            timeout: timeout(new.custom_timeouts.update),
            preview: self.info.preview,
        };
        let intent = Intent { kind: OperationKind::Updating, resource: asked.clone(), supersedes: None };
        let Attempt { end, result, .. } = self
            .perform(&step, HookPoint::BeforeUpdate, Some(intent), || job.provider.update(request))
            .await?;

        let (change, failure) = match result {
            Ok(state) => {
                new.notes = Default::default();
                let still_unkept = unkept::still_unkept(&old, &new.inputs);
                let updated = self.with_notes(self.absorb(new, state), still_unkept);
                step.new = Some(updated.clone());
                (Some(Change::Put { entry, resource: updated }), None)
            }
            Err(error) => {
                let after = self.after_failed_change(&old, &error).map(|after| half_updated(after, &new));
                (after.map(|after| Change::Edit { entry, resource: Arc::new(after) }), Some(error.diagnostic))
            }
        };
        let committed = self.commit(end, change).await;
        let step = self
            .complete(job, step, failure.map(Stop::from).or(committed.err()), HookPoint::AfterUpdate)
            .await?;
        Ok(Reached { entry, fate: Fate::Settled, step })
    }

    /// The entry after an update or delete that failed, if the object may have changed. It keeps its old inputs,
    /// whatever the provider has sent back, so that the next run sees the change as still to be made.
    pub(super) fn after_failed_change(&self, old: &Resource, error: &ProviderError) -> Option<Resource> {
        let mut after = old.clone();
        after.notes.unkept = unkept::notes_of(old);
        after.notes.unverified = true;
        match &error.effect {
            _ if self.info.preview => None,
            Effect::None | Effect::Unstated | Effect::Unsupported => None,
            Effect::Unknown => Some(after),
            Effect::Partial(partial) => {
                let mut partial = (**partial).clone();
                if partial.state.outputs.is_empty() {
                    partial.state.outputs.clone_from(&old.outputs);
                }
                Some(self.unready(after, partial))
            }
        }
    }

    fn with_notes(&self, mut resource: Resource, still_unkept: Properties) -> Arc<Resource> {
        if !self.info.preview && resource.has_object() && resource.init_errors.is_empty() {
            resource.notes.unkept = unkept::observe(&resource);
            resource.notes.unkept.extend(still_unkept);
        }
        Arc::new(resource)
    }

    async fn complete(
        &self,
        job: &Job<'_>,
        step: Step,
        failure: Option<Stop>,
        after: HookPoint,
    ) -> Done<Arc<Step>> {
        if let Some(stop) = failure {
            return Err(self.step_failed(&step, stop));
        }
        let step = self.finished(step);
        let Some(new) = step.new.as_deref().filter(|new| new.role != Role::Component) else {
            // A component's after-hooks wait for its outputs.
            return Ok(step);
        };
        if step.old.as_ref().is_none_or(|old| step.op != Op::Update || old.notes.unkept != new.notes.unkept) {
            self.warn_of_unkept(job, new).await;
        }
        self.run_hooks(&step, after).await?;
        Ok(step)
    }
}

/// An entry that is replaced under an alias takes the new name too, so that what refers to it follows.
pub(super) fn condemn(entry: EntryId, old: &Resource, urn: &plumb_core::Urn) -> Change {
    if old.urn == *urn {
        return Change::Mark { entry, status: Status::Condemned };
    }
    Change::Edit {
        entry,
        resource: Arc::new(Resource { urn: urn.clone(), status: Status::Condemned, ..old.clone() }),
    }
}

/// An object that an update may have reached can refer to its old dependencies and to its new ones.
fn half_updated(mut after: Resource, new: &Resource) -> Resource {
    let added: Vec<_> =
        new.dependencies.iter().filter(|urn| !after.dependencies.contains(urn)).cloned().collect();
    after.dependencies.extend(added);
    after
}

fn outcome_unknown(error: ProviderError) -> Diagnostic {
    let diagnostic = error
        .diagnostic
        .note("the object may or may not have been created, so the create stays in the state as pending");
    if diagnostic.remedy.is_some() {
        diagnostic
    } else {
        diagnostic.remedy("run `plumb up` again, which looks for it first")
    }
}

fn refusal(new: &Resource, error: ProviderError) -> Diagnostic {
    let mut diagnostic = error.diagnostic;
    if is_already_exists(&diagnostic.message) && diagnostic.remedy.is_none() {
        let name = new.inputs.get("name").filter(|name| !name.is_secret()).and_then(Value::as_str);
        diagnostic.code = codes::ALREADY_EXISTS;
        diagnostic = diagnostic.note("this stack did not make that object, so Plumb leaves it alone").remedy(format!(
            "give the resource another name, or take the object over with the `import` option or:\n  plumb import {} {} {}",
            shell_word(new.urn.type_token()),
            shell_word(new.urn.name()),
            name.map_or("ID".into(), |name| format!("ID  # often its name, {}", shell_word(name))),
        ));
    }
    diagnostic
}
