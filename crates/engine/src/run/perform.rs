//! One provider call that changes an object: its intent in the journal first, then the call and its retries.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use plumb_core::guard::errors::{self, Cause};
use plumb_core::journal::{Change, OperationId};
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Urn, codes};
use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore};

use super::config::Config;
use super::hooks::Callbacks;
use super::progress::Progress;
use super::state::{Impact, State};
use super::{Done, Stop};
use crate::deployment::Mode;
use crate::event::Event;
use crate::provider::{Effect, Partial, ProviderResult};

/// As in Pulumi.
const MOST_HOOK_RETRIES: usize = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// The wait for propagation in a run that has created nothing, where the cause is more likely a wrong name.
const PATIENCE_WITHOUT_CREATES: Duration = Duration::from_secs(8);

pub(super) struct Attempt<T> {
    /// The intent, which is pending until a commit ends it. Absent where none was written.
    pub operation: Option<OperationId>,
    pub result: ProviderResult<T>,
    /// What tries before the last one have left behind.
    pub earlier: Vec<Partial>,
}

pub(super) struct Executor {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    pub callbacks: Arc<Callbacks>,
    slots: Arc<Semaphore>,
    /// The slots of the creates and updates in flight, which their providers may give back early.
    held_slots: Mutex<HashMap<Urn, OwnedSemaphorePermit>>,
    names: Mutex<HashMap<String, Arc<RwLock<()>>>>,
}

impl Executor {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        state: &Arc<State>,
        callbacks: &Arc<Callbacks>,
        shared_slots: Option<Arc<Semaphore>>,
    ) -> Self {
        Self {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            callbacks: callbacks.clone(),
            slots: shared_slots.unwrap_or_else(|| Arc::new(Semaphore::new(config.info.parallel))),
            held_slots: Mutex::default(),
            names: Mutex::default(),
        }
    }

    /// The lock that keeps creates under `name`, which share it, apart from a delete of an object with that name.
    /// Such a create may take the object over, and only its result shows that.
    pub fn name_lock(&self, name: &str) -> Arc<RwLock<()>> {
        self.names.lock().entry(name.to_owned()).or_default().clone()
    }

    /// Asks the gate, whose refusal stops the whole run.
    pub async fn admit(&self, step: &Step) -> Done {
        match &self.config.mode {
            Mode::Update { gate: Some(_), .. } if self.progress.is_halted() => Err(Stop::Told),
            Mode::Update { gate: Some(gate), .. } => {
                gate.admit(step).await.map_err(|refusal| self.progress.abort(refusal))
            }
            Mode::Update { gate: None, .. } | Mode::Preview => Ok(()),
        }
    }

    /// Announces `step`, runs its before-hooks and makes the call. `intent` is absent if no object is touched.
    pub async fn perform<T, F>(
        &self,
        step: &Step,
        before: HookPoint,
        intent: Option<PendingOperation>,
        call: impl Fn() -> F,
    ) -> Done<Attempt<T>>
    where
        F: Future<Output = ProviderResult<T>>,
    {
        let intent = intent.filter(|intent| !self.config.is_preview() && intent.resource.has_object());
        let (mut slot, _planning_slot) = match intent {
            Some(_) => (self.slots.clone().acquire_owned().await.ok(), None),
            None => (None, self.config.planning_slot().await),
        };
        if self.progress.is_halted() && !self.config.is_preview() {
            return Err(Stop::Told);
        }
        self.progress.step_started(step);
        let begun = async {
            self.callbacks.run_hooks(step, before).await?;
            match &intent {
                Some(intent) => self.begin(intent.clone()).await.map(Some),
                None => Ok(None),
            }
        };
        let operation = begun.await.map_err(|stop| self.progress.step_failed(step, stop))?;
        // A URN may have several deletes in flight, but only one create or update.
        let lent = slot.take_if(|_| before != HookPoint::BeforeDelete).map(|slot| (step.urn.clone(), slot));
        self.held_slots.lock().extend(lent);
        let mut attempt = Attempt { operation, result: call().await, earlier: Vec::new() };
        if let Some(intent) = intent.filter(|_| attempt.result.is_err()) {
            self.retry(step, &intent, &mut attempt, call).await;
        }
        self.release_slot(&step.urn);
        Ok(attempt)
    }

    pub fn release_slot(&self, urn: &Urn) {
        self.held_slots.lock().remove(urn);
    }

    async fn begin(&self, PendingOperation { kind, resource }: PendingOperation) -> Done<OperationId> {
        let operation = self.state.new_operation();
        let durable = match self.state.record(vec![Change::Begin { operation, kind, resource }]) {
            Ok(()) => self.state.sync().await,
            failed => failed,
        };
        // The call is not made, so its outcome is known.
        if durable.is_err() {
            self.state.record(vec![Change::End { operation }])?;
        }
        durable.map(|()| operation)
    }

    /// Tries again while the error is a known lag or an error hook asks for it. Never after a lost answer.
    async fn retry<T, F>(
        &self,
        step: &Step,
        intent: &PendingOperation,
        attempt: &mut Attempt<T>,
        call: impl Fn() -> F,
    ) where
        F: Future<Output = ProviderResult<T>>,
    {
        let patience = match self.state.impact() {
            Impact::Created => self.config.propagation,
            Impact::None | Impact::Called => self.config.propagation.min(PATIENCE_WITHOUT_CREATES),
        };
        let backoff =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).with_total_delay(Some(patience));
        let mut pauses = backoff.without_max_times().build();
        let verb = match intent.kind {
            OperationKind::Creating => "create",
            OperationKind::Deleting => "delete",
            _ => "update",
        };
        let may_lag = intent.kind != OperationKind::Deleting && !errors::runs_user_code(&intent.resource);
        let mut messages = Vec::new();
        while let Err(error) = &mut attempt.result {
            let message = &error.diagnostic.message;
            messages.insert(0, message.clone());
            if error.effect == Effect::Unstated
                && errors::cause(&intent.resource, message) == Cause::LostAnswer
            {
                error.effect = Effect::Unknown;
            }
            let is_lag = may_lag
                && matches!(error.effect, Effect::None | Effect::Unstated)
                && errors::is_propagation_lag(message);
            let again = match pauses.next().filter(|_| is_lag) {
                _ if matches!(error.effect, Effect::Unknown | Effect::Unsupported) => false,
                Some(pause) => self.pause(step, pause, messages.len() == 1).await,
                None => {
                    messages.len() <= MOST_HOOK_RETRIES
                        && self.callbacks.wants_retry(step, verb, &messages).await
                }
            };
            if !again || self.progress.is_halted() {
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
                self.config.propagation.as_secs()
            );
            self.progress.report(Diagnostic::info(codes::PROPAGATION, message).on(&step.urn).note(note));
        }
        self.progress.events.emit(Event::Status { urn: step.urn.clone(), message: message.into() });
        self.progress.unless_halted(tokio::time::sleep(pause)).await.is_some()
    }

    /// Ends an intent with its result. What a provider has done is durable before anything that depends on it starts.
    pub async fn commit(
        &self,
        operation: Option<OperationId>,
        result: impl IntoIterator<Item = Change>,
    ) -> Done {
        self.state.record(
            operation.map(|operation| Change::End { operation }).into_iter().chain(result).collect(),
        )?;
        if operation.is_some() { self.state.sync().await } else { Ok(()) }
    }
}
