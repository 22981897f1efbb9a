//! The program's own code that the engine calls back: hooks and transforms.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::resource::HookPoint;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Resource, Severity, Urn, codes};

use super::Done;
use super::config::Config;
use super::progress::Progress;
use crate::deployment::Operation;
use crate::monitor::{HookCall, InvokeTransform, Migration, NamedHook, Transform};

type Transforms = Vec<Arc<dyn Transform>>;
type Parked = (Transforms, Vec<Arc<dyn Migration>>);

pub(super) struct Callbacks {
    config: Arc<Config>,
    has_program: bool,
    progress: Arc<Progress>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    hooks: HashMap<String, NamedHook>,
    transforms: Transforms,
    invoke_transforms: Vec<Arc<dyn InvokeTransform>>,
    /// The transforms and migrations of remote components, until their provider registers them.
    parked: HashMap<Urn, Parked>,
}

/// What a hook at `point` is told of `step`, and the resource whose hooks they are.
fn subject(step: &Step, point: HookPoint) -> (HookCall<'_>, Option<&Resource>) {
    let (old, new) = match point {
        HookPoint::BeforeDelete | HookPoint::AfterDelete => (step.old.as_deref(), None),
        HookPoint::BeforeCreate | HookPoint::AfterCreate => (None, step.new.as_deref()),
        _ => (step.old.as_deref(), step.new.as_deref()),
    };
    (HookCall { urn: &step.urn, old, new }, new.or(old))
}

impl Callbacks {
    pub fn new(config: &Arc<Config>, has_program: bool, progress: Arc<Progress>) -> Self {
        Self { config: config.clone(), has_program, progress, inner: Mutex::default() }
    }

    pub fn add_hook(&self, name: String, hook: NamedHook) -> Result<(), Diagnostic> {
        let hooks = &mut self.inner.lock().hooks;
        if hooks.contains_key(&name) {
            let message = format!("resource hook already registered for name \"{name}\"");
            return Err(Diagnostic::error(codes::HOOK, message).remedy("give each hook a name of its own"));
        }
        hooks.insert(name, hook);
        Ok(())
    }

    pub fn has_hooks(&self) -> bool {
        !self.inner.lock().hooks.is_empty()
    }

    pub fn add_transform(&self, transform: Arc<dyn Transform>) {
        self.inner.lock().transforms.push(transform);
    }

    pub fn stack_transforms(&self) -> Transforms {
        self.inner.lock().transforms.clone()
    }

    pub fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.inner.lock().invoke_transforms.push(transform);
    }

    pub fn invoke_transforms(&self) -> Vec<Arc<dyn InvokeTransform>> {
        self.inner.lock().invoke_transforms.clone()
    }

    /// Keeps the transforms and migrations of a remote component until its provider registers it.
    pub fn park(&self, urn: &Urn, callbacks: Parked) {
        self.inner.lock().parked.insert(urn.clone(), callbacks);
    }

    /// `None` unless `urn` is a remote component.
    pub fn unpark(&self, urn: &Urn) -> Option<Parked> {
        self.inner.lock().parked.remove(urn)
    }

    /// A program's callbacks hold the monitor, which holds this.
    pub fn release(&self) {
        *self.inner.lock() = Inner::default();
    }

    /// The hooks that `resource` has at `point`, all of which must be registered.
    pub fn hooks_at<'a>(&self, resource: &'a Resource, point: HookPoint) -> Done<Vec<(&'a str, NamedHook)>> {
        let find = |name: &'a String| {
            let hook = self.inner.lock().hooks.get(name).cloned().ok_or_else(|| {
                let remedy = match self.config.operation {
                    Operation::Destroy if !self.has_program => "run `plumb destroy --run-program`",
                    _ => "keep the hook in the program until the resource has been deleted",
                };
                Diagnostic::error(codes::HOOK, format!("hook \"{name}\" was not registered"))
                    .on(&resource.urn)
                    .remedy(remedy)
            })?;
            Ok((name.as_str(), hook))
        };
        resource.hooks.get(&point).into_iter().flatten().map(find).collect()
    }

    pub async fn run_hooks(&self, step: &Step, point: HookPoint) -> Done {
        let (call, Some(owner)) = subject(step, point) else { return Ok(()) };
        for (name, hook) in self.hooks_at(owner, point)? {
            let NamedHook::Lifecycle { hook, in_preview, ignore_errors } = hook else { continue };
            if self.config.is_preview() && !in_preview {
                continue;
            }
            if let Err(reason) = hook.run(call).await {
                let is_before = matches!(
                    point,
                    HookPoint::BeforeCreate | HookPoint::BeforeUpdate | HookPoint::BeforeDelete
                );
                let message = format!(
                    "{} hook \"{name}\" failed: {reason}",
                    if is_before { "before" } else { "after" }
                );
                let failure = Diagnostic::error(codes::HOOK, message).on(&step.urn);
                if !ignore_errors {
                    return Err(failure.into());
                }
                self.progress.report(failure.with_severity(Severity::Warning));
            }
        }
        Ok(())
    }

    /// Whether an error hook wants `operation` tried again. A hook that fails wants nothing.
    pub async fn wants_retry(&self, step: &Step, operation: &str, errors: &[String]) -> bool {
        let (call, Some(owner)) = subject(step, HookPoint::OnError) else { return false };
        let mut retry = false;
        for (name, hook) in self.hooks_at(owner, HookPoint::OnError).unwrap_or_default() {
            let NamedHook::Error(hook) = hook else { continue };
            match hook.run(call, operation, errors).await {
                Ok(wanted) => retry |= wanted,
                Err(reason) => {
                    let message = format!("error hook \"{name}\" failed: {reason}");
                    self.progress.report(Diagnostic::warning(codes::HOOK, message).on(&step.urn));
                    return false;
                }
            }
        }
        retry
    }
}
