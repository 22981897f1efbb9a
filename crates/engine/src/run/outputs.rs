//! The outputs that a program gives to its components and to the stack.

use std::sync::Arc;

use plumb_core::journal::{Change, EntryId};
use plumb_core::resource::HookPoint;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Resource, Urn, codes};

use super::goal::locate;
use super::{Done, Run};
use crate::deployment::Operation;
use crate::event::Event;

impl Run {
    pub(super) async fn complete_component(&self, urn: Urn, mut outputs: Properties) -> Done {
        let opened = self.book.lock().nodes.get_mut(&urn).map(|node| node.open.take().zip(node.entry));
        let Some(opened) = opened else {
            let message = format!("outputs were registered for {urn}, which is not a resource of this run");
            return Err(Diagnostic::error(codes::INVALID_REGISTRATION, message).into());
        };
        // One that was skipped or left alone keeps what it has.
        let Some((step, entry)) = opened.filter(|_| !self.options.keep_unregistered) else { return Ok(()) };
        outputs.values_mut().for_each(|value| value.lower_outputs(&mut Vec::new()));
        self.events.hide_secrets_of(&outputs);
        self.hash_assets(&mut outputs).await?;
        let findings = self.stringified_outputs(&outputs, None).into_iter();
        self.raise_findings(findings.map(|(guard, finding)| (guard, locate(finding, &urn, None))), false)?;
        if urn.is_root_stack() {
            self.book.lock().stack_outputs = Some(outputs);
            return Ok(());
        }
        let new = self.set_outputs(entry, outputs, false)?;
        let after = match step.op {
            Op::Create | Op::CreateReplacement => HookPoint::AfterCreate,
            Op::Update => HookPoint::AfterUpdate,
            _ => return Ok(()),
        };
        self.run_hooks(&Step { new, ..(*step).clone() }, after).await
    }

    /// The stack's outputs are held to the end. After a failure they are laid over the old ones.
    pub(super) fn save_stack_outputs(&self) {
        let (root, outputs) = {
            let mut book = self.book.lock();
            let root =
                book.nodes.iter().find(|(urn, _)| urn.is_root_stack()).and_then(|(_, node)| node.entry);
            (root, book.stack_outputs.take())
        };
        if let Some(root) =
            root.filter(|_| self.operation == Operation::Update && !self.options.keep_unregistered)
        {
            // A failure has been reported.
            let _ = self.set_outputs(
                root,
                outputs.unwrap_or_default(),
                self.has_failed() || self.halt.is_cancelled(),
            );
        }
    }

    fn set_outputs(
        &self,
        entry: EntryId,
        mut outputs: Properties,
        keep_old: bool,
    ) -> Done<Option<Arc<Resource>>> {
        let Some(old) = self.entry(entry) else { return Ok(None) };
        // In an update, a value is unknown only if its resource was skipped; then the old one is the best there is.
        let unknown: Vec<String> = outputs
            .extract_if(.., |_, value| !self.info.preview && value.contains_unknown())
            .map(|(key, _)| key)
            .collect();
        for (key, value) in old.outputs.iter().filter(|(key, _)| keep_old || unknown.contains(key)) {
            outputs.entry(key.clone()).or_insert_with(|| value.clone());
        }
        let mut new = Resource { outputs, ..(*old).clone() };
        new.mark_secret_outputs();
        let new = Arc::new(new);
        if new.outputs != old.outputs {
            self.record(vec![Change::Edit { entry, resource: new.clone() }])?;
        }
        self.events.emit(Event::Outputs {
            urn: old.urn.clone(),
            old: old.outputs.clone(),
            new: new.outputs.clone(),
        });
        Ok(Some(new))
    }
}
