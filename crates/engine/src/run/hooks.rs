//! The program's own code that the engine calls back: hooks and transforms.

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::resource::HookPoint;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Resource, Severity, Urn, codes};

use super::{Done, Run};
use crate::deployment::Operation;
use crate::monitor::{HookCall, InvokeTransform, NamedHook, Transform};

#[derive(Default)]
pub(super) struct Extensions {
    pub hooks: HashMap<String, NamedHook>,
    pub transforms: Vec<Arc<dyn Transform>>,
    pub invoke_transforms: Vec<Arc<dyn InvokeTransform>>,
    /// The transforms of remote components, until their provider registers them.
    pub parked: HashMap<Urn, Vec<Arc<dyn Transform>>>,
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

impl Run {
    /// The hooks that `resource` has at `point`, all of which must be registered.
    pub(super) fn hooks_at<'a>(
        &self,
        resource: &'a Resource,
        point: HookPoint,
    ) -> Done<Vec<(&'a str, NamedHook)>> {
        let find = |name: &'a String| {
            let hook = self.extensions.lock().hooks.get(name).cloned().ok_or_else(|| {
                let remedy = match self.operation {
                    Operation::Destroy if self.program.is_none() => "run `plumb destroy --run-program`",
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

    pub(super) async fn run_hooks(&self, step: &Step, point: HookPoint) -> Done {
        let (call, Some(owner)) = subject(step, point) else { return Ok(()) };
        for (name, hook) in self.hooks_at(owner, point)? {
            let NamedHook::Lifecycle { hook, in_preview, ignore_errors } = hook else { continue };
            if self.info.preview && !in_preview {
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
                self.events.report(failure.with_severity(Severity::Warning));
            }
        }
        Ok(())
    }

    /// Whether an error hook wants `operation` tried again. A hook that fails wants nothing.
    pub(super) async fn wants_retry(&self, step: &Step, operation: &str, errors: &[String]) -> bool {
        let (call, Some(owner)) = subject(step, HookPoint::OnError) else { return false };
        let mut retry = false;
        for (name, hook) in self.hooks_at(owner, HookPoint::OnError).unwrap_or_default() {
            let NamedHook::Error(hook) = hook else { continue };
            match hook.run(call, operation, errors).await {
                Ok(wanted) => retry |= wanted,
                Err(reason) => {
                    let message = format!("error hook \"{name}\" failed: {reason}");
                    self.events.report(Diagnostic::warning(codes::HOOK, message).on(&step.urn));
                    return false;
                }
            }
        }
        retry
    }
}
