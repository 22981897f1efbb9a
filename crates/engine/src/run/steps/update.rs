//! An update, and what is recorded of each way in which it can end.

use std::sync::Arc;

use plumb_core::diagnostic::shell_word;
use plumb_core::guard::unkept;
use plumb_core::journal::Change;
use plumb_core::resource::{HookPoint, Notes};
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Resource};

use super::{Job, Reached, Steps};
use crate::provider::{Stored, UpdateRequest};
use crate::run::compare::Comparison;
use crate::run::entries::{after_failed_change, edited, expect_secrets, timeout, with_answer};
use crate::run::perform::Attempt;
use crate::run::registry::Stage;
use crate::run::state::Entry;
use crate::run::{Done, Stop};

impl Steps {
    pub(super) async fn update(
        &self,
        job: &Job<'_>,
        old: Entry,
        mut new: Resource,
        comparison: Comparison,
    ) -> Done<Reached> {
        let Comparison { diff, excused, .. } = comparison;
        self.reader.check_reach(&*job.provider, &old.resource).await?;
        let widened = self.differ.owners.widen(job, &old, &new).await?;
        let Entry { id: entry, resource: old } = old;
        new.take_state_from(&old);
        let asked = Arc::new(Resource { outputs: Properties::new(), ..new.clone() });
        let mut step = Step {
            diff: diff.into(),
            ..Step::new(Op::Update, new.urn.clone(), Some(old.clone()), Some(asked.clone()))
        };
        self.executor.admit(&step).await?;

        let (inputs, live) = widened
            .as_ref()
            .map_or((&asked.inputs, &old.outputs), |widened| (&widened.inputs, &widened.live));
        let outputs = edited(live, |outputs| unkept::restore(outputs, &new.inputs, &excused));
        let ignore_changes: Vec<String> = new.ignore_changes.iter().chain(excused.keys()).cloned().collect();
        let request = UpdateRequest {
            urn: &asked.urn,
            old: Stored { id: old.id_str(), inputs: &old.inputs, outputs: &outputs },
            inputs,
            ignore_changes: &ignore_changes,
            timeout: timeout(new.custom_timeouts.update),
            preview: self.config.is_preview(),
        };
        let intent = PendingOperation { kind: OperationKind::Updating, resource: asked.clone() };
        let Attempt { operation, result, .. } = self
            .executor
            .perform(&step, HookPoint::BeforeUpdate, Some(intent), || job.provider.update(request))
            .await?;

        let events = &self.progress.events;
        let (change, failure) = match result {
            Ok(state) => {
                let (maybe_shared, variables) = (old.notes.maybe_shared, old.notes.variables.clone());
                new.notes = Notes { maybe_shared, variables, ..Notes::default() }.into();
                let still_unkept = unkept::still_unkept(&old, &new.inputs);
                let updated = self.with_notes(with_answer(events, new, state), still_unkept);
                step.new = Some(updated.clone());
                (Some(Change::Put { entry, resource: updated }), None)
            }
            Err(error) => {
                let after = operation.and_then(|_| after_failed_change(events, &old, &error));
                let change =
                    after.map(|after| Change::Edit { entry, resource: Arc::new(half_updated(after, &new)) });
                (change, Some(with_way_forward(error.diagnostic, &step)))
            }
        };
        let committed = self.executor.commit(operation, change).await;
        let committed = committed.and(self.views.after_change(if failure.is_none() { &asked } else { &old }));
        let step = self
            .complete(job, step, failure.map(Stop::from).or(committed.err()), HookPoint::AfterUpdate)
            .await?;
        Ok(Reached { entry, stage: Stage::Done, step })
    }
}

/// An object that an update may have reached can refer to its old dependencies and to its new ones.
fn half_updated(mut after: Resource, new: &Resource) -> Resource {
    let added: Vec<_> =
        new.dependencies.iter().filter(|urn| !after.dependencies.contains(urn)).cloned().collect();
    after.dependencies.extend(added);
    expect_secrets(&mut after, &new.inputs);
    after
}

/// An update with nothing to change only retries a half-made object, whose type may have no update at all.
fn with_way_forward(mut error: Diagnostic, step: &Step) -> Diagnostic {
    if !step.diff.has_changes() {
        error.remedy.get_or_insert_with(|| {
            format!(
                "the object was left half-made. If it has become ready, run `plumb refresh`; to make it anew, `plumb up --replace {}`",
                shell_word(step.urn.as_str())
            )
        });
    }
    error
}
