//! Deletes the very object that the state knows, and never another of its name.

use plumb_core::Diagnostic;
use plumb_engine::provider::{DeleteRequest, ProviderResult, Stored};
use serde_json::{Value as Json, json};

use super::wait::{Progress, Tracker};
use super::{Found, Objects, impostor};
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::codes;
use crate::helm::holders::RELEASE_MARK;
use crate::rules::annotations::{self, OWNER, Options};
use crate::rules::names::Id;
use crate::rules::state::{self, FIELD_MANAGER, MARKED, MARKER};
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
        let Some(live) = cluster.get(&resource, &id).await? else { return Ok(()) };
        if let Some(whose) = self.other_owner(request.old, &live) {
            self.session.notice(self.urn, format!("{whose}, and is left alone"));
            return Ok(());
        }
        let is_leaf = self.of.kind.built_in().is_some_and(|name| LEAVES.contains(&name));
        let propagation = options.propagation.unwrap_or(if is_leaf { "Background" } else { "Foreground" });
        let body =
            json!({ "propagationPolicy": propagation, "preconditions": { "uid": live["metadata"]["uid"] } });
        let call = Call::delete(resource.object_path(&id), &body);
        let Some(remains) = cluster.ask_about(&resource, &id, &call).await? else { return Ok(()) };
        if remains["kind"] == "Status" && remains["status"] == "Success" {
            return Ok(());
        }
        if remains["metadata"]["uid"] != live["metadata"]["uid"] {
            return Err(cluster.client.stranger().into());
        }
        let may_skip =
            pods::has_pods(&remains) && !self.of.kind.is("Service") || self.of.kind.is("Namespace");
        if options.skip_await && may_skip {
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

    fn other_owner(&self, old: Stored<'_>, live: &Json) -> Option<String> {
        if self.is_impostor(old, live) {
            return Some(impostor(old.id).to_string());
        }
        let marker = annotations::get(live, OWNER);
        let is_anothers = |marked: &str| {
            marker.is_some_and(|it| it != marked && Some(it) != state::string(old.inputs, MARKER))
        };
        let holder = if let Some(release) = marker.and_then(|marker| marker.strip_prefix(RELEASE_MARK)) {
            format!("the release {release}")
        } else {
            state::string(old.outputs, MARKED).filter(|marked| is_anothers(marked))?;
            "a resource that has adopted it".into()
        };
        Some(format!("{} now belongs to {holder}", old.id))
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
        match cluster.ask_about(&resource, &id, &call).await {
            Err(error) if error.is(422) => Err(error.diagnostic().remedy(
                "the object cannot do without a field that only this patch holds: give it to another manager \
                 first, or set `retainOnDelete` on the patch",
            ).into()),
            Err(error) if !error.message.contains("uid mismatch") => Err(error.into()),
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
