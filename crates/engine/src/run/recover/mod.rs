//! Operations whose outcome is not known: those that an earlier run left, and creates that have just failed.

mod leftovers;
mod retry;

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::guard::recovery::{self, IdForm};
use plumb_core::guard::unkept;
use plumb_core::journal::{Change, EntryId, OperationId};
use plumb_core::snapshot::OperationKind;
use plumb_core::step::{Op, Step};
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Status, Urn, codes};
use tokio::sync::OnceCell;

pub(super) use self::retry::Retry;
use super::Done;
use super::config::Config;
use super::entries::{expect_secrets, with_partial};
use super::progress::Progress;
use super::providers::Providers;
use super::search::{Name, Searcher, Sighting};
use super::state::State;
use crate::provider::{Effect, Partial, ProviderError, Search};

pub(super) struct Recovery {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    providers: Arc<Providers>,
    pub searcher: Searcher,
    /// The pending creates of the old state, by their stand-ins.
    pending: HashMap<EntryId, (OperationId, OnceCell<Done<Finding>>)>,
}

/// What the search for a pending create's object has shown.
#[derive(Clone, Debug)]
enum Finding {
    Adopted,
    /// The operation has been closed: it left nothing.
    Closed,
    /// Nothing was found under the name.
    NotFound(Name, IdForm),
    /// There is an object that may be this create's or somebody else's.
    Namesake(String),
    /// Why nothing can be looked up.
    Blind(String),
}

impl Finding {
    /// What is still not known, if anything.
    fn doubt(&self) -> Option<String> {
        match self {
            Self::Adopted | Self::Closed => None,
            Self::NotFound(name, _) if name.is_generated => Some(format!(
                "its name was to be `{}`, but the id of such an object cannot be told",
                name.text
            )),
            Self::NotFound(name, _) => Some(format!(
                "its name, `{}`, is not a generated one, so nothing would prove an object to be its own",
                name.text
            )),
            Self::Namesake(id) => Some(format!(
                "an object with the id `{id}` exists, but nothing proves that this create made it"
            )),
            Self::Blind(reason) => Some(reason.clone()),
        }
    }
}

impl Recovery {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        state: &Arc<State>,
        providers: &Arc<Providers>,
        searcher: Searcher,
    ) -> Self {
        let pending =
            state.stand_ins().map(|(stand_in, operation)| (stand_in, (operation, OnceCell::new()))).collect();
        Self {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            providers: providers.clone(),
            searcher,
            pending,
        }
    }

    fn tell(&self, urn: &Urn, message: impl Into<String>) {
        self.progress.report(Diagnostic::info(codes::RECOVERED, message).on(urn));
    }

    /// An interrupted update or delete leaves its entry, which is only to be read again before it is trusted.
    pub fn note_interrupted_changes(&self) {
        let mut changes = Vec::new();
        for (operation, pending) in
            self.state.operations().into_iter().filter(|(_, pending)| pending.kind != OperationKind::Creating)
        {
            changes.push(Change::End { operation });
            if !matches!(pending.kind, OperationKind::Updating | OperationKind::Deleting) {
                continue;
            }
            let touched = &pending.resource;
            let mut entries = self.state.old_entries(&touched.urn);
            entries.retain(|old| touched.id.is_none() || old.resource.id == touched.id);
            if entries.is_empty() {
                // An update under an alias has a URN that the state does not know yet, but the same id.
                entries = self.state.holders(touched.id_str());
            }
            for old in entries {
                let mut resource = old.resource;
                Arc::make_mut(&mut resource).notes.unverified = true;
                expect_secrets(Arc::make_mut(&mut resource), &touched.inputs);
                self.tell(
                    &resource.urn,
                    "its last change was interrupted, so the object is read before the state is trusted",
                );
                changes.push(Change::Edit { entry: old.id, resource });
            }
        }
        // A failure has halted the run.
        let _ = self.state.record(changes);
    }

    /// Looks for the objects of the pending creates of `urn`. Returns whether one has become its live entry.
    pub async fn settle(&self, urn: &Urn, program: &Properties) -> Done<bool> {
        if self.pending.is_empty() {
            return Ok(false);
        }
        let mut adopted = false;
        for stand_in in self.state.old_ids(urn) {
            adopted |= self.settle_stand_in(stand_in, Some(program)).await?;
        }
        Ok(adopted && self.state.old_entries(urn).iter().all(|entry| !entry.resource.notes.spare))
    }

    /// Does nothing for an entry that is no stand-in. Returns whether the object was adopted.
    pub async fn settle_stand_in(&self, stand_in: EntryId, program: Option<&Properties>) -> Done<bool> {
        let Some((operation, finding)) = self.pending.get(&stand_in) else { return Ok(false) };
        let finding = finding.get_or_init(|| Box::pin(self.search(stand_in, *operation, program))).await;
        Ok(matches!(finding.as_ref().map_err(Clone::clone)?, Finding::Adopted))
    }

    /// The operation of a stand-in, with its create as the state has it now and what is known of it, while it is open.
    fn open(&self, stand_in: EntryId) -> Option<(OperationId, Arc<Resource>, Option<&Finding>)> {
        let (operation, finding) = self.pending.get(&stand_in)?;
        Some((
            *operation,
            self.state.operation(*operation)?.resource,
            finding.get().and_then(|finding| finding.as_ref().ok()),
        ))
    }

    async fn search(
        &self,
        stand_in: EntryId,
        operation: OperationId,
        program: Option<&Properties>,
    ) -> Done<Finding> {
        let close = || self.state.record(vec![Change::End { operation }]).map(|()| Finding::Closed);
        let Some((_, pending, _)) = self.open(stand_in) else { return Ok(Finding::Closed) };
        if !pending.has_object() {
            return close();
        }
        if self.providers.instance_of(&pending).is_err() {
            return Ok(Finding::Blind("its provider is no longer in the state".into()));
        }
        let provider = self.providers.of(&pending).await?;
        let found = match provider.search(&pending.urn, &pending.inputs).await {
            Ok(Search::Absent) => return close(),
            Ok(Search::Found(state)) => Partial { state, reasons: Vec::new() },
            Err(ProviderError { effect: Effect::Partial(partial), .. }) => *partial,
            Err(error) => {
                return Ok(Finding::Blind(format!("the search for it failed: {}", error.diagnostic)));
            }
            Ok(Search::CannotTell) => {
                let Some(name) = self.searcher.name_of(&*provider, &pending, program).await else {
                    return Ok(Finding::Blind("it has no name and no ownership marker to find it by".into()));
                };

                match self.searcher.look(&*provider, &pending, &name).await {
                    // Another try under the same name has made the one object that the name can have.
                    Sighting::Found(found)
                        if name.is_generated && self.searcher.is_managed(&pending, &name, &found) =>
                    {
                        return close();
                    }
                    Sighting::Found(found) if name.is_generated => found,
                    Sighting::Found(found) => return Ok(Finding::Namesake(found.state.id)),
                    Sighting::Nothing(form) => {
                        let doubt = self.searcher.reader.doubt_of_reach(&*provider, &pending, None).await;
                        return Ok(doubt.map_or(Finding::NotFound(name, form), Finding::Blind));
                    }
                    Sighting::Echo => {
                        let reason = format!(
                            "its name was to be `{}`, but the provider claims to find any id, even a made-up one",
                            name.text
                        );
                        return Ok(Finding::Blind(reason));
                    }
                }
            }
        };
        self.adopt(stand_in, operation, found)?;
        Ok(Finding::Adopted)
    }

    /// Where the URN has a live entry, that one stays live: it is what dependents use, and it may well be the newer.
    fn adopt(&self, stand_in: EntryId, operation: OperationId, mut found: Partial) -> Done {
        let pending = &self.state.prior()[stand_in.0];
        if found.state.outputs.is_empty() {
            found.state.outputs.clone_from(&pending.inputs);
        }
        inherit_secrecy(&mut found.state.outputs, &pending.inputs);
        let mut adopted = with_partial(
            &self.progress.events,
            Resource { notes: Default::default(), ..(**pending).clone() },
            found,
        );
        adopted.notes.unkept = unkept::observe(&adopted);
        adopted.notes.maybe_shared = self.state.has_holder(adopted.id_str(), |_| true);
        let urn = self.state.listed_urn(stand_in);
        let live = self.state.live(&urn).or_else(|| self.state.live_now(&self.state.current_urn(&urn)));
        adopted.urn = live.as_ref().map_or(urn, |live| live.resource.urn.clone());
        let mut changes = vec![Change::End { operation }];
        match live {
            Some(live) if live.resource.status == Status::AwaitingReplacement => {
                changes.push(Change::Remove { entry: live.id })
            }
            Some(_) => (adopted.status, adopted.notes.spare) = (Status::Condemned, true),
            None => {}
        }
        self.tell(
            &pending.urn,
            format!(
                "an interrupted create did make its object, {}, which is now in the state",
                adopted.id_str()
            ),
        );
        let resource = Arc::new(adopted);
        changes.push(Change::Edit { entry: stand_in, resource: resource.clone() });
        self.state.record(changes)?;
        self.progress.instant_step(Step::new(Op::Import, pending.urn.clone(), None, Some(resource)));
        Ok(())
    }

    /// The error that tells how to settle the create `pending`.
    pub fn in_doubt(&self, pending: &Resource, reason: &str) -> Diagnostic {
        let mut others = self.pending.keys().map(|other| &self.state.prior()[other.0].urn);
        let has_namesake = others.any(|other| *other != pending.urn && other.name() == pending.urn.name());
        recovery::in_doubt(
            pending,
            if has_namesake { pending.urn.as_str() } else { pending.urn.name() },
            reason,
        )
    }
}
