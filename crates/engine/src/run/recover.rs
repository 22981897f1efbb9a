//! Operations whose outcome is not known: those that an earlier run left, and creates that have just failed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::deletes::Disposition;
use plumb_core::evidence::Answer;
use plumb_core::guard::errors::{self, Cause};
use plumb_core::guard::recovery::{self, IdForm};
use plumb_core::guard::{Guard, unkept};
use plumb_core::journal::{Change, EntryId, OperationId};
use plumb_core::snapshot::OperationKind;
use plumb_core::step::{Op, Step};
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Status, Urn, Value, codes};
use tokio::sync::OnceCell;

use super::Done;
use super::config::Config;
use super::entries::{expect_secrets, with_partial};
use super::progress::Progress;
use super::providers::Providers;
use super::search::{Name, Searcher, Sighting};
use super::state::State;
use crate::deployment::{Operation, Settlement};
use crate::provider::{Effect, ObjectState, Partial, Provider, ProviderError, Search};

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

/// A pending create that is tried again under its name.
pub(super) struct Retry {
    pub earlier: Arc<Resource>,
    pub name: Name,
    stand_in: EntryId,
    operation: OperationId,
}

impl Retry {
    /// Puts the earlier generated name among the `checked` inputs, unless the `program` now gives one of its own.
    pub fn lend_name(&self, program: &Properties, checked: &mut Properties) {
        if self.name.is_generated && self.name.path.get(program).is_none_or(Value::is_null) {
            self.name.path.set(checked, self.name.text.as_str().into());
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

    /// Before a create: stops it if an earlier one may have made the object, and finds those whose name it is to use.
    ///
    /// A create that its provider has reported as failed stops none, unless something bears its name. Its doubt stays.
    pub fn before_create(&self, old_urn: &Urn, wanted: &Resource) -> Done<Vec<Retry>> {
        let mut retries = Vec::new();
        for stand_in in self.state.old_ids(old_urn) {
            let Some((operation, earlier, Some(finding))) = self.open(stand_in) else { continue };
            let may_go_ahead = match finding {
                Finding::NotFound(_, IdForm::Guessed | IdForm::HoldsName) => true,
                Finding::NotFound(name, IdForm::Unseen) if name.is_generated => true,
                Finding::Namesake(_) => false,
                _ => earlier.notes.failed,
            };
            match (finding, finding.doubt()) {
                (_, Some(reason)) if !may_go_ahead => {
                    self.state.set_disposition(stand_in, Disposition::InDoubt);
                    self.progress.raise(Guard::PendingCreates, self.in_doubt(&earlier, &reason))?;
                }
                (Finding::NotFound(name, _), _) if self.is_same_place(&earlier, wanted) => {
                    retries.push(Retry { earlier, name: name.clone(), stand_in, operation })
                }
                _ => {}
            }
        }
        Ok(retries)
    }

    /// Whether `wanted` would be made where `earlier` was to be.
    fn is_same_place(&self, earlier: &Resource, wanted: &Resource) -> bool {
        let Some((from, to)) = earlier.provider.as_ref().zip(wanted.provider.as_ref()) else { return false };
        from.id == to.id || self.providers.settings_between(from, to).is_ok_and(|changed| changed.is_empty())
    }

    /// Those of `retries` that `new` repeats: under the same name, in the same parent.
    pub fn repeated_by(&self, new: &Resource, mut retries: Vec<Retry>) -> Vec<Retry> {
        retries.retain(|retry| recovery::has_same_scope(&retry.earlier, new, &retry.name.path));
        if let Some(retry) = retries.first() {
            self.tell(
                &new.urn,
                format!("an interrupted create is made again under the same name, `{}`", retry.name.text),
            );
        }
        retries
    }

    /// The object that an earlier try has made, if the refusal of this one leads to it.
    pub async fn earlier_object(
        &self,
        provider: &dyn Provider,
        retry: &Retry,
        refusal: &str,
    ) -> Option<ObjectState> {
        if !retry.name.is_generated || errors::cause(&retry.earlier, refusal) != Cause::Exists {
            return None;
        }
        let Sighting::Found(mut found) =
            self.searcher.look_in_error(provider, &retry.earlier, &retry.name, refusal).await
        else {
            return None;
        };
        inherit_secrecy(&mut found.state.outputs, &retry.earlier.inputs);
        Some(found.state)
    }

    /// What closes the earlier tries of `made`, and the doubt that stays of them. An id that ends in the name shows that
    /// the name can be had only once. With any other, each try may have made an object of its own.
    pub fn after_retries(&self, made: &Resource, retries: &[Retry]) -> (Vec<Change>, Option<Diagnostic>) {
        let (mut changes, mut doubt) = (Vec::new(), None);
        for Retry { earlier, name, stand_in, operation } in retries {
            let is_only_one =
                recovery::around_name(made.id_str(), &name.text).is_some_and(|(_, after)| after.is_empty());
            if is_only_one || self.config.is_preview() {
                self.state.set_disposition(*stand_in, Disposition::Gone);
                changes.push(Change::End { operation: *operation });
            } else if !earlier.notes.failed {
                self.state.set_disposition(*stand_in, Disposition::InDoubt);
                let reason = format!(
                    "the name `{}` may exist twice: the second try has made {}",
                    name.text,
                    made.id_str()
                );
                doubt = Some(self.in_doubt(earlier, &reason));
            }
        }
        (changes, doubt)
    }

    /// Whether the create `attempt`, which its provider has answered with `message` and nothing more, has left an object.
    pub async fn has_left_object(
        &self,
        provider: &dyn Provider,
        attempt: &Resource,
        message: &str,
    ) -> Answer {
        let cause = errors::cause(attempt, message);
        if errors::runs_user_code(attempt) {
            return Answer::no("the program's own code has failed");
        }
        match provider.search(&attempt.urn, &attempt.inputs).await {
            Ok(Search::Absent) => return Answer::no("nothing bears its mark"),
            Ok(Search::Found(_)) => return Answer::yes("an object bears its mark"),
            Ok(Search::CannotTell) | Err(_) => {}
        }
        if let Some(name) = self.searcher.name_of(provider, attempt, None).await {
            match self.searcher.look(provider, attempt, &name).await {
                Sighting::Found(_) if name.is_generated => {
                    return Answer::yes(format!("an object has its name, `{}`", name.text));
                }
                Sighting::Found(found) if self.searcher.is_managed(attempt, &name, &found) => {
                    return Answer::no("its name is another resource's");
                }
                Sighting::Found(_) if cause != Cause::Exists => {
                    return Answer::unknown(format!("an object has its name, `{}`", name.text));
                }
                // Nobody else has drawn that name, so the provider has sent its request twice.
                _ if cause == Cause::Exists && name.is_generated && message.contains(&name.text) => {
                    return Answer::unknown("its generated name is taken");
                }
                _ => {}
            }
        }
        match cause {
            Cause::Exists | Cause::Refused => {
                Answer::no("the cloud has refused it, and nothing of its own is found")
            }
            Cause::LostAnswer | Cause::Unclear => {
                Answer::unknown("the error does not say that the cloud has refused it")
            }
        }
    }

    /// The pending creates that no registration has dealt with. What is adopted here is then refreshed or deleted.
    pub async fn settle_leftovers(&self, is_in_scope: impl Fn(&Urn) -> bool) {
        let mut told = HashSet::new();
        let leftovers: Vec<_> = self
            .state
            .stand_ins()
            .map(|(stand_in, _)| stand_in)
            .filter(|&id| self.state.disposition(id).is_none())
            .collect();
        let is_in_scope = |stand_in: EntryId| is_in_scope(&self.state.prior()[stand_in.0].urn);
        for &stand_in in &leftovers {
            if is_in_scope(stand_in) {
                // An error is remembered, and told below.
                let _ = self.settle_stand_in(stand_in, None).await;
            }
        }
        for stand_in in leftovers {
            let settled =
                if is_in_scope(stand_in) { self.settle_leftover(stand_in, &mut told).await } else { Ok(()) };
            if let Err(stop) = settled {
                self.state.set_disposition(stand_in, Disposition::Kept);
                self.progress.fail(stop);
            } else if self.open(stand_in).is_some() {
                self.state.set_disposition(stand_in, Disposition::InDoubt);
            }
        }
    }

    async fn settle_leftover(&self, stand_in: EntryId, told: &mut HashSet<Urn>) -> Done {
        self.settle_stand_in(stand_in, None).await?;
        let Some((operation, pending, Some(finding))) = self.open(stand_in) else { return Ok(()) };
        let mut finding = finding.clone();
        // What this run has made or adopted since the first look may show how the type's ids are formed.
        if matches!(finding, Finding::NotFound(_, IdForm::Guessed | IdForm::Unseen)) {
            self.searcher.reader.wait_out_lag(pending.modified.as_deref()).await;
            finding = self.search(stand_in, operation, None).await?;
        }
        if let Finding::NotFound(name, IdForm::Guessed) = &finding {
            self.tell(
                &pending.urn,
                format!("an interrupted create left nothing: there is no object called `{}`", name.text),
            );
            return self.state.record(vec![Change::End { operation }]);
        }
        let Some(doubt) = finding.doubt().map(|reason| self.in_doubt(&pending, &reason)) else {
            return Ok(());
        };
        // Only a destroy is harmed: it would leave the object behind with nothing to find it by.
        if self.config.operation == Operation::Destroy {
            self.progress.raise(Guard::PendingCreates, doubt)?;
        } else if told.insert(pending.urn.clone()) {
            self.progress.warn(Guard::PendingCreates, doubt);
        }
        Ok(())
    }

    /// `plumb recover`: the user's word takes the place of proof.
    pub async fn settle_as_told(&self) {
        for settlement in &self.config.options.settlements {
            if let Err(stop) = self.settle_one_as_told(settlement).await {
                self.progress.fail(stop.located(&settlement.urn, None));
            }
        }
    }

    /// An id settles one of the resource's pending creates, and `--not-created` all of them.
    async fn settle_one_as_told(&self, Settlement { urn, id }: &Settlement) -> Done {
        let open =
            self.state.old_ids(urn).into_iter().filter_map(|stand_in| Some((stand_in, self.open(stand_in)?)));
        let open: Vec<_> =
            open.map(|(stand_in, (operation, pending, _))| (stand_in, operation, pending)).collect();
        let Some((stand_in, operation, pending)) = open.first() else {
            return Err(Diagnostic::error(codes::PENDING_CREATE, "the resource has no pending create")
                .remedy("`plumb recover` lists them")
                .into());
        };
        let Some(id) = id else {
            return self
                .state
                .record(open.iter().map(|&(_, operation, _)| Change::End { operation }).collect());
        };
        let provider = self.providers.of(pending).await?;
        let found = match self.searcher.reader.read_by_id(&*provider, pending, id).await {
            Err(error) if error.effect == Effect::Unsupported => Some(Partial {
                state: ObjectState { id: id.clone(), ..Default::default() },
                reasons: Vec::new(),
            }),
            answer => answer?,
        };
        let found = found.ok_or_else(|| {
            Diagnostic::error(codes::IMPORT, format!("there is no object with the id `{id}`"))
                .remedy("check the id; if the create left nothing, use `--not-created`")
        })?;
        self.adopt(*stand_in, *operation, found)
    }
}
