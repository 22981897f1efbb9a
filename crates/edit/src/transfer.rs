//! Moving resources from one stack's state to another's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::snapshot::put_in_order;
use plumb_core::value::same_content;
use plumb_core::{Diagnostic, ProviderRef, Resource, Role, Snapshot, Status, Urn};

use crate::codes;
use crate::rename::relabel;

#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// Their children go with them, and their providers are copied.
    pub urns: &'a [Urn],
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
}

pub fn transfer(
    source: &Snapshot,
    destination: &Snapshot,
    request: Transfer<'_>,
) -> Result<Transferred, Diagnostic> {
    let moving = choose(source, request)?;
    let needed: HashSet<&ProviderRef> = (source.resources.iter())
        .filter(|resource| moving.contains(&resource.urn))
        .filter_map(|resource| resource.provider.as_ref())
        .collect();

    let mut arrivals = Arrivals::new(destination, request);
    let (mut staying, mut severed) = (Vec::new(), Vec::new());
    for resource in &source.resources {
        let moves = moving.contains(&resource.urn);
        let crossing = resource.edges().filter(|urn| Some(*urn) != resource.parent.as_ref());
        let crossing = crossing.filter(|urn| moving.contains(*urn) != moves);
        severed.extend(crossing.map(|urn| (resource.urn.clone(), urn.clone())));
        if moves || resource.as_provider_ref().is_some_and(|provider| needed.contains(&provider)) {
            arrivals.take_in(resource)?;
        }
        if !moves {
            staying.push(resource.clone());
        }
    }
    severed.sort();
    severed.dedup();
    Ok(Transferred {
        source: Snapshot { resources: put_in_order(staying), pending: source.pending.clone() },
        destination: Snapshot { resources: arrivals.resources, pending: destination.pending.clone() },
        severed,
    })
}

/// The URNs that leave the source.
fn choose(source: &Snapshot, request: Transfer<'_>) -> Result<HashSet<Urn>, Diagnostic> {
    if let Some(provider) = request.urns.iter().find(|urn| urn.is_provider()) {
        return Err(Diagnostic::error(codes::EDIT_REFUSED, "a provider cannot be moved")
            .on(provider)
            .remedy("name the resources: their providers are copied with them"));
    }
    let mut moving: HashSet<Urn> = request.urns.iter().cloned().collect();
    if request.include_parents {
        for resource in source.resources.iter().rev() {
            if moving.contains(&resource.urn) {
                moving.extend(resource.parent.clone().filter(|parent| !parent.is_root_stack()));
            }
        }
    }
    for resource in &source.resources {
        if resource.parent.as_ref().is_some_and(|parent| moving.contains(parent)) {
            moving.insert(resource.urn.clone());
        }
    }
    moving.retain(|urn| !urn.is_root_stack() && !urn.is_provider());
    match source.pending.iter().find(|operation| moving.contains(&operation.resource.urn)) {
        Some(operation) => {
            Err(Diagnostic::error(codes::EDIT_REFUSED, "an operation on this resource is pending")
                .on(&operation.resource.urn)
                .remedy("run `plumb refresh` on the source stack first"))
        }
        None => Ok(moving),
    }
}

/// The destination, as resources join it in the source's order.
struct Arrivals {
    resources: Vec<Arc<Resource>>,
    root: Urn,
    /// The destination's own live entries.
    residents: HashMap<Urn, Arc<Resource>>,
    new_urns: HashMap<Urn, Urn>,
    new_providers: HashMap<ProviderRef, ProviderRef>,
    arrived: HashSet<Urn>,
}

impl Arrivals {
    fn new(destination: &Snapshot, request: Transfer<'_>) -> Self {
        let mut resources = destination.resources.clone();
        let root = destination.root_stack().map(|root| root.urn.clone()).unwrap_or_else(|| {
            let root = Urn::root_stack(request.stack, request.project);
            resources.insert(0, Arc::new(Resource::new(root.clone(), Role::Component)));
            root
        });
        let live = resources.iter().filter(|resource| resource.status != Status::Condemned);
        let residents = live.map(|resource| (resource.urn.clone(), resource.clone())).collect();
        let (new_urns, new_providers, arrived) = Default::default();
        Self { resources, root, residents, new_urns, new_providers, arrived }
    }

    fn take_in(&mut self, original: &Resource) -> Result<(), Diagnostic> {
        let parent =
            original.parent.as_ref().map(|parent| self.new_urns.get(parent).unwrap_or(&self.root).clone());
        let old = &original.urn;
        let urn =
            Urn::new(self.root.stack(), self.root.project(), parent.as_ref(), old.type_token(), old.name());
        self.new_urns.insert(old.clone(), urn.clone());

        let mut resource = original.clone();
        resource.retarget(|urn| self.new_urns.contains_key(urn).then(|| urn.clone()));
        relabel(&mut resource, &|urn| self.new_urns.get(urn).unwrap_or(urn).clone());
        resource.parent = parent;
        resource.provider = original.provider.as_ref().and_then(|old| self.new_providers.get(old)).cloned();

        let resident = self.residents.get(&urn).filter(|_| resource.status != Status::Condemned);
        let taken = |reason: &str, remedy| {
            Err(Diagnostic::error(codes::EDIT_REFUSED, reason).on(&urn).remedy(remedy))
        };
        match resident {
            Some(resident) if urn.is_provider() && !same_content(&resident.inputs, &resource.inputs) => {
                return taken(
                    "the destination has a provider of this name with other settings",
                    "give both stacks the same settings for it, or rename it with `plumb state rename`",
                );
            }
            // The same provider, or the same object: a move that was cut short can be run again.
            Some(resident)
                if urn.is_provider() || resident.id == resource.id && resource.role != Role::Component => {}
            Some(resident) if resident.role == Role::Component && **resident == resource => {}
            None if resource.status == Status::Condemned || self.arrived.insert(urn.clone()) => {
                self.resources.push(Arc::new(resource.clone()));
            }
            _ => {
                return taken(
                    "the destination has a resource of this name",
                    "rename one with `plumb state rename`",
                );
            }
        }
        let successor = resident.map_or(&resource, |resident| resident);
        self.new_providers.extend(original.as_provider_ref().zip(successor.as_provider_ref()));
        Ok(())
    }
}
