//! Who holds an object, so that it can pass between a release and other resources without being deleted.
//!
//! The new holder writes its name on the object before anything else happens, and a delete looks there first.
//! A run that is cut short between the two thus loses nothing.

use std::collections::HashSet;

use futures::future::try_join_all;
use parking_lot::Mutex;
use plumb_core::Diagnostic;
use plumb_engine::provider::{ProviderResult, Stored};
use serde_json::{Value as Json, json};

use super::release_store::{Record, Store};
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::codes;
use crate::rules::annotations::{self, OWNER};
use crate::rules::names::{Id, Kind};
use crate::rules::state;

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// How the marker of an object starts that a release has taken over.
pub const RELEASE_MARK: &str = "release:";

/// The release that Helm takes an object to belong to.
fn release_of(live: &Json) -> Option<Id> {
    let namespace = annotations::get(live, RELEASE_NAMESPACE).map(Into::into);
    Some(Id { namespace, name: annotations::get(live, RELEASE_NAME)?.into() })
}

/// Whether the object is a resource of its own, in this stack or another.
pub(super) fn is_resource(live: &Json) -> bool {
    annotations::get(live, OWNER).is_some_and(|marker| !marker.starts_with(RELEASE_MARK))
}

/// An object in any version of its API.
type Key = (String, String, Id);

fn key(object: &Json, id: Id) -> Key {
    let Kind { group, name, .. } = Kind::of(object);
    (group, name, id)
}

/// What this run has seen the program ask for.
#[derive(Default)]
pub struct Wanted {
    releases: Mutex<HashSet<Id>>,
    by_releases: Mutex<HashSet<Key>>,
    by_components: Mutex<HashSet<Key>>,
}

impl Wanted {
    pub(super) fn add_release(&self, id: Id) {
        self.releases.lock().insert(id);
    }

    /// `namespace` is where the object goes if it names none.
    pub fn add_child(&self, object: &Json, namespace: &str) {
        let id = Id::of(object);
        // Its kind may have no namespaces, whatever the manifest says.
        let places = [Some(id.namespace.unwrap_or_else(|| namespace.into())), None];
        let keys = places.map(|namespace| key(object, Id { namespace, name: id.name.clone() }));
        self.by_components.lock().extend(keys);
    }

    /// Whether the object of a resource that is to be deleted belongs to a release of the program.
    pub fn is_handed_over(&self, old: Stored<'_>) -> bool {
        let stored = state::revealed(old.outputs);
        !old.inputs.contains_key(state::PATCH)
            && (self.by_releases.lock().contains(&key(&stored, Id::of(&stored)))
                || release_of(&stored).is_some_and(|release| self.releases.lock().contains(&release)))
    }
}

/// An object of a manifest, as the cluster has it.
pub(super) struct Found {
    pub resource: Resource,
    pub live: Json,
}

impl Found {
    pub fn path(&self) -> String {
        self.resource.object_path(&Id::of(&self.live))
    }
}

/// Which objects that exist already a release may take.
#[derive(Clone, Copy)]
pub(super) struct Rights<'a> {
    pub to_any: bool,
    /// The release that it replaces.
    pub predecessor: Option<&'a Id>,
}

impl Store<'_> {
    pub(super) async fn find(&self, object: &Json) -> ProviderResult<Option<Found>> {
        let (cluster, id) = (self.session.destination()?, Id::of(object));
        let resource = cluster.discovery.find_in_any_version(&Kind::of(object)).await?;
        let Some(resource) = resource.filter(|_| !id.name.is_empty()) else { return Ok(None) };
        let namespace = resource.namespaced.then(|| id.namespace.unwrap_or_else(|| self.namespace().into()));
        let live = cluster.get(&resource, &Id { namespace, name: id.name }).await?;
        Ok(live.map(|live| Found { resource, live }))
    }

    /// [`Self::find`] for each object of the revision.
    pub(super) async fn all_of(&self, record: &Record) -> ProviderResult<Vec<Option<Found>>> {
        try_join_all(record.objects.iter().map(|object| self.find(object))).await
    }

    /// Whether `live` is the object of one of these manifests.
    pub(super) fn is_among(&self, live: &Json, objects: &[Json]) -> bool {
        let id = Id::of(live);
        objects.iter().any(|object| {
            let Id { namespace, name } = Id::of(object);
            let namespace =
                id.namespace.as_ref().map(|_| namespace.unwrap_or_else(|| self.namespace().into()));
            key(object, Id { namespace, name }) == key(live, id.clone())
        })
    }

    /// Whether something else than this release holds the object.
    pub(super) fn has_lost(&self, live: &Json) -> bool {
        is_resource(live) || release_of(live).is_some_and(|release| release != self.id)
    }

    /// Whether the object has to outlive this release. A child of a component bears no marker until it is written.
    pub(super) fn must_leave(&self, live: &Json) -> bool {
        self.has_lost(live)
            || self.session.helm.wanted.by_components.lock().contains(&key(live, Id::of(live)))
    }

    /// Those of `objects` that exist, and that the release is to take over. Any other that exists is an error.
    pub(super) async fn inheritance(
        &self,
        objects: &[Json],
        rights: Rights<'_>,
    ) -> ProviderResult<Vec<Found>> {
        let found = try_join_all(objects.iter().map(|object| self.find(object))).await?.into_iter().flatten();
        // Helm leaves a definition from `crds/` as it finds it, so one that exists is no conflict.
        let (definitions, mut taken): (Vec<_>, Vec<_>) =
            found.partition(|found| found.resource.kind.is("CustomResourceDefinition"));
        let may_take = |found: &Found| {
            let release = release_of(&found.live);
            rights.to_any || release.is_some_and(|held| held == self.id || Some(&held) == rights.predecessor)
        };
        if let Some(Found { live, .. }) = taken.iter().find(|found| !may_take(found)) {
            let holder = match release_of(live) {
                _ if is_resource(live) => "is a resource of a stack".into(),
                Some(release) => format!("belongs to the release {release}"),
                None => "belongs to no release".into(),
            };
            let message = format!("{} already exists, and {holder}", self.label(live));
            return Err(Diagnostic::error(codes::NOT_OURS, message).into());
        }
        let from_resources = taken.iter().any(|found| is_resource(&found.live));
        taken.extend(definitions.into_iter().filter(|found| from_resources || may_take(found)));
        let keys = taken.iter().map(|found| key(&found.live, Id::of(&found.live)));
        self.session.helm.wanted.by_releases.lock().extend(keys);
        Ok(taken)
    }

    /// Whether the object says already that it is this release's.
    pub(super) fn has_claimed(&self, live: &Json) -> bool {
        !self.has_lost(live) && release_of(live).is_some()
    }

    /// Writes on the object that it is this release's, for Helm and for Plumb.
    pub(super) async fn claim(&self, found: &Found) -> ProviderResult<()> {
        let patch = json!({ "metadata": {
            "uid": found.live["metadata"]["uid"],
            "labels": { "app.kubernetes.io/managed-by": "Helm" },
            "annotations": {
                RELEASE_NAME: self.id.name,
                RELEASE_NAMESPACE: self.namespace(),
                OWNER: format!("{RELEASE_MARK}{}", self.id),
            },
        } });
        let call = Call::merge(found.path(), &patch).query("fieldManager", "helm");
        self.session.destination()?.client.send(&call).await?;
        Ok(())
    }

    /// `Deployment web`, with the namespace if that is not the release's.
    pub(super) fn label(&self, object: &Json) -> String {
        let mut id = Id::of(object);
        id.namespace.take_if(|namespace| namespace == self.namespace());
        format!("{} {id}", Kind::of(object).name)
    }
}
