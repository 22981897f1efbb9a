//! Objects that exist already: those that the stack takes over, and those that it only reads.

use std::sync::Arc;

use plumb_core::deletes::Disposition;
use plumb_core::diff::Diff;
use plumb_core::guard::{Guard, stringified, unkept, unreadable};
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Role, Status, Value, codes, decide};

use super::{Ending, Goal, Job, Reached, Steps};
use crate::deployment::Operation;
use crate::monitor::Registered;
use crate::provider::{ObjectState, ReadRequest, Stored};
use crate::run::check::stringified_outputs;
use crate::run::entries::{timeout, with_answer};
use crate::run::registry::Stage;
use crate::run::search::{Name, Sighting};
use crate::run::state::{Entry, Position};
use crate::run::{Done, Stop};

impl Steps {
    pub(super) fn needs_import(&self, job: &Job<'_>, id: &str, old: Option<&Entry>) -> bool {
        let is_secret = job.provider.import_id_is_secret(job.goal.resource.urn.type_token());
        let has_it = |old: &Resource| {
            let is_named = [&old.import_id, &old.id].iter().any(|own| own.as_deref() == Some(id));
            old.role == Role::Managed
                && (is_named || is_secret && old.outputs.values().any(|output| output.as_str() == Some(id)))
        };
        self.config.options.keep_unregistered || old.is_none_or(|old| !has_it(&old.resource))
    }

    /// The id of the object that has the name of a new resource, if `--adopt` is to take it over.
    pub(super) async fn object_to_adopt(&self, job: &Job<'_>) -> Option<String> {
        let (wanted, searcher) = (&job.goal.resource, &self.recovery.searcher);
        let is_ours_to_do = wanted.has_object() && !job.provider.adopts_in_create();
        let name =
            Name::given(wanted).filter(|_| is_ours_to_do && self.registry.is_to_be_adopted(&wanted.urn))?;
        match searcher.look(&*job.provider, wanted, &name).await {
            Sighting::Found(found) if !searcher.is_managed(wanted, &name, &found) => Some(found.state.id),
            Sighting::Found(_) | Sighting::Nothing(_) | Sighting::Echo => None,
        }
    }

    pub(super) async fn import_and_revise(
        &self,
        job: &Job<'_>,
        id: &str,
        old: Option<Entry>,
        position: Position,
    ) -> Done<Reached> {
        let imported = self.import(job, id, old, position).await?;
        match self.state.entry(imported.entry).filter(|_| !self.config.options.keep_unregistered) {
            Some(entry) => self.revise(job, entry, true).await,
            None => Ok(imported),
        }
    }

    async fn import(&self, job: &Job<'_>, id: &str, old: Option<Entry>, position: Position) -> Done<Reached> {
        let (wanted, events) = (&job.goal.resource, &self.progress.events);
        let is_command = self.config.options.keep_unregistered;
        if is_command && old.is_some() {
            let message = "the stack has a resource of this type and name already";
            return Err(Diagnostic::error(codes::IMPORT, message)
                .remedy("import it under another name")
                .into());
        }
        let mut wanted = wanted.clone();
        let is_secret = job.provider.import_id_is_secret(wanted.urn.type_token());
        if is_secret {
            events.hide(id);
            wanted.import_id = None;
        }
        let schema = job.provider.schema().await.and_then(|schema| schema.resource(wanted.urn.type_token()));
        let nothing = Properties::new();
        let step = Step::new(Op::Import, wanted.urn.clone(), None, Some(Arc::new(wanted.clone())));
        let known = Stored { id, inputs: &nothing, outputs: &nothing };
        self.take_in(job, step, known, old, position, |mut state| {
            let Some(mut inputs) = state.inputs.take() else {
                let message = format!("the provider cannot import a {}", wanted.urn.type_token());
                return Err(Diagnostic::error(codes::IMPORT, message)
                    .remedy("use a newer version of the provider")
                    .into());
            };
            // An SDK marks these itself, but an import's values have passed through none.
            if let Some(schema) = &schema {
                mark(&mut inputs, schema.secret_inputs.iter().chain(&schema.secret_outputs));
                mark(&mut state.outputs, schema.secret_outputs.iter().chain(&schema.secret_inputs));
            }
            mark(&mut inputs, wanted.additional_secret_outputs.iter());
            inherit_secrecy(&mut inputs, &wanted.inputs);
            inherit_secrecy(&mut state.outputs, &wanted.inputs);
            events.hide_secrets_of(&state.outputs);
            events.mark_secrets(&mut inputs, &wanted.inputs);
            let mut imported =
                with_answer(events, Resource { inputs, id: Some(id.to_owned()), ..wanted.clone() }, state);
            imported.notes.maybe_shared = self.has_id_of_another(job, &imported);
            if is_command {
                imported.import_id = None;
                imported.notes.unkept = unkept::observe(&imported);
            }
            Ok(imported)
        })
        .await
    }

    /// Reads an object and stores what `describe` makes of it. An `old` entry with another object is replaced.
    async fn take_in(
        &self,
        job: &Job<'_>,
        mut step: Step,
        known: Stored<'_>,
        old: Option<Entry>,
        mut position: Position,
        describe: impl FnOnce(ObjectState) -> Done<Resource>,
    ) -> Done<Reached> {
        let finding = stringified::in_text("an id", known.id, job.goal.runtime.as_deref());
        finding.map_or(Ok(()), |finding| self.progress.raise(Guard::StringifiedOutputs, finding))?;
        step.old = old.as_ref().map(|old| old.resource.clone());
        let displaced = old.filter(|Entry { resource, .. }| {
            resource.role == Role::Managed && resource.status == Status::Live && resource.id_str() != known.id
        });
        if let Some(Entry { id, resource }) = &displaced {
            if resource.protect && !self.config.options.ignore_protect {
                return Err(decide::protected(resource, "replaced").into());
            }
            step.op = if step.op == Op::Import { Op::ImportReplacement } else { Op::ReadReplacement };
            step.replacement = Some(Replacement { cause: ReplaceCause::Ownership, delete_first: false });
            self.executor.admit(&Step { op: Op::Replace, ..step.clone() }).await?;
            position = Position::Beside(*id);
        }

        self.progress.step_started(&step);
        let limit = step.new.as_ref().and_then(|new| timeout(new.custom_timeouts.read));
        let described = match self
            .reader
            .ask(&*job.provider, ReadRequest { urn: &step.urn, known, timeout: limit })
            .await
        {
            Ok(Some(found)) => describe(found.state),
            Ok(None) => {
                Err(Diagnostic::error(codes::IMPORT, format!("resource '{}' does not exist", known.id))
                    .remedy("check the id, and the provider's account and region")
                    .into())
            }
            Err(error) => Err(error.into()),
        };
        let new = Arc::new(described.map_err(|stop| self.progress.step_failed(&step, stop))?);
        // The id that was given may be another spelling of the old entry's, whose object must then not be deleted.
        if let Some(old) = displaced.as_ref().filter(|old| old.resource.id == new.id) {
            position = Position::Over(old.id);
            (step.op, step.replacement) =
                (if new.role == Role::External { Op::Read } else { Op::Import }, None);
        }
        let (entry, changes) = self.state.insertion(position, new.clone());
        self.state.record(changes)?;
        if new.role == Role::Managed {
            self.views.after_read(&new)?;
        }
        if let Some(old) = &step.old {
            step.diff = Diff::of_inputs(&old.outputs, &new.outputs, |_| false).into();
        }
        step.new = Some(new);
        let step = self.progress.step_finished(step);
        let Some((old, replacement)) = displaced.zip(step.replacement.clone()) else {
            return Ok(Reached { entry, stage: Stage::Done, step });
        };
        self.state.note_replacement(old.id, replacement);
        self.progress.instant_step(Step { op: Op::Replace, ..(*step).clone() });
        Ok(Reached { entry, stage: Stage::Replaced, step })
    }

    /// A `.get()` of the object `id`, which is `None` while it is unknown.
    pub async fn read_external(&self, goal: Goal, id: Option<&str>) -> Done<Registered> {
        let (old, _lock) = self.lock_old_entry(&goal).await;
        let ending = match self.look_at(&goal, id, old.clone()).await {
            Err(Stop::Blocked) => {
                self.progress.fail(Stop::Blocked);
                Ending::Skipped
            }
            ending => ending?,
        };
        if self.config.operation == Operation::Update {
            match &ending {
                Ending::Reached(Reached { entry, step, .. }) => {
                    // Another stack's planned outputs.
                    if step.new.iter().any(|read| plumb_core::value::contains_unknown(&read.outputs)) {
                        self.registry.note_unknowns();
                    }
                    self.state.set_disposition(*entry, Disposition::Registered)
                }
                Ending::NotKnownYet => {
                    old.iter().for_each(|old| self.state.set_disposition(old.id, Disposition::Registered))
                }
                _ => old.iter().for_each(|old| self.state.set_disposition(old.id, Disposition::Kept)),
            }
        }
        self.conclude(&goal, ending)
    }

    async fn look_at(&self, goal: &Goal, id: Option<&str>, old: Option<Entry>) -> Done<Ending> {
        let wanted = &goal.resource;
        let is_update = self.config.operation == Operation::Update;
        // To read over a managed entry gives its object up, which only a targeted update may do.
        if let Some(old) =
            old.as_ref().filter(|old| !is_update || !goal.is_targeted && old.resource.role == Role::Managed)
        {
            return Ok(Ending::Untouched(old.id));
        }
        if self.registry.dependency_in(wanted, Stage::Failed).is_some() {
            return Ok(Ending::Skipped);
        }
        if !is_update || self.registry.dependency_in(wanted, Stage::LeftOut).is_some() {
            return Ok(Ending::LeftOut);
        }
        let Some(id) = id else {
            return Ok(if self.config.is_preview() { Ending::NotKnownYet } else { Ending::LeftOut });
        };
        unreadable::refuse(&wanted.inputs)?;
        self.progress.raise_all(
            goal.locate_all(stringified_outputs(&wanted.inputs, None, goal.runtime.as_deref())),
            true,
        )?;
        let job = Job { goal, provider: self.providers.of(wanted).await? };
        let position = old.as_ref().map_or(Position::New, |old| Position::Over(old.id));
        let before = old.as_ref().map(|old| old.resource.clone());
        let step = Step::new(Op::Read, wanted.urn.clone(), None, Some(Arc::new(wanted.clone())));
        let known = Stored { id, inputs: &wanted.inputs, outputs: &wanted.inputs };
        let describe = |state| {
            let created = before.as_ref().and_then(|before| before.created.clone());
            let mut read = with_answer(
                &self.progress.events,
                Resource { id: Some(id.to_owned()), created, ..wanted.clone() },
                state,
            );
            if let Some(before) = before.filter(|before| before.outputs == read.outputs) {
                read.modified.clone_from(&before.modified);
            }
            Ok(read)
        };
        self.take_in(&job, step, known, old, position, describe).await.map(Ending::Reached)
    }
}

fn mark<'a>(properties: &mut Properties, keys: impl Iterator<Item = &'a String>) {
    for key in keys {
        if let Some(value) = properties.get_mut(key) {
            *value = Value::secret(std::mem::take(value));
        }
    }
}
