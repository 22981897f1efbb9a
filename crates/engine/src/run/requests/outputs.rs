//! The outputs that a program gives to its components and to the stack.

use std::sync::Arc;

use plumb_core::guard::unreadable;
use plumb_core::journal::{Change, EntryId};
use plumb_core::resource::HookPoint;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Resource, Urn, Value, codes};

use super::Requests;
use crate::deployment::Operation;
use crate::event::Event;
use crate::run::Done;
use crate::run::check::stringified_outputs;
use crate::run::steps::{Steps, locate};

/// The stack's outputs are held back until it is known whether the run has failed.
#[derive(Default)]
pub(in crate::run) enum StackOutputs {
    #[default]
    Awaited,
    Given(Properties),
    Saved,
}

impl Requests {
    pub(super) async fn complete_component(&self, urn: Urn, mut outputs: Properties) -> Done {
        let Steps { config, progress, registry, executor, .. } = &self.steps;
        if registry.stage(&urn).is_none() {
            let message = format!("outputs were registered for {urn}, which is not a resource of this run");
            return Err(Diagnostic::error(codes::INVALID_REGISTRATION, message).into());
        }
        // One that was skipped or left alone keeps what it has.
        let Some((step, entry)) = registry.take_open_step(&urn).filter(|_| !config.options.keep_unregistered)
        else {
            return Ok(());
        };
        outputs.values_mut().for_each(|value| value.lower_outputs(&mut Vec::new()));
        self.take_in(&mut outputs).await?;
        let findings = stringified_outputs(&outputs, None, self.runtime_under(Some(&urn))).into_iter();
        progress.raise_all(findings.map(|(guard, finding)| (guard, locate(finding, &urn, None))), false)?;
        if urn.is_root_stack() {
            unreadable::refuse(&outputs).map_err(|error| error.on(&urn))?;
            *self.stack_outputs.lock() = StackOutputs::Given(outputs);
            return Ok(());
        }
        let new = self.set_outputs(entry, outputs, false)?;
        let after = match step.op {
            Op::Create | Op::CreateReplacement => HookPoint::AfterCreate,
            Op::Update => HookPoint::AfterUpdate,
            _ => return Ok(()),
        };
        executor.callbacks.run_hooks(&Step { new, ..(*step).clone() }, after).await
    }

    /// After a failure they are laid over the old ones.
    pub fn save_stack_outputs(&self) {
        let Steps { config, progress, registry, .. } = &self.steps;
        let outputs = match std::mem::replace(&mut *self.stack_outputs.lock(), StackOutputs::Saved) {
            StackOutputs::Awaited => Properties::new(),
            StackOutputs::Given(outputs) => outputs,
            StackOutputs::Saved => return,
        };
        let root = registry.root_stack().and_then(|root| registry.entry_id(&root));
        if let Some(root) =
            root.filter(|_| config.operation == Operation::Update && !config.options.keep_unregistered)
        {
            // A failure has been reported.
            let _ = self.set_outputs(root, outputs, progress.has_failed() || progress.is_halted());
        }
    }

    fn set_outputs(
        &self,
        entry: EntryId,
        outputs: Properties,
        keep_old: bool,
    ) -> Done<Option<Arc<Resource>>> {
        let Steps { config, progress, state, registry, .. } = &self.steps;
        let Some(old) = state.entry(entry).map(|old| old.resource) else { return Ok(None) };
        // What comes from a resource that was skipped reaches the engine as an unknown, as a null or not at all,
        // depending on the SDK. The old value is then the best there is.
        let has_gap = registry.gap().is_some();
        let is_missing =
            |value: &Value| !config.is_preview() && value.contains_unknown() || has_gap && value.is_null();
        let mut kept = old.outputs.clone();
        kept.retain(|key, _| keep_old || has_gap || outputs.get(key).is_some_and(is_missing));
        let outputs =
            kept.into_iter().chain(outputs.into_iter().filter(|(_, value)| !is_missing(value))).collect();
        let mut new = Resource { outputs, ..(*old).clone() };
        new.mark_secret_outputs();
        if new.urn.is_root_stack() {
            state.mark_secret_ids(&mut new.outputs);
        }
        let new = Arc::new(new);
        if new.outputs != old.outputs {
            state.record(vec![Change::Edit { entry, resource: new.clone() }])?;
        }
        progress.events.emit(Event::Outputs {
            urn: old.urn.clone(),
            old: old.outputs.clone(),
            new: new.outputs.clone(),
        });
        Ok(Some(new))
    }
}
