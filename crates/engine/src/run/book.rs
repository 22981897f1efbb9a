//! What a run knows so far. Every change of the state goes through [`Run::record`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use plumb_core::guard::pairs::IamClaim;
use plumb_core::journal::{Change, EntryId, Ledger, Record};
use plumb_core::step::{Op, Replacement, Step};
use plumb_core::sweep::Standing;
use plumb_core::targets::{Scope, Selection, UrnSet};
use plumb_core::{Diagnostic, Properties, Resource, Snapshot, Status, Urn, codes};

use super::goal::Heritage;
use super::{Done, Run, Stop};
use crate::deployment::{Operation, Options};
use crate::event::Event;

/// How a registration has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Busy,
    Settled,
    Replaced,
    /// It is new, and the run is limited to other resources.
    NotCreated,
    /// Its step failed, or was skipped because of another's failure.
    Failed,
}

/// A resource that the program has registered in this run.
pub(super) struct Node {
    pub fate: Fate,
    pub entry: Option<EntryId>,
    pub heritage: Arc<Heritage>,
    /// Its URN in the old state, if that was another. Otherwise the URNs that its aliases name.
    pub formers: Formers,
    /// A component's step, until its outputs have come.
    pub open: Option<Arc<Step>>,
}

#[derive(Clone)]
pub(super) enum Formers {
    Found(Urn),
    Declared(Vec<Urn>),
}

pub(super) struct Book {
    pub ledger: Ledger,
    pub scope: Scope,
    pub nodes: HashMap<Urn, Node>,
    /// The old entries by their old URN, condemned ones too.
    old: HashMap<Urn, Vec<EntryId>>,
    /// The old URNs that a registration has taken under an alias, with its own.
    aliased: HashMap<Urn, Urn>,
    /// The entries that [`Self::gather`] has moved, with the URN that they are found under.
    pub gathered: HashMap<EntryId, Urn>,
    /// What the program has made of old entries.
    pub standings: HashMap<EntryId, Standing>,
    /// The replacements of this run, by the entry that they replace.
    pub replacements: HashMap<EntryId, Replacement>,
    /// Entries by their lower-cased id, once something has asked. May list entries that are gone.
    holders: Option<HashMap<String, Vec<EntryId>>>,
    /// The entries whose objects this run has created.
    pub created: HashSet<EntryId>,
    pub iam_claims: HashMap<String, Vec<(Urn, IamClaim)>>,
    /// The parents and properties whose mix with standalone children has been told.
    pub told_mixes: HashSet<(Urn, String)>,
    pub told_violations: HashSet<String>,
    pub stack_outputs: Option<Properties>,
    /// The program has been given a value that is unknown, so it may have left resources out.
    pub gave_unknowns: bool,
    /// A remote component could not be built, so the program has certainly left resources out.
    pub is_partial: bool,
    pub changes: BTreeMap<Op, usize>,
}

impl Book {
    pub fn new(snapshot: &Snapshot, prior: &[Arc<Resource>], options: &Options) -> Result<Self, Diagnostic> {
        let mut ledger = Ledger::new(snapshot);
        // The ids of the pending creates' stand-ins.
        prior[snapshot.resources.len()..].iter().for_each(|_| _ = ledger.new_entry());
        let mut old: HashMap<Urn, Vec<EntryId>> = HashMap::with_capacity(prior.len());
        for (index, resource) in prior.iter().enumerate() {
            old.entry(resource.urn.clone()).or_default().push(EntryId(index));
        }
        let scope = Scope {
            targets: Selection::new(UrnSet::parse(&options.targets)?, options.target_dependents, prior),
            excludes: Selection::new(UrnSet::parse(&options.excludes)?, options.exclude_dependents, prior),
        };
        Ok(Self {
            ledger,
            scope,
            nodes: HashMap::with_capacity(prior.len()),
            old,
            aliased: HashMap::new(),
            gathered: HashMap::new(),
            standings: HashMap::with_capacity(prior.len()),
            replacements: HashMap::new(),
            holders: None,
            created: HashSet::new(),
            iam_claims: HashMap::new(),
            told_mixes: HashSet::new(),
            told_violations: HashSet::new(),
            stack_outputs: None,
            gave_unknowns: false,
            is_partial: false,
            changes: BTreeMap::new(),
        })
    }

    /// The old entries and stand-ins that had this URN.
    pub fn old_ids(&self, urn: &Urn) -> &[EntryId] {
        self.old.get(urn).map_or(&[], Vec::as_slice)
    }

    /// Those of [`Self::old_ids`] that are in the state, as they are now.
    pub fn old_entries(&self, urn: &Urn) -> impl Iterator<Item = (EntryId, &Arc<Resource>)> {
        self.old_ids(urn).iter().filter_map(|&entry| Some((entry, self.ledger.get(entry)?)))
    }

    /// The one old entry of this URN that is not condemned.
    pub fn live(&self, urn: &Urn) -> Option<(EntryId, &Arc<Resource>)> {
        self.old_entries(urn).find(|(_, resource)| resource.status != Status::Condemned)
    }

    /// What interrupted creates have left under the resource's `other` name is from now on found under `old_urn`.
    pub fn gather(&mut self, other: &Urn, old_urn: &Urn) {
        let Some(ids) = self.old.get_mut(other).filter(|_| other != old_urn) else { return };
        let is_leftover = |entry: &mut EntryId| self.ledger.get(*entry).is_none_or(|held| held.notes.spare);
        for entry in ids.extract_if(.., is_leftover).collect::<Vec<_>>() {
            self.old.entry(old_urn.clone()).or_default().push(entry);
            self.gathered.insert(entry, old_urn.clone());
        }
    }

    /// A registered resource as it is now.
    pub fn current(&self, urn: &Urn) -> Option<&Arc<Resource>> {
        self.ledger.get(self.nodes.get(urn)?.entry?)
    }

    pub fn fate(&self, urn: &Urn) -> Option<Fate> {
        self.nodes.get(urn).map(|node| node.fate)
    }

    /// Takes `urn` for one registration, and `former`, under which the state has it, too.
    pub fn claim(&mut self, urn: &Urn, former: Option<&Urn>, node: Node) -> Result<(), Diagnostic> {
        let duplicate = |message: String, remedy: &str| {
            Err(Diagnostic::error(codes::DUPLICATE_URN, message).remedy(remedy))
        };
        let drop_alias = "remove the alias, or give one of the resources another name";
        if self.nodes.contains_key(urn) {
            return duplicate(
                format!("Duplicate resource URN {urn}"),
                "give one of the two resources another name",
            );
        }
        if let Some(other) = self.aliased.get(urn) {
            return duplicate(format!("{urn} is registered, but is also an alias of {other}"), drop_alias);
        }
        if let Some(former) = former {
            if let Some(other) =
                self.aliased.get(former).or(self.nodes.get_key_value(former).map(|(urn, _)| urn))
            {
                return duplicate(format!("the alias {former} is taken already, by {other}"), drop_alias);
            }
            self.aliased.insert(former.clone(), urn.clone());
        }
        self.nodes.insert(urn.clone(), node);
        Ok(())
    }

    /// The entries that hold `id`, in any case of letters.
    pub fn holders_of(&mut self, id: &str) -> Vec<(EntryId, Arc<Resource>)> {
        let ledger = &self.ledger;
        let holders = self.holders.get_or_insert_with(|| {
            let mut holders: HashMap<String, Vec<EntryId>> = HashMap::new();
            for (entry, resource) in ledger.iter().filter(|(_, resource)| resource.id.is_some()) {
                holders.entry(resource.id_str().to_lowercase()).or_default().push(entry);
            }
            holders
        });
        let listed = holders.get(&id.to_lowercase()).into_iter().flatten();
        let present = listed.filter_map(|&entry| Some((entry, ledger.get(entry)?.clone())));
        present
            .filter(|(_, held)| {
                held.status != Status::AwaitingReplacement && held.id_str().eq_ignore_ascii_case(id)
            })
            .collect()
    }

    fn apply(&mut self, record: &Record) -> Result<(), Diagnostic> {
        for change in &record.0 {
            if let (Some(holders), Change::Put { entry, resource } | Change::Edit { entry, resource }) =
                (&mut self.holders, change)
                && let Some(id) = &resource.id
                && self.ledger.get(*entry).is_none_or(|old| old.id != resource.id)
            {
                holders.entry(id.to_lowercase()).or_default().push(*entry);
            }
        }
        self.ledger.apply(record)
    }

    pub fn unknown_targets(&self, replace: &UrnSet) -> Vec<Urn> {
        let named =
            self.scope.targets.named.exact().chain(self.scope.excludes.named.exact()).chain(replace.exact());
        named.filter(|urn| !self.old.contains_key(urn) && !self.nodes.contains_key(urn)).cloned().collect()
    }
}

impl Run {
    /// Changes the state, and queues the record for the journal. [`Self::sync`] makes it durable.
    pub(super) fn record(&self, changes: Vec<Change>) -> Done {
        let record = Record(changes);
        // One lock over both, so that the journal has the ledger's order.
        let mut book = self.book.lock();
        let applied = book.apply(&record);
        let appended =
            applied.and_then(|()| self.journal.as_ref().map_or(Ok(()), |journal| journal.append(&record)));
        drop(book);
        appended.map_err(|error| self.journal_failure(error))
    }

    pub(super) async fn sync(&self) -> Done {
        match &self.journal {
            Some(journal) => journal.sync().await.map_err(|error| self.journal_failure(error)),
            None => Ok(()),
        }
    }

    fn journal_failure(&self, error: Diagnostic) -> Stop {
        if self.journal_failed.swap(true, SeqCst) { Stop::Told } else { self.abort(error) }
    }

    pub(super) fn entry(&self, entry: EntryId) -> Option<Arc<Resource>> {
        self.book.lock().ledger.get(entry).cloned()
    }

    /// Announces a step that has finished, and counts it.
    pub(super) fn finished(&self, step: Step) -> Arc<Step> {
        // Drift that an update or a destroy finds on the way is not a change that it makes.
        let counts = step.op != Op::Refresh || self.operation == Operation::Refresh;
        if let Some(op) = step.counts_as().filter(|_| counts) {
            *self.book.lock().changes.entry(op).or_default() += 1;
        }
        let step = Arc::new(step);
        self.events.emit(Event::StepFinished(step.clone()));
        step
    }

    /// Announces a step that takes no time.
    pub(super) fn instant(&self, step: Step) -> Arc<Step> {
        self.events.emit(Event::StepStarted(Arc::new(step.clone())));
        self.finished(step)
    }

    /// Asks the gate, whose refusal stops the whole run.
    pub(super) async fn admit(&self, step: &Step) -> Done {
        match &self.gate {
            Some(_) if self.halt.is_cancelled() => Err(Stop::Told),
            Some(gate) => gate.admit(step).await.map_err(|refusal| self.abort(refusal)),
            None => Ok(()),
        }
    }
}
