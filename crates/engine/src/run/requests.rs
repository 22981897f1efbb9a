//! The run as a [`Monitor`]: each request becomes a task that outlives its caller.

use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::schema::Schema;
use plumb_core::{Diagnostic, Package, Properties, Urn, codes};

use super::{Done, Run, Stop, internal};
use crate::event::Events;
use crate::monitor::{
    Failure, Invocation, InvokeTransform, Lookup, Monitor, NamedHook, Registered, Registration, RunInfo,
    Transform,
};
use crate::provider::Traced;

impl Run {
    /// A step that was dropped half-way could lose its result, so no caller can cancel one.
    async fn detach<T, F>(&self, work: impl FnOnce(Arc<Run>) -> F) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Done<T>> + Send + 'static,
    {
        let done = self.tasks.spawn(Box::pin(work(self.shared()))).await;
        Ok(done.unwrap_or_else(|panic| Err(self.abort(internal(&panic))))?)
    }

    /// [`Self::detach`] for work that adds to the state: it is refused once the program's part is over,
    /// and its failure fails the run.
    async fn accept<T, F>(&self, work: impl FnOnce(Arc<Run>) -> F) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Done<T>> + Send + 'static,
    {
        // Taken first, so that the run cannot start its deletes between the test and the task.
        let _busy = self.tasks.token();
        if self.halt.is_cancelled() {
            return Err(Failure::Reported);
        }
        if self.registered.is_cancelled() {
            let message = "the program registered a resource after it had finished";
            let late = Diagnostic::error(codes::INVALID_REGISTRATION, message)
                .remedy("await the work that registers it");
            return Err(self.abort(late).into());
        }
        self.detach(|run| {
            let work = work(run.clone());
            async move {
                work.await.map_err(|stop| {
                    // The program gets an error in place of a resource, and cannot be trusted to go on.
                    run.fail(stop);
                    run.halt.cancel();
                    Stop::Told
                })
            }
        })
        .await
    }
}

#[async_trait]
impl Monitor for Run {
    fn info(&self) -> &RunInfo {
        &self.info
    }

    fn events(&self) -> &Events {
        &self.events
    }

    async fn register(&self, registration: Registration) -> Result<Registered, Failure> {
        self.accept(async |run| run.register_resource(registration).await).await
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Result<(), Failure> {
        self.accept(async |run| run.complete_component(urn, outputs).await).await
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Registered, Failure> {
        self.accept(async |run| run.read_external(lookup).await).await
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Failure> {
        self.detach(async |run| run.invoke_function(invocation).await).await
    }

    async fn call(&self, invocation: Invocation) -> Result<Traced, Failure> {
        self.detach(async |run| run.call_method(invocation).await).await
    }

    async fn schema(&self, package: &Package) -> Result<Option<Arc<dyn Schema>>, Failure> {
        if let Some(provider) = self.providers.inheritance.any_of(package) {
            return Ok(provider.schema().await);
        }
        let provider = self.launch(package).await?;
        let schema = provider.schema().await;
        self.shelve(package, provider);
        Ok(schema)
    }

    fn only_waits(&self, urn: &Urn) {
        self.held_slots.lock().remove(urn);
    }

    fn old_state(&self) -> Vec<Arc<plumb_core::Resource>> {
        Run::old_state(self).to_vec()
    }

    fn add_transform(&self, transform: Arc<dyn Transform>) {
        self.extensions.lock().transforms.push(transform);
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.extensions.lock().invoke_transforms.push(transform);
    }

    fn add_hook(&self, name: String, hook: NamedHook) -> Result<(), Diagnostic> {
        let hooks = &mut self.extensions.lock().hooks;
        if hooks.contains_key(&name) {
            let message = format!("resource hook already registered for name \"{name}\"");
            return Err(Diagnostic::error(codes::HOOK, message).remedy("give each hook a name of its own"));
        }
        hooks.insert(name, hook);
        Ok(())
    }

    async fn finish(&self) {
        // A program can still fail on its way out, so deletes wait for its exit unless they may need its hooks.
        if !self.extensions.lock().hooks.is_empty() {
            self.registered.cancel();
            self.ended.cancelled().await;
        }
    }
}
