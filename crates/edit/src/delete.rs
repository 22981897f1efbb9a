//! Forgetting resources. Their objects are left as they are.

use std::collections::HashSet;

use plumb_core::{Diagnostic, Resource, Snapshot, Urn};

use crate::codes;

#[derive(Clone, Debug, Default)]
pub struct Deletion {
    pub urns: Vec<Urn>,
    /// Picks one entry where a replacement has left several under one URN.
    pub id: Option<String>,
    /// Also forgets all that depends on them.
    pub dependents: bool,
    /// Also forgets protected resources.
    pub force: bool,
}

pub fn delete(snapshot: &Snapshot, deletion: &Deletion) -> Result<Snapshot, Diagnostic> {
    let urns: HashSet<&Urn> = deletion.urns.iter().collect();
    let is_named = |resource: &Resource| {
        urns.contains(&resource.urn) && (deletion.id.is_none() || deletion.id == resource.id)
    };
    check_unambiguous(snapshot, deletion, is_named)?;

    // What a resource refers to comes before it, so one pass finds the dependents of dependents.
    let (mut kept, mut blockers) = (Vec::new(), Vec::new());
    let (mut kept_urns, mut gone_urns, mut gone_providers) = (HashSet::new(), HashSet::new(), HashSet::new());
    for resource in &snapshot.resources {
        let is_stranded = resource.edges().any(|urn| gone_urns.contains(urn) && !kept_urns.contains(urn))
            || resource.provider.as_ref().is_some_and(|provider| gone_providers.contains(provider));
        if !is_named(resource) && !is_stranded {
            kept_urns.insert(&resource.urn);
            kept.push(resource.clone());
            continue;
        }
        if !is_named(resource) && !deletion.dependents {
            blockers.push(&resource.urn);
        } else if resource.protect && !deletion.force {
            return Err(Diagnostic::error(codes::EDIT_REFUSED, "a protected resource cannot be forgotten")
                .on(&resource.urn)
                .remedy("run `plumb state unprotect` first, or pass --force"));
        }
        gone_urns.insert(&resource.urn);
        gone_providers.extend(resource.as_provider_ref());
    }
    if !blockers.is_empty() {
        let error =
            Diagnostic::error(codes::EDIT_REFUSED, "other resources depend on what is to be forgotten");
        let error = blockers.iter().fold(error, |error, urn| error.note(urn.as_str()));
        return Err(error.remedy("forget those first, or pass --target-dependents to forget them too"));
    }

    // A pending create stays even so: it is the only trace of an object that may exist.
    let mut pending = snapshot.pending.clone();
    pending.retain(|operation| operation.resource.id.is_none() || !is_named(&operation.resource));
    Ok(Snapshot { resources: kept, pending })
}

fn check_unambiguous(
    snapshot: &Snapshot,
    deletion: &Deletion,
    is_named: impl Fn(&Resource) -> bool,
) -> Result<(), Diagnostic> {
    let mut seen = HashSet::new();
    let named = || snapshot.resources.iter().filter(|resource| is_named(resource));
    if let (None, Some(id)) = (named().next(), &deletion.id) {
        return Err(Diagnostic::error(
            codes::NO_SUCH_RESOURCE,
            format!("that resource has no entry with the id `{id}`"),
        )
        .remedy("run `plumb stack --show-ids` to list them"));
    }
    match named().find(|resource| !seen.insert(&resource.urn)) {
        Some(twin) if deletion.id.is_none() && deletion.urns.len() == 1 => {
            let ids: Vec<_> = named().map(|resource| resource.id_str()).collect();
            Err(Diagnostic::error(
                codes::EDIT_REFUSED,
                "an unfinished replacement left several entries under this URN",
            )
            .on(&twin.urn)
            .note(format!("their ids are {}", ids.join(", ")))
            .remedy("choose one with --id"))
        }
        _ => Ok(()),
    }
}
