//! Objects that exist already: those that the stack takes over, and those that it only reads.

use std::sync::Arc;

use plumb_core::diff::Diff;
use plumb_core::guard::{Guard, stringified, unkept};
use plumb_core::journal::EntryId;
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::sweep::Standing;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Role, Status, codes, decide};

use super::book::Fate;
use super::change::Slot;
use super::converge::{Job, Old, Reached, answer};
use super::goal::Goal;
use super::perform::timeout;
use super::{Done, Run, Stop};
use crate::deployment::Operation;
use crate::event::Event;
use crate::monitor::{Kind, Lookup, Registered, Registration, Verdict};
use crate::provider::{ObjectState, Provider, ReadRequest, Stored};

impl Run {
    pub(super) fn needs_import(&self, id: &str, old: Option<&Old>) -> bool {
        let has_it = |old: &Resource| {
            old.role == Role::Managed
                && [&old.import_id, &old.id].iter().any(|own| own.as_deref() == Some(id))
        };
        self.options.keep_unregistered || old.is_none_or(|old| !has_it(&old.resource))
    }

    pub(super) async fn import(
        &self,
        job: &Job<'_>,
        id: &str,
        old: Option<Old>,
        slot: Slot,
    ) -> Done<Reached> {
        let wanted = &job.goal.resource;
        if self.options.keep_unregistered && old.is_some() {
            let message = "the stack has a resource of this type and name already";
            return Err(Diagnostic::error(codes::IMPORT, message)
                .remedy("import it under another name")
                .into());
        }
        let nothing = Properties::new();
        let step = Step::new(Op::Import, wanted.urn.clone(), None, Some(Arc::new(wanted.clone())));
        let known = Stored { id, inputs: &nothing, outputs: &nothing };
        self.take_in(&*job.provider, step, known, old, slot, |mut state| {
            let Some(mut inputs) = state.inputs.take() else {
                let message = format!("the provider cannot import a {}", wanted.urn.type_token());
                return Err(Diagnostic::error(codes::IMPORT, message)
                    .remedy("use a newer version of the provider")
                    .into());
            };
            inherit_secrecy(&mut inputs, &wanted.inputs);
            inherit_secrecy(&mut state.outputs, &wanted.inputs);
            let mut imported =
                self.absorb(Resource { inputs, id: Some(id.to_owned()), ..wanted.clone() }, state);
            if self.options.keep_unregistered {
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
        provider: &dyn Provider,
        mut step: Step,
        known: Stored<'_>,
        old: Option<Old>,
        mut slot: Slot,
        describe: impl FnOnce(ObjectState) -> Done<Resource>,
    ) -> Done<Reached> {
        stringified::in_text("an id", known.id)
            .map_or(Ok(()), |finding| self.raise(Guard::StringifiedOutputs, finding))?;
        step.old = old.as_ref().map(|old| old.resource.clone());
        let is_displaced = |old: &&Old| {
            old.resource.role == Role::Managed
                && old.resource.status == Status::Live
                && old.resource.id_str() != known.id
        };
        let displaced = old.as_ref().filter(is_displaced);
        if let Some(Old { entry, resource }) = displaced {
            if resource.protect {
                return Err(decide::protected(resource, "replaced").into());
            }
            step.op = if step.op == Op::Import { Op::ImportReplacement } else { Op::ReadReplacement };
            step.replacement = Some(Replacement { cause: ReplaceCause::Ownership, delete_first: false });
            self.admit(&Step { op: Op::Replace, ..step.clone() }).await?;
            slot = Slot::Beside(*entry);
        }

        self.events.emit(Event::StepStarted(Arc::new(step.clone())));
        let limit = step.new.as_ref().and_then(|new| timeout(new.custom_timeouts.read));
        let described =
            match self.ask_read(provider, ReadRequest { urn: &step.urn, known, timeout: limit }).await {
                Ok(Some(state)) => describe(state),
                Ok(None) => {
                    Err(Diagnostic::error(codes::IMPORT, format!("resource '{}' does not exist", known.id))
                        .remedy("check the id, and the provider's account and region")
                        .into())
                }
                Err(error) => Err(error.into()),
            };
        let new = Arc::new(described.map_err(|stop| self.step_failed(&step, stop))?);
        let (entry, changes) = self.fill(slot, new.clone());
        self.record(changes)?;
        self.book.lock().replacements.extend(displaced.map(|old| old.entry).zip(step.replacement.clone()));
        if let Some(old) = &step.old {
            step.diff = Diff::of_inputs(&old.outputs, &new.outputs, |_| false);
        }
        step.new = Some(new);
        let step = self.finished(step);
        if displaced.is_some() {
            self.instant(Step { op: Op::Replace, ..(*step).clone() });
        }
        Ok(Reached { entry, fate: if displaced.is_some() { Fate::Replaced } else { Fate::Settled }, step })
    }

    pub(super) async fn read_external(&self, lookup: Lookup) -> Done<Registered> {
        let Lookup { type_token, name, id, parent, properties, options, source } = lookup;
        let urn = self.urn_for(parent.as_ref(), &type_token, &name, source.as_ref())?;
        let mut registration = Registration {
            parent,
            inputs: properties,
            options,
            source: source.clone(),
            ..Registration::new(Kind::Custom, type_token, name)
        };
        let read = async {
            let heritage = self.inherit_options(&mut registration)?;
            let wanted = self.wanted(urn.clone(), registration).await?;
            let wanted = Resource {
                role: Role::External,
                protect: false,
                retain_on_delete: false,
                deleted_with: None,
                ..wanted
            };
            let goal = self.place(wanted, &[], heritage, source.clone())?;
            let (old, _turn) = self.take_turn(&goal).await;
            let old_entry = old.as_ref().map(|old| old.entry);
            let (entry, fate, verdict) = match self.look_at(&goal, id.as_deref(), old).await {
                Ok(Some((entry, fate))) => (Some(entry), fate, Verdict::Done),
                Ok(None) => (None, Fate::Settled, Verdict::Done),
                Err(Stop::Blocked) => {
                    self.fail(Stop::Blocked);
                    (None, Fate::Failed, Verdict::Skipped)
                }
                Err(stop) => return Err(stop),
            };
            if self.operation == Operation::Update {
                let mut book = self.book.lock();
                book.gave_unknowns |= entry.is_none();
                book.standings.extend(entry.or(old_entry).map(|entry| (entry, Standing::Current)));
            }
            Ok(answer(urn.clone(), self.conclude(&goal, entry, fate, None).as_deref(), verdict))
        };
        read.await.map_err(|stop: Stop| stop.located(&urn, source.as_ref()))
    }

    /// `None` if the object cannot be known yet.
    async fn look_at(
        &self,
        goal: &Goal,
        id: Option<&str>,
        old: Option<Old>,
    ) -> Done<Option<(EntryId, Fate)>> {
        let wanted = &goal.resource;
        // To read over a managed entry gives its object up, which only a targeted update may do.
        let stays = self.operation != Operation::Update || !goal.targeted;
        if let Some(old) = old.as_ref().filter(|old| {
            stays && (old.resource.role == Role::Managed || self.operation != Operation::Update)
        }) {
            return Ok(Some((old.entry, Fate::Settled)));
        }
        let is_missing = |urn| matches!(self.book.lock().fate(urn), Some(Fate::Failed | Fate::NotCreated));
        let Some(id) =
            id.filter(|_| self.operation == Operation::Update && !wanted.all_edges().any(is_missing))
        else {
            return Ok(None);
        };
        self.raise_all(goal, self.stringified_outputs(&wanted.inputs, None), true)?;
        let provider = self.provider_of(wanted).await?;
        let slot = old.as_ref().map_or(Slot::Fresh, |old| Slot::Over(old.entry));
        let before = old.as_ref().map(|old| old.resource.clone());
        let step = Step::new(Op::Read, wanted.urn.clone(), None, Some(Arc::new(wanted.clone())));
        let known = Stored { id, inputs: &wanted.inputs, outputs: &wanted.inputs };
        let Reached { entry, fate, .. } = self
            .take_in(&*provider, step, known, old, slot, |state| {
                let created = before.as_ref().and_then(|before| before.created.clone());
                let mut read =
                    self.absorb(Resource { id: Some(id.to_owned()), created, ..wanted.clone() }, state);
                if let Some(before) = before.filter(|before| before.outputs == read.outputs) {
                    read.modified.clone_from(&before.modified);
                }
                Ok(read)
            })
            .await?;
        Ok(Some((entry, fate)))
    }
}
