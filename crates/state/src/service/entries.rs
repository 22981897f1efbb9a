//! Turns Plumb's records into entries of the service's journal.
//!
//! The service replays entries into a list: the resources that were appended, in that order, and then what is left
//! of the exported ones. Either kind can be replaced or removed where it stands. [`Replica`] tracks that list, and
//! keeps it valid after each record. Most changes take one entry and constant time. One that moves other resources,
//! such as a rename, is followed by comparing the whole list, which still sends only what differs.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use plumb_core::journal::{Change, EntryId, Ledger, OperationId, Record};
use plumb_core::package::Parameterization;
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::{Resource, Snapshot, Status, Urn};

/// Where a resource stands in the service's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    /// By the id of the entry that appended it.
    Appended(u64),
    /// By its index in the export.
    Exported(usize),
}

#[derive(Clone)]
pub(super) enum Entry {
    Begin { id: u64, kind: OperationKind, resource: Arc<Resource> },
    End { id: u64 },
    Append { id: u64, resource: Arc<Resource>, replaces: Option<Place> },
    Replace { id: u64, resource: Arc<Resource>, place: Place },
    Remove { id: u64, place: Place },
    Extension { key: String, extension: Arc<Parameterization> },
}

/// What a resource is referred to by: its URN and, for a provider, also its URN with its id.
type Name = (Urn, Option<Arc<str>>);

/// The service's list as the entries so far have left it.
#[derive(Default)]
pub(super) struct Replica {
    resources: HashMap<EntryId, (Place, Arc<Resource>)>,
    bearers: HashMap<Name, BTreeSet<Place>>,
    referrers: HashMap<Name, BTreeSet<Place>>,
    operations: HashMap<OperationId, (u64, PendingOperation)>,
    last_id: u64,
    /// The list could not follow a change, and waits for [`Self::align`].
    is_behind: bool,
    entries: Vec<Entry>,
}

impl Replica {
    /// The service must have `base` without its pending operations. They are the first entries.
    pub fn new(base: &Snapshot) -> Self {
        let mut replica = Self::default();
        for (index, resource) in base.resources.iter().enumerate() {
            replica.insert(EntryId(index), Place::Exported(index), resource.clone());
        }
        for (index, operation) in base.pending.iter().enumerate() {
            replica.begin(OperationId(index), operation.clone());
        }
        replica
    }

    /// The entries since the last call.
    pub fn take(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// Follows `records`, which `ledger` has taken in.
    pub fn follow(&mut self, records: &[Record], ledger: &Ledger) {
        let mut ended = Vec::new();
        for change in records.iter().flat_map(|record| &record.0) {
            match change {
                Change::Begin { operation, kind, resource } => {
                    self.begin(*operation, PendingOperation { kind: *kind, resource: resource.clone() });
                }
                Change::End { operation } => {
                    ended.extend(self.operations.remove(operation).map(|(id, _)| id))
                }
                _ if self.is_behind => {}
                change => self.is_behind = self.try_change(change).is_none(),
            }
        }
        if self.is_behind {
            self.align(&ledger.snapshot(), ledger);
        }
        // Last, so that no doubt is gone before its result is there, wherever a request ends.
        self.entries.extend(ended.into_iter().map(|id| Entry::End { id }));
    }

    /// Makes the list that of `snapshot`, which is the ledger's, in the same order.
    pub fn align(&mut self, snapshot: &Snapshot, ledger: &Ledger) {
        let mut ids = HashMap::<_, VecDeque<_>>::new();
        let key = |resource: &Resource| (resource.urn.clone(), resource.id.clone(), resource.status as u8);
        for (id, resource) in ledger.entries() {
            ids.entry(key(&resource)).or_default().push_back(id);
        }
        let wanted = snapshot
            .resources
            .iter()
            .filter_map(|resource| Some((ids.get_mut(&key(resource))?.pop_front()?, resource)));
        let wanted: Vec<_> = wanted.collect();
        let places: Vec<_> =
            wanted.iter().map(|(id, _)| self.resources.get(id).map(|(place, _)| *place)).collect();

        // Appended resources at the start stay while they are in order, and so do exported ones at the end.
        let start = in_order(places.iter(), |place, last| {
            matches!(place, Place::Appended(_)) && last.is_none_or(|last| last < place)
        });
        let end = in_order(places.iter().rev(), |place, last| {
            matches!(place, Place::Exported(_)) && last.is_none_or(|last| last > place)
        });
        let moved = start..wanted.len() - end;
        let gone: BTreeSet<_> =
            self.resources.keys().copied().filter(|id| ledger.get(*id).is_none()).collect();
        for (index, (id, resource)) in wanted.into_iter().enumerate() {
            match places[index].filter(|_| !moved.contains(&index)) {
                Some(place) => self.replace(id, place, resource.clone()),
                None => self.append(id, resource.clone()),
            }
        }
        gone.into_iter().for_each(|id| self.remove(id));

        for ((operation, _), wanted) in ledger.pending().zip(&snapshot.pending) {
            if self.operations.get(&operation).is_none_or(|(_, known)| known != wanted) {
                self.begin(operation, wanted.clone());
            }
        }
        self.is_behind = false;
    }

    /// Gives `None`, and changes nothing, if the list would not be valid afterwards.
    fn try_change(&mut self, change: &Change) -> Option<()> {
        let stored = |id| self.resources.get(id).cloned();
        let (id, resource, is_finished) = match change {
            Change::Put { entry, resource } => (*entry, resource.clone(), true),
            Change::Keep { entry } => (*entry, stored(entry)?.1, true),
            Change::Edit { entry, resource } => (*entry, resource.clone(), false),
            Change::Mark { entry, status } => {
                (*entry, Arc::new(Resource { status: *status, ..Resource::clone(&stored(entry)?.1) }), false)
            }
            Change::Remove { entry } => {
                let (place, resource) = stored(entry)?;
                return names(&resource)
                    .all(|name| self.can_spare(&name, place))
                    .then(|| self.remove(*entry));
            }
            Change::Begin { .. } | Change::End { .. } => return Some(()),
        };
        let old = stored(&id);
        if old.as_ref().is_some_and(|(_, old)| !names(old).eq(names(&resource))) {
            return None;
        }
        // A finished resource moves ahead of the exported ones, since new ones may come to depend on it.
        let stays =
            old.map(|(place, _)| place).filter(|place| !is_finished || matches!(place, Place::Appended(_)));
        let place = stays.unwrap_or(Place::Appended(u64::MAX));
        let is_earlier =
            |name| self.bearers.get(&name).and_then(BTreeSet::first).is_some_and(|first| *first < place);
        needs(&resource).all(is_earlier).then_some(())?;
        match stays {
            Some(place) => self.replace(id, place, resource),
            None => self.append(id, resource),
        }
        Some(())
    }

    /// Whether all that refer to `name` come after another bearer than the one at `place`.
    fn can_spare(&self, name: &Name, place: Place) -> bool {
        let first_other =
            |places: Option<&BTreeSet<Place>>| places?.iter().copied().find(|other| *other != place);
        let bearer = first_other(self.bearers.get(name));
        first_other(self.referrers.get(name))
            .is_none_or(|referrer| bearer.is_some_and(|bearer| bearer < referrer))
    }

    fn begin(&mut self, operation: OperationId, pending: PendingOperation) {
        let id = self.new_id();
        self.entries.push(Entry::Begin { id, kind: pending.kind, resource: pending.resource.clone() });
        let replaced = self.operations.insert(operation, (id, pending));
        self.entries.extend(replaced.map(|(id, _)| Entry::End { id }));
    }

    fn append(&mut self, entry: EntryId, resource: Arc<Resource>) {
        let (id, replaces) = (self.new_id(), self.forget(entry));
        self.insert(entry, Place::Appended(id), resource.clone());
        self.list_extensions(&resource);
        self.entries.push(Entry::Append { id, resource, replaces });
    }

    fn replace(&mut self, entry: EntryId, place: Place, resource: Arc<Resource>) {
        if self.resources.get(&entry).is_some_and(|(_, old)| Arc::ptr_eq(old, &resource) || *old == resource)
        {
            return;
        }
        let id = self.new_id();
        self.forget(entry);
        self.insert(entry, place, resource.clone());
        self.list_extensions(&resource);
        self.entries.push(Entry::Replace { id, resource, place });
    }

    fn list_extensions(&mut self, provider: &Resource) {
        let extensions = (*provider.extensions).clone().into_iter();
        self.entries.extend(extensions.map(|(key, extension)| Entry::Extension { key, extension }));
    }

    fn remove(&mut self, entry: EntryId) {
        let (id, place) = (self.new_id(), self.forget(entry));
        self.entries.extend(place.map(|place| Entry::Remove { id, place }));
    }

    fn insert(&mut self, entry: EntryId, place: Place, resource: Arc<Resource>) {
        names(&resource).for_each(|name| self.bearers.entry(name).or_default().extend([place]));
        needs(&resource).for_each(|name| self.referrers.entry(name).or_default().extend([place]));
        self.resources.insert(entry, (place, resource));
    }

    fn forget(&mut self, entry: EntryId) -> Option<Place> {
        let (place, resource) = self.resources.remove(&entry)?;
        for name in names(&resource) {
            self.bearers.entry(name).or_default().remove(&place);
        }
        for name in needs(&resource) {
            self.referrers.entry(name).or_default().remove(&place);
        }
        Some(place)
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

/// How many of the first places each may follow the one before.
fn in_order<'a>(
    places: impl Iterator<Item = &'a Option<Place>>,
    follows: impl Fn(Place, Option<Place>) -> bool,
) -> usize {
    let mut last = None;
    places.take_while(|place| place.is_some_and(|place| follows(place, last.replace(place)))).count()
}

fn names(resource: &Resource) -> impl Iterator<Item = Name> {
    let as_provider = resource.as_provider_ref().map(|provider| (provider.urn, Some(provider.id)));
    [(resource.urn.clone(), None)].into_iter().chain(as_provider)
}

fn needs(resource: &Resource) -> impl Iterator<Item = Name> {
    let provider = resource.provider.iter().filter(|_| resource.status != Status::AwaitingReplacement);
    let provider = provider.map(|provider| (provider.urn.clone(), Some(provider.id.clone())));
    resource.edges().map(|urn| (urn.clone(), None)).chain(provider)
}
