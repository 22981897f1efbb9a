//! Operations that an earlier run began and did not finish.

use std::sync::Arc;

use plumb_core::guard::errors::is_already_exists;
use plumb_core::guard::recovery::{self, GeneratedName};
use plumb_core::guard::{Guard, unkept};
use plumb_core::journal::{Change, EntryId, OperationId};
use plumb_core::snapshot::OperationKind;
use plumb_core::step::{Op, Step};
use plumb_core::sweep::Standing;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Snapshot, Status, Urn, Value, codes};
use tokio::sync::OnceCell;

use super::converge::Job;
use super::goal::Goal;
use super::{Done, Run};
use crate::deployment::{Operation, Settlement};
use crate::provider::{Effect, ObjectState, Partial, ProviderError, ProviderResult, Search};

/// The pending creates of the old state. Each has a stand-in behind the old entries, whose id it takes if it is adopted.
pub(super) struct PendingCreates {
    first: usize,
    list: Vec<(OperationId, OnceCell<Done<Finding>>)>,
}

/// What the search for a pending create's object has shown.
#[derive(Clone, Debug)]
pub(super) enum Finding {
    Adopted,
    /// The operation has been closed: it left nothing.
    Closed,
    /// Nothing was found under the generated name. `certain` says that all possible ids were tried.
    NotFound {
        name: GeneratedName,
        certain: bool,
    },
    /// Why nothing can be proved.
    InDoubt(String),
}

/// An interrupted create that is tried again under its generated name, so that it can never make a second object.
pub(super) struct Retry {
    pub operation: OperationId,
    pub inputs: Properties,
    entry: EntryId,
    name: GeneratedName,
    certain: bool,
}

impl Retry {
    /// Returns false if the program now gives a name of its own.
    pub fn lend_name(&self, program: &Properties, checked: &mut Properties) -> bool {
        self.name.path.get(program).is_none_or(Value::is_null)
            && self.name.path.set(checked, self.name.name.as_str().into())
    }
}

impl PendingCreates {
    /// The old entries with the stand-ins behind them.
    pub fn append_to(snapshot: &Snapshot) -> (Vec<Arc<Resource>>, Self) {
        let creates = snapshot
            .pending
            .iter()
            .enumerate()
            .filter(|(_, pending)| pending.kind == OperationKind::Creating);
        let (stand_ins, list): (Vec<_>, Vec<_>) = creates
            .map(|(index, pending)| (pending.resource.clone(), (OperationId(index), OnceCell::new())))
            .unzip();
        ([snapshot.resources.clone(), stand_ins].concat(), Self { first: snapshot.resources.len(), list })
    }

    fn get(&self, entry: EntryId) -> Option<&(OperationId, OnceCell<Done<Finding>>)> {
        self.list.get(entry.0.checked_sub(self.first)?)
    }

    fn stand_ins(&self) -> impl Iterator<Item = EntryId> {
        (self.first..self.first + self.list.len()).map(EntryId)
    }
}

impl Run {
    /// The old entries without the stand-ins.
    pub(super) fn old_state(&self) -> &[Arc<Resource>] {
        &self.prior[..self.pending.first]
    }

    /// An interrupted update or delete leaves its entry, which is only to be read again before it is trusted.
    pub(super) fn note_interrupted_changes(&self) {
        let mut changes = Vec::new();
        let book = self.book.lock();
        for (operation, pending) in
            book.ledger.pending().filter(|(_, pending)| pending.kind != OperationKind::Creating)
        {
            changes.push(Change::End { operation });
            let touched = &pending.resource;
            let was_changing = matches!(pending.kind, OperationKind::Updating | OperationKind::Deleting);
            // An update under an alias has a URN that the state does not know yet, but the same id.
            let is_touched = |old: &Resource| {
                was_changing && old.id == touched.id && old.urn.type_token() == touched.urn.type_token()
                    || was_changing && touched.id.is_none() && old.urn == touched.urn
            };
            for (entry, old) in book.ledger.iter().filter(|(_, old)| is_touched(old)) {
                let mut resource = (**old).clone();
                resource.notes.unverified = true;
                changes.push(Change::Edit { entry, resource: Arc::new(resource) });
                let message =
                    "its last change was interrupted, so the object is read before the state is trusted";
                self.events.report(Diagnostic::info(codes::RECOVERED, message).on(&old.urn));
            }
        }
        drop(book);
        if !changes.is_empty() {
            // A failure has halted the run.
            let _ = self.record(changes);
        }
    }

    /// Looks for the objects of the pending creates of `urn`. Returns whether one has become its live entry.
    pub(super) async fn settle_pending(&self, urn: &Urn, program: Option<&Properties>) -> Done<bool> {
        if self.pending.list.is_empty() {
            return Ok(false);
        }
        let mut adopted = false;
        let entries = self.book.lock().old_ids(urn).to_vec();
        for entry in entries {
            adopted |= self.settle_stand_in(entry, program).await?;
        }
        Ok(adopted && self.book.lock().old_entries(urn).all(|(_, entry)| !entry.notes.spare))
    }

    /// Does nothing for an entry that is no stand-in. Returns whether the object was adopted.
    pub(super) async fn settle_stand_in(&self, entry: EntryId, program: Option<&Properties>) -> Done<bool> {
        let Some((operation, finding)) = self.pending.get(entry) else { return Ok(false) };
        let finding = finding.get_or_init(|| Box::pin(self.search(entry, *operation, program))).await;
        Ok(matches!(finding.as_ref().map_err(Clone::clone)?, Finding::Adopted))
    }

    async fn search(
        &self,
        entry: EntryId,
        operation: OperationId,
        program: Option<&Properties>,
    ) -> Done<Finding> {
        let pending = &self.prior[entry.0];
        let close = || self.record(vec![Change::End { operation }]).map(|()| Finding::Closed);
        if !pending.has_object() {
            return close();
        }
        let Ok(instance) = self.instance_of(pending) else {
            return Ok(Finding::InDoubt("its provider is no longer in the state".into()));
        };
        let provider = self.ready(&instance, &pending.urn).await?;
        let found = match provider.search(&pending.urn, &pending.inputs).await {
            Ok(Search::Absent) => return close(),
            Ok(Search::Found(state)) => Partial { state, reasons: Vec::new() },
            Err(ProviderError { effect: Effect::Partial(partial), .. }) => *partial,
            Err(error) => {
                return Ok(Finding::InDoubt(format!("the search for it failed: {}", error.diagnostic)));
            }
            Ok(Search::CannotTell) => match self.search_by_name(&*provider, pending, program).await {
                Ok(state) => Partial { state, reasons: Vec::new() },
                Err(Finding::Closed) => return close(),
                Err(finding) => return Ok(finding),
            },
        };
        self.adopt(entry, operation, found)?;
        Ok(Finding::Adopted)
    }

    /// Where the URN has a live entry, that one stays live: it is what dependents use, and it may well be the newer.
    fn adopt(&self, entry: EntryId, operation: OperationId, mut found: Partial) -> Done {
        let pending = &self.prior[entry.0];
        if found.state.outputs.is_empty() {
            found.state.outputs.clone_from(&pending.inputs);
        }
        inherit_secrecy(&mut found.state.outputs, &pending.inputs);
        let mut adopted = Resource {
            init_errors: found.reasons,
            notes: Default::default(),
            ..self.absorb((**pending).clone(), found.state)
        };
        adopted.notes.unkept = unkept::observe(&adopted);
        let live = {
            let book = self.book.lock();
            let live = book.live(book.gathered.get(&entry).unwrap_or(&pending.urn));
            adopted.urn =
                live.map(|(_, live)| &live.urn).or(book.gathered.get(&entry)).unwrap_or(&pending.urn).clone();
            live.map(|(entry, live)| (entry, live.status))
        };
        let mut changes = vec![Change::End { operation }];
        match live {
            Some((awaiting, Status::AwaitingReplacement)) => changes.push(Change::Remove { entry: awaiting }),
            Some(_) => (adopted.status, adopted.notes.spare) = (Status::Condemned, true),
            None => {}
        }
        let message = format!(
            "an interrupted create did make its object, {}, which is now in the state",
            adopted.id_str()
        );
        self.events.report(Diagnostic::info(codes::RECOVERED, message).on(&pending.urn));
        let resource = Arc::new(adopted);
        changes.push(Change::Edit { entry, resource: resource.clone() });
        self.record(changes)?;
        self.instant(Step::new(Op::Import, pending.urn.clone(), None, Some(resource)));
        Ok(())
    }

    fn in_doubt(&self, entry: EntryId, reason: &str) -> Diagnostic {
        let pending = &self.prior[entry.0];
        let is_namesake = |other: EntryId| {
            self.prior[other.0].urn != pending.urn && self.prior[other.0].urn.name() == pending.urn.name()
        };
        let name =
            if self.pending.stand_ins().any(is_namesake) { pending.urn.as_str() } else { pending.urn.name() };
        recovery::in_doubt(pending, name, reason)
    }

    /// Before a create: stops it if an earlier one may have made the object, or finds the name to use again.
    pub(super) fn retry_for(&self, goal: &Goal) -> Done<Option<Retry>> {
        let entries = self.book.lock().old_ids(&goal.old_urn).to_vec();
        let mut retry = None;
        for entry in entries {
            let Some((operation, finding)) = self.pending.get(entry) else { continue };
            match finding.get() {
                Some(Ok(Finding::InDoubt(reason))) => {
                    self.book.lock().standings.insert(entry, Standing::InDoubt);
                    self.raise(Guard::PendingCreates, self.in_doubt(entry, reason))?;
                }
                Some(Ok(Finding::NotFound { name, certain })) => {
                    let inputs = self.prior[entry.0].inputs.clone();
                    retry = Some(Retry {
                        operation: *operation,
                        inputs,
                        entry,
                        name: name.clone(),
                        certain: *certain,
                    });
                }
                _ => {}
            }
        }
        Ok(retry)
    }

    /// If the name is taken, the first create has taken it. A refusal does not show that it has not.
    pub(super) async fn finish_retry(
        &self,
        job: &Job<'_>,
        retry: &Retry,
        result: ProviderResult<ObjectState>,
    ) -> ProviderResult<ObjectState> {
        let pending = &self.prior[retry.entry.0];
        self.book.lock().standings.insert(retry.entry, Standing::Gone);
        let message =
            format!("an interrupted create is made again under the same name, `{}`", retry.name.name);
        self.events.report(Diagnostic::info(codes::RECOVERED, message).on(&job.goal.resource.urn));
        let mut error = match result {
            Err(error) if error.effect == Effect::None && !self.info.preview => error,
            other => return other,
        };
        if is_already_exists(&error.diagnostic.message) {
            let ids = recovery::ids_in_error(&error.diagnostic.message, &retry.name.name);
            if let Ok(Some(mut found)) = self.read_guesses(&*job.provider, pending, &retry.name, &ids).await {
                inherit_secrecy(&mut found.outputs, &pending.inputs);
                return Ok(found);
            }
            let reason = format!("an object called `{}` exists, but its id is not known", retry.name.name);
            error.diagnostic = self.in_doubt(retry.entry, &reason);
        } else if retry.certain {
            return Err(error);
        }
        Err(ProviderError { effect: Effect::Unknown, ..error })
    }

    /// The pending creates that no registration has dealt with. What is adopted here is then refreshed or deleted.
    pub(super) async fn settle_leftovers(&self) -> Done {
        let mut verdict = Ok(());
        for entry in self.pending.stand_ins() {
            let is_open = {
                let book = self.book.lock();
                !book.standings.contains_key(&entry) && book.scope.includes(&self.prior[entry.0].urn)
            };
            if is_open && let Err(stop) = self.settle_leftover(entry).await {
                self.book.lock().standings.insert(entry, Standing::Unsettled);
                self.fail(stop);
                verdict = Err(super::Stop::Told);
            } else if !is_open && self.entry(entry).is_none() {
                self.book.lock().standings.entry(entry).or_insert(Standing::InDoubt);
            }
        }
        verdict
    }

    async fn settle_leftover(&self, entry: EntryId) -> Done {
        self.settle_stand_in(entry, None).await?;
        let Some((operation, Some(Ok(finding)))) =
            self.pending.get(entry).map(|(operation, cell)| (*operation, cell.get()))
        else {
            return Ok(());
        };
        let reason = match finding {
            Finding::Adopted | Finding::Closed => return Ok(()),
            Finding::NotFound { name, certain: true } => {
                let message =
                    format!("an interrupted create left nothing: there is no object called `{}`", name.name);
                self.events.report(Diagnostic::info(codes::RECOVERED, message).on(&self.prior[entry.0].urn));
                return self.record(vec![Change::End { operation }]);
            }
            Finding::NotFound { name, .. } => {
                &format!("its name was to be `{}`, but the id of such an object cannot be told", name.name)
            }
            Finding::InDoubt(reason) => reason,
        };
        // Only a destroy is harmed: it would leave the object behind with nothing to find it by.
        if self.operation == Operation::Destroy {
            self.raise(Guard::PendingCreates, self.in_doubt(entry, reason))?;
        } else {
            self.warn(Guard::PendingCreates, self.in_doubt(entry, reason));
        }
        self.book.lock().standings.insert(entry, Standing::InDoubt);
        Ok(())
    }

    /// `plumb recover`: the user's word takes the place of proof.
    pub(super) async fn settle_as_told(&self) {
        for settlement in &self.options.settlements {
            if let Err(stop) = self.settle_one_as_told(settlement).await {
                self.fail(stop.located(&settlement.urn, None));
            }
        }
    }

    async fn settle_one_as_told(&self, Settlement { urn, id }: &Settlement) -> Done {
        let entries = self.book.lock().old_ids(urn).to_vec();
        let Some((entry, operation)) =
            entries.into_iter().find_map(|entry| Some((entry, self.pending.get(entry)?.0)))
        else {
            return Err(Diagnostic::error(codes::PENDING_CREATE, "the resource has no pending create")
                .remedy("`plumb recover` lists them")
                .into());
        };
        let Some(id) = id else { return self.record(vec![Change::End { operation }]) };
        let pending = &self.prior[entry.0];
        let provider = self.provider_of(pending).await?;
        let state = match self.read_by_id(&*provider, pending, id).await {
            Err(error) if error.effect == Effect::Unsupported => {
                Some(ObjectState { id: id.clone(), ..Default::default() })
            }
            answer => answer?,
        };
        let state = state.ok_or_else(|| {
            Diagnostic::error(codes::IMPORT, format!("there is no object with the id `{id}`"))
                .remedy("check the id; if the create left nothing, use `--not-created`")
        })?;
        self.adopt(entry, operation, Partial { state, reasons: Vec::new() })
    }
}
