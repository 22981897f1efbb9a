//! A create, and what is recorded of each way in which it can end.

use std::sync::Arc;

use futures::future::OptionFuture;
use plumb_core::deletes::Disposition;
use plumb_core::diagnostic::shell_word;
use plumb_core::evidence::Answer;
use plumb_core::guard::errors::{self, Cause};
use plumb_core::guard::{Guard, recovery, unkept};
use plumb_core::journal::{Change, OperationId};
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::{Op, Step};
use plumb_core::value::same_content;
use plumb_core::{Diagnostic, Properties, Resource, Role, Status, codes, deletes};

use super::{Job, Reached, Steps};
use crate::provider::{CreateRequest, Effect, Identity, ProviderError};
use crate::run::entries::{now, stored, timeout, unready, with_answer};
use crate::run::perform::Attempt;
use crate::run::recover::Retry;
use crate::run::registry::Stage;
use crate::run::state::Position;
use crate::run::{Done, Stop};

/// A resource that is ready to be created.
pub(super) struct Draft {
    pub resource: Arc<Resource>,
    pub fixed_name: bool,
    /// The pending creates whose name it has.
    retries: Vec<Retry>,
}

impl Steps {
    /// Checks a goal as a new object, so that its generated names are fresh, unless a pending create has one.
    pub(super) async fn draft(&self, job: &Job<'_>) -> Done<Draft> {
        let wanted = &job.goal.resource;
        let retries = self.recovery.before_create(&job.goal.old_urn, wanted)?;
        let no_inputs = Properties::new();
        let earlier = retries.first().filter(|retry| retry.name.is_generated);
        let (mut new, fixed_name) = self
            .checker
            .check(job, &wanted.inputs, earlier.map_or(&no_inputs, |retry| &retry.earlier.inputs))
            .await?;
        earlier.inspect(|retry| retry.lend_name(&wanted.inputs, &mut new.inputs));
        Ok(Draft { retries: self.recovery.repeated_by(&new, retries), resource: Arc::new(new), fixed_name })
    }

    pub(super) async fn create(
        &self,
        job: &Job<'_>,
        mut step: Step,
        draft: Draft,
        position: Position,
    ) -> Done<Reached> {
        let Draft { resource: new, retries, .. } = draft;
        let mut pending = Resource { modified: now(), ..(*new).clone() };
        pending.notes.generated = recovery::generated_paths(&job.goal.resource.inputs, &new.inputs);
        let pending = Arc::new(pending);
        let intent = PendingOperation { kind: OperationKind::Creating, resource: pending.clone() };
        let limit = timeout(new.custom_timeouts.create);
        let request = CreateRequest {
            urn: &new.urn,
            inputs: &new.inputs,
            timeout: limit,
            preview: self.config.is_preview(),
        };
        let name = recovery::given_name(&job.goal.resource)
            .map(|(_, name)| self.executor.name_lock(name).read_owned());
        let _name_in_use = OptionFuture::from(name).await;
        let Attempt { mut operation, mut result, mut earlier } = self
            .executor
            .perform(&step, HookPoint::BeforeCreate, Some(intent), || job.provider.create(request))
            .await?;
        let mut outdated = None;
        if let (Err(error), Some(retry), Some(_)) = (&result, retries.first(), operation)
            && let Some(object) =
                self.recovery.earlier_object(&*job.provider, retry, &error.diagnostic.message).await
        {
            result = Ok(object);
            outdated = Some(retry).filter(|retry| !same_content(&retry.earlier.inputs, &new.inputs));
        }

        let events = &self.progress.events;
        earlier.retain(|partial| !partial.state.id.is_empty());
        let (mut made, failure) = match result {
            Ok(state) if state.id.is_empty() && operation.is_some() => {
                let error = ProviderError::unknown_outcome("the provider's create returned no id");
                return Err(self.progress.step_failed(&step, outcome_unknown(error.diagnostic)));
            }
            Ok(state) => match outdated {
                Some(retry) => {
                    let as_made = Resource { inputs: retry.earlier.inputs.clone(), ..(*new).clone() };
                    (with_answer(events, as_made, state), Some(made_earlier()))
                }
                None => (with_answer(events, (*new).clone(), state), None),
            },
            Err(ProviderError { effect: Effect::Partial(partial), diagnostic })
                if !partial.state.id.is_empty() =>
            {
                (unready(events, (*new).clone(), *partial), Some(diagnostic))
            }
            Err(error) => match (operation, earlier.pop()) {
                (_, Some(partial)) => {
                    // The last try may have made one more.
                    operation.take_if(|_| error.effect == Effect::Unknown);
                    (unready(events, (*new).clone(), partial), Some(error.diagnostic))
                }
                (Some(operation), None) => {
                    let stop = self.record_failure(job, operation, pending, &retries, error).await;
                    return Err(self.progress.step_failed(&step, stop));
                }
                (None, None) => return Err(self.progress.step_failed(&step, error)),
            },
        };
        let (closed, doubt) = self.recovery.after_retries(&made, &retries);
        made.notes.maybe_shared = self.has_id_of_another(job, &made);
        let made = self.with_notes(made, Properties::new());
        let (entry, mut changes) = self.state.insertion(position, made.clone());
        if let Some(retry) = outdated {
            // It still needs what it needed then, and so stands behind all that the state had.
            changes.pop();
            changes.push(Change::Edit { entry, resource: made.clone() });
            self.state.set_disposition(retry.stand_in, Disposition::Kept);
        }
        for partial in earlier.into_iter().filter(|partial| partial.state.id != made.id_str()) {
            let abandoned =
                Resource { status: Status::Condemned, ..unready(events, (*new).clone(), partial) };
            changes.extend(self.state.insertion(Position::New, Arc::new(abandoned)).1);
        }
        if made.has_object() {
            self.state.note_created();
        }
        step.new = Some(made.clone());
        let committed = self.executor.commit(operation, changes.into_iter().chain(closed)).await;
        let committed = committed.and(self.views.after_create(&made, position));
        let step = self
            .complete(job, step, failure.map(Stop::from).or(committed.err()), HookPoint::AfterCreate)
            .await?;
        // The resource is there, so the run goes on, but it cannot call itself a success.
        if let Some(Err(Stop::Failed(doubt))) =
            doubt.map(|doubt| self.progress.raise(Guard::PendingCreates, doubt))
        {
            self.progress.report_step_error(job.goal.locate(doubt));
        }
        Ok(Reached { entry, stage: Stage::Done, step })
    }

    /// Ends the intent of a create that has failed, if it is known to have left nothing. Otherwise it stays pending.
    async fn record_failure(
        &self,
        job: &Job<'_>,
        operation: OperationId,
        mut pending: Arc<Resource>,
        retries: &[Retry],
        error: ProviderError,
    ) -> Stop {
        let ProviderError { effect, diagnostic } = error;
        let is_taken = errors::cause(&pending, &diagnostic.message) == Cause::Exists;
        let left_object = match effect {
            Effect::None | Effect::Unsupported => Answer::no("the provider says so"),
            Effect::Unknown | Effect::Partial(_) => return outcome_unknown(diagnostic).into(),
            Effect::Unstated if is_taken && !retries.is_empty() => Answer::no("the name was taken before"),
            Effect::Unstated => {
                self.recovery.has_left_object(&*job.provider, &pending, &diagnostic.message).await
            }
        };
        let (recorded, diagnostic) = match left_object {
            Answer::No(_) => {
                let explained = match retries.first().filter(|_| is_taken) {
                    Some(retry) => self.recovery.in_doubt(
                        &retry.earlier,
                        &format!("an object called `{}` exists, but its id is not known", retry.name.text),
                    ),
                    None if is_taken => self.name_taken(job, &pending, diagnostic),
                    None => diagnostic,
                };
                (self.executor.commit(Some(operation), []).await, explained)
            }
            Answer::Yes(reason) | Answer::Unknown(reason) => {
                Arc::make_mut(&mut pending).notes.failed = true;
                let noted = Change::Begin { operation, kind: OperationKind::Creating, resource: pending };
                (self.state.record(vec![noted]), outcome_unknown(diagnostic.note(reason)))
            }
        };
        recorded.err().unwrap_or(diagnostic.into())
    }

    /// To import what this stack manages already would give it two entries, of which the old one is then deleted.
    fn name_taken(&self, job: &Job<'_>, new: &Resource, mut diagnostic: Diagnostic) -> Diagnostic {
        if diagnostic.remedy.is_some() {
            return diagnostic;
        }
        diagnostic.code = codes::ALREADY_EXISTS;
        let name = recovery::given_name(new);
        let has_name = |old: &&Arc<Resource>| {
            let is_like = deletes::owns_object(old) && old.urn.type_token() == new.urn.type_token();
            is_like && name.as_ref().is_some_and(|(path, _)| recovery::has_same_scope(old, new, path))
        };
        match self.state.old_state().iter().find(has_name) {
            Some(old) if old.urn == job.goal.old_urn => diagnostic
                .note("the object that is being replaced still has the name")
                .remedy("give the replacement another name; or, if the old object and its data may go first, add the option `deleteBeforeReplace`"),
            Some(old) => diagnostic
                .note(format!("this stack's `{}` has that name", old.urn.name()))
                .remedy(format!("if this is that resource under a new name, give it the alias {}; otherwise give it another name", old.urn)),
            None => diagnostic.note("this stack did not make that object, so Plumb leaves it alone").remedy(format!(
                "give the resource another name; or, if nothing else manages the object, take it over with the `import` option or:\n  plumb import {} {} {}",
                shell_word(new.urn.type_token()),
                shell_word(new.urn.name()),
                name.map_or("ID".into(), |(_, name)| format!("ID  # often its name, {}", shell_word(name))),
            )),
        }
    }

    /// What the guards are to remember of an object that has just been made or changed.
    pub(super) fn with_notes(&self, mut resource: Resource, still_unkept: Properties) -> Arc<Resource> {
        if !self.config.is_preview() && resource.has_object() && resource.init_errors.is_empty() {
            resource.notes.unkept = unkept::observe(&resource);
            resource.notes.unkept.extend(still_unkept);
            unkept::follow_secrecy(&mut resource);
        }
        resource.notes.shrink();
        Arc::new(resource)
    }

    /// Whether a new entry may stand for an object that the state has already.
    pub(super) fn has_id_of_another(&self, job: &Job<'_>, new: &Resource) -> bool {
        new.id.is_some()
            && new.has_object()
            && job.provider.identity(&new.urn, stored(new)) == Identity::Unknown
            && self.state.has_holder(new.id_str(), |holder| holder.resource.role == Role::Managed)
    }

    /// Announces the end of a create or update, and runs its after-hooks.
    pub(super) async fn complete(
        &self,
        job: &Job<'_>,
        step: Step,
        failure: Option<Stop>,
        after: HookPoint,
    ) -> Done<Arc<Step>> {
        if let Some(stop) = failure {
            return Err(self.progress.step_failed(&step, stop));
        }
        let step = self.progress.step_finished(step);
        let Some(new) = step.new.as_deref().filter(|new| new.role != Role::Component) else {
            // A component's after-hooks wait for its outputs.
            return Ok(step);
        };
        if step.old.as_ref().is_none_or(|old| step.op != Op::Update || old.notes.unkept != new.notes.unkept)
            && let Some(warning) = self.differ.unkept_warning(&*job.provider, new).await
        {
            self.progress.warn(Guard::UnkeptInputs, job.goal.locate(warning));
        }
        self.executor.callbacks.run_hooks(&step, after).await?;
        Ok(step)
    }
}

fn made_earlier() -> Diagnostic {
    Diagnostic::error(
        codes::RECOVERED,
        "an interrupted create did make its object, from the inputs of that time",
    )
    .note("the object is now in the state")
    .remedy("run `plumb up` again, which shows what it takes to give it the new inputs")
}

fn outcome_unknown(diagnostic: Diagnostic) -> Diagnostic {
    let mut diagnostic = diagnostic
        .note("the object may or may not have been created, so the create stays in the state as pending");
    diagnostic.remedy.get_or_insert_with(|| "run `plumb up` again, which looks for it first".into());
    diagnostic
}
