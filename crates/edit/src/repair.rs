//! Mending a state that contradicts itself, without forgetting any object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::snapshot::put_in_order;
use plumb_core::{Diagnostic, ProviderRef, Resource, Role, Snapshot, Status, Urn};

/// Sorts the entries, drops references that lead nowhere and entries that are there twice, and points a
/// resource whose provider's id has changed at the provider of that name. What is left takes a person's decision.
pub fn repair(snapshot: &Snapshot) -> Result<Snapshot, Diagnostic> {
    let providers: HashSet<ProviderRef> =
        snapshot.resources.iter().filter_map(|own| own.as_provider_ref()).collect();
    let live_providers: HashMap<&Urn, ProviderRef> = (snapshot.resources.iter())
        .filter(|resource| resource.status == Status::Live)
        .filter_map(|resource| Some((&resource.urn, resource.as_provider_ref()?)))
        .collect();

    let mut seen: HashMap<&Urn, Vec<&Resource>> = HashMap::new();
    let mut resources = Vec::new();
    for original in &snapshot.resources {
        let twins = seen.entry(&original.urn).or_default();
        if twins.contains(&&**original) {
            continue;
        }
        twins.push(original);
        let mut resource = original.clone();
        // With a provider, the id may be all that is left of an object.
        if original.role == Role::Component && original.id.is_some() && original.provider.is_none() {
            Arc::make_mut(&mut resource).id = None;
        }
        let lost = original.provider.as_ref().filter(|provider| !providers.contains(provider));
        if let Some(successor) = lost.and_then(|provider| live_providers.get(&provider.urn)) {
            Arc::make_mut(&mut resource).provider = Some(successor.clone());
        }
        resources.push(resource);
    }

    let repaired = Snapshot { resources: put_in_order(resources), pending: snapshot.pending.clone() };
    repaired.verify().map_err(|error| {
        error.note("mending this would mean guessing which object is meant").remedy(
            "go back with `plumb stack restore VERSION`, or forget the entry with `plumb state delete URN --id ID`",
        )
    })?;
    Ok(repaired)
}
