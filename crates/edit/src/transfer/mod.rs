//! Moving resources from one stack's state to another's.

mod arrival;
mod choice;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::snapshot::put_in_order;
use plumb_core::{Diagnostic, Snapshot, Urn};

use self::arrival::Destination;
use self::choice::Choice;
use crate::codes;
use crate::rename::relabel_all;

#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// Their children go with them, and their providers are copied.
    pub urns: &'a [Urn],
    /// Their ancestors go too, without their other children. A component that keeps some is copied.
    pub include_parents: bool,
    /// The destination's unqualified name.
    pub stack: &'a str,
    pub project: &'a str,
}

#[derive(Clone, Debug)]
pub struct Transferred {
    pub source: Snapshot,
    pub destination: Snapshot,
    /// Dependencies that would cross between the stacks, and so are dropped: who depended, and on what.
    pub severed: Vec<(Urn, Urn)>,
    /// What stays in the source though its parent leaves: its new URN, and its new parent.
    pub reparented: Vec<(Urn, Urn)>,
}

pub fn transfer(
    source: &Snapshot,
    destination: &Snapshot,
    request: Transfer<'_>,
) -> Result<Transferred, Diagnostic> {
    let choice = Choice::new(source, request)?;
    let mut arrived = Destination::new(destination, &choice, request);
    let mut severed = Vec::new();
    for resource in &source.resources {
        let (arrives, stays) = (choice.arrives(resource), !choice.leaves(&resource.urn));
        let dependencies = resource.edges().filter(|urn| Some(*urn) != resource.parent.as_ref());
        let crossing = dependencies.filter(|urn| {
            !urn.is_root_stack() && (arrives && !choice.has_arriving(urn) || stays && choice.leaves(urn))
        });
        severed.extend(crossing.map(|urn| (resource.urn.clone(), urn.clone())));
        if arrives {
            arrived.take_in(resource)?;
        }
    }
    severed.sort();
    severed.dedup();
    let (source, reparented) = remainder(source, &choice)?;
    Ok(Transferred { source, destination: arrived.into_snapshot(), severed, reparented })
}

/// What is left of the source. A child whose parent has left goes to its nearest ancestor that stays, under
/// the URN that a program gives it there: under its old one, the next update would replace it.
fn remainder(source: &Snapshot, choice: &Choice<'_>) -> Result<(Snapshot, Vec<(Urn, Urn)>), Diagnostic> {
    let mut rest = source.clone();
    rest.resources.retain(|resource| !choice.leaves(&resource.urn));
    let mut taken: HashSet<Urn> = rest.resources.iter().map(|resource| resource.urn.clone()).collect();
    let (mut new_urns, mut reparented) = (HashMap::<Urn, Urn>::new(), Vec::new());
    let pending = rest.pending.iter_mut().map(|operation| &mut operation.resource);
    for resource in rest.resources.iter_mut().chain(pending) {
        let old = resource.urn.clone();
        let lineage = resource.parent.iter().flat_map(|parent| choice.lineage(parent));
        let parent = lineage.into_iter().find(|urn| !choice.leaves(urn)).cloned();
        // A replaced entry may have had another parent than the one that gives the URN.
        let gives_urn = resource.parent.as_ref() == choice.lineage(&old).get(1).copied();
        let has_lost_parent = gives_urn && parent != resource.parent;
        if resource.edges().any(|urn| choice.leaves(urn)) {
            let resource = Arc::make_mut(resource);
            resource.retarget(|urn| (!choice.leaves(urn)).then(|| urn.clone()));
            resource.parent.clone_from(&parent);
        }
        let renamed_parent = parent.as_ref().filter(|_| gives_urn).and_then(|parent| new_urns.get(parent));
        // A provider has no object to lose, and its name may be another provider's too.
        if old.is_provider() || new_urns.contains_key(&old) || !has_lost_parent && renamed_parent.is_none() {
            continue;
        }
        let parent = renamed_parent.cloned().or(parent);
        let urn = Urn::new(old.stack(), old.project(), parent.as_ref(), old.type_token(), old.name());
        if urn != old && !taken.insert(urn.clone()) {
            let message = format!("its parent would leave, and without that its URN would be that of {urn}");
            return Err(Diagnostic::error(codes::EDIT_REFUSED, message)
                .on(&old)
                .remedy("move it too, or rename it with `plumb state rename`"));
        }
        reparented.extend(parent.filter(|_| has_lost_parent).map(|parent| (urn.clone(), parent)));
        new_urns.insert(old, urn);
    }
    if !new_urns.is_empty() {
        rest = relabel_all(&rest, &|urn| new_urns.get(urn).unwrap_or(urn).clone());
    }
    rest.resources = put_in_order(rest.resources);
    Ok((rest, reparented))
}
