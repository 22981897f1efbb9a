//! Nothing is replaced for ever: an input that the provider did not keep causes no replacement while it is unchanged.
//!
//! An entry's notes map the path of each such input to what the provider reported in its place.

use crate::diff::Diff;
use crate::ignore::is_ignored;
use crate::{Diagnostic, Properties, PropertyPath, Resource, Value, codes};

/// Compares the inputs of a create or update with its outputs.
pub fn observe(resource: &Resource) -> Properties {
    let mut notes = Properties::new();
    observe_fields(&PropertyPath::default(), &resource.inputs, &resource.outputs, &mut |path| {
        if !is_ignored(&path, &resource.ignore_changes) {
            let reported = path.extract(&resource.outputs).filter(|value| !is_empty(value));
            notes.insert(path.to_string(), reported.unwrap_or_default());
        }
    });
    notes
}

fn observe_fields(
    at: &PropertyPath,
    sent: &Properties,
    got: &Properties,
    note: &mut impl FnMut(PropertyPath),
) {
    for (key, value) in sent.iter().filter(|(key, _)| !key.starts_with("__")) {
        let reported = got.get(key).unwrap_or(&Value::Null);
        if !is_kept(value, reported) {
            observe_value(at.key(key), value, reported, note);
        }
    }
}

/// It stops at secrets, so that their keys never become part of a path.
fn observe_value(at: PropertyPath, sent: &Value, got: &Value, note: &mut impl FnMut(PropertyPath)) {
    match (sent, got) {
        (Value::Object(sent), Value::Object(got)) if !got.is_empty() => observe_fields(&at, sent, got, note),
        (Value::Array(sent), Value::Array(got)) if sent.len() == got.len() => {
            let lost = sent.iter().zip(got).enumerate().filter(|(_, (sent, got))| !is_kept(sent, got));
            lost.for_each(|(index, (sent, got))| observe_value(at.index(index), sent, got, note));
        }
        _ => note(at),
    }
}

/// Whether `got` holds all of `sent`. It may hold more.
fn is_kept(sent: &Value, got: &Value) -> bool {
    match (sent.unwrapped(), got.unwrapped()) {
        (Value::Object(sent), Value::Object(got)) => sent.iter().all(|(key, value)| {
            key.starts_with("__") || is_kept(value, got.get(key).unwrap_or(&Value::Null))
        }),
        (Value::Array(sent), Value::Array(got)) => {
            sent.len() == got.len() && sent.iter().zip(got).all(|(sent, got)| is_kept(sent, got))
        }
        (sent, got) => sent.is_null() || sent.same_content(got),
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_array().is_some_and(<[Value]>::is_empty)
        || value.as_object().is_some_and(Properties::is_empty)
}

/// An entry's notes. One that Pulumi wrote has none, but shows the same if nothing has touched it since its create.
pub fn notes_of(resource: &Resource) -> Properties {
    let as_created =
        resource.created.is_some() && resource.created == resource.modified && resource.import_id.is_none();
    if resource.notes.unkept.is_empty() && as_created {
        observe(resource)
    } else {
        resource.notes.unkept.clone()
    }
}

/// The notes of `old` that still hold for `inputs`: the input is unchanged, and the object has not drifted there.
/// Where the provider dropped an input altogether, whatever it shows there later is not ours, and so is no drift.
pub fn still_unkept(old: &Resource, inputs: &Properties) -> Properties {
    let mut notes = notes_of(old);
    notes.retain(|path, reported| {
        let path = PropertyPath::parse_or_key(path);
        let unchanged =
            path.get(&old.inputs).zip(path.get(inputs)).is_some_and(|(old, new)| old.same_content(new));
        unchanged
            && (reported.is_null() || path.get(&old.outputs).is_some_and(|now| now.same_content(reported)))
    });
    notes
}

/// Copies the values at the noted paths from `inputs` to `target`.
pub fn restore(target: &mut Properties, inputs: &Properties, notes: &Properties) {
    for path in notes.keys().map(|path| PropertyPath::parse_or_key(path)) {
        // Where what held the input has gone too, the nearest thing that is missing is put back.
        let prefixes = (1..=path.0.len()).rev().map(|length| PropertyPath(path.0[..length].to_vec()));
        for prefix in prefixes {
            if prefix.extract(inputs).is_none_or(|value| prefix.set(target, value)) {
                break;
            }
        }
    }
}

/// The notes that bear on what `diff` would replace the resource for.
pub fn blamed(notes: &Properties, diff: &Diff) -> Properties {
    let replacing =
        diff.detailed.iter().flatten().filter(|(_, change)| change.replaces).map(|(path, _)| path.clone());
    let causes: Vec<_> =
        replacing.chain(diff.replace_keys.iter().map(|key| PropertyPath::parse_or_key(key))).collect();
    let mut notes = notes.clone();
    notes.retain(|path, _| {
        let path = PropertyPath::parse_or_key(path);
        causes.iter().any(|cause| cause.covers(&path) || path.covers(cause))
    });
    notes
}

pub fn diagnostic(notes: &Properties, consequence: &str) -> Diagnostic {
    let names: Vec<_> = notes.keys().map(|path| format!("`{path}`")).collect();
    let message = format!(
        "the provider did not keep {}, and would replace the resource on every run",
        names.join(", ")
    );
    let mut diagnostic = Diagnostic::warning(codes::UNKEPT_INPUT, message).note(consequence).remedy(
        "remove the input, or set it where the provider does keep it; `--replace URN` still replaces",
    );
    diagnostic.path = notes.keys().next().map(|path| PropertyPath::parse_or_key(path));
    diagnostic
}
