//! Which entries a move takes out of the source, and which it only copies.

use std::collections::{HashMap, HashSet};

use plumb_core::{Diagnostic, ProviderRef, Resource, Role, Snapshot, Status, Urn};

use super::Transfer;
use crate::codes;

pub(super) struct Choice<'a> {
    /// The entry that speaks for each URN: the live one, or else the first.
    entries: HashMap<&'a Urn, &'a Resource>,
    /// What was named, and all below it.
    wanted: HashSet<&'a Urn>,
    /// Their ancestors, if those were asked for.
    ancestors: HashSet<&'a Urn>,
    providers: HashSet<&'a ProviderRef>,
    leaving: HashSet<&'a Urn>,
}

impl<'a> Choice<'a> {
    pub fn new(source: &'a Snapshot, request: Transfer<'_>) -> Result<Self, Diagnostic> {
        if let Some(provider) = request.urns.iter().find(|urn| urn.is_provider()) {
            return Err(Diagnostic::error(codes::EDIT_REFUSED, "a provider cannot be moved")
                .on(provider)
                .remedy("name the resources: their providers are copied with them"));
        }
        let mut entries = HashMap::new();
        for resource in &source.resources {
            if resource.status != Status::Condemned || !entries.contains_key(&resource.urn) {
                entries.insert(&resource.urn, &**resource);
            }
        }
        let (wanted, ancestors, providers, leaving) = Default::default();
        let mut choice = Self { entries, wanted, ancestors, providers, leaving };
        choice.choose(source, request);
        choice.check_nothing_is_pending(source).map(|()| choice)
    }

    fn choose(&mut self, source: &'a Snapshot, request: Transfer<'_>) {
        let named: HashSet<&Urn> = request.urns.iter().collect();
        let urns = || self.entries.keys().copied().filter(|urn| !urn.is_root_stack());
        self.wanted = urns().filter(|urn| self.lineage(urn).iter().any(|urn| named.contains(urn))).collect();
        if request.include_parents {
            let above = urns().filter(|urn| named.contains(urn)).flat_map(|urn| self.lineage(urn));
            self.ancestors = above.filter(|urn| !urn.is_root_stack() && !self.wanted.contains(urn)).collect();
        }
        // An object has one owner. A component has none, and so can be a parent in both stacks.
        let left_behind = urns().filter(|urn| !self.keeps_children(urn) && !urn.is_provider());
        let still_parents: HashSet<_> = left_behind.flat_map(|urn| self.lineage(urn)).collect();
        let is_copied = |urn: &Urn| {
            urn.is_provider() || self.entries[urn].role != Role::Managed && still_parents.contains(urn)
        };
        self.leaving = urns().filter(|urn| self.keeps_children(urn) && !is_copied(urn)).collect();
        let arriving = source.resources.iter().filter(|resource| self.keeps_children(&resource.urn));
        self.providers = arriving.filter_map(|resource| resource.provider.as_ref()).collect();
    }

    /// A pending operation is settled under the URN and the parent that it was begun with.
    fn check_nothing_is_pending(&self, source: &Snapshot) -> Result<(), Diagnostic> {
        let is_affected = |resource: &Resource| {
            let mut ancestors = resource.parent.iter().flat_map(|parent| self.lineage(parent));
            self.leaves(&resource.urn) || ancestors.any(|urn| self.leaves(urn))
        };
        match source.pending.iter().find(|operation| is_affected(&operation.resource)) {
            Some(operation) => {
                Err(Diagnostic::error(codes::EDIT_REFUSED, "an operation on this resource is pending")
                    .on(&operation.resource.urn)
                    .remedy("run `plumb refresh` on the source stack first"))
            }
            None => Ok(()),
        }
    }

    /// The resource and then its ancestors, as far as the source has them.
    pub fn lineage(&self, urn: &Urn) -> Vec<&'a Urn> {
        let parent = |child: &&&'a Resource| self.entries.get(child.parent.as_ref()?);
        let chain = std::iter::successors(self.entries.get(urn), parent);
        chain.take(self.entries.len()).map(|resource| &resource.urn).collect()
    }

    /// Whether it arrives as the parent of its children that arrive. One that is copied only as a provider does not.
    pub fn keeps_children(&self, urn: &Urn) -> bool {
        self.wanted.contains(urn) || self.ancestors.contains(urn)
    }

    pub fn is_ancestor(&self, urn: &Urn) -> bool {
        self.ancestors.contains(urn)
    }

    pub fn arrives(&self, resource: &Resource) -> bool {
        self.keeps_children(&resource.urn)
            || resource.as_provider_ref().is_some_and(|provider| self.providers.contains(&provider))
    }

    pub fn has_arriving(&self, urn: &Urn) -> bool {
        self.entries.get(urn).is_some_and(|resource| self.arrives(resource))
    }

    pub fn leaves(&self, urn: &Urn) -> bool {
        self.leaving.contains(urn)
    }
}
