//! Forgetting resources. Their objects are left as they are.

use std::collections::{HashMap, HashSet};

use plumb_core::snapshot::{OperationKind, put_in_order};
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
        urns.contains(&resource.urn)
            && deletion.id.as_deref().is_none_or(|id| [resource.id_str(), resource.shown_id()].contains(&id))
    };
    if !snapshot.resources.iter().all(|resource| is_named(resource)) {
        check_unambiguous(snapshot, deletion, is_named)?;
    }
    let is_gone = with_dependents(snapshot, is_named);
    let entries = || snapshot.resources.iter().zip(&is_gone);
    let gone = || entries().filter_map(|(resource, is_gone)| is_gone.then_some(resource));

    let blockers: Vec<_> = gone().filter(|resource| !deletion.dependents && !is_named(resource)).collect();
    if !blockers.is_empty() {
        let error =
            Diagnostic::error(codes::EDIT_REFUSED, "other resources depend on what is to be forgotten");
        let error = blockers.iter().fold(error, |error, resource| error.note(resource.urn.as_str()));
        return Err(error.remedy("forget those first, or pass --target-dependents to forget them too"));
    }
    if let Some(resource) = gone().find(|resource| resource.protect && !deletion.force) {
        return Err(Diagnostic::error(codes::EDIT_REFUSED, "a protected resource cannot be forgotten")
            .on(&resource.urn)
            .remedy("run `plumb state unprotect` first, or pass --force"));
    }

    let mut rest = snapshot.clone();
    rest.resources = entries().filter(|(_, is_gone)| !**is_gone).map(|(kept, _)| kept.clone()).collect();
    if snapshot.verify().is_ok() {
        // What referred to a forgotten entry may now refer to a later one of the same URN.
        rest.resources = put_in_order(rest.resources);
    }
    // A pending create stays even so: it is the only trace of an object that may exist.
    let forgotten: HashSet<_> = gone().map(|resource| (&resource.urn, &resource.id)).collect();
    rest.pending.retain(|operation| {
        operation.kind == OperationKind::Creating
            || !forgotten.contains(&(&operation.resource.urn, &operation.resource.id))
    });
    Ok(rest)
}

/// For each entry, whether it is named or would be left with a reference that no entry answers.
fn with_dependents(snapshot: &Snapshot, is_named: impl Fn(&Resource) -> bool) -> Vec<bool> {
    let mut remaining: HashMap<&Urn, usize> = HashMap::new();
    for resource in &snapshot.resources {
        *remaining.entry(&resource.urn).or_default() += 1;
    }
    let (mut is_gone, mut gone_providers) = (vec![false; snapshot.resources.len()], HashSet::new());
    // One pass finds all, unless an entry comes before the last one of a URN that it refers to.
    loop {
        let mut has_changed = false;
        for (resource, is_gone) in snapshot.resources.iter().zip(&mut is_gone).filter(|(_, gone)| !**gone) {
            *is_gone = is_named(resource)
                || resource.edges().any(|urn| remaining.get(urn) == Some(&0))
                || resource.provider.as_ref().is_some_and(|provider| gone_providers.contains(provider));
            if *is_gone {
                remaining.entry(&resource.urn).and_modify(|count| *count -= 1);
                gone_providers.extend(resource.as_provider_ref());
                has_changed = true;
            }
        }
        if !has_changed {
            return is_gone;
        }
    }
}

/// Each URN must name exactly one entry.
fn check_unambiguous(
    snapshot: &Snapshot,
    deletion: &Deletion,
    is_named: impl Fn(&Resource) -> bool,
) -> Result<(), Diagnostic> {
    let mut ids: HashMap<&Urn, Vec<&str>> = HashMap::new();
    for resource in snapshot.resources.iter().filter(|resource| is_named(resource)) {
        ids.entry(&resource.urn).or_default().push(resource.shown_id());
    }
    for urn in &deletion.urns {
        match (ids.get(urn), &deletion.id) {
            (None, Some(id)) => {
                let message = format!("this resource has no entry with the id `{id}`");
                return Err(Diagnostic::error(codes::NO_SUCH_RESOURCE, message)
                    .on(urn)
                    .remedy("run `plumb stack --show-ids` to list them"));
            }
            (Some(ids), _) if ids.len() > 1 => {
                let message = "an unfinished replacement left several entries under this URN";
                let remedy = match ids.iter().all(|id| *id == ids[0]) {
                    true => "take out the one that you mean with `plumb state edit`",
                    false => "choose one with --id",
                };
                return Err(Diagnostic::error(codes::EDIT_REFUSED, message)
                    .on(urn)
                    .note(format!("their ids are {}", ids.join(", ")))
                    .remedy(remedy));
            }
            _ => {}
        }
    }
    Ok(())
}
