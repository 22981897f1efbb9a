//! The run as a [`Monitor`]: each request of the program becomes a task that outlives its caller.

mod defaults;
mod goal;
mod invoke;
mod migrate;
mod outputs;

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::schema::Schema;
use plumb_core::{Diagnostic, Package, Properties, ProviderRef, Resource, Urn, Value, codes};
use tokio_util::task::TaskTracker;

use self::outputs::StackOutputs;
use super::memo::Memo;
use super::neighbours::Neighbours;
use super::progress::Phase;
use super::steps::Steps;
use super::{Done, Stop, internal};
use crate::deployment::Assets;
use crate::event::Events;
use crate::monitor::{
    Failure, Invocation, InvokeTransform, Lookup, Monitor, NamedHook, Program, Registered, Registration,
    RunInfo, Transform,
};
use crate::provider::Traced;
use crate::view::{ViewSource, ViewStep};

pub(super) struct Requests {
    pub this: Weak<Self>,
    pub steps: Steps,
    pub program: Option<Arc<dyn Program>>,
    pub assets: Arc<dyn Assets>,
    pub neighbours: Arc<Neighbours>,
    /// By package and name.
    pub default_providers: Memo<(String, String), Done<ProviderRef>>,
    pub stack_outputs: Mutex<StackOutputs>,
    pub tasks: TaskTracker,
}

impl Requests {
    /// A step that was dropped half-way could lose its result, so no caller can cancel one.
    async fn detach<T, F>(&self, work: impl FnOnce(Arc<Self>) -> F) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Done<T>> + Send + 'static,
    {
        let this = self.this.upgrade().ok_or(Failure::Reported)?;
        let done = self.tasks.spawn(Box::pin(work(this))).await;
        Ok(done.unwrap_or_else(|panic| Err(self.steps.progress.abort(internal(&panic))))?)
    }

    /// [`Self::detach`] for work that adds to the state: it is refused once the program's part is over,
    /// and its failure fails the run.
    async fn accept<T, F>(&self, work: impl FnOnce(Arc<Self>) -> F) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Done<T>> + Send + 'static,
    {
        // Taken first, so that the run cannot start its deletes between the test and the task.
        let _busy = self.tasks.token();
        let progress = self.steps.progress.clone();
        match progress.phase() {
            Phase::Registering => {}
            Phase::Halted => return Err(Failure::Reported),
            Phase::Registered | Phase::Finished => {
                let message = "the program registered a resource after it had finished";
                let late = Diagnostic::error(codes::INVALID_REGISTRATION, message)
                    .remedy("await the work that registers it");
                return Err(progress.abort(late).into());
            }
        }
        self.detach(|this| {
            let work = work(this);
            async move {
                work.await.map_err(|stop| {
                    // The program gets an error in place of a resource, and cannot be trusted to go on.
                    progress.fail_and_halt(stop);
                    Stop::Told
                })
            }
        })
        .await
    }

    /// Comes before the first change, so that those stacks know of this user whatever becomes of the run.
    fn record_needed_stacks(&self) -> Done {
        let Steps { config, state, .. } = &self.steps;
        let needed = &config.options.depends_on;
        if needed.is_empty() || config.operation != crate::Operation::Update {
            return Ok(());
        }
        let add = |root: &mut Resource| {
            let earlier = std::mem::take(&mut root.notes.depends_on).into_iter().collect();
            root.notes.depends_on = needed.union(&earlier).cloned().collect();
        };
        state.edit_all(|entry| entry.urn.is_root_stack(), add)
    }

    /// Learns the secrets of what the program has sent, and hashes its assets.
    async fn take_in(&self, properties: &mut Properties) -> Done {
        self.steps.progress.events.hide_secrets_of(properties);
        let mut is_asset = |value: &Value| matches!(value, Value::Asset(_) | Value::Archive(_));
        if properties.values().any(|value| value.any(&mut is_asset)) {
            self.assets.hash_assets(properties).await?;
        }
        Ok(())
    }

    /// The runtime of the code that registers what lies under `parent`, where that is known.
    fn runtime_under(&self, parent: Option<&Urn>) -> Option<&str> {
        let is_remote = parent
            .and_then(|parent| self.steps.registry.inherited_options(parent))
            .is_some_and(|inherited| inherited.is_remote);
        self.program.as_ref()?.runtime().filter(|_| !is_remote)
    }

    /// A program's callbacks hold the monitor, which is this.
    pub fn release_callbacks(&self) {
        self.steps.executor.callbacks.release();
        self.steps.registry.release_transforms();
    }
}

#[async_trait]
impl Monitor for Requests {
    fn info(&self) -> &RunInfo {
        &self.steps.config.info
    }

    fn events(&self) -> &Events {
        &self.steps.progress.events
    }

    async fn register(&self, registration: Registration) -> Result<Registered, Failure> {
        self.accept(async |this| {
            let registered = this.register_resource(registration).await?;
            if registered.urn.is_root_stack() {
                this.record_needed_stacks()?;
            }
            Ok(registered)
        })
        .await
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Result<(), Failure> {
        self.accept(async |this| this.complete_component(urn, outputs).await).await
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Registered, Failure> {
        self.accept(async |this| this.read_resource(lookup).await).await
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Failure> {
        self.detach(async |this| this.invoke_function(invocation).await).await
    }

    async fn call(&self, invocation: Invocation) -> Result<Traced, Failure> {
        self.detach(async |this| this.call_method(invocation).await).await
    }

    async fn schema(&self, package: &Package) -> Result<Option<Arc<dyn Schema>>, Failure> {
        Ok(self.steps.providers.ask_any(package, |provider| async move { provider.schema().await }).await?)
    }

    async fn schema_json(&self, package: &Package) -> Option<String> {
        self.steps
            .providers
            .ask_any(package, |provider| async move { provider.schema_json().await })
            .await
            .ok()?
            .ok()
    }

    fn only_waits(&self, urn: &Urn) {
        self.steps.executor.release_slot(urn);
    }

    fn old_state(&self) -> Vec<Arc<Resource>> {
        self.steps.state.old_state().to_vec()
    }

    fn stored_children(&self, parent: &Urn) -> Vec<Arc<Resource>> {
        let parent = Some(self.steps.registry.old_urn(parent));
        self.steps.state.old_state().iter().filter(|old| old.parent == parent).cloned().collect()
    }

    fn adopts(&self, urn: &Urn) -> bool {
        self.steps.registry.is_to_be_adopted(urn)
    }

    fn knows_chart_inputs(&self, urn: &Urn) -> bool {
        self.steps.registry.inherited_options(urn).is_some_and(|inherited| inherited.shown_inputs.is_some())
    }

    fn views_of(&self, owner: &Urn, id: &str) -> Vec<Arc<Resource>> {
        self.steps.views.of(owner, id)
    }

    fn report_views(&self, owner: &Urn, source: ViewSource, steps: Vec<ViewStep>) {
        self.steps.views.report(owner, source, steps);
    }

    fn add_transform(&self, transform: Arc<dyn Transform>) {
        self.steps.executor.callbacks.add_transform(transform);
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.steps.executor.callbacks.add_invoke_transform(transform);
    }

    fn add_hook(&self, name: String, hook: NamedHook) -> Result<(), Diagnostic> {
        self.steps.executor.callbacks.add_hook(name, hook)
    }

    async fn finish(&self) {
        // A program can still fail on its way out, so deletes wait for its exit unless they may need its hooks.
        if self.steps.executor.callbacks.has_hooks() {
            self.steps.progress.advance(Phase::Registered);
            self.steps.progress.reached(Phase::Finished).await;
        }
    }
}
