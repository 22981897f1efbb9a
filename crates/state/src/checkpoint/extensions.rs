//! The parameters of extension packages.
//!
//! A file has them once, beside its resources. In a snapshot they lie with the providers that they extend, so that
//! they follow those through the journal and into other stacks.

use std::sync::Arc;

use plumb_core::package::Parameterization;
use plumb_core::{Resource, Snapshot};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

const KEY: &str = "extensions";

fn users(snapshot: &Snapshot) -> impl Iterator<Item = (&Resource, &String)> {
    let all = snapshot.resources.iter().chain(snapshot.pending.iter().map(|operation| &operation.resource));
    all.filter_map(|resource| Some((&**resource, resource.extension_ref.as_ref()?)))
}

/// `deployment` holds the fields beside the resources.
pub(super) fn hand_to_providers(deployment: &Map<String, Json>, snapshot: &mut Snapshot) {
    let Some(listed) = deployment.get(KEY) else { return };
    let uses = users(snapshot).filter_map(|(user, key)| Some((user.provider.clone()?, key.clone())));
    for (reference, key) in uses.collect::<std::collections::BTreeSet<_>>() {
        let provider =
            snapshot.resources.iter_mut().find(|it| it.as_provider_ref().as_ref() == Some(&reference));
        if let (Some(provider), Ok(extension)) = (provider, Parameterization::deserialize(&listed[&key])) {
            Arc::make_mut(provider).extensions.insert(key, Arc::new(extension));
        }
    }
}

/// `deployment`, with the extensions that the resources use and no others.
pub(super) fn listed_in(deployment: &Map<String, Json>, snapshot: &Snapshot) -> Map<String, Json> {
    let mut deployment = deployment.clone();
    let (before, mut listed) = (deployment.remove(KEY).unwrap_or_default(), Map::new());
    for (_, key) in users(snapshot) {
        if !listed.contains_key(key) {
            let known = snapshot.resources.iter().find_map(|provider| provider.extensions.get(key));
            let extension = known.map(|extension| json!(extension)).or_else(|| before.get(key).cloned());
            listed.extend(extension.map(|extension| (key.clone(), extension)));
        }
    }
    deployment.extend((!listed.is_empty()).then(|| (KEY.to_owned(), listed.into())));
    deployment
}

/// The resource as a file has it.
pub(super) fn without(resource: &Arc<Resource>) -> Arc<Resource> {
    let mut resource = resource.clone();
    if !resource.extensions.is_empty() {
        Arc::make_mut(&mut resource).extensions.clear();
    }
    resource
}
