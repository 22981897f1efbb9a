//! The part of the state that a migration is given, and what takes its place.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use plumb_core::journal::{Change, EntryId};
use plumb_core::migration::{self, Subtree};
use plumb_core::{Resource, Urn};

use super::{Entry, Inner, State};
use crate::run::Done;

/// The entries that are or were under each URN.
pub(super) type Children = HashMap<Urn, BTreeSet<EntryId>>;

pub(super) fn list_child(children: &mut Children, id: EntryId, resource: &Resource) {
    if let Some(parent) = &resource.parent {
        children.entry(parent.clone()).or_default().insert(id);
    }
}

impl State {
    /// Puts `new` in the place of the entries `old`, in one record. They are found under their new URNs from now on.
    pub fn migrate(&self, old: &[Entry], new: Subtree) -> Done {
        let Subtree { resources, successors, .. } = new;
        // An entry goes on in the one that kept its URN, or else in the first with an object.
        let mut ranked: Vec<_> = old.iter().collect();
        ranked.sort_by_key(|old| (!old.resource.has_object(), successors.contains_key(&old.resource.urn)));
        let mut ids: HashMap<&Urn, EntryId> = HashMap::new();
        let mut changes = Vec::new();
        for Entry { id, resource } in ranked {
            if *ids.entry(successors.get(&resource.urn).unwrap_or(&resource.urn)).or_insert(*id) != *id {
                changes.push(Change::Remove { entry: *id });
            }
        }
        let mut inner = self.inner.lock();
        for old in old {
            inner.old.entry(old.resource.urn.clone()).or_default().retain(|id| *id != old.id);
        }
        for resource in resources {
            let entry = ids.get(&resource.urn).copied().unwrap_or_else(|| inner.ledger.new_entry());
            inner.old.entry(resource.urn.clone()).or_default().push(entry);
            inner.gathered.insert(entry, resource.urn.clone());
            changes.push(Change::Edit { entry, resource: Arc::new(resource) });
        }
        drop(inner);
        let inside: BTreeSet<_> = old.iter().map(|old| old.id).collect();
        self.record_from(|ledger| {
            let outside =
                ledger.iter().filter(|(entry, _)| !successors.is_empty() && !inside.contains(entry));
            let followed = outside.filter_map(|(entry, resource)| {
                let mut resource = (**resource).clone();
                migration::follow(&mut resource, &successors)
                    .then(|| Change::Edit { entry, resource: Arc::new(resource) })
            });
            followed.chain(changes).collect()
        })
    }

    /// The old entries directly under `parent`, condemned ones too, as migrations have left them.
    pub fn old_children(&self, parent: &Urn) -> Vec<Entry> {
        let mut inner = self.inner.lock();
        let Inner { children, ledger, .. } = &mut *inner;
        let children = children.get_or_insert_with(|| {
            let mut children = Children::new();
            ledger.iter().for_each(|(id, resource)| list_child(&mut children, id, resource));
            children
        });
        let ids = children.get(parent).cloned().unwrap_or_default();
        let entries = ids.into_iter().filter_map(|id| inner.entry(id));
        entries.filter(|child| child.resource.parent.as_ref() == Some(parent)).collect()
    }
}
