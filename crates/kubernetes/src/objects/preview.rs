//! What the server would do, learnt from dry runs.

use plumb_core::value::contains_unknown;
use plumb_core::{Properties, PropertyPath};
use plumb_engine::provider::{CreateRequest, DiffRequest, ObjectState, ProviderResult, UpdateRequest};
use serde_json::Value as Json;

use super::Objects;
use super::write::{Refusal, Write, lacks_neighbour};
use crate::cluster::Cluster;
use crate::rules::diff::Trial;
use crate::rules::names::Id;
use crate::rules::readiness::{Readiness, Surroundings};
use crate::rules::{immutable, managers, state};
use crate::session::Target;

/// The outputs that follow from the inputs alone.
pub fn echo(inputs: &Properties) -> ObjectState {
    ObjectState { outputs: state::public(inputs), ..ObjectState::default() }
}

impl Objects<'_> {
    pub(super) async fn preview_create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        if matches!(self.session.target, Target::Unknown) {
            return Ok(echo(request.inputs));
        }
        let cluster = self.session.destination()?;
        let dry_run = async {
            let write = self.prepare(cluster, request.inputs, None, true).await?;
            Ok((self.send_create(&write).await?, write))
        };
        let mut state = self.predict(cluster, request.inputs, dry_run).await?;
        state.outputs.remove("status");
        Ok(ObjectState { id: String::new(), ..state })
    }

    pub(super) async fn preview_update(
        &self,
        cluster: &Cluster,
        request: UpdateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let dry_run = async {
            let mut write = self.prepare(cluster, request.inputs, Some(request.old), true).await?;
            let result = self.send_update(&mut write, request.old, request.ignore_changes).await?;
            self.warn_of_stale_pods(&state::revealed(request.old.outputs), &result);
            Ok((result, write))
        };
        self.predict(cluster, request.inputs, dry_run).await
    }

    /// Runs `dry_run` if the inputs are known. Where it cannot judge, the schema still finds stray fields.
    async fn predict(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
        dry_run: impl Future<Output = Result<(Json, Write<'_>), Refusal>>,
    ) -> ProviderResult<ObjectState> {
        if !contains_unknown(inputs) {
            match dry_run.await {
                Ok((result, write)) => {
                    let settled =
                        self.readiness(&result, &write.options, Surroundings::default()) == Readiness::Ready;
                    let mut state = self.state(result, inputs, &Properties::new(), Some(&write.manager));
                    state.outputs.retain(|key, _| settled || key != "status");
                    return Ok(state);
                }
                Err(refusal) if self.may_pass(&refusal) => {}
                Err(refusal) => return Err(self.explain_refusal(cluster, inputs, refusal).await),
            }
        }
        self.session.learn(&state::to_object(inputs), true);
        self.stray_fields(cluster, inputs).await.map_or_else(|| Ok(echo(inputs)), |stray| Err(stray.into()))
    }

    /// Whether an earlier step of the real run could remove the cause of this refusal.
    fn may_pass(&self, refusal: &Refusal) -> bool {
        let redefined = self.session.definition(&self.of.kind).is_some_and(|found| found.changed.is_some());
        match refusal {
            Refusal::UnknownKind => self.of.kind.built_in().is_none(),
            Refusal::Exists(_) | Refusal::Leaving(_) | Refusal::NothingToPatch(_) => true,
            Refusal::Impostor(_) => false,
            Refusal::Server(error) => {
                let taken = error.message.contains("already allocated");
                let unable = error.is_webhook_down() || error.message.contains("does not support dry run");
                // Previews are often run with rights to read only.
                error.is(403)
                    || lacks_neighbour(error)
                    || taken
                    || unable
                    || redefined && error.conflicts().is_empty()
            }
        }
    }

    /// Asks what the update would make of the object, whoever holds its fields.
    pub(super) async fn trial(&self, cluster: &Cluster, request: DiffRequest<'_>) -> ProviderResult<Trial> {
        let mut write = match self.prepare(cluster, request.inputs, Some(request.old), true).await {
            Err(Refusal::Server(error)) => return Err(error.into()),
            Err(_) => return Ok(Trial::Silent),
            Ok(write) => write,
        };
        managers::keep_ignored(
            &mut write.object,
            &state::to_object(request.old.outputs),
            request.ignore_changes,
        );
        match cluster.client.send(&write.apply(&write.object, true)).await {
            // Without the same uid it was a create, which says nothing of the object in the state.
            Ok(reply)
                if reply.body["metadata"]["uid"]
                    == state::revealed(request.old.outputs)["metadata"]["uid"] =>
            {
                Ok(Trial::Accepted(reply.body))
            }
            // A guess must not stand in for a server that is only busy: it could replace what it would update.
            Err(error) if error.transient || error.code.is_none() => Err(error.into()),
            Err(error) if error.is(422) => {
                let frozen =
                    error.details.causes.iter().filter(|cause| immutable::is_complaint(&cause.message));
                let fields: Vec<_> = frozen.map(|cause| PropertyPath::parse_or_key(&cause.field)).collect();
                Ok(if fields.is_empty() { Trial::Silent } else { Trial::Immutable(fields) })
            }
            _ => Ok(Trial::Silent),
        }
    }

    /// Makes sure, before an object is deleted to make way, that the server would accept its successor.
    pub(super) async fn rehearse_successor(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
    ) -> ProviderResult<()> {
        let Ok(mut write) = self.prepare(cluster, inputs, None, true).await else { return Ok(()) };
        // Its own name is still taken.
        let name = Id::of(&write.object).name;
        let other = if name.starts_with('x') { 'y' } else { 'x' };
        write.object["metadata"]["name"] =
            [other].into_iter().chain(name.chars().skip(1)).collect::<String>().into();
        let Err(mut error) = cluster.client.send(&write.apply_if_absent()).await else { return Ok(()) };
        let is_real = error.is_stray_field()
            || error.is(422) && error.details.causes.iter().any(|cause| !cause.field.starts_with("metadata"));
        error.message = error.message.replace(&Id::of(&write.object).name, &name);
        let refusal = Refusal::Server(error);
        if is_real && !self.may_pass(&refusal) {
            Err(self.explain_refusal(cluster, inputs, refusal).await)
        } else {
            Ok(())
        }
    }
}
