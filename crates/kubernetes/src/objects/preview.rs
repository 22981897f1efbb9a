//! What the server would do, learnt from dry runs.

use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Properties};
use plumb_engine::provider::{
    CreateRequest, DiffRequest, ObjectState, ProviderResult, Stored, UpdateRequest,
};
use serde_json::Value as Json;

use super::Objects;
use super::refusal::Refusal;
use super::write::{Purpose, Write};
use crate::cluster::Cluster;
use crate::codes;
use crate::rules::diff::Trial;
use crate::rules::names::Id;
use crate::rules::readiness::{Readiness, Related};
use crate::rules::{immutable, is_leaving, remove, state, successor};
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
        self.reserve_name(request.inputs)?;
        let dry_run = async {
            let mut write = self.prepare(cluster, request.inputs, Purpose::Preview).await?;
            Ok((self.send_create(&mut write).await?, write))
        };
        let mut state = match self.dry_run(request.inputs, dry_run).await? {
            Some(state) => state,
            None => {
                self.check_name(cluster, request.inputs).await?;
                self.predict(cluster, request.inputs, None).await?
            }
        };
        state.outputs.remove("status");
        Ok(ObjectState { id: String::new(), ..state })
    }

    pub(super) async fn preview_update(
        &self,
        cluster: &Cluster,
        request: UpdateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let dry_run = async {
            let mut write =
                self.prepare_update(cluster, request.inputs, request.old, Purpose::Preview).await?;
            let ignored = self.ignored(request.ignore_changes, request.old, request.inputs);
            let result = self.send_update(&mut write, request.old, &ignored).await?;
            self.warn_of_stale_pods(cluster, &state::revealed(request.old.outputs), &result).await;
            Ok((result, write))
        };
        match self.dry_run(request.inputs, dry_run).await? {
            Some(state) => Ok(state),
            None => self.predict(cluster, request.inputs, Some(request.old)).await,
        }
    }

    /// `None` where the server cannot judge yet.
    async fn dry_run(
        &self,
        inputs: &Properties,
        dry_run: impl Future<Output = Result<(Json, Write<'_>), Refusal>>,
    ) -> ProviderResult<Option<ObjectState>> {
        if contains_unknown(inputs) {
            return Ok(None);
        }
        match dry_run.await {
            Ok((result, write)) => {
                let settled = self.readiness(&result, &write.options, Related::default()) == Readiness::Ready;
                let mut state = self.state(result, inputs, &Properties::new(), Some(&write.manager));
                state.outputs.retain(|key, _| settled || key != "status");
                Ok(Some(state))
            }
            Err(refusal) if self.may_pass(&refusal) => Ok(None),
            Err(refusal) => Err(self.refused(refusal)),
        }
    }

    /// Without a dry run, the schema still finds stray fields.
    async fn predict(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
        old: Option<Stored<'_>>,
    ) -> ProviderResult<ObjectState> {
        self.session.learn(&state::to_object(inputs), true);
        self.judge_strays(cluster, inputs, old).await?;
        Ok(echo(inputs))
    }

    fn name_to_take(&self, inputs: &Properties) -> Option<Id> {
        let object = state::to_object(inputs);
        let is_known = ["name", "namespace"].iter().all(|key| !state::is_unknown(&object["metadata"][key]));
        Some(Id::of(&object)).filter(|id| is_known && !id.name.is_empty() && !self.of.is_patch)
    }

    /// Dry runs leave nothing behind, so none of them meets the object of an earlier create.
    fn reserve_name(&self, inputs: &Properties) -> Result<(), Diagnostic> {
        let Some(id) = self.name_to_take(inputs).filter(|_| self.upsert().is_none()) else { return Ok(()) };
        let (kind, mut planned) = (&self.of.kind, self.session.planned.lock());
        let first =
            planned.entry((kind.group.clone(), kind.name.clone(), id.clone())).or_insert(self.urn.clone());
        if first == self.urn {
            return Ok(());
        }
        let message = format!("{} {id} is also declared by the resource `{}`", kind.name, first.name());
        Err(Diagnostic::error(codes::NOT_OURS, message)
            .remedy("remove one of the two, or give it another name"))
    }

    /// Without a dry run, a read still finds a name that is taken.
    async fn check_name(&self, cluster: &Cluster, inputs: &Properties) -> ProviderResult<()> {
        let Some(id) = self.name_to_take(inputs) else { return Ok(()) };
        let Ok(Some(resource)) = cluster.discovery.find_known(&self.of.kind).await else { return Ok(()) };
        let Ok(Some(live)) = cluster.get(&resource, &self.placed(id, &resource)).await else {
            return Ok(());
        };
        let is_free = is_leaving(&live) || self.makes_way(&live) || self.title_to(inputs, &live).is_some();
        if is_free { Ok(()) } else { Err(self.refused(Refusal::Exists(live))) }
    }

    /// Whether an earlier step of the real run could remove the cause of this refusal.
    fn may_pass(&self, refusal: &Refusal) -> bool {
        match refusal {
            Refusal::UnknownKind => self.of.kind.built_in().is_none(),
            Refusal::Leaving(_) | Refusal::NothingToPatch(_) => true,
            Refusal::Exists(live) => self.makes_way(live),
            Refusal::Impostor(_) | Refusal::Stray(_) => false,
            Refusal::Server(error) => {
                let taken = error.message.contains("already allocated");
                let unable = error.is_webhook_down() || error.message.contains("does not support dry run");
                // Previews are often run with rights to read only.
                error.is(403)
                    || self.lacks_neighbour(error)
                    || taken
                    || unable
                    || self.is_redefined() && error.conflicts().is_empty()
            }
        }
    }

    /// Asks what the update would make of the object, whoever holds its fields.
    pub(super) async fn trial(&self, cluster: &Cluster, request: DiffRequest<'_>) -> ProviderResult<Trial> {
        let dry_run = async {
            let mut write =
                self.prepare_update(cluster, request.inputs, request.old, Purpose::Question).await?;
            write.options.force = true;
            let ignored = self.ignored(request.ignore_changes, request.old, request.inputs);
            self.send_update(&mut write, request.old, &ignored).await
        };
        match dry_run.await {
            Ok(result) => Ok(Trial::Accepted(result)),
            // A guess must not stand in for a server that is only busy: it could replace what it would update.
            Err(Refusal::Server(error)) if error.transient || error.code.is_none() => Err(error.into()),
            Err(Refusal::Server(error)) => Ok(match immutable::complaints(&error) {
                none if none.is_empty() => Trial::Silent,
                fields => Trial::Immutable(fields),
            }),
            Err(_) => Ok(Trial::Silent),
        }
    }

    /// What the server would make of these inputs in a new object, with its defaults.
    pub(super) async fn as_new(&self, cluster: &Cluster, inputs: &Properties) -> Option<Json> {
        let mut write = self.prepare(cluster, inputs, Purpose::Question).await.ok()?;
        // Its own name is taken.
        write.object["metadata"]["generateName"] =
            remove(&mut write.object, "/metadata/name").unwrap_or("new".into());
        self.send(&mut write, Write::post).await.ok()
    }

    /// Makes sure, before an object is deleted to make way, that the server would accept its successor.
    pub(super) async fn rehearse_successor(
        &self,
        cluster: &Cluster,
        request: DiffRequest<'_>,
    ) -> ProviderResult<()> {
        let attempt = || self.try_successor(cluster, request);
        let verdict = if !self.session.is_preview {
            self.persevere(None, attempt).await
        } else {
            match attempt().await {
                Err(Refusal::Server(error))
                    if error.is(403) && !error.is_lack_of_rights() && !self.lacks_neighbour(&error) =>
                {
                    Err(error.into())
                }
                Err(refusal) if !self.may_pass(&refusal) => Err(self.refused(refusal)),
                _ => Ok(()),
            }
        };
        let kept = format!("{} is not deleted, as its replacement would be refused", request.old.id);
        verdict.map_err(|error| error.diagnostic.note(kept).into())
    }

    async fn try_successor(&self, cluster: &Cluster, request: DiffRequest<'_>) -> Result<(), Refusal> {
        let mut write = self.prepare(cluster, request.inputs, Purpose::Question).await?;
        successor::without_claims_of(&state::revealed(request.old.outputs), &mut write.object);
        let fits = || {
            successor::fits_in_place_of(
                &state::to_object(request.old.inputs),
                &state::to_object(request.inputs),
            )
        };
        match self.send(&mut write, Write::post).await {
            // Only storage minds the name, after validation and admission have had their say.
            Err(Refusal::Server(error)) if error.is_already_there() => {}
            // The quota comes last in admission, and counts the old object.
            Err(Refusal::Server(error)) if error.is_over_quota() && fits() => {}
            other => return other.map(drop),
        }
        let id = Id::of(&write.object);
        let live = if id.name.is_empty() { None } else { cluster.get(&write.resource, &id).await? };
        let is_in_the_way = |live: &Json| {
            self.is_impostor(request.old, live)
                && !is_leaving(live)
                && self.title_to(request.inputs, live).is_none()
        };
        live.filter(is_in_the_way).map_or(Ok(()), |live| Err(Refusal::Exists(live)))
    }
}
