//! Deletes the very object that the state knows, and never another of its name.

use plumb_core::Diagnostic;
use plumb_engine::provider::{DeleteRequest, ProviderResult, Stored};
use serde_json::{Value as Json, json};

use super::wait::{Progress, Tracker};
use super::{Found, Objects, write};
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::cluster::error::ApiError;
use crate::codes;
use crate::rules::annotations::Options;
use crate::rules::names::Id;
use crate::rules::state::{self, FIELD_MANAGER};
use crate::rules::{is_leaving, items, pods, text};

/// Nothing is made from these, so there are no dependents for the garbage collector to go through first.
const LEAVES: [&str; 7] =
    ["ConfigMap", "Secret", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

impl Objects<'_> {
    pub(super) async fn delete_and_wait(
        &self,
        cluster: &Cluster,
        request: DeleteRequest<'_>,
    ) -> ProviderResult<()> {
        let Some(resource) = cluster.discovery.find_in_any_version(&self.of.kind).await? else {
            return Ok(());
        };
        let id = self.placed(Id::parse(request.old.id)?, &resource);
        let options = Options::of(&state::revealed(request.old.inputs));
        let uid = state::revealed(request.old.outputs)["metadata"]["uid"].clone();
        let mut answer = self.send_delete(cluster, &resource, &id, &uid, &options).await;
        if answer.as_ref().is_err_and(|error| error.is(409)) {
            let Some(live) = cluster.get(&resource, &id).await? else { return Ok(()) };
            if self.is_impostor(request.old, &live) {
                self.session
                    .notice(self.urn, format!("{}, and is left alone", write::impostor(request.old.id)));
                return Ok(());
            }
            answer = self.send_delete(cluster, &resource, &id, &live["metadata"]["uid"], &options).await;
        }
        let remains = match answer {
            Err(error) if error.is_not_found() => return Ok(()),
            other => other?,
        };
        let may_skip =
            pods::has_pods(&remains) && !self.of.kind.is("Service") || self.of.kind.is("Namespace");
        if remains["kind"] == "Status" || options.skip_await && may_skip {
            return Ok(());
        }
        // Some kinds answer with the object although it is gone.
        if !is_leaving(&remains) && cluster.get(&resource, &id).await?.is_none() {
            return Ok(());
        }
        self.wait_until_gone(Tracker::new(
            cluster,
            &resource,
            remains,
            request.timeout.unwrap_or(options.timeout),
        ))
        .await
    }

    async fn send_delete(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        id: &Id,
        uid: &Json,
        options: &Options,
    ) -> Result<Json, ApiError> {
        let is_leaf = self.of.kind.built_in().is_some_and(|name| LEAVES.contains(&name));
        let propagation = options.propagation.unwrap_or(if is_leaf { "Background" } else { "Foreground" });
        let body = json!({ "propagationPolicy": propagation, "preconditions": { "uid": uid } });
        Ok(cluster.client.send(&Call::delete(resource.object_path(id), &body)).await?.body)
    }

    async fn wait_until_gone(&self, mut tracker: Tracker<'_>) -> ProviderResult<()> {
        let mut told = String::new();
        loop {
            let holders = holders(&tracker.live);
            if holders != told {
                self.session.status(self.urn, format!("waiting: {holders}"));
                told = holders;
            }
            match tracker.next(self.session).await {
                Progress::Present => {}
                Progress::Gone => return Ok(()),
                Progress::Over(when) => {
                    let message = format!(
                        "{} {} was still there {when}: {told}",
                        self.of.kind.name,
                        Id::of(&tracker.live)
                    );
                    let remedy = "see to the controller that should finish it, and run the command again";
                    return Err(Diagnostic::error(codes::NOT_GONE, message).remedy(remedy).into());
                }
            }
        }
    }

    /// Undoes a patch: an apply that names no field gives up all that its manager holds.
    pub(super) async fn release_fields(&self, cluster: &Cluster, old: Stored<'_>) -> ProviderResult<()> {
        let Some(manager) = state::string(old.outputs, FIELD_MANAGER) else { return Ok(()) };
        let Some(Found { resource, live }) = self.find(cluster, &Id::parse(old.id)?).await? else {
            return Ok(());
        };
        let id = Id::of(&live);
        let mut bare = id.bare_object(&resource.kind);
        // With a uid, the apply cannot create the object if it has just gone.
        bare["metadata"]["uid"] = live["metadata"]["uid"].clone();
        let call = Call::apply(resource.object_path(&id), &bare).query("fieldManager", manager);
        match cluster.client.send(&call).await {
            Err(error) if error.is(422) => Err(error.diagnostic().remedy(
                "the object cannot do without a field that only this patch holds: give it to another manager \
                 first, or set `retainOnDelete` on the patch",
            ).into()),
            Err(error) if !error.is_not_found() && !error.message.contains("uid mismatch") => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// What keeps an object that is being deleted.
fn holders(live: &Json) -> String {
    let finalizers = items(&live["metadata"]["finalizers"]).iter().map(|finalizer| match text(finalizer) {
        "foregroundDeletion" => "what it owns is being deleted".to_owned(),
        other => format!("the finalizer `{other}` holds it"),
    });
    let conditions = items(&live["status"]["conditions"]).iter();
    let remaining =
        conditions.filter(|found| found["status"] == "True" && text(&found["type"]).starts_with("Namespace"));
    let all: Vec<_> = finalizers.chain(remaining.map(|found| text(&found["message"]).into())).collect();
    if all.is_empty() { "it is being deleted".into() } else { all.join("; ") }
}
