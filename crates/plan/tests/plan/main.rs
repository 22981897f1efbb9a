#![allow(clippy::unwrap_used)]

mod approval;
mod saved;

use std::sync::Arc;

use plumb_core::diff::Diff;
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::{Properties, Resource, Role, Urn};

fn thing(name: &str, inputs: Properties) -> Arc<Resource> {
    let urn = Urn::from_parts("dev", "app", "lab:index:Thing", name);
    Arc::new(Resource {
        id: Some(name.into()),
        outputs: inputs.clone(),
        inputs,
        ..Resource::new(urn, Role::Managed)
    })
}

/// A step that takes `name` from no inputs to `inputs`.
fn step(op: Op, name: &str, inputs: Properties) -> Step {
    let diff = Diff::of_inputs(&Properties::new(), &inputs, |_| op == Op::Replace);
    let (old, new) = (thing(name, Properties::new()), thing(name, inputs));
    let has_new = !matches!(op, Op::Delete | Op::DeleteReplaced);
    Step {
        diff: diff.into(),
        ..Step::new(op, old.urn.clone(), (op != Op::Create).then_some(old), has_new.then_some(new))
    }
}

fn replacing(step: Step, delete_first: bool) -> Step {
    Step { replacement: Some(Replacement { cause: ReplaceCause::Properties, delete_first }), ..step }
}

fn shared(steps: impl IntoIterator<Item = Step>) -> Vec<Arc<Step>> {
    steps.into_iter().map(Arc::new).collect()
}
