//! The life of one Kubernetes object.

mod delete;
mod explain;
mod preview;
mod refusal;
mod render;
mod stale;
mod strays;
mod wait;
mod write;

use async_trait::async_trait;
use plumb_core::diff::Diff;
use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Properties, PropertyPath, Urn, Value};
use plumb_engine::provider::{
    CheckRequest, Checked, CreateRequest, DeleteRequest, DiffRequest, ObjectState, ProviderResult,
    ReadRequest, Search, Stored, UpdateRequest,
};
use serde_json::Value as Json;

pub use self::explain::Explainer;
pub use self::preview::echo;
pub use self::refusal::impostor;
pub use self::wait::not_ready;
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::codes;
use crate::provider::Lifecycle;
use crate::rules::annotations::{self, HELM_HOOK, OWNER, Options};
use crate::rules::diff::{Comparison, Evidence, Trial};
use crate::rules::names::{Id, Type};
use crate::rules::readiness::{self, Readiness, Related};
use crate::rules::state::{self, FIELD_MANAGER, INITIAL_VERSION, MARKED, MARKER};
use crate::rules::{drift, ignore, inputs, managers};
use crate::session::{Reach, Session, Target};

pub struct Objects<'a> {
    session: &'a Session,
    urn: &'a Urn,
    of: Type,
}

/// An object as it is now, with the way to it.
struct Found {
    resource: Resource,
    live: Json,
}

impl<'a> Objects<'a> {
    pub fn new(session: &'a Session, urn: &'a Urn, inputs: &Properties) -> Result<Self, Diagnostic> {
        Ok(Self { session, urn, of: Type::of(urn, inputs)? })
    }

    async fn reach(&self, old: Stored<'_>) -> ProviderResult<Reach<'a>> {
        let is_here = async {
            let found = self.find(self.session.destination()?, &Id::parse(old.id)?).await?;
            Ok(found.is_some_and(|found| found.live["metadata"]["uid"].as_str() == state::uid(old.outputs)))
        };
        self.session.reach(old.outputs, is_here).await
    }

    async fn find(&self, cluster: &Cluster, id: &Id) -> ProviderResult<Option<Found>> {
        let Some(resource) = cluster.discovery.find_in_any_version(&self.of.kind).await? else {
            return Ok(None);
        };
        let live = cluster.get(&resource, &self.placed(id.clone(), &resource)).await?;
        Ok(live.map(|live| Found { resource, live }))
    }

    /// `id` with a namespace if, and only if, the kind has them.
    fn placed(&self, id: Id, resource: &Resource) -> Id {
        let default = || self.session.default_namespace().unwrap_or("default").to_owned();
        Id { namespace: resource.namespaced.then(|| id.namespace.unwrap_or_else(default)), name: id.name }
    }

    fn manager(&self, options: &Options, inputs: &Properties, old_outputs: &Properties) -> String {
        // A patch has no marker. Its manager must be the same after a crash, and differ from its replacement's.
        let patch = || format!("{} {}", self.urn, Id::of(&state::revealed(inputs)));
        managers::choose(options, old_outputs, &state::string(inputs, MARKER).map_or_else(patch, Into::into))
    }

    fn ignored(&self, paths: &[String], old: Stored<'_>, inputs: &Properties) -> Vec<PropertyPath> {
        ignore::paths(&self.of.kind, paths, [old.inputs, inputs])
    }

    /// `manager` is `None` for an object that this resource has never written.
    fn state(
        &self,
        live: Json,
        inputs: &Properties,
        old_outputs: &Properties,
        manager: Option<&str>,
    ) -> ObjectState {
        let id = Id::of(&live);
        let written = annotations::get(&live, OWNER).filter(|it| Some(*it) == state::string(inputs, MARKER));
        let marked = written.map(Value::from).or_else(|| old_outputs.get(MARKED).cloned());
        let mut outputs = state::to_outputs(live, inputs);
        outputs.extend(marked.map(|marker| (MARKED.into(), marker)));
        let initial = old_outputs.get(INITIAL_VERSION).cloned();
        outputs.insert(INITIAL_VERSION.into(), initial.unwrap_or_else(|| self.of.kind.api_version().into()));
        outputs.extend(manager.map(|manager| (FIELD_MANAGER.into(), manager.into())));
        self.session.record_cluster(&id, old_outputs, &mut outputs);
        ObjectState { id: id.to_string(), outputs, ..ObjectState::default() }
    }

    fn readiness(&self, live: &Json, options: &Options, around: Related) -> Readiness {
        readiness::assess(live, options, around, self.session.settings.await_all)
    }

    /// Whether the object in the state is gone, and `live` is somebody else's.
    fn is_impostor(&self, old: Stored<'_>, live: &Json) -> bool {
        let stored = state::revealed(old.outputs);
        !self.of.is_patch && !stored["metadata"]["uid"].is_null() && state::is_impostor(&stored, live)
    }

    fn refreshed(&self, known: Stored<'_>, live: Json) -> ObjectState {
        let inputs = if known.inputs.is_empty() {
            state::to_secret_properties(state::importable(&live), known.outputs)
        } else {
            let given = state::to_object(known.inputs);
            let followed = drift::refreshed_inputs(&given, &state::to_object(known.outputs), &live);
            let mut inputs = known.inputs.clone();
            if followed != given {
                inputs.retain(|key, _| key.starts_with("__"));
                inputs.extend(state::to_secret_properties(followed, known.inputs));
            }
            inputs
        };
        let manager = state::string(known.outputs, FIELD_MANAGER);
        let state = self.state(live, &inputs, known.outputs, manager);
        ObjectState { inputs: Some(inputs), ..state }
    }

    /// `cluster` is `None` if it cannot be asked.
    async fn compare(&self, cluster: Option<&Cluster>, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let (settings, comparison) = (&self.session.settings, Comparison::new(request, &self.of));
        let mutable =
            if self.of.kind.is("Secret") { settings.mutable_secrets } else { settings.mutable_config_maps };
        let home = request.old.id.split_once('/').map(|(namespace, _)| namespace);
        let is_home =
            |going: &Json| going["kind"] == "Namespace" && going["metadata"]["name"].as_str() == home;
        let homeless = self.session.going.lock().values().any(is_home);
        let mut evidence = Evidence { trial: Trial::Silent, as_new: None, mutable, homeless };
        let cluster = cluster.filter(|_| !contains_unknown(request.inputs));
        if let Some(cluster) = cluster.filter(|_| comparison.wants_trial()) {
            evidence.trial = self.trial(cluster, request).await?;
            if comparison.wants_defaults() {
                evidence.as_new = self.as_new(cluster, request.inputs).await;
            }
        }
        let mut diff = comparison.decide(&evidence);
        if let Some(cluster) = cluster
            && self.is_unready_job(cluster, request).await?
        {
            diff.replace_keys.push("status".into());
        }
        diff.changed = Some(diff.has_changes() || diff.replaces() || settings.always_render);
        Ok(diff)
    }

    /// In a cluster that may be the wrong one, an object may stay as it is, and that is all.
    async fn compare_in_doubt(&self, doubt: Diagnostic, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let cluster = self.session.destination()?;
        let has_namesake = self.find(cluster, &Id::parse(request.old.id)?).await?.is_some();
        let diff = self.compare(Some(cluster), request).await?;
        if has_namesake || diff.has_changes() {
            return Err(doubt.into());
        }
        self.session.report_once(doubt.with_severity(plumb_core::Severity::Warning));
        Ok(diff)
    }

    /// With `pulumi.com/replaceUnready`, a Job that has not completed runs again.
    async fn is_unready_job(&self, cluster: &Cluster, request: DiffRequest<'_>) -> ProviderResult<bool> {
        if !self.of.kind.is("Job") || !Options::of(&state::revealed(request.inputs)).replace_unready {
            return Ok(false);
        }
        let found = self.find(cluster, &Id::parse(request.old.id)?).await?;
        Ok(found.is_some_and(|job| readiness::because(&job.live, "Complete", "True").is_none()))
    }

    /// The object that a create with these inputs made, if it got that far.
    async fn find_marked(
        &self,
        cluster: &Cluster,
        wanted: &Json,
        marker: &str,
    ) -> ProviderResult<Option<Json>> {
        let is_ours = |live: &Json| annotations::get(live, OWNER) == Some(marker);
        let id = Id::of(wanted);
        if !id.name.is_empty() {
            return Ok(self.find(cluster, &id).await?.map(|found| found.live).filter(is_ours));
        }
        let Some(resource) = cluster.discovery.find_in_any_version(&self.of.kind).await? else {
            return Ok(None);
        };
        let path = resource.collection_path(self.placed(id, &resource).namespace.as_deref());
        let list = cluster.client.send(&Call::get(path)).await?.body;
        let all = list["items"].as_array().ok_or_else(|| cluster.client.stranger())?;
        let Some(ours) = all.iter().find(|item| is_ours(item)) else { return Ok(None) };
        Ok(cluster.get(&resource, &Id::of(ours)).await?)
    }
}

#[async_trait]
impl Lifecycle for Objects<'_> {
    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let Session { settings, target, .. } = self.session;
        let namespaced = self.session.is_namespaced(&self.of.kind).await?.unwrap_or(true);
        let before = state::revealed(request.old_inputs);
        let metadata = request.inputs.get("metadata").filter(|metadata| !metadata.is_null());
        let names_none =
            metadata.is_none_or(|it| it.as_object().is_some_and(|it| !inputs::has(it, "namespace")));
        let namespace = match before["metadata"]["namespace"].as_str() {
            _ if !namespaced || !names_none => None,
            None => self.session.namespace_for(self.urn),
            kept => self.session.namespace_keeping(kept),
        };
        namespace.inspect(|namespace| self.session.explain_namespace(namespace));
        let mut checked = inputs::check(request, &self.of, namespace);
        if self.session.is_before(4, 30) {
            // Until then, no null reached the cluster.
            checked.inputs.values_mut().for_each(|value| {
                value.rewrite(&mut |value| {
                    if let Value::Object(fields) = value {
                        fields.retain(|_, field| !field.is_null());
                    }
                });
            });
        }
        let object = state::to_object(&checked.inputs);
        self.session.learn(&object, false);
        if self.of.is_patch && !settings.server_side_apply {
            let failure = Diagnostic::error(codes::SETTING, "a patch needs server-side apply");
            checked
                .failures
                .push(failure.remedy("remove `enableServerSideApply` from the provider's settings"));
        }
        if matches!(target, Target::Folder(_)) {
            checked.failures.extend(render::unnamed(&object));
        } else if annotations::get(&object, HELM_HOOK).is_some()
            && request.old_inputs.is_empty()
            && !settings.quiet_hooks
        {
            let message =
                "this Helm hook is deployed as an ordinary object; only a `helm.v3.Release` runs hooks";
            self.session.notice(self.urn, message);
        }
        Ok(checked)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        match self.reach(request.old).await {
            Ok(Reach::In(cluster)) => self.compare(Some(cluster), request).await,
            Ok(_) => self.compare(None, request).await,
            Err(error) if error.diagnostic.code == codes::UNPROVED_CLUSTER => {
                self.compare_in_doubt(error.diagnostic, request).await
            }
            Err(error) => Err(error),
        }
    }

    async fn rehearse(&self, request: DiffRequest<'_>) -> ProviderResult<()> {
        let old = state::revealed(request.old.outputs);
        let identity = Id::of(&old).bare_object(&self.of.kind);
        self.session.going.lock().extend(state::uid(request.old.outputs).map(|uid| (uid.into(), identity)));
        match self.session.target {
            _ if self.of.is_patch || contains_unknown(request.inputs) => Ok(()),
            Target::Folder(_) | Target::Unknown => Ok(()),
            _ => self.rehearse_successor(self.session.destination()?, request).await,
        }
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        match &self.session.target {
            Target::Folder(folder) => self.render(folder, request.inputs, request.preview),
            _ if request.preview => self.preview_create(request).await,
            _ => self.create_and_wait(self.session.destination()?, request).await,
        }
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let known = request.known;
        let cluster = match self.reach(known).await? {
            Reach::In(cluster) => cluster,
            Reach::Skip => return Ok(Some(unread(known))),
            Reach::Forget => return Ok(None),
        };
        let Some(Found { live, .. }) = self.find(cluster, &Id::parse(known.id)?).await? else {
            return Ok(None);
        };
        // What a `.get()` reads goes by its name.
        if self.is_impostor(known, &live) && !self.session.past.only_reads(self.urn) {
            self.session.notice(self.urn, format!("{}: it is not ours", impostor(known.id)));
            return Ok(None);
        }
        let is_unfinished =
            known.outputs.contains_key(wait::UNFINISHED) || self.session.past.was_unready(self.urn);
        let lack = if is_unfinished { self.lack(cluster, &live, known.inputs).await } else { None };
        let state = self.refreshed(known, live);
        match lack {
            None => Ok(Some(state)),
            Some(lack) => Err(not_ready(state, format!("it is still not ready: {lack}"), Vec::new())),
        }
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        match (&self.session.target, self.reach(request.old).await?) {
            (Target::Folder(folder), _) => {
                let state = self.render(folder, request.inputs, request.preview)?;
                self.remove_renamed_file(folder, request).map(|()| state)
            }
            (_, Reach::In(cluster)) if request.preview => self.preview_update(cluster, request).await,
            (_, Reach::In(cluster)) => self.update_and_wait(cluster, request).await,
            (Target::Unknown, _) => Ok(preview::echo(request.inputs)),
            _ => Err(out_of_reach().into()),
        }
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        match (&self.session.target, self.reach(request.old).await?) {
            (Target::Folder(folder), _) => render::remove(folder, request.old.inputs),
            (_, Reach::In(cluster)) if self.of.is_patch => self.release_fields(cluster, request.old).await,
            (_, Reach::In(cluster)) => self.delete_and_wait(cluster, request).await,
            (_, Reach::Forget) => Ok(()),
            (_, Reach::Skip) => Err(out_of_reach().into()),
        }
    }

    async fn search(&self, inputs: &Properties) -> ProviderResult<Search> {
        // To apply a patch or write a file a second time does no harm.
        if self.of.is_patch || matches!(self.session.target, Target::Folder(_)) {
            return Ok(Search::Absent);
        }
        let Some(marker) = state::string(inputs, MARKER) else { return Ok(Search::CannotTell) };
        let wanted = state::to_object(inputs);
        let Some(live) = self.find_marked(self.session.destination()?, &wanted, marker).await? else {
            return Ok(Search::Absent);
        };
        let (options, none) = (Options::of(&wanted), Properties::new());
        let readiness = self.readiness(&live, &options, Related::default());
        let state = self.state(live, inputs, &none, Some(&self.manager(&options, inputs, &none)));
        match readiness {
            Readiness::Ready => Ok(Search::Found(state)),
            Readiness::Waiting(why) | Readiness::Failed(why) => {
                Err(not_ready(state, format!("it is not ready: {why}"), Vec::new()))
            }
        }
    }
}

/// An object as the state has it, for when it cannot be read.
pub fn unread(known: Stored<'_>) -> ObjectState {
    ObjectState { id: known.id.into(), outputs: known.outputs.clone(), ..ObjectState::default() }
}

pub fn out_of_reach() -> Diagnostic {
    Diagnostic::error(codes::UNREACHABLE, "the cluster that holds this resource is out of reach").remedy(
        "restore access to it; if it is gone for good, run `PULUMI_K8S_DELETE_UNREACHABLE=true plumb refresh`",
    )
}
