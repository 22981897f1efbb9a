//! Whether a resource that exists stays, is updated or is replaced.

use crate::diff::Diff;
use crate::step::ReplaceCause;
use crate::{Diagnostic, Properties, PropertyPath, Resource, Role, Status, Urn, codes};

/// Under `replaceOnChanges`, this path stands for a failure to become ready.
const INIT_ERROR_KEY: &str = "#initerror";

/// What a run does to a resource that exists.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Nothing.
    Same,
    /// It is changed in place.
    Update,
    /// Another object takes its place.
    Replace(ReplaceCause),
}

/// The reason to replace `old` whatever a diff would say. `was_replaced` speaks of this run.
pub fn forced_replacement(
    old: &Resource,
    new: &Resource,
    requested: bool,
    was_replaced: impl Fn(&Urn) -> bool,
) -> Option<ReplaceCause> {
    let (before, after) = (&old.replacement_trigger, &new.replacement_trigger);
    if old.status == Status::AwaitingReplacement {
        Some(ReplaceCause::Resumed)
    } else if old.role != new.role {
        Some(ReplaceCause::Ownership)
    } else if requested {
        Some(ReplaceCause::Requested)
    } else if old.taint {
        Some(ReplaceCause::Tainted)
    } else if !before.is_null() && !after.is_null() && !before.same_content(after) {
        Some(ReplaceCause::Trigger)
    } else {
        let upstream = new.replace_with.iter().chain(&new.deleted_with).find(|urn| was_replaced(urn));
        upstream.cloned().map(ReplaceCause::Upstream)
    }
}

/// Fills in a diff that the provider left to the engine.
pub fn complete(diff: Diff, old: &Properties, new: &Properties) -> Diff {
    match diff.changed {
        Some(_) => diff,
        None if diff.replaces() && !crate::value::same_content(old, new) => {
            Diff { changed: Some(true), ..diff }
        }
        None => {
            Diff { delete_before_replace: diff.delete_before_replace, ..Diff::of_inputs(old, new, |_| false) }
        }
    }
}

/// Lays `replaceOnChanges` over a complete diff, and decides.
pub fn decide(old: &Resource, new: &Resource, diff: &mut Diff) -> Decision {
    let unready = !old.init_errors.is_empty();
    if !diff.has_changes() {
        *diff = Diff { delete_before_replace: diff.delete_before_replace, ..Diff::unchanged() };
    }
    let patterns: Vec<_> =
        new.replace_on_changes.iter().map(|path| PropertyPath::parse_or_key(path)).collect();
    let forces = |path: &PropertyPath| patterns.iter().any(|pattern| pattern.covers(path));
    let mut forced: Vec<&str> =
        diff.keys.iter().map(String::as_str).chain(unready.then_some(INIT_ERROR_KEY)).collect();
    forced.retain(|key| forces(&PropertyPath::parse_or_key(key)));
    for (path, change) in diff.detailed.iter_mut().flatten().filter(|(path, _)| forces(path)) {
        change.replaces = true;
        forced.extend(path.root_key());
    }
    diff.replace_keys.extend(forced.into_iter().map(str::to_owned));
    diff.replace_keys.sort_unstable();
    diff.replace_keys.dedup();

    if diff.replaces() {
        Decision::Replace(ReplaceCause::Properties)
    } else if diff.has_changes() || unready {
        Decision::Update
    } else {
        Decision::Same
    }
}

/// Why `old` may not be replaced by `new`, if it may not.
pub fn replacement_obstacle(old: &Resource, new: &Resource, ignore_protect: bool) -> Option<Diagnostic> {
    if old.status == Status::AwaitingReplacement || old.role == Role::External {
        None
    } else if new.protect && !ignore_protect {
        Some(protected(old, "replaced"))
    } else if new.import_id.is_some() {
        let message = "the object that is being taken over would be replaced";
        let remedy = "make the inputs match the object, or leave out the `import` option or `--adopt` to have it replaced";
        Some(Diagnostic::error(codes::IMPORT, message).on(&new.urn).remedy(remedy))
    } else {
        None
    }
}

/// The error for a protected resource that would be `deleted` or `replaced`.
pub fn protected(resource: &Resource, action: &str) -> Diagnostic {
    Diagnostic::error(codes::PROTECTED, format!("the resource is protected, and cannot be {action}"))
        .on(&resource.urn)
        .remedy(format!(
            "remove its `protect` option and run `plumb up`, or run `plumb state unprotect {}`",
            crate::diagnostic::shell_word(resource.urn.as_str())
        ))
}

/// The inputs that `dependent` would have once the resources that pass `is_going` are made anew,
/// or `None` if none of its inputs comes from them.
pub fn inputs_without(dependent: &Resource, is_going: impl Fn(&Urn) -> bool) -> Option<Properties> {
    let sources = dependent.property_dependencies.iter();
    let mut affected = sources.filter(|(_, urns)| urns.iter().any(&is_going)).peekable();
    affected.peek()?;
    let mut inputs = dependent.inputs.clone();
    for (key, _) in affected {
        inputs.get_mut(key).into_iter().for_each(|value| *value = crate::Value::Unknown);
    }
    Some(inputs)
}
