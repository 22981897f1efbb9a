//! The destination of a move, as resources join it in the source's order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::value::same_content;
use plumb_core::{Diagnostic, ProviderRef, Resource, Role, Snapshot, Status, Urn};

use super::{Choice, Transfer};
use crate::codes;
use crate::rename::relabel;

pub(super) struct Destination<'a> {
    snapshot: Snapshot,
    choice: &'a Choice<'a>,
    root: Urn,
    /// The entries that were there before.
    residents: HashMap<Urn, Vec<Arc<Resource>>>,
    new_urns: HashMap<Urn, Urn>,
    new_providers: HashMap<ProviderRef, ProviderRef>,
    arrived: HashSet<Urn>,
}

impl<'a> Destination<'a> {
    pub fn new(destination: &Snapshot, choice: &'a Choice<'a>, request: Transfer<'_>) -> Self {
        let mut snapshot = destination.clone();
        let root = destination.root_stack().map(|root| root.urn.clone()).unwrap_or_else(|| {
            let root = Urn::root_stack(request.stack, request.project);
            snapshot.resources.insert(0, Arc::new(Resource::new(root.clone(), Role::Component)));
            root
        });
        let mut residents: HashMap<_, Vec<_>> = HashMap::new();
        for resource in &snapshot.resources {
            residents.entry(resource.urn.clone()).or_default().push(resource.clone());
        }
        let (new_urns, new_providers, arrived) = Default::default();
        Self { snapshot, choice, root, residents, new_urns, new_providers, arrived }
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    pub fn take_in(&mut self, original: &Resource) -> Result<(), Diagnostic> {
        let resource = self.translate(original);
        let successor = match self.counterpart(&resource, self.choice.is_ancestor(&original.urn))? {
            Some(resident) => resident,
            None if resource.status == Status::Condemned || self.arrived.insert(resource.urn.clone()) => {
                let resource = Arc::new(resource);
                self.snapshot.resources.push(resource.clone());
                resource
            }
            None => return Err(name_taken(&resource.urn)),
        };
        self.new_providers.extend(original.as_provider_ref().zip(successor.as_provider_ref()));
        Ok(())
    }

    /// The entry as the destination would hold it.
    fn translate(&mut self, original: &Resource) -> Resource {
        let parent = original.parent.as_ref().map(|parent| {
            let arrived = self.new_urns.get(parent).filter(|_| self.choice.keeps_children(parent));
            arrived.unwrap_or(&self.root).clone()
        });
        let (old, root) = (&original.urn, &self.root);
        let mut resource = original.clone();
        resource.retarget(|urn| self.new_urns.contains_key(urn).then(|| urn.clone()));
        // All entries of one URN get the same new one, whichever parent each has.
        self.new_urns.entry(old.clone()).or_insert_with(|| {
            Urn::new(root.stack(), root.project(), parent.as_ref(), old.type_token(), old.name())
        });
        relabel(&mut resource, &|urn| self.new_urns.get(urn).unwrap_or(urn).clone());
        resource.parent = parent;
        if let Some(provider) = original.provider.as_ref().and_then(|old| self.new_providers.get(old)) {
            resource.provider = Some(provider.clone());
        }
        resource
    }

    /// The resident that already stands for `resource`. An equal name and id do not show that: ids can be
    /// scoped or constant. An equal entry does, so a move that was cut short can be run again.
    fn counterpart(
        &self,
        resource: &Resource,
        is_ancestor: bool,
    ) -> Result<Option<Arc<Resource>>, Diagnostic> {
        let urn = &resource.urn;
        let residents = self.residents.get(urn).map_or(&[][..], Vec::as_slice);
        if let Some(copy) = residents.iter().find(|resident| ***resident == *resource) {
            return Ok(Some(copy.clone()));
        }
        if self.snapshot.pending.iter().any(|operation| operation.resource.urn == *urn) {
            let reason = "an operation on a resource of this name is pending in the destination";
            return Err(refused(urn, reason, "run `plumb refresh` on the destination stack first"));
        }
        let live = residents.iter().find(|resident| resident.status != Status::Condemned);
        let Some(resident) = live.filter(|_| resource.status != Status::Condemned) else { return Ok(None) };
        match (resident.role, resource.role) {
            _ if urn.is_provider() && !same_content(&resident.inputs, &resource.inputs) => Err(refused(
                urn,
                "the destination has a provider of this name with other settings",
                "give both stacks the same settings for it, or rename it with `plumb state rename`",
            )),
            _ if urn.is_provider() => Ok(Some(resident.clone())),
            (Role::Component, Role::Component) if is_ancestor => Ok(Some(resident.clone())),
            (Role::External, Role::External) if resident.id == resource.id => Ok(Some(resident.clone())),
            _ => Err(name_taken(urn)),
        }
    }
}

fn name_taken(urn: &Urn) -> Diagnostic {
    refused(urn, "the destination has a resource of this name", "rename one with `plumb state rename`")
}

fn refused(urn: &Urn, reason: &str, remedy: &str) -> Diagnostic {
    Diagnostic::error(codes::EDIT_REFUSED, reason).on(urn).remedy(remedy)
}
