//! Nothing is replaced for ever: an input that the provider did not keep causes no replacement while it is unchanged.
//!
//! An entry's notes map the path of each such input to what the provider reported in its place.

use std::collections::HashSet;

use crate::diff::Diff;
use crate::ignore::is_ignored;
use crate::path::Segment;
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
        (Value::Array(sent), Value::Array(got)) if lines_up(sent, got) => {
            let lost = sent.iter().zip(got).enumerate().filter(|(_, (sent, got))| !is_kept(sent, got));
            lost.for_each(|(index, (sent, got))| observe_value(at.index(index), sent, got, note));
        }
        _ => note(at),
    }
}

/// Whether the items of two lists are each other's counterparts by position. Those of a set need not be.
fn lines_up(sent: &[Value], got: &[Value]) -> bool {
    let is_counterpart = |(own, other): (&Value, &Value)| {
        let names =
            own.as_object().zip(other.as_object()).map(|(own, other)| own.get("name").zip(other.get("name")));
        let has_moved = || got.iter().any(|elsewhere| is_kept(own, elsewhere));
        is_kept(own, other)
            || names.is_some_and(|names| names.is_none_or(|(a, b)| a.same_content(b))) && !has_moved()
    };
    sent.len() == got.len() && sent.iter().zip(got).all(is_counterpart)
}

/// Whether `got` holds all of `sent`. It may hold more fields, and may have a list's items in any order.
fn is_kept(sent: &Value, got: &Value) -> bool {
    match (sent.unwrapped(), got.unwrapped()) {
        (Value::Object(sent), Value::Object(got)) => sent.iter().all(|(key, value)| {
            key.starts_with("__") || is_kept(value, got.get(key).unwrap_or(&Value::Null))
        }),
        (Value::Array(sent), Value::Array(got)) => {
            let texts: HashSet<_> = got.iter().filter_map(Value::as_str).collect();
            let is_there = |(index, item): (usize, &Value)| match item.as_str() {
                Some(text) => texts.contains(text),
                None => got.iter().cycle().skip(index).take(got.len()).any(|other| is_kept(item, other)),
            };
            got.len() <= sent.len() && sent.iter().enumerate().all(is_there)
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
        let is_same = |path: &PropertyPath| {
            path.get(&old.inputs).zip(path.get(inputs)).is_some_and(|(old, new)| old.same_content(new))
        };
        // A note on a whole item may come from a set that was compared by position. Its list must be as it was.
        let list = matches!(path.0.last(), Some(Segment::Index(_)))
            .then(|| PropertyPath(path.0[..path.0.len() - 1].to_vec()));
        let root = PropertyPath(path.0[..1].to_vec());
        let is_only_reordered = path.0.iter().any(|segment| matches!(segment, Segment::Index(_)))
            && root
                .get(&old.inputs)
                .zip(root.get(&old.outputs))
                .is_some_and(|(sent, got)| is_kept(sent, got));
        is_same(list.as_ref().unwrap_or(&path))
            && !is_only_reordered
            && (reported.is_null() || path.get(&old.outputs).is_some_and(|now| now.same_content(reported)))
    });
    notes
}

/// The inputs of `new` that `old` lacks altogether, and for which `diff` replaces it.
pub fn missing(old: &Resource, new: &Resource, diff: &Diff) -> Vec<String> {
    let notes = blamed(&observe(&Resource { outputs: old.outputs.clone(), ..new.clone() }), diff);
    notes.into_iter().filter(|(_, reported)| reported.is_null()).map(|(path, _)| path).collect()
}

/// The notes that a read, which has given `outputs`, adds to `entry`: what it has lost just as its predecessor did.
pub fn lost_again(entry: &Resource, outputs: &Properties) -> Properties {
    let is_lost = |path: &&String| PropertyPath::parse_or_key(path).get(outputs).is_none_or(is_empty);
    entry.notes.lost_before.iter().filter(is_lost).map(|path| (path.clone(), Value::Null)).collect()
}

/// Makes a note secret where the input or the output that it speaks of has become so. A path that now leads into a
/// secret would show its keys, so it stops there.
pub fn follow_secrecy(resource: &mut Resource) {
    for (path, reported) in std::mem::take(&mut resource.notes.unkept) {
        let parsed = PropertyPath::parse_or_key(&path);
        let shown = parsed.public_part(&resource.inputs).public_part(&resource.outputs);
        let mut reported =
            if shown == parsed { reported } else { shown.extract(&resource.outputs).unwrap_or_default() };
        for source in [&resource.inputs, &resource.outputs].into_iter().filter_map(|source| shown.get(source))
        {
            if !reported.is_null() {
                reported.inherit_secrecy(source);
            }
        }
        resource.notes.unkept.insert(shown.to_string(), reported);
    }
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

/// The warning for the inputs that `notes` name.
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
