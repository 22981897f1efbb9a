//! Reads objects, and says whether "not found" proves that one is gone.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use plumb_core::diagnostic::shell_word;
use plumb_core::evidence::Answer;
use plumb_core::guard::{Guard, Level, errors, identity, reach};
use plumb_core::{Diagnostic, Properties, ProviderRef, Resource, Severity, codes, deletes};

use super::config::Config;
use super::entries::{stored, timeout};
use super::memo::Memo;
use super::progress::Progress;
use super::providers::Providers;
use super::slow::waiting_for;
use super::state::State;
use crate::provider::{Effect, Partial, Provider, ProviderError, ProviderResult, ReadRequest, Stored};

/// For how long after its create an object may be missing from reads.
const READ_LAG: Duration = Duration::from_secs(5);
/// How many of a provider's objects are read to see whether it still reaches them.
const MOST_WITNESSES: usize = 4;
/// If a provider misses this many objects and finds none, it is more likely in another account than they are all gone.
const TOO_MANY_MISSING: usize = 4;

pub(super) struct Reader {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    providers: Arc<Providers>,
    has_arns: Memo<Option<ProviderRef>, bool>,
    reaches_its_objects: Memo<Option<ProviderRef>, bool>,
    signs_of_other_account: Memo<Option<ProviderRef>, Option<String>>,
}

impl Reader {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        state: &Arc<State>,
        providers: &Arc<Providers>,
    ) -> Self {
        let (config, progress, state, providers) =
            (config.clone(), progress.clone(), state.clone(), providers.clone());
        let (has_arns, reaches_its_objects, signs_of_other_account) = Default::default();
        Self { config, progress, state, providers, has_arns, reaches_its_objects, signs_of_other_account }
    }

    /// An object that is there but not ready counts as found, and comes with the reasons.
    pub async fn ask(
        &self,
        provider: &dyn Provider,
        request: ReadRequest<'_>,
    ) -> ProviderResult<Option<Partial>> {
        let _slot = self.config.planning_slot().await;
        match waiting_for(|| format!("the provider's read of {}", request.urn), provider.read(request)).await
        {
            Err(ProviderError { effect: Effect::Partial(mut partial), diagnostic })
                if !partial.state.id.is_empty() =>
            {
                if partial.reasons.is_empty() {
                    partial.reasons.push(diagnostic.message.clone());
                }
                self.progress.report(diagnostic.with_severity(Severity::Warning).on(request.urn));
                Ok(Some(*partial))
            }
            answer => Ok(answer?.map(|state| Partial { state, reasons: Vec::new() })),
        }
    }

    pub async fn read(
        &self,
        provider: &dyn Provider,
        resource: &Resource,
    ) -> ProviderResult<Option<Partial>> {
        let limit = timeout(resource.custom_timeouts.read);
        self.ask(provider, ReadRequest { urn: &resource.urn, known: stored(resource), timeout: limit }).await
    }

    /// Reads as an import does, so that the answer cannot be an echo of the inputs of `like`.
    pub async fn read_by_id(
        &self,
        provider: &dyn Provider,
        like: &Resource,
        id: &str,
    ) -> ProviderResult<Option<Partial>> {
        let nothing = Properties::new();
        // A dynamic provider's code is among the inputs.
        let outputs = if errors::is_dynamic(like) { &like.inputs } else { &nothing };
        let request =
            ReadRequest { urn: &like.urn, known: Stored { id, inputs: &nothing, outputs }, timeout: None };
        let mut found = self.ask(provider, request).await?;
        found
            .iter_mut()
            .filter(|found| found.state.id.is_empty())
            .for_each(|found| found.state.id = id.to_owned());
        Ok(found)
    }

    /// Waits until reads can be expected to show an object that was made at `time`. Says whether it had to.
    pub async fn wait_out_lag(&self, time: Option<&str>) -> bool {
        let made = time.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let age = made.map(|made| jiff::Timestamp::now().duration_since(made).unsigned_abs());
        let Some(rest) = age.and_then(|age| READ_LAG.checked_sub(age)) else { return false };
        tokio::time::sleep(rest).await;
        true
    }

    /// Whether the object of `entry` exists.
    pub async fn exists(&self, provider: &dyn Provider, entry: &Resource) -> ProviderResult<Answer<Partial>> {
        let mut found = self.read(provider, entry).await?;
        let gone = || Answer::no("the provider does not find it");
        if provider.reads_are_conclusive() {
            return Ok(found.map_or_else(gone, Answer::Yes));
        }
        if found.is_none() && self.wait_out_lag(entry.created.as_deref()).await {
            found = self.read(provider, entry).await?;
        }
        let doubt = self.doubt_of_reach(provider, entry, found.as_ref()).await;
        Ok(doubt.map_or_else(|| found.map_or_else(gone, Answer::Yes), Answer::Unknown))
    }

    /// Why `found`, the result of a read for `entry`, may come from another account or region than its object's.
    pub async fn doubt_of_reach(
        &self,
        provider: &dyn Provider,
        entry: &Resource,
        found: Option<&Partial>,
    ) -> Option<String> {
        let reason = match (self.doubt_of_settings(provider, entry, found).await, found) {
            (Some(reason), _) => reason,
            (None, Some(found)) => other_account(entry, found)?,
            (None, None) if self.has_arns(entry).await || self.may_be_elsewhere(provider, entry).await => {
                self.sign_of_other_account(provider, entry).await?
            }
            (None, None) => return None,
        };
        self.unless_lowered(entry, reason)
    }

    async fn doubt_of_settings(
        &self,
        provider: &dyn Provider,
        entry: &Resource,
        found: Option<&Partial>,
    ) -> Option<String> {
        let changed = Some(self.providers.changed_settings(entry)).filter(|changed| !changed.is_empty())?;
        let sign = match found {
            Some(found) => format!("it finds another object under the id: {}", difference(entry, found)?),
            None if !changed.iter().any(|key| reach::names_a_place(key))
                && self.reaches_its_objects(provider, entry).await =>
            {
                return None;
            }
            None => "it does not find the object".to_owned(),
        };
        let changed = changed.join("`, `");
        Some(format!("the provider's `{changed}` has changed since the object was last seen, and {sign}"))
    }

    fn unless_lowered(&self, entry: &Resource, reason: String) -> Option<String> {
        if self.progress.level(Guard::ChangedSettings) == Level::On {
            return Some(reason);
        }
        self.progress
            .warn(Guard::ChangedSettings, Diagnostic::warning(codes::OUT_OF_REACH, reason).on(&entry.urn));
        None
    }

    /// Before a change: fails unless the provider is still looking where the object was made.
    pub async fn check_reach(&self, provider: &dyn Provider, entry: &Resource) -> Result<(), Diagnostic> {
        if provider.reads_are_conclusive() {
            return Ok(());
        }
        if self.providers.changed_settings(entry).is_empty() {
            if !self.has_arns(entry).await {
                return Ok(());
            }
            let sign = self.sign_of_other_account(provider, entry).await;
            let doubt = sign.and_then(|sign| self.unless_lowered(entry, sign));
            return doubt.map_or(Ok(()), |reason| Err(out_of_reach(entry, reason)));
        }
        match self.exists(provider, entry).await {
            Ok(Answer::Yes(_) | Answer::No(_)) | Err(ProviderError { effect: Effect::Unsupported, .. }) => {
                Ok(())
            }
            Ok(Answer::Unknown(reason)) => Err(out_of_reach(entry, reason)),
            Err(error) => Err(error.diagnostic.on(&entry.urn)),
        }
    }

    /// Whether the provider of `entry` finds some of its objects, which shows that new credentials are the same account's.
    async fn reaches_its_objects(&self, provider: &dyn Provider, entry: &Resource) -> bool {
        let look = async {
            let own = self.objects_beside(entry);
            for other in own.take(MOST_WITNESSES).collect::<Vec<_>>() {
                if matches!(self.read(provider, other).await, Ok(Some(found)) if difference(other, &found).is_none())
                {
                    return true;
                }
            }
            false
        };
        self.reaches_its_objects.get(entry.provider.clone(), Box::pin(look)).await
    }

    /// Whether objects of the provider of `entry` show their account.
    async fn has_arns(&self, entry: &Resource) -> bool {
        let look =
            async { self.objects_beside(entry).any(|other| reach::account_of(&other.outputs).is_some()) };
        self.has_arns.get(entry.provider.clone(), look).await
    }

    /// Whether a login that no setting or variable shows, such as one in a file, could hide the object of `entry`.
    async fn may_be_elsewhere(&self, provider: &dyn Provider, entry: &Resource) -> bool {
        let Some(own) = entry.provider.as_ref().filter(|_| !reach::holds_place(entry.id_str())) else {
            return false;
        };
        let settings = provider.schema().await.and_then(|schema| schema.resource(own.urn.type_token()));
        settings.is_some_and(|settings| settings.inputs.keys().any(|name| reach::names_a_login(name)))
    }

    /// What suggests that credentials from outside the state lead the provider of `entry` to another account. Its objects
    /// are read until one is found, which is nearly always the first.
    async fn sign_of_other_account(&self, provider: &dyn Provider, entry: &Resource) -> Option<String> {
        let look = async {
            let by_arn = self.has_arns(entry).await;
            let is_witness = |other: &&Arc<Resource>| {
                !other.notes.unverified && (!by_arn || reach::account_of(&other.outputs).is_some())
            };
            let witnesses: Vec<_> = self.objects_beside(entry).filter(is_witness).cloned().collect();
            let read = async |witness: Arc<Resource>| (self.read(provider, &witness).await, witness);
            let reads = |some: &[Arc<Resource>]| {
                futures::stream::iter(some.to_vec()).map(read).buffered(MOST_WITNESSES)
            };
            let may_tell = by_arn || witnesses.len() >= TOO_MANY_MISSING;
            let (first, others) = witnesses.split_at_checked(1).filter(|_| may_tell)?;
            let (mut answers, mut missing) = (reads(first).chain(reads(others)), 0);
            while let Some((answer, witness)) = answers.next().await {
                match answer {
                    Ok(Some(found)) => return other_account(&witness, &found),
                    Ok(None) if !self.wait_out_lag(witness.created.as_deref()).await => missing += 1,
                    Ok(None) | Err(_) => {}
                }
            }
            (missing >= TOO_MANY_MISSING).then(|| {
                format!(
                    "the provider finds none of its {missing} objects, as with another account's credentials"
                )
            })
        };
        self.signs_of_other_account.get(entry.provider.clone(), Box::pin(look)).await
    }

    /// The old entries that have an object under the provider of `entry`.
    fn objects_beside<'a>(&'a self, entry: &'a Resource) -> impl Iterator<Item = &'a Arc<Resource>> {
        self.state
            .old_state()
            .iter()
            .filter(|other| other.provider == entry.provider && deletes::owns_object(other))
    }
}

/// What shows `found` to be a namesake of the object of `entry`, in another account.
fn other_account(entry: &Resource, found: &Partial) -> Option<String> {
    let (was, is) = reach::account_of(&entry.outputs).zip(reach::account_of(&found.state.outputs))?;
    (was != is).then(|| {
        format!("`{}` was made in the account {was}, and the provider finds one in {is}", entry.urn.name())
    })
}

/// What shows `found` to be another object than that of `entry`.
fn difference(entry: &Resource, found: &Partial) -> Option<String> {
    match identity::by_outputs(entry, &Resource { outputs: found.state.outputs.clone(), ..entry.clone() }) {
        Answer::No(evidence) => Some(evidence),
        Answer::Yes(_) | Answer::Unknown(_) => None,
    }
}

/// The error for an object of which [`Reader::exists`] cannot tell.
pub(super) fn out_of_reach(entry: &Resource, reason: String) -> Diagnostic {
    let error = Diagnostic::error(
        codes::OUT_OF_REACH,
        "the object may be in an account or region that its provider no longer reaches",
    );
    let remedy = format!(
        "put the provider's settings and credentials back; or, if the object really is gone, run `plumb state delete {}`",
        shell_word(entry.urn.as_str())
    );
    let error = error.on(&entry.urn).note(reason).remedy(remedy);
    Guard::ChangedSettings.grade(Level::On, error.clone()).unwrap_or(error)
}
