//! The write-ahead journal's records, and their replay over a checkpoint.
//!
//! A running update and a recovery both get their snapshot from [`Ledger`], so the two cannot disagree.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::snapshot::{OperationKind, PendingOperation, put_in_order};
use crate::{Diagnostic, Resource, Snapshot, Status, Urn, codes};

/// Names an entry for the length of one journal. The checkpoint's entries are numbered from 0, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub usize);

/// Names an operation in the same way. The checkpoint's pending operations are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperationId(pub usize);

/// Changes that take effect together or not at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(pub Vec<Change>);

/// One change of the state.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The intent to call a provider. It stays pending until its `End`. Given again, it replaces the earlier one.
    Begin {
        /// What the `End` names.
        operation: OperationId,
        /// Which call.
        kind: OperationKind,
        /// What is sent.
        resource: Arc<Resource>,
    },
    /// The outcome is known. The other changes of the record say what it was.
    End {
        /// That of the `Begin`.
        operation: OperationId,
    },
    /// Stores an entry, new or not, after those that this run has finished.
    /// If its URN changes, what referred to the old URN follows.
    Put {
        /// Which entry.
        entry: EntryId,
        /// What it now holds.
        resource: Arc<Resource>,
    },
    /// A `Put` of an entry as it is.
    Keep {
        /// Which entry.
        entry: EntryId,
    },
    /// Stores an entry where it stands. A new one stands behind the checkpoint's, as it may depend on any of them.
    Edit {
        /// Which entry.
        entry: EntryId,
        /// What it now holds.
        resource: Arc<Resource>,
    },
    /// Changes only an entry's status.
    Mark {
        /// Which entry.
        entry: EntryId,
        /// Its new status.
        status: Status,
    },
    /// Takes an entry out.
    Remove {
        /// Which entry.
        entry: EntryId,
    },
}

/// Where an entry stands in the list: finished entries first, then the checkpoint's untouched ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Finished(usize),
    Untouched(usize),
}

/// A checkpoint with the records so far applied. Each change costs the same however large the stack is.
#[derive(Clone, Debug)]
pub struct Ledger {
    entries: HashMap<EntryId, (Place, Arc<Resource>)>,
    pending: BTreeMap<OperationId, PendingOperation>,
    renamed: HashMap<Urn, Urn>,
    finished: usize,
    next_entry: usize,
    next_operation: usize,
}

/// The state after `records`.
pub fn replay(
    checkpoint: &Snapshot,
    records: impl IntoIterator<Item = Record>,
) -> Result<Snapshot, Diagnostic> {
    let mut ledger = Ledger::new(checkpoint);
    for record in records {
        ledger.apply(&record)?;
    }
    Ok(ledger.snapshot())
}

impl Ledger {
    /// The state before any record.
    pub fn new(checkpoint: &Snapshot) -> Self {
        let resources = checkpoint.resources.iter().cloned().enumerate();
        Self {
            entries: resources
                .map(|(index, entry)| (EntryId(index), (Place::Untouched(index), entry)))
                .collect(),
            pending: (0..).map(OperationId).zip(checkpoint.pending.iter().cloned()).collect(),
            renamed: HashMap::new(),
            finished: 0,
            next_entry: checkpoint.resources.len(),
            next_operation: checkpoint.pending.len(),
        }
    }

    /// An id that no entry has had.
    pub fn new_entry(&mut self) -> EntryId {
        self.next_entry += 1;
        EntryId(self.next_entry - 1)
    }

    /// An id that no operation has had.
    pub fn new_operation(&mut self) -> OperationId {
        self.next_operation += 1;
        OperationId(self.next_operation - 1)
    }

    /// The entry, unless it has been removed.
    pub fn get(&self, entry: EntryId) -> Option<&Arc<Resource>> {
        self.entries.get(&entry).map(|(_, resource)| resource)
    }

    /// The entries, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (EntryId, &Arc<Resource>)> {
        self.entries.iter().map(|(id, (_, resource))| (*id, resource))
    }

    /// The operations that have begun and not ended.
    pub fn pending(&self) -> impl Iterator<Item = (OperationId, &PendingOperation)> {
        self.pending.iter().map(|(id, operation)| (*id, operation))
    }

    /// The operation, while it is pending.
    pub fn operation(&self, id: OperationId) -> Option<&PendingOperation> {
        self.pending.get(&id)
    }

    /// The name that `urn` has now.
    pub fn current_urn<'a>(&'a self, urn: &'a Urn) -> &'a Urn {
        self.renamed.get(urn).unwrap_or(urn)
    }

    /// Fails if the record names an entry or an operation that is not there.
    pub fn apply(&mut self, record: &Record) -> Result<(), Diagnostic> {
        record.0.iter().try_for_each(|change| self.change(change))
    }

    fn change(&mut self, change: &Change) -> Result<(), Diagnostic> {
        match change {
            Change::Begin { operation, kind, resource } => {
                self.pending.insert(*operation, PendingOperation { kind: *kind, resource: resource.clone() });
            }
            Change::End { operation } => {
                self.pending.remove(operation).ok_or_else(|| misfit("operation", operation.0))?;
            }
            Change::Put { entry, resource } => {
                let place = self.next_place();
                let old = self.entries.insert(*entry, (place, resource.clone()));
                self.note_rename(old.map(|(_, old)| old), resource);
            }
            Change::Keep { entry } => self.existing(*entry)?.0 = self.next_place(),
            Change::Edit { entry, resource } => {
                let place = self.entries.get(entry).map_or(Place::Untouched(entry.0), |(place, _)| *place);
                let old = self.entries.insert(*entry, (place, resource.clone()));
                self.note_rename(old.map(|(_, old)| old), resource);
            }
            Change::Mark { entry, status } => Arc::make_mut(&mut self.existing(*entry)?.1).status = *status,
            Change::Remove { entry } => {
                self.entries.remove(entry).ok_or_else(|| misfit("entry", entry.0))?;
            }
        }
        Ok(())
    }

    fn next_place(&mut self) -> Place {
        self.finished += 1;
        Place::Finished(self.finished)
    }

    fn existing(&mut self, entry: EntryId) -> Result<&mut (Place, Arc<Resource>), Diagnostic> {
        self.entries.get_mut(&entry).ok_or_else(|| misfit("entry", entry.0))
    }

    fn note_rename(&mut self, old: Option<Arc<Resource>>, new: &Resource) {
        if let Some(old) = old.filter(|old| old.urn != new.urn) {
            self.renamed.insert(old.urn.clone(), new.urn.clone());
        }
    }

    /// The entries, finished ones first, with references following renames.
    pub fn entries(&self) -> Vec<(EntryId, Arc<Resource>)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|(_, (place, _))| *place);
        entries.into_iter().map(|(id, (_, resource))| (*id, self.follow_renames(resource))).collect()
    }

    /// The state so far, in an order that passes [`Snapshot::verify`].
    pub fn snapshot(&self) -> Snapshot {
        let pending = self.pending.values().map(|operation| PendingOperation {
            kind: operation.kind,
            resource: self.follow_renames(&operation.resource),
        });
        Snapshot {
            resources: put_in_order(self.entries().into_iter().map(|(_, resource)| resource).collect()),
            pending: pending.collect(),
        }
    }

    fn follow_renames(&self, resource: &Arc<Resource>) -> Arc<Resource> {
        let mut resource = resource.clone();
        if !self.renamed.is_empty() && resource.all_edges().any(|urn| self.renamed.contains_key(urn)) {
            let changed = Arc::make_mut(&mut resource);
            changed.retarget(|urn| Some(self.current_urn(urn).clone()));
            if let Some(provider) = &mut changed.provider {
                provider.urn = self.current_urn(&provider.urn).clone();
            }
        }
        resource
    }
}

fn misfit(what: &str, number: usize) -> Diagnostic {
    Diagnostic::error(
        codes::BROKEN_JOURNAL,
        format!("the journal names {what} {number}, which does not exist"),
    )
}
