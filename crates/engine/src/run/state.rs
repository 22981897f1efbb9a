//! The state as the run has made it so far. Every change goes through [`State::record`], and so into the journal.

mod secret_ids;
mod subtrees;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Once, OnceLock};

use parking_lot::Mutex;
use plumb_core::deletes::Disposition;
use plumb_core::graph::Graph;
use plumb_core::guard::secret_ids::SecretIds;
use plumb_core::journal::{Change, EntryId, Ledger, OperationId, Record};
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::Replacement;
use plumb_core::{Diagnostic, Resource, Snapshot, Status, Urn};

use self::subtrees::{Children, list_child};
use super::index::{By, Index};
use super::progress::Progress;
use super::slow::waiting_for;
use super::{Done, Stop};
use crate::deployment::{Journal, Mode};

/// An entry, as it was when it was looked up.
#[derive(Clone)]
pub(super) struct Entry {
    pub id: EntryId,
    pub resource: Arc<Resource>,
}

/// Where a new object's entry goes.
#[derive(Clone, Copy)]
pub(super) enum Position {
    New,
    /// In the place of an entry whose object is gone.
    Over(EntryId),
    /// Beside an entry, which is condemned in the same record.
    Beside(EntryId),
}

/// How far the run has reached into the cloud.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Impact {
    None,
    /// A call that changes an object has been started.
    Called,
    /// An object has been created.
    Created,
}

pub(super) struct State {
    /// The old state, followed by a stand-in for each pending create. A position here is an `EntryId`.
    prior: Vec<Arc<Resource>>,
    /// The operation of each stand-in.
    pending_creates: Vec<OperationId>,
    graph: OnceLock<Graph>,
    /// One for each of `prior`. A task takes them in rising order, so that none waits in a circle.
    locks: Vec<tokio::sync::Mutex<()>>,
    journal: Option<Arc<dyn Journal>>,
    journal_failure: Once,
    secret_id_warning: Once,
    progress: Arc<Progress>,
    /// For all the components that migrations have added.
    lock_of_added: tokio::sync::Mutex<()>,
    /// Never held across an await.
    inner: Mutex<Inner>,
}

struct Inner {
    ledger: Ledger,
    /// The old entries and stand-ins by their old URN, condemned ones too.
    old: HashMap<Urn, Vec<EntryId>>,
    /// The entries that [`State::gather`] has moved, with the URN that they are found under.
    gathered: HashMap<EntryId, Urn>,
    dispositions: HashMap<EntryId, Disposition>,
    /// The replacements of this run, by the entry that they replace.
    replacements: HashMap<EntryId, Replacement>,
    /// Each is built when something first asks.
    by_id: Option<Index<EntryId>>,
    by_parent: Option<Index<EntryId>>,
    children: Option<Children>,
    impact: Impact,
    secret_ids: SecretIds,
}

impl Inner {
    fn entry(&self, id: EntryId) -> Option<Entry> {
        Some(Entry { id, resource: self.ledger.get(id)?.clone() })
    }

    fn old_entries(&self, urn: &Urn) -> impl Iterator<Item = Entry> {
        self.old.get(urn).into_iter().flatten().filter_map(|&id| self.entry(id))
    }

    /// The entries among `ids` whose objects exist.
    fn present<'a>(
        &'a self,
        ids: impl IntoIterator<Item = EntryId> + 'a,
    ) -> impl Iterator<Item = Entry> + 'a {
        let entries = ids.into_iter().filter_map(|id| self.entry(id));
        entries.filter(|entry| entry.resource.status != Status::AwaitingReplacement)
    }

    fn holders<'a>(&'a mut self, id: &'a str) -> impl Iterator<Item = Entry> + 'a {
        let Self { by_id, ledger, .. } = self;
        by_id.get_or_insert_with(|| Index::new(By::Id, ledger.iter().map(|(id, entry)| (id, &**entry))));
        let listed = self.by_id.iter().flat_map(|index| index.get(id)).copied();
        self.present(listed).filter(move |entry| entry.resource.id_str().eq_ignore_ascii_case(id))
    }

    fn apply(&mut self, record: &Record) -> Result<(), Diagnostic> {
        for change in &record.0 {
            match change {
                Change::Put { entry, resource } | Change::Edit { entry, resource } => {
                    let old = self.ledger.get(*entry);
                    if let Some(index) =
                        self.by_id.as_mut().filter(|_| old.is_none_or(|old| old.id != resource.id))
                    {
                        index.add(entry, resource);
                    }
                    self.by_parent.iter_mut().for_each(|index| index.add(entry, resource));
                    self.children.iter_mut().for_each(|children| list_child(children, *entry, resource));
                }
                Change::Begin { operation, .. } if !self.is_pending(*operation) => {
                    self.impact = self.impact.max(Impact::Called)
                }
                _ => {}
            }
        }
        self.ledger.apply(record)
    }

    fn is_pending(&self, operation: OperationId) -> bool {
        self.ledger.operation(operation).is_some()
    }
}

impl State {
    /// Also makes the state's secrets known to the events.
    pub fn new(snapshot: &Snapshot, mode: &Mode, progress: Arc<Progress>) -> Self {
        let mut ledger = Ledger::new(snapshot);
        let creates = ledger.pending().filter(|(_, pending)| pending.kind == OperationKind::Creating);
        let (pending_creates, stand_ins): (Vec<_>, Vec<_>) =
            creates.map(|(id, pending)| (id, pending.resource.clone())).unzip();
        stand_ins.iter().for_each(|_| _ = ledger.new_entry());
        let prior = [snapshot.resources.clone(), stand_ins].concat();
        let mut old: HashMap<Urn, Vec<EntryId>> = HashMap::with_capacity(prior.len());
        for (index, resource) in prior.iter().enumerate() {
            old.entry(resource.urn.clone()).or_default().push(EntryId(index));
            progress.events.hide_secrets_of(&resource.inputs);
            progress.events.hide_secrets_of(&resource.outputs);
        }
        let inner = Inner {
            ledger,
            old,
            gathered: HashMap::new(),
            dispositions: HashMap::with_capacity(prior.len()),
            replacements: HashMap::new(),
            by_id: None,
            by_parent: None,
            children: None,
            impact: Impact::None,
            secret_ids: progress.events.with_secrets(|known| SecretIds::new(&prior, known)),
        };
        Self {
            locks: prior.iter().map(|_| Default::default()).collect(),
            lock_of_added: Default::default(),
            prior,
            pending_creates,
            graph: OnceLock::new(),
            journal: if let Mode::Update { journal, .. } = mode { Some(journal.clone()) } else { None },
            journal_failure: Once::new(),
            secret_id_warning: Once::new(),
            progress,
            inner: Mutex::new(inner),
        }
    }

    /// The old entries and the stand-ins, as they were.
    pub fn prior(&self) -> &[Arc<Resource>] {
        &self.prior
    }

    /// [`Self::prior`] without the stand-ins.
    pub fn old_state(&self) -> &[Arc<Resource>] {
        &self.prior[..self.prior.len() - self.pending_creates.len()]
    }

    pub fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::new(&self.prior))
    }

    /// The stand-in of each pending create of the old state. An object that is adopted takes its id.
    pub fn stand_ins(&self) -> impl Iterator<Item = (EntryId, OperationId)> {
        (self.old_state().len()..).map(EntryId).zip(self.pending_creates.iter().copied())
    }

    /// Keeps other tasks from an old entry.
    pub async fn lock(&self, id: EntryId) -> tokio::sync::MutexGuard<'_, ()> {
        self.locks.get(id.0).unwrap_or(&self.lock_of_added).lock().await
    }

    /// Changes the state, and queues the record for the journal. [`Self::sync`] makes it durable.
    pub fn record(&self, changes: Vec<Change>) -> Done {
        self.record_from(|_| changes)
    }

    fn record_from(&self, changes: impl FnOnce(&Ledger) -> Vec<Change>) -> Done {
        // One lock over both, so that the journal has the ledger's order.
        let mut inner = self.inner.lock();
        let mut record = Record(changes(&inner.ledger));
        if record.0.is_empty() {
            return Ok(());
        }
        let with_secret_id = self.choose_encrypted_parts(&mut inner, &mut record.0);
        let appended = inner
            .apply(&record)
            .and_then(|()| self.journal.as_ref().map_or(Ok(()), |journal| journal.append(&record)));
        drop(inner);
        with_secret_id.inspect(|urn| self.warn_of_secret_id(urn));
        appended.map_err(|error| self.journal_failed(error))
    }

    /// Records what `change` makes of an entry, if anything, with no other change in between.
    pub fn edit(&self, entry: EntryId, change: impl FnOnce(&Resource) -> Option<Resource>) -> Done {
        self.record_from(|ledger| {
            let new = ledger.get(entry).and_then(|old| change(old));
            Vec::from_iter(new.map(|new| Change::Edit { entry, resource: Arc::new(new) }))
        })
    }

    /// Records in one go what `change` makes of each entry and of each pending create that passes `test`.
    pub fn edit_all(&self, test: impl Fn(&Resource) -> bool, change: impl Fn(&mut Resource)) -> Done {
        let changed = |old: &Arc<Resource>| {
            let mut new = Some(old).filter(|old| test(old))?.clone();
            change(Arc::make_mut(&mut new));
            Some(new).filter(|new| new != old)
        };
        self.record_from(|ledger| {
            let entries = ledger
                .iter()
                .filter_map(|(entry, old)| Some(Change::Edit { entry, resource: changed(old)? }));
            let creates = ledger.pending().filter(|(_, pending)| pending.kind == OperationKind::Creating);
            let creates = creates.filter_map(|(operation, PendingOperation { kind, resource })| {
                Some(Change::Begin { operation, kind: *kind, resource: changed(resource)? })
            });
            entries.chain(creates).collect()
        })
    }

    pub async fn sync(&self) -> Done {
        match &self.journal {
            Some(journal) => waiting_for(|| "the journal to be stored".into(), journal.sync())
                .await
                .map_err(|error| self.journal_failed(error)),
            None => Ok(()),
        }
    }

    fn journal_failed(&self, error: Diagnostic) -> Stop {
        self.journal_failure.call_once(|| _ = self.progress.abort(error));
        Stop::Told
    }

    /// The changes that put `resource` at `position`, and its entry.
    pub fn insertion(&self, position: Position, resource: Arc<Resource>) -> (EntryId, Vec<Change>) {
        let mut inner = self.inner.lock();
        let entry = if let Position::Over(entry) = position { entry } else { inner.ledger.new_entry() };
        let replaced = if let Position::Beside(old) = position { inner.entry(old) } else { None };
        let condemnation = replaced.map(|replaced| condemn(&replaced, &resource.urn));
        (entry, condemnation.into_iter().chain([Change::Put { entry, resource }]).collect())
    }

    pub fn new_entry(&self) -> EntryId {
        self.inner.lock().ledger.new_entry()
    }

    pub fn new_operation(&self) -> OperationId {
        self.inner.lock().ledger.new_operation()
    }

    pub fn operation(&self, id: OperationId) -> Option<PendingOperation> {
        self.inner.lock().ledger.operation(id).cloned()
    }

    pub fn operations(&self) -> Vec<(OperationId, PendingOperation)> {
        self.inner.lock().ledger.pending().map(|(id, pending)| (id, pending.clone())).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.inner.lock().ledger.snapshot()
    }

    /// All entries, finished ones first.
    pub fn entries(&self) -> Vec<Entry> {
        self.inner.lock().ledger.entries().into_iter().map(|(id, resource)| Entry { id, resource }).collect()
    }

    pub fn entry(&self, id: EntryId) -> Option<Entry> {
        self.inner.lock().entry(id)
    }

    /// The name that `urn` has now.
    pub fn current_urn(&self, urn: &Urn) -> Urn {
        self.inner.lock().ledger.current_urn(urn).clone()
    }

    /// The old entries and stand-ins that had this URN.
    pub fn old_ids(&self, urn: &Urn) -> Vec<EntryId> {
        self.inner.lock().old.get(urn).cloned().unwrap_or_default()
    }

    /// Those of [`Self::old_ids`] that are in the state, as they are now.
    pub fn old_entries(&self, urn: &Urn) -> Vec<Entry> {
        self.inner.lock().old_entries(urn).collect()
    }

    /// The one old entry of this URN that is not condemned.
    pub fn live(&self, urn: &Urn) -> Option<Entry> {
        self.inner.lock().old_entries(urn).find(|entry| entry.resource.status != Status::Condemned)
    }

    /// The entry that is not condemned and has this URN now, even if this run has made it. It takes a pass over the state.
    pub fn live_now(&self, urn: &Urn) -> Option<Entry> {
        let inner = self.inner.lock();
        let found =
            inner.ledger.iter().find(|(_, entry)| entry.urn == *urn && entry.status != Status::Condemned);
        found.map(|(id, resource)| Entry { id, resource: resource.clone() })
    }

    /// What interrupted creates have left under the resource's `other` name is from now on found under `old_urn`.
    pub fn gather(&self, other: &Urn, old_urn: &Urn) {
        let Inner { ledger, old, gathered, .. } = &mut *self.inner.lock();
        let Some(ids) = old.get_mut(other).filter(|_| other != old_urn) else { return };
        let is_leftover = |entry: &mut EntryId| ledger.get(*entry).is_none_or(|held| held.notes.spare);
        for entry in ids.extract_if(.., is_leftover).collect::<Vec<_>>() {
            old.entry(old_urn.clone()).or_default().push(entry);
            gathered.insert(entry, old_urn.clone());
        }
    }

    /// The URN under which [`Self::old_ids`] lists an entry.
    pub fn listed_urn(&self, id: EntryId) -> Urn {
        self.inner.lock().gathered.get(&id).unwrap_or_else(|| &self.prior[id.0].urn).clone()
    }

    /// The entries whose objects have this id, in any case of letters.
    pub fn holders(&self, id: &str) -> Vec<Entry> {
        self.inner.lock().holders(id).collect()
    }

    /// Whether [`Self::holders`] has one that passes `test`.
    pub fn has_holder(&self, id: &str, test: impl Fn(&Entry) -> bool) -> bool {
        self.inner.lock().holders(id).any(|entry| test(&entry))
    }

    /// The entries that depend on `parent`, name it, or have an id beneath its own.
    pub fn possible_children(&self, parent: &Entry) -> Vec<Arc<Resource>> {
        let mut ids: BTreeSet<_> =
            self.graph().dependents(parent.id.0).iter().copied().map(EntryId).collect();
        let mut inner = self.inner.lock();
        let Inner { by_parent, ledger, .. } = &mut *inner;
        let index = by_parent
            .get_or_insert_with(|| Index::new(By::Parent, ledger.iter().map(|(id, entry)| (id, &**entry))));
        ids.extend(index.under(&parent.resource));
        let entries = inner.present(ids).map(|entry| entry.resource);
        entries.filter(|child| child.urn != parent.resource.urn && child.has_object()).collect()
    }

    pub fn set_disposition(&self, id: EntryId, disposition: Disposition) {
        self.inner.lock().dispositions.insert(id, disposition);
    }

    /// `None` for an entry that nothing in this run has dealt with.
    pub fn disposition(&self, id: EntryId) -> Option<Disposition> {
        self.inner.lock().dispositions.get(&id).cloned()
    }

    pub fn note_replacement(&self, id: EntryId, replacement: Replacement) {
        self.inner.lock().replacements.insert(id, replacement);
    }

    pub fn replacement(&self, id: EntryId) -> Option<Replacement> {
        self.inner.lock().replacements.get(&id).cloned()
    }

    pub fn note_created(&self) {
        self.inner.lock().impact = Impact::Created;
    }

    pub fn impact(&self) -> Impact {
        self.inner.lock().impact
    }
}

/// An entry that is replaced under an alias takes the new name too, so that what refers to it follows.
pub(super) fn condemn(old: &Entry, urn: &Urn) -> Change {
    if old.resource.urn == *urn {
        return Change::Mark { entry: old.id, status: Status::Condemned };
    }
    let resource = Resource { urn: urn.clone(), status: Status::Condemned, ..(*old.resource).clone() };
    Change::Edit { entry: old.id, resource: Arc::new(resource) }
}
