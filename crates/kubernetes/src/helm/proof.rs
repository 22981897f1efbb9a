//! What must be shown of a release before it is forgotten, taken for the stack's, or uninstalled to make room.

use std::ops::RangeInclusive;

use futures::future::try_join_all;
use jiff::Timestamp;
use plumb_core::{Diagnostic, Properties};
use plumb_engine::provider::{ProviderResult, Stored};

use super::release::Releases;

use super::release_store::{OWNER_LABEL, Record, Store};
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::manifests::secrecy::Manifest;
use crate::rules::names::{Id, Kind};
use crate::rules::state::MARKED;
use crate::rules::{successor, text};

/// How many seconds may lie between Helm's stamp and the engine's. One machine makes both, one after the other.
const SLACK: i64 = 5;

impl Releases<'_> {
    /// Whether the cluster has the very release that the state knows.
    ///
    /// One that Pulumi made has no uid and bears no marker, and another cluster may well have the same chart. So
    /// its stored revision must have the same values too, and must date from the moment when the state was written.
    pub(super) async fn is_here(&self, old: Stored<'_>) -> Result<bool, Diagnostic> {
        let (store, outputs) = (self.store_at(old.id)?, Arguments(old.outputs));
        if let Some(marker) = outputs.text(MARKED) {
            return store.matches(&format!("{OWNER_LABEL}={marker}")).await;
        }
        if self.session.misses_its_objects().await {
            return Ok(false);
        }
        let status = outputs.nested("status");
        let Some(record) = store.at(status.number("revision")).await? else { return Ok(false) };
        let values = outputs.value("values").cloned().unwrap_or_else(|| Properties::new().into());
        let is_alike =
            ["chart", "version"].iter().all(|key| status.text(key) == record.metadata[key].as_str())
                && (outputs.flag("reuseValues") || values.same_content(&record.values.clone().into()));
        if !is_alike {
            return Ok(false);
        }
        let [created, modified] = self.session.past.times_of(self.urn, old.id);
        // A refresh moves `modified` on, but not `created`.
        let saved = [modified, created].into_iter().flatten();
        let ends: Vec<_> = saved.flat_map(seconds_before).map(|second| second.to_string()).collect();
        let finished_then = format!("version={},modifiedAt in ({})", record.revision(), ends.join(","));
        Ok(began_at(&record, modified)
            || (!ends.is_empty() && store.matches(&finished_then).await?)
            || store.at(Some(1.0)).await?.is_some_and(|first| began_at(&first, created)))
    }
}

/// The seconds in which Helm can have written a record, for a step that ended at `saved`.
fn seconds_before(saved: Timestamp) -> RangeInclusive<i64> {
    saved.as_second() - SLACK..=saved.as_second()
}

/// Whether a step that waited for nothing, and ended at `saved`, can have made the revision.
fn began_at(record: &Record, saved: Option<Timestamp>) -> bool {
    let began = text(&record.metadata["deployedAt"]).parse::<Timestamp>().ok();
    began.zip(saved).is_some_and(|(began, saved)| seconds_before(saved).contains(&began.as_second()))
}

impl Store<'_> {
    /// Helm looks only where the shell's `HELM_DRIVER` says, and takes any empty answer for "not found".
    pub(super) async fn confirm_absence(&self) -> ProviderResult<()> {
        let client = &self.session.destination()?.client;
        let selector = format!("owner=helm,name={},status notin (uninstalled,superseded)", self.id.name);
        for (kind, driver) in [("Secret", "secret"), ("ConfigMap", "configmap")] {
            let path =
                Resource::standard("v1", kind, &format!("{driver}s")).collection_path(Some(self.namespace()));
            let list = match client.send(&Call::names(path).query("labelSelector", &selector)).await {
                Err(error) if error.is_lack_of_rights() => continue,
                list => list?.body,
            };
            if !text(&list["kind"]).ends_with("List") {
                return Err(client.stranger().into());
            }
            if !list["items"][0].is_null() {
                let message =
                    format!("Helm does not find the release {}, although a {kind} holds it", self.id);
                let remedy = format!("set the provider's `helmReleaseSettings.driver` to `{driver}`");
                return Err(Diagnostic::error(codes::SETTING, message).remedy(remedy).into());
            }
        }
        Ok(())
    }

    /// Fails if validation or admission would refuse to create one of these objects once its namesake is gone.
    pub(super) async fn try_objects(&self, manifests: &[Manifest]) -> ProviderResult<()> {
        try_join_all(manifests.iter().map(|manifest| self.try_object(manifest))).await.map(drop)
    }

    async fn try_object(&self, manifest: &Manifest) -> ProviderResult<()> {
        let (cluster, mut object) = (self.session.destination()?, manifest.object.clone());
        // Its definition may come with the chart.
        let Some(resource) = cluster.discovery.find(&Kind::of(&object)).await? else { return Ok(()) };
        if let Some(found) = self.find(&object).await? {
            successor::without_claims_of(&found.live, &mut object);
        }
        let namespace = Id::of(&object).namespace.unwrap_or_else(|| self.namespace().into());
        let call = Call::post(resource.collection_path(Some(&namespace)), &object).query("dryRun", "All");
        match cluster.client.send(&call).await {
            Err(error) if error.is_lack_of_rights() && self.session.is_preview => Ok(()),
            // A quota still counts the old objects, and what is missing may be among the new ones.
            Err(error) if error.is_already_there() || error.is_over_quota() || error.lacks_neighbour() => {
                Ok(())
            }
            Err(error) => {
                self.session.events.hide_secrets_of(&manifest.properties());
                Err(error.diagnostic().into())
            }
            Ok(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_of_another_time_is_another_releases() {
        let metadata = json!({ "deployedAt": "2026-03-01T13:00:00+01:00" });
        let record = Record { metadata, values: json!({}), objects: Vec::new(), has_shed: false };
        let fits = |saved| began_at(&record, format!("2026-03-01T{saved}Z").parse().ok());
        let times = ["11:59:59", "12:00:00", "12:00:05", "12:00:06", "not on record"];
        assert_eq!(times.map(fits), [false, true, true, false, false]);
    }
}
