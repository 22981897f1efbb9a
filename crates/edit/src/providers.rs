//! The providers that a state from before 2019 leaves unsaid.

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::package::settings_of;
use plumb_core::urn::{PROVIDER_TYPE_PREFIX, package_of};
use plumb_core::{Properties, Resource, Role, Snapshot, Status, Urn};

/// A constant, so that a preview, its plan and its update all start from the same state.
const IMPLIED_ID: &str = "00000000-0000-4000-8000-000000000000";

fn lacks_provider(resource: &Resource) -> bool {
    resource.role != Role::Component && resource.provider.is_none() && !resource.urn.is_provider()
}

/// A provider compares its new settings with these outputs. Without them it would take its objects for moved.
fn lacks_outputs(resource: &Resource) -> bool {
    resource.urn.is_provider() && resource.outputs.is_empty() && !settings_of(&resource.inputs).is_empty()
}

/// Gives each object that names no provider the default one of its package, which `settings` configures as the stack's
/// config does. Gives `None` if the state lacks nothing.
pub fn complete_providers(snapshot: &Snapshot, settings: impl Fn(&str) -> Properties) -> Option<Snapshot> {
    if !snapshot.resources.iter().any(|resource| lacks_provider(resource) || lacks_outputs(resource)) {
        return None;
    }
    let (mut added, mut resources) = (Vec::new(), snapshot.resources.clone());
    let mut defaults: HashMap<_, _> = (snapshot.resources.iter())
        .filter(|resource| resource.status == Status::Live)
        .filter_map(|resource| Some((resource.urn.clone(), resource.as_provider_ref()?)))
        .map(|(urn, reference)| (urn, Some(reference)))
        .collect();
    for resource in &mut resources {
        if lacks_outputs(resource) {
            Arc::make_mut(resource).outputs = settings_of(&resource.inputs);
        } else if lacks_provider(resource) {
            let (own, package) = (&resource.urn, package_of(resource.urn.type_token()));
            let kind = format!("{PROVIDER_TYPE_PREFIX}{package}");
            let urn = Urn::from_parts(own.stack(), own.project(), &kind, "default");
            let reference = defaults.entry(urn.clone()).or_insert_with(|| {
                let mut provider = Resource::new(urn, Role::Managed);
                (provider.id, provider.inputs) = (Some(IMPLIED_ID.into()), settings(package));
                provider.outputs = provider.inputs.clone();
                let reference = provider.as_provider_ref();
                added.push(Arc::new(provider));
                reference
            });
            Arc::make_mut(resource).provider = reference.clone();
        }
    }
    added.extend(resources);
    Some(Snapshot { resources: plumb_core::snapshot::put_in_order(added), pending: snapshot.pending.clone() })
}
