//! Reads objects, and brings their entries in line.

use std::sync::Arc;

use futures::StreamExt;
use plumb_core::diff::Diff;
use plumb_core::guard::{inline, unkept};
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, Step};
use plumb_core::value::{inherit_secrecy, same_content};
use plumb_core::{Diagnostic, Resource, Role, Severity, Status, Value, codes};

use super::converge::Old;
use super::perform::{stored, timeout};
use super::{Done, Run, Stop};
use crate::event::Event;
use crate::provider::{Effect, ObjectState, Provider, ProviderError, ProviderResult, ReadRequest};

fn is_readable(resource: &Resource) -> bool {
    resource.role != Role::Component
        && !resource.urn.is_provider()
        && resource.status != Status::AwaitingReplacement
}

impl Run {
    /// An object that is there but not ready counts as found.
    pub(super) async fn ask_read(
        &self,
        provider: &dyn Provider,
        request: ReadRequest<'_>,
    ) -> ProviderResult<Option<ObjectState>> {
        let _slot = self.planning.acquire().await;
        match provider.read(request).await {
            Err(ProviderError { effect: Effect::Partial(partial), diagnostic })
                if !partial.state.id.is_empty() =>
            {
                self.events.report(diagnostic.with_severity(Severity::Warning).on(request.urn));
                Ok(Some(partial.state))
            }
            answer => answer,
        }
    }

    pub(super) async fn read(
        &self,
        provider: &dyn Provider,
        resource: &Resource,
    ) -> ProviderResult<Option<ObjectState>> {
        let request = ReadRequest {
            urn: &resource.urn,
            known: stored(resource),
            timeout: timeout(resource.custom_timeouts.read),
        };
        self.ask_read(provider, request).await
    }

    pub(super) async fn refresh(&self) {
        if !self.options.settlements.is_empty() {
            return self.settle_as_told().await;
        }
        if self.operation == crate::Operation::Refresh
            && let Err(stop) = self.settle_leftovers().await
        {
            self.fail(stop);
        }
        let entries = (0..self.prior.len()).map(EntryId).filter_map(|entry| {
            let book = self.book.lock();
            let resource = book.ledger.get(entry).filter(|resource| book.scope.includes(&resource.urn))?;
            Some(Old { entry, resource: resource.clone() })
        });
        // One object that cannot be read does not keep the others from being read.
        let reads = futures::stream::iter(entries.take_while(|_| !self.halt.is_cancelled()))
            .map(|old| self.refresh_one(old));
        let outcomes: Vec<Done> = reads.buffer_unordered(self.info.parallel.max(1)).collect().await;
        for stop in outcomes.into_iter().filter_map(Result::err) {
            self.fail(stop);
            if !self.options.continue_on_error {
                self.halt.cancel();
            }
        }
    }

    async fn refresh_one(&self, old: Old) -> Done {
        let resource = &old.resource;
        let mut step =
            Step::new(Op::Refresh, resource.urn.clone(), Some(resource.clone()), Some(resource.clone()));
        if !is_readable(resource) {
            self.instant(step);
            return Ok(());
        }
        let instance = self.instance_of(resource)?;
        let provider = self.ready(&instance, &resource.urn).await?;
        self.events.emit(Event::StepStarted(Arc::new(step.clone())));
        let found = match self.read(&*provider, resource).await {
            Err(error) if error.effect == Effect::Unsupported => {
                self.finished(step);
                return Ok(());
            }
            answer => {
                answer.map_err(|error| self.step_failed(&step, instance.blame(&resource.urn, error)))?
            }
        };
        step.new = found.map(|state| self.as_read(&old, state));
        match step.new.clone() {
            None => self.record(vec![Change::Remove { entry: old.entry }])?,
            Some(new) if Arc::ptr_eq(&new, resource) => {}
            Some(new) => {
                self.record(vec![Change::Edit { entry: old.entry, resource: new.clone() }])?;
                step.diff = self.drift(&*provider, &old, new).await;
            }
        }
        self.finished(step);
        Ok(())
    }

    /// What the provider would change to undo what has been read, seen from the other side.
    async fn drift(&self, provider: &dyn Provider, old: &Old, read: Arc<Resource>) -> Diff {
        let of_outputs = || Diff::of_inputs(&old.resource.outputs, &read.outputs, |_| false);
        if read.role == Role::External {
            return of_outputs();
        }
        let now = Old { entry: old.entry, resource: read.clone() };
        match self.compare_with(provider, &now, &old.resource, &old.resource.inputs).await {
            Ok((comparison, _)) => comparison.diff.reversed(),
            Err(_) => of_outputs(),
        }
    }

    /// The entry after a read. It is the same `Arc` if nothing has changed.
    ///
    /// `init_errors` stay: only an update that succeeds shows that the failed change has been made.
    fn as_read(&self, old: &Old, state: ObjectState) -> Arc<Resource> {
        let before = &old.resource;
        let mut after = (**before).clone();
        after.id = Some(state.id).filter(|id| !id.is_empty()).or(after.id);
        (after.outputs, after.refresh_before_update) = (state.outputs, state.refresh_before_update);
        inherit_secrecy(&mut after.outputs, &before.outputs);
        after.mark_secret_outputs();
        after.notes.unverified = false;
        if after.outputs != before.outputs
            || state.inputs.as_ref().is_some_and(|inputs| *inputs != before.inputs)
        {
            // From here on the outputs are no longer those of the create, and so say nothing of what it kept.
            after.notes.unkept = unkept::notes_of(before);
            after.modified = super::now();
        }
        if let Some(mut inputs) = state.inputs.filter(|inputs| !same_content(inputs, &before.inputs)) {
            // The guards go by what was last sent, so a read does not overwrite that where they are at work.
            let shared = self.shared_parts(old, before, &before.inputs, &after.outputs);
            let mut kept = unkept::still_unkept(&after, &before.inputs);
            kept.extend(shared.mixes.iter().map(|mix| (mix.pair.property.clone(), Value::Null)));
            shared.foreign.iter().for_each(|foreign| inline::hide(&mut inputs, foreign));
            unkept::restore(&mut inputs, &before.inputs, &kept);
            inherit_secrecy(&mut inputs, &before.inputs);
            after.inputs = inputs;
        }
        if after.inputs == before.inputs && after.outputs == before.outputs {
            after.modified.clone_from(&before.modified);
        }
        if after == **before {
            return before.clone();
        }
        self.events.hide_secrets_of(&after.outputs);
        Arc::new(after)
    }

    /// Reads an entry that cannot be trusted, before it is diffed. `None` means that its object is gone.
    pub(super) async fn verify(&self, old: Old) -> Done<Option<Old>> {
        let resource = &old.resource;
        if !(resource.notes.unverified || resource.refresh_before_update) || !is_readable(resource) {
            return Ok(Some(old));
        }
        let provider = self.provider_of(resource).await?;
        let tell = |severity, message: String| {
            self.events.report(Diagnostic::new(severity, codes::RECOVERED, message).on(&resource.urn))
        };
        match self.read(&*provider, resource).await {
            Ok(Some(state)) => {
                let resource = self.as_read(&old, state);
                self.record(vec![Change::Edit { entry: old.entry, resource: resource.clone() }])?;
                Ok(Some(Old { entry: old.entry, resource }))
            }
            Ok(None) => {
                tell(Severity::Info, "the object is gone, so it is created again".into());
                self.record(vec![Change::Mark { entry: old.entry, status: Status::AwaitingReplacement }])?;
                Ok(None)
            }
            Err(error) if error.effect == Effect::Unknown => Err(Stop::from(error)),
            Err(error) => {
                if error.effect != Effect::Unsupported {
                    tell(
                        Severity::Warning,
                        format!(
                            "the object could not be read, so its stored state is used: {}",
                            error.diagnostic
                        ),
                    );
                }
                Ok(Some(old))
            }
        }
    }
}
