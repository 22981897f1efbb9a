//! Changing URNs, with all that refers to them.

use std::sync::Arc;

use plumb_core::{Diagnostic, Resource, Snapshot, Urn, Value};

use crate::codes;

/// Gives a resource another name. Its children's URNs hold only its type, so they stay.
pub fn rename(snapshot: &Snapshot, urn: &Urn, name: &str) -> Result<Snapshot, Diagnostic> {
    let refuse =
        |reason: &str, remedy| Err(Diagnostic::error(codes::EDIT_REFUSED, reason).on(urn).remedy(remedy));
    let renamed = Urn::from_parts(urn.stack(), urn.project(), urn.qualified_type(), name);
    if urn.is_root_stack() {
        return refuse("the root resource is named after the stack", "run `plumb stack rename`");
    }
    if name.is_empty() {
        return refuse("a resource's name cannot be empty", "give the new name after the resource");
    }
    if renamed != *urn && all_urns(snapshot).any(|own| *own == renamed) {
        return refuse(&format!("a resource of this type is named `{name}` already"), "choose another name");
    }
    Ok(relabel_all(snapshot, &|own| if own == urn { renamed.clone() } else { own.clone() }))
}

/// The state as it would be had the stack always had this name and project.
pub fn rename_stack(snapshot: &Snapshot, stack: &str, project: Option<&str>) -> Snapshot {
    let Some(own) = all_urns(snapshot).next() else { return snapshot.clone() };
    let project = project.unwrap_or(own.project());
    relabel_all(snapshot, &|urn| match urn {
        // Values can refer to other stacks' resources, which keep their names.
        _ if (urn.stack(), urn.project()) != (own.stack(), own.project()) => urn.clone(),
        _ if urn.is_root_stack() => Urn::root_stack(stack, project),
        _ => Urn::from_parts(stack, project, urn.qualified_type(), urn.name()),
    })
}

fn all_urns(snapshot: &Snapshot) -> impl Iterator<Item = &Urn> {
    let pending = snapshot.pending.iter().map(|operation| &operation.resource);
    snapshot.resources.iter().chain(pending).map(|resource| &resource.urn)
}

pub(crate) fn relabel_all(snapshot: &Snapshot, label: &impl Fn(&Urn) -> Urn) -> Snapshot {
    let mut snapshot = snapshot.clone();
    let pending = snapshot.pending.iter_mut().map(|operation| &mut operation.resource);
    for resource in snapshot.resources.iter_mut().chain(pending) {
        relabel(Arc::make_mut(resource), label);
    }
    snapshot
}

/// Passes every URN in the resource through `label`.
pub(crate) fn relabel(resource: &mut Resource, label: &impl Fn(&Urn) -> Urn) {
    resource.urn = label(&resource.urn);
    resource.retarget(|urn| Some(label(urn)));
    if let Some(provider) = &mut resource.provider {
        provider.urn = label(&provider.urn);
    }
    let values = resource.inputs.values_mut().chain(resource.outputs.values_mut());
    for value in values.chain([&mut resource.replacement_trigger]) {
        value.rewrite(&mut |value| {
            if let Value::Reference(reference) = value {
                reference.urn = label(&reference.urn);
            }
        });
    }
}
