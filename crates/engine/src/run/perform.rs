//! One provider call that changes an object: its intent in the journal first, then the call and its retries.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use plumb_core::guard::errors::{is_lost_reply, is_propagation_lag};
use plumb_core::journal::{Change, OperationId};
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::OperationKind;
use plumb_core::step::Step;
use plumb_core::urn::package_of;
use plumb_core::{Diagnostic, Resource, codes};

use super::{Done, Run, Stop};
use crate::event::Event;
use crate::provider::{Effect, Partial, ProviderResult, Stored};

/// As in Pulumi.
const MOST_HOOK_RETRIES: usize = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// The wait for propagation in a run that has created nothing, where the cause is more likely a wrong name.
const PATIENCE_WITHOUT_CREATES: Duration = Duration::from_secs(8);

pub(super) fn stored(resource: &Resource) -> Stored<'_> {
    Stored { id: resource.id_str(), inputs: &resource.inputs, outputs: &resource.outputs }
}

pub(super) fn timeout(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())
}

pub(super) struct Intent {
    pub kind: OperationKind,
    pub resource: Arc<Resource>,
    /// An earlier operation whose place this one takes.
    pub supersedes: Option<OperationId>,
}

pub(super) struct Attempt<T> {
    /// Closes the intent. Empty where none was written.
    pub end: Vec<Change>,
    pub result: ProviderResult<T>,
    /// What tries before the last one have left behind.
    pub earlier: Vec<Partial>,
}

impl Run {
    /// Announces `step`, runs its before-hooks and makes the call. `intent` is absent if no object is touched.
    pub(super) async fn perform<T, F>(
        &self,
        step: &Step,
        before: HookPoint,
        intent: Option<Intent>,
        call: impl Fn() -> F,
    ) -> Done<Attempt<T>>
    where
        F: Future<Output = ProviderResult<T>>,
    {
        let intent = intent.filter(|intent| !self.info.preview && intent.resource.has_object());
        let slots = if intent.is_some() { &self.changing } else { &self.planning };
        let mut slot = slots.clone().acquire_owned().await.ok();
        if self.halt.is_cancelled() && !self.info.preview {
            return Err(Stop::Told);
        }
        self.events.emit(Event::StepStarted(Arc::new(step.clone())));
        let begun = async {
            self.run_hooks(step, before).await?;
            match &intent {
                Some(intent) => self.begin(intent).await.map(|operation| vec![Change::End { operation }]),
                None => Ok(Vec::new()),
            }
        };
        let end = begun.await.map_err(|stop| self.step_failed(step, stop))?;
        // A URN may have several deletes in flight, but only one create or update.
        let lent = slot
            .take_if(|_| intent.is_some() && before != HookPoint::BeforeDelete)
            .map(|slot| (step.urn.clone(), slot));
        self.held_slots.lock().extend(lent);
        let mut attempt = Attempt { end, result: call().await, earlier: Vec::new() };
        if let Some(intent) = intent.filter(|_| attempt.result.is_err()) {
            self.retry(step, intent.kind, &mut attempt, call).await;
        }
        self.held_slots.lock().remove(&step.urn);
        Ok(attempt)
    }

    async fn begin(&self, intent: &Intent) -> Done<OperationId> {
        self.has_acted.store(true, SeqCst);
        let operation = self.book.lock().ledger.new_operation();
        let begin = Change::Begin { operation, kind: intent.kind, resource: intent.resource.clone() };
        let superseded = intent.supersedes.map(|operation| Change::End { operation });
        let durable = match self.record(superseded.into_iter().chain([begin]).collect()) {
            Ok(()) => self.sync().await,
            failed => failed,
        };
        // The call is not made, so its outcome is known; but that of an earlier try is still not.
        if durable.is_err() && intent.supersedes.is_none() {
            self.record(vec![Change::End { operation }])?;
        }
        durable.map(|()| operation)
    }

    /// Tries again while the error is a known lag or an error hook asks for it. Never after a lost answer.
    async fn retry<T, F>(
        &self,
        step: &Step,
        kind: OperationKind,
        attempt: &mut Attempt<T>,
        call: impl Fn() -> F,
    ) where
        F: Future<Output = ProviderResult<T>>,
    {
        let patience = match self.book.lock().created.is_empty() {
            true => self.settings.propagation.min(PATIENCE_WITHOUT_CREATES),
            false => self.settings.propagation,
        };
        let backoff =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).with_total_delay(Some(patience));
        let mut pauses = backoff.without_max_times().build();
        let verb = match kind {
            OperationKind::Creating => "create",
            OperationKind::Deleting => "delete",
            _ => "update",
        };
        let mut errors = Vec::new();
        while let Err(error) = &mut attempt.result {
            let message = &error.diagnostic.message;
            errors.insert(0, message.clone());
            if error.effect == Effect::None && is_lost_reply(package_of(step.urn.type_token()), message) {
                error.effect = Effect::Unknown;
            }
            let is_lag = error.effect == Effect::None
                && kind != OperationKind::Deleting
                && is_propagation_lag(message);
            let again = match pauses.next().filter(|_| is_lag) {
                _ if matches!(error.effect, Effect::Unknown | Effect::Unsupported) => false,
                Some(pause) => self.pause(step, pause, errors.len() == 1).await,
                None => errors.len() <= MOST_HOOK_RETRIES && self.wants_retry(step, verb, &errors).await,
            };
            if !again || self.halt.is_cancelled() {
                return;
            }
            if let Effect::Partial(partial) = &error.effect {
                attempt.earlier.push((**partial).clone());
            }
            attempt.result = call().await;
        }
    }

    /// Returns false if the run halts in the meantime.
    async fn pause(&self, step: &Step, pause: Duration, is_first: bool) -> bool {
        let message = "waiting for a new identity or role to become visible";
        if is_first {
            let note = format!(
                "trying again for up to {} s (`plumb:propagationSeconds`)",
                self.settings.propagation.as_secs()
            );
            self.events.report(Diagnostic::info(codes::PROPAGATION, message).on(&step.urn).note(note));
        }
        self.events.emit(Event::Status { urn: step.urn.clone(), message: message.into() });
        self.halt.run_until_cancelled(tokio::time::sleep(pause)).await.is_some()
    }

    pub(super) fn step_failed(&self, step: &Step, stop: impl Into<Stop>) -> Stop {
        self.events.emit(Event::StepFailed(Arc::new(step.clone())));
        stop.into()
    }

    /// Records a result. What a provider has done is durable before anything that depends on it starts.
    pub(super) async fn commit(&self, end: Vec<Change>, result: impl IntoIterator<Item = Change>) -> Done {
        let called = !end.is_empty();
        self.record(end.into_iter().chain(result).collect())?;
        if called { self.sync().await } else { Ok(()) }
    }
}
