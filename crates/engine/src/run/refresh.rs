//! Reads objects, and brings their entries in line.

use std::sync::Arc;

use plumb_core::diff::Diff;
use plumb_core::evidence::Answer;
use plumb_core::guard::{inline, unkept};
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, Step};
use plumb_core::value::{inherit_secrecy, same_content};
use plumb_core::{Diagnostic, Resource, Role, Severity, Status, Urn, Value, codes};

use super::batches::in_batches;
use super::compare::Differ;
use super::config::Config;
use super::entries::{mark_secrets, now};
use super::progress::{Phase, Progress};
use super::providers::Providers;
use super::read::{Reader, out_of_reach};
use super::state::{Entry, State};
use super::views::Views;
use super::{Done, Stop};
use crate::provider::{Effect, ObjectState, Provider};

pub(super) struct Refresher {
    pub config: Arc<Config>,
    pub progress: Arc<Progress>,
    pub state: Arc<State>,
    pub providers: Arc<Providers>,
    pub reader: Arc<Reader>,
    pub differ: Arc<Differ>,
    pub views: Arc<Views>,
}

fn is_readable(resource: &Resource) -> bool {
    resource.role != Role::Component
        && !resource.urn.is_provider()
        && resource.status != Status::AwaitingReplacement
}

impl Refresher {
    pub async fn refresh(&self, is_in_scope: impl Fn(&Urn) -> bool) {
        let entries = (0..self.state.prior().len()).filter_map(|index| self.state.entry(EntryId(index)));
        let entries: Vec<_> = entries.filter(|entry| is_in_scope(&entry.resource.urn)).collect();
        // One object that cannot be read does not keep the others from being read.
        let reads = entries.into_iter().map(|old| self.refresh_one(old));
        let outcomes = in_batches(reads, self.config.info.parallel).await;
        for stop in outcomes.into_iter().filter_map(Result::err) {
            self.progress.fail(stop);
            if !self.config.options.continue_on_error {
                self.progress.advance(Phase::Halted);
            }
        }
    }

    async fn refresh_one(&self, old: Entry) -> Done {
        let resource = &old.resource;
        let mut step =
            Step::new(Op::Refresh, resource.urn.clone(), Some(resource.clone()), Some(resource.clone()));
        // A view is refreshed by the read of its owner.
        if self.progress.is_halted() || resource.view_of.is_some() {
            return Ok(());
        }
        if !is_readable(resource) {
            self.progress.instant_step(step);
            return Ok(());
        }
        let instance = self.providers.instance_of(resource)?;
        let provider = self.providers.of(resource).await?;
        self.progress.step_started(&step);
        match self.reader.exists(&*provider, resource).await {
            Ok(Answer::Yes(found)) => {
                let mut new = self.as_read(&old, found.state);
                let may_be_mended = !new.init_errors.is_empty() && found.reasons.is_empty();
                if may_be_mended || !Arc::ptr_eq(&new, resource) {
                    step.diff = self.drift(&*provider, &old, new.clone()).await.into();
                    // It is ready, and is what was asked for. Its type may have no update to say so.
                    if may_be_mended && step.diff.changed == Some(false) {
                        Arc::make_mut(&mut new).init_errors.clear();
                    }
                    self.state.record(vec![Change::Edit { entry: old.id, resource: new.clone() }])?;
                }
                self.views.after_read(&new)?;
                step.new = Some(new);
            }
            Ok(Answer::No(_)) => {
                self.views.remove_all(resource, Op::Refresh)?;
                self.state.record(vec![Change::Remove { entry: old.id }])?;
                step.new = None;
            }
            Ok(Answer::Unknown(reason)) => {
                return Err(self.progress.step_failed(&step, out_of_reach(resource, reason)));
            }
            Err(error) if error.effect == Effect::Unsupported => {}
            Err(error) => {
                return Err(self.progress.step_failed(&step, instance.explain(&resource.urn, error)));
            }
        }
        self.progress.step_finished(step);
        Ok(())
    }

    /// What the provider would change to undo what has been read, seen from the other side.
    async fn drift(&self, provider: &dyn Provider, old: &Entry, read: Arc<Resource>) -> Diff {
        let of_outputs = || Diff::of_inputs(&old.resource.outputs, &read.outputs, |_| false);
        if read.role == Role::External {
            return of_outputs();
        }
        let now = Entry { id: old.id, resource: read.clone() };
        match self.differ.compare(provider, &now, &old.resource, &old.resource.inputs).await {
            Ok(comparison) => comparison.diff.reversed(),
            Err(_) => of_outputs(),
        }
    }

    /// The entry after a read. It is the same `Arc` if nothing has changed.
    fn as_read(&self, old: &Entry, state: ObjectState) -> Arc<Resource> {
        let before = &old.resource;
        let mut after = (**before).clone();
        after.id = Some(state.id).filter(|id| !id.is_empty()).or(after.id);
        (after.outputs, after.refresh_before_update) = (state.outputs, state.refresh_before_update);
        inherit_secrecy(&mut after.outputs, &before.outputs);
        mark_secrets(&self.progress.events, &mut after);
        let notes = &mut after.notes;
        (notes.unverified, notes.changed_settings, notes.lost_before) = Default::default();
        if after.outputs != before.outputs
            || state.inputs.as_ref().is_some_and(|inputs| *inputs != before.inputs)
        {
            // From here on the outputs are no longer those of the create, and so say nothing of what it kept.
            after.notes.unkept = unkept::notes_of(before);
            after.notes.unkept.extend(unkept::lost_again(before, &after.outputs));
            unkept::follow_secrecy(&mut after);
            after.modified = now();
        }
        if let Some(mut inputs) = state.inputs.filter(|inputs| !same_content(inputs, &before.inputs)) {
            // The guards go by what was last sent, so a read does not overwrite that where they are at work.
            let shared = self.differ.owners.shared_in_stack(old, &after.outputs);
            let mut kept = unkept::still_unkept(&after, &before.inputs);
            kept.extend(shared.mixes.iter().map(|mix| (mix.pair.property.clone(), Value::Null)));
            shared.foreign.iter().for_each(|foreign| inline::hide(&mut inputs, foreign));
            unkept::restore(&mut inputs, &before.inputs, &kept);
            inherit_secrecy(&mut inputs, &before.inputs);
            self.progress.events.mark_secrets(&mut inputs, &before.inputs);
            after.inputs = inputs;
        }
        if after.inputs == before.inputs && after.outputs == before.outputs {
            after.modified.clone_from(&before.modified);
        }
        if after == **before { before.clone() } else { Arc::new(after) }
    }

    /// Reads an entry that cannot be trusted, before it is diffed. `None` means that its object is gone.
    pub async fn verify(&self, old: Entry) -> Done<Option<Entry>> {
        let resource = &old.resource;
        if !(resource.notes.unverified || resource.refresh_before_update) || !is_readable(resource) {
            return Ok(Some(old));
        }
        let provider = self.providers.of(resource).await?;
        let tell = |severity, message: &str| {
            self.progress.report(Diagnostic::new(severity, codes::RECOVERED, message).on(&resource.urn));
        };
        match self.reader.exists(&*provider, resource).await {
            Ok(Answer::Yes(found)) => {
                let resource = self.as_read(&old, found.state);
                self.state.record(vec![Change::Edit { entry: old.id, resource: resource.clone() }])?;
                self.views.after_read(&resource)?;
                Ok(Some(Entry { id: old.id, resource }))
            }
            Ok(Answer::No(_)) => {
                tell(Severity::Info, "the object is gone, so it is created again");
                self.state
                    .record(vec![Change::Mark { entry: old.id, status: Status::AwaitingReplacement }])?;
                Ok(None)
            }
            Ok(Answer::Unknown(reason)) => Err(out_of_reach(resource, reason).into()),
            Err(error) if error.effect == Effect::Unsupported => Ok(Some(old)),
            // Its last change may have been half made, or may have deleted it, so the stored state says nothing.
            Err(error) => Err(Stop::from(
                error.diagnostic.note("the object must be read before its stored state can be trusted"),
            )),
        }
    }
}
