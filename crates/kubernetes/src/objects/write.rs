//! Creates and updates, by server-side apply.

use std::time::Duration;

use plumb_core::{Diagnostic, Properties};
use plumb_engine::ProviderError;
use plumb_engine::provider::{CreateRequest, ObjectState, ProviderResult, Stored, UpdateRequest};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};

use super::Objects;
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::cluster::error::ApiError;
use crate::codes;
use crate::rules::annotations::{self, OWNER, Options};
use crate::rules::names::Id;
use crate::rules::state::{self, FIELD_MANAGER, MARKER};
use crate::rules::{is_leaving, managers, remove, text};

/// How long a write waits for a namespace or definition that the program makes without saying so in `dependsOn`.
const NEIGHBOUR_PATIENCE: Duration = Duration::from_secs(20);
/// How long it waits for pods: a webhook's to start, or those of the object that had its name to end.
const POD_PATIENCE: Duration = Duration::from_secs(180);
/// A changed definition reaches each API server a moment after it is stored.
const DEFINITION_LAG: Duration = Duration::from_secs(3);

/// One object, ready to be sent.
pub struct Write<'a> {
    pub cluster: &'a Cluster,
    pub resource: Resource,
    pub object: Json,
    pub options: Options,
    pub manager: String,
    pub dry_run: bool,
}

impl Write<'_> {
    fn strict(&self, call: Call, manager: &str) -> Call {
        call.query("fieldManager", manager).query("fieldValidation", "Strict").query_if(
            self.dry_run,
            "dryRun",
            "All",
        )
    }

    pub fn apply(&self, object: &Json, force: bool) -> Call {
        let path = self.resource.object_path(&Id::of(object));
        self.strict(Call::apply(path, object), &self.manager).query_if(force, "force", "true")
    }

    /// An apply that cannot touch an existing object. No object has this version, and a create ignores it.
    pub fn apply_if_absent(&self) -> Call {
        let mut object = self.object.clone();
        object["metadata"]["resourceVersion"] = "1".into();
        self.apply(&object, false)
    }

    fn post(&self) -> Call {
        let path = self.resource.collection_path(Id::of(&self.object).namespace.as_deref());
        self.strict(Call::post(path, &self.object), managers::CREATOR)
    }
}

/// Why a write did not happen.
pub enum Refusal {
    Server(ApiError),
    UnknownKind,
    /// The object to create is there already, and is not ours.
    Exists(Id),
    /// An object of the name to create is still being deleted.
    Leaving(Id),
    /// The object to patch is not there.
    NothingToPatch(Id),
    /// The object in the state is gone, and another has its name.
    Impostor(Id),
}

impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Self {
        Self::Server(error)
    }
}

impl Objects<'_> {
    pub(super) async fn prepare<'c>(
        &self,
        cluster: &'c Cluster,
        inputs: &Properties,
        old: Option<Stored<'_>>,
        dry_run: bool,
    ) -> Result<Write<'c>, Refusal> {
        let resource = cluster.discovery.find(&self.of.kind).await?.ok_or(Refusal::UnknownKind)?;
        let mut object = state::to_object(inputs);
        let id = self
            .placed(old.and_then(|old| Id::parse(old.id).ok()).unwrap_or_else(|| Id::of(&object)), &resource);
        for (key, value) in
            [("name", Some(id.name).filter(|name| !name.is_empty())), ("namespace", id.namespace)]
        {
            remove(&mut object, &format!("/metadata/{key}"));
            value.inspect(|value| object["metadata"][key] = value.as_str().into());
        }
        if let Some(marker) = state::string(inputs, MARKER) {
            object["metadata"]["annotations"][OWNER] = marker.into();
        }
        let options = Options::of(&object);
        let manager = self.manager(&options, inputs, old.map_or(&Properties::new(), |old| old.outputs));
        Ok(Write { cluster, resource, object, options, manager, dry_run })
    }

    pub(super) async fn create_and_wait(
        &self,
        cluster: &Cluster,
        request: CreateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let attempt = || async {
            let write = self.prepare(cluster, request.inputs, None, false).await?;
            Ok((self.send_create(&write).await?, write))
        };
        let (live, write) = self.persevere(cluster, request.inputs, request.timeout, attempt).await?;
        let finish = |live| self.state(live, request.inputs, &Properties::new(), Some(&write.manager));
        self.wait(&write, live, request.timeout, true, finish).await
    }

    pub(super) async fn update_and_wait(
        &self,
        cluster: &Cluster,
        request: UpdateRequest<'_>,
    ) -> ProviderResult<ObjectState> {
        let attempt = || async {
            let mut write = self.prepare(cluster, request.inputs, Some(request.old), false).await?;
            Ok((self.send_update(&mut write, request.old, request.ignore_changes).await?, write))
        };
        let (live, write) = self.persevere(cluster, request.inputs, request.timeout, attempt).await?;
        let before = state::revealed(request.old.outputs);
        self.warn_of_stale_pods(&before, &live);
        // Pods that a Service had already are not this update's doing, and what mends them may depend on it.
        let new_endpoints = before["spec"]["selector"] != live["spec"]["selector"]
            || request.old.outputs.contains_key(super::wait::UNFINISHED);
        let finish = |live| self.state(live, request.inputs, request.old.outputs, Some(&write.manager));
        self.wait(&write, live, request.timeout, new_endpoints, finish).await
    }

    pub(super) async fn send_create(&self, write: &Write<'_>) -> Result<Json, Refusal> {
        let (settings, id) = (&self.session.settings, Id::of(&write.object));
        let by_apply = settings.server_side_apply && write.resource.patchable && !id.name.is_empty();
        if self.of.is_patch {
            if write.cluster.get(&write.resource, &id).await?.is_none() {
                return Err(Refusal::NothingToPatch(id));
            }
            return Ok(self.send_apply(write).await?);
        }
        if settings.upsert && by_apply {
            if write.cluster.get(&write.resource, &id).await?.as_ref().is_some_and(is_leaving) {
                return Err(Refusal::Leaving(id));
            }
            return Ok(self.send_apply(write).await?);
        }
        let call = if by_apply { write.apply_if_absent() } else { write.post() };
        match self.claim_name(write, &call, &id).await {
            // What held the name went between the refusal and the look at it.
            Err(Refusal::Server(error)) if error.is(409) && !id.name.is_empty() => {
                self.claim_name(write, &call, &id).await
            }
            other => other,
        }
    }

    /// Sends a create, and if the name is taken, finds out by what.
    async fn claim_name(&self, write: &Write<'_>, call: &Call, id: &Id) -> Result<Json, Refusal> {
        let error = match self.send(write, call).await {
            Err(error) if error.is(409) && !id.name.is_empty() => error,
            other => return Ok(other?),
        };
        match write.cluster.get(&write.resource, id).await.map_err(|also| also.after(error.in_doubt))? {
            Some(live) if is_leaving(&live) => Err(Refusal::Leaving(id.clone())),
            // It is ours if an earlier attempt arrived and only its answer was lost.
            Some(live) if annotations::get(&live, OWNER) == annotations::get(&write.object, OWNER) => {
                Ok(live)
            }
            Some(_) => Err(Refusal::Exists(id.clone())),
            None => Err(error.into()),
        }
    }

    pub(super) async fn send_update(
        &self,
        write: &mut Write<'_>,
        old: Stored<'_>,
        ignored: &[String],
    ) -> Result<Json, Refusal> {
        let id = Id::of(&write.object);
        let Some(live) = write.cluster.get(&write.resource, &id).await? else {
            if !write.dry_run && !self.of.is_patch {
                self.session
                    .notice(self.urn, format!("{id} was deleted outside this stack, and is made again"));
            }
            return self.send_create(write).await;
        };
        if self.is_impostor(old, &live) {
            return Err(Refusal::Impostor(id));
        }
        managers::keep_ignored(&mut write.object, &live, ignored);
        let former = state::string(old.outputs, FIELD_MANAGER);
        let inherited = managers::succession(&live, &write.manager, former, !self.of.is_patch);
        if let Some(entries) = inherited.filter(|_| !write.dry_run) {
            let version = &live["metadata"]["resourceVersion"];
            let patch = json!({ "metadata": { "resourceVersion": version, "managedFields": entries } });
            write.cluster.client.send(&Call::merge(write.resource.object_path(&id), &patch)).await?;
        }
        write.options.force |= write.dry_run && former.is_some_and(|former| former != write.manager);
        Ok(self.send_apply(write).await?)
    }

    /// Takes contested fields by force only if told to, or if all their holders give way.
    async fn send_apply(&self, write: &Write<'_>) -> Result<Json, ApiError> {
        let settings = &self.session.settings;
        let force = write.options.force || settings.patch_force || !settings.server_side_apply;
        let error = match self.send(write, &write.apply(&write.object, force)).await {
            Err(error) => error,
            applied => return applied,
        };
        let conflicts = error.conflicts();
        let yields = |(field, manager): &(&str, &str)| managers::yields(manager) || field.ends_with(OWNER);
        if self.of.is_patch || conflicts.is_empty() || !conflicts.iter().all(yields) {
            return Err(error);
        }
        for (field, manager) in
            conflicts.iter().filter(|(_, manager)| managers::is_kubectl(manager) && !write.dry_run)
        {
            self.session
                .notice(self.urn, format!("`{field}` was last set by `{manager}`, and is taken over"));
        }
        self.send(write, &write.apply(&write.object, true)).await
    }

    async fn send(&self, write: &Write<'_>, call: &Call) -> Result<Json, ApiError> {
        let reply = write.cluster.client.send(call).await?;
        let quiet =
            |warning: &String| self.session.settings.quiet_deprecations && warning.contains("deprecated");
        for warning in reply.warnings.into_iter().filter(|warning| !quiet(warning)) {
            self.session.notice(self.urn, warning);
        }
        self.session.learn(&write.object, true);
        Ok(reply.body)
    }

    /// Repeats `attempt` while it fails for want of something that may be on its way.
    async fn persevere<T, F: Future<Output = Result<T, Refusal>>>(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
        timeout: Option<Duration>,
        attempt: impl Fn() -> F,
    ) -> ProviderResult<T> {
        let (start, mut in_doubt) = (Instant::now(), false);
        loop {
            let refusal = match attempt().await {
                Ok(done) => return Ok(done),
                Err(Refusal::Server(error)) => {
                    in_doubt |= error.in_doubt;
                    Refusal::Server(error.after(in_doubt))
                }
                Err(refusal) => refusal,
            };
            let patience = self.patience(&refusal).min(timeout.unwrap_or(Duration::MAX));
            if start.elapsed() >= patience || self.session.stop.is_cancelled() {
                return Err(self.explain_refusal(cluster, inputs, refusal).await);
            }
            self.session.status(self.urn, format!("trying again: {}", self.refused(refusal).diagnostic));
            sleep((start.elapsed() / 2).clamp(Duration::from_millis(100), Duration::from_secs(2))).await;
        }
    }

    fn patience(&self, refusal: &Refusal) -> Duration {
        let redefined =
            || self.session.definition(&self.of.kind).is_some_and(|found| found.changed.is_some());
        match refusal {
            Refusal::UnknownKind if self.of.kind.built_in().is_none() => NEIGHBOUR_PATIENCE,
            Refusal::Leaving(_) => POD_PATIENCE,
            Refusal::NothingToPatch(_) => NEIGHBOUR_PATIENCE,
            Refusal::Server(error) if error.is_webhook_down() => POD_PATIENCE,
            Refusal::Server(error) if lacks_neighbour(error) => NEIGHBOUR_PATIENCE,
            // The object changed between our read and our write.
            Refusal::Server(error) if error.is(409) && error.conflicts().is_empty() => NEIGHBOUR_PATIENCE,
            Refusal::Server(error) if error.is_stray_field() && redefined() => DEFINITION_LAG,
            _ => Duration::ZERO,
        }
    }

    /// The server names one stray field, and no remedy. Its schema gives all of them, and where they belong.
    pub(super) async fn explain_refusal(
        &self,
        cluster: &Cluster,
        inputs: &Properties,
        refusal: Refusal,
    ) -> ProviderError {
        if matches!(&refusal, Refusal::Server(error) if error.is_stray_field())
            && let Some(explained) = self.stray_fields(cluster, inputs).await
        {
            return explained.into();
        }
        self.refused(refusal)
    }

    pub(super) async fn stray_fields(&self, cluster: &Cluster, inputs: &Properties) -> Option<Diagnostic> {
        let shapes = match self.session.definition(&self.of.kind).and_then(|found| found.changed) {
            Some(changed) => changed,
            None => cluster.discovery.shapes(&self.of.kind).await.ok()?,
        };
        shapes.stray_fields(&self.of.kind, inputs)
    }

    fn refused(&self, refusal: Refusal) -> ProviderError {
        let kind = &self.of.kind;
        let diagnostic = match refusal {
            Refusal::Server(error) if error.conflicts().is_empty() => return error.into(),
            Refusal::Server(error) => conflict(&error),
            Refusal::UnknownKind => {
                Diagnostic::error(codes::UNKNOWN_KIND, format!("the cluster does not serve {kind}"))
                    .remedy("check `kubectl api-resources`; a custom resource must depend on its definition")
            }
            Refusal::Exists(id) => {
                Diagnostic::error(codes::NOT_OURS, format!("{} {id} already exists", kind.name)).remedy(
                    format!(
                        "to manage it, give the resource the option `import: \"{id}\"`; or use another name"
                    ),
                )
            }
            Refusal::NothingToPatch(id) => {
                Diagnostic::error(codes::REFUSED, format!("there is no {} {id} to patch", kind.name))
                    .remedy("check its name and namespace, and make the patch depend on what creates it")
            }
            Refusal::Leaving(id) => Diagnostic::error(
                codes::NOT_GONE,
                format!("an earlier {} {id} is still being deleted", kind.name),
            )
            .remedy("see to its finalizers, and run the command again"),
            Refusal::Impostor(id) => impostor(&id.to_string()),
        };
        diagnostic.into()
    }

    pub(super) fn warn_of_stale_pods(&self, before: &Json, after: &Json) {
        let holds_settings = self.of.kind.is("ConfigMap") || self.of.kind.is("Secret");
        if holds_settings && ["data", "binaryData"].iter().any(|key| before[key] != after[key]) {
            let message = format!(
                "this {} changes in place, and pods that use it are not restarted",
                self.of.kind.name
            );
            let namespace = text(&after["metadata"]["namespace"]);
            let remedy = format!(
                "if they read it only at start, run `kubectl rollout restart -n {namespace} deployment/NAME`"
            );
            self.session
                .events
                .report(Diagnostic::warning(codes::PODS_NOT_RESTARTED, message).on(self.urn).remedy(remedy));
        }
    }
}

/// The namespace, or something that admission looks up, such as a pod's service account, is not there.
pub fn lacks_neighbour(error: &ApiError) -> bool {
    let words = ["not found", "was found", "status unknown for quota"];
    error.is_not_found() || error.is(403) && words.iter().any(|words| error.message.contains(words))
}

pub fn impostor(id: &str) -> Diagnostic {
    Diagnostic::error(codes::NOT_OURS, format!("{id} is another object than the one in the state"))
        .remedy("make sure that the kubeconfig leads to the right cluster, and run `plumb refresh`")
}

fn conflict(error: &ApiError) -> Diagnostic {
    let held = error
        .conflicts()
        .into_iter()
        .map(|(field, manager)| format!("`{field}` belongs to the field manager `{manager}`"));
    Diagnostic::error(codes::CONFLICT, format!("conflict: {}", held.collect::<Vec<_>>().join("; "))).remedy(
        "remove the field from the program or list it in `ignoreChanges`; to take it over, set the annotation \
         `pulumi.com/patchForce: \"true\"`",
    )
}
