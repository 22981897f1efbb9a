//! What a computed value takes over from the values that it came from: secrecy, dependencies, being unknown.

use plumb_core::value::{ArchiveSource, AssetSource, Output};
use plumb_core::{Properties, Urn, Value};

#[derive(Default)]
pub(super) struct Marks {
    pub secret: bool,
    pub unknown: bool,
    pub dependencies: Vec<Urn>,
}

impl Marks {
    /// Takes the marks off all of `value`, and keeps them.
    pub(super) fn take(&mut self, mut value: Value) -> Value {
        value.lower_outputs(&mut self.dependencies);
        self.secret |= value.contains_secret();
        self.unknown |= value.contains_unknown();
        value.revealed()
    }

    /// Looks through the marks at the top of `value`, and keeps them.
    pub(super) fn peel<'v>(&mut self, mut value: &'v Value) -> &'v Value {
        loop {
            value = match value {
                Value::Secret(inner) => {
                    self.secret = true;
                    inner
                }
                Value::Output(output) => {
                    self.dependencies.extend_from_slice(&output.dependencies);
                    &output.value
                }
                _ => {
                    self.unknown |= matches!(value, Value::Unknown);
                    return value;
                }
            };
        }
    }

    /// Puts the marks on `value`, which is dropped if it came from an unknown. Wrappers never pile up.
    pub(super) fn put(mut self, mut value: Value) -> Value {
        loop {
            value = match value {
                Value::Secret(inner) => {
                    self.secret = true;
                    *inner
                }
                Value::Output(mut output) => {
                    self.dependencies.append(&mut output.dependencies);
                    output.value
                }
                _ => break,
            };
        }
        let value = if self.unknown { Value::Unknown } else { value };
        let value = if self.secret { Value::secret(value) } else { value };
        let dependencies = distinct(self.dependencies);
        if dependencies.is_empty() { value } else { Value::Output(Box::new(Output { value, dependencies })) }
    }
}

pub(super) fn distinct(mut urns: Vec<Urn>) -> Vec<Urn> {
    urns.sort_unstable();
    urns.dedup();
    urns
}

/// About how many bytes a value takes, and how deep it is nested.
pub(super) fn measure(value: &Value) -> (usize, usize) {
    let own = size_of::<Value>();
    let sum =
        |(size, depth): (usize, usize), (more, inner): (usize, usize)| (size + more, depth.max(inner + 1));
    let fields = |fields: &Properties| {
        fields
            .values()
            .map(measure)
            .fold((own + fields.keys().map(|key| own + key.len()).sum::<usize>(), 0), sum)
    };
    match value {
        Value::String(text) => (own + text.len(), 0),
        Value::Array(items) => items.iter().map(measure).fold((own, 0), sum),
        Value::Object(members) => fields(members),
        Value::Asset(asset) => match &asset.source {
            AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text) => {
                (own + text.len(), 0)
            }
        },
        Value::Archive(archive) => match &archive.source {
            ArchiveSource::Members(members) => fields(members),
            ArchiveSource::Path(text) | ArchiveSource::Uri(text) => (own + text.len(), 0),
        },
        Value::Secret(inner) => measure(inner),
        Value::Output(output) => {
            let (size, depth) = measure(&output.value);
            (size + size_of_val(&output.dependencies[..]), depth)
        }
        _ => (own, 0),
    }
}

/// What kind of value this is, for an error. It never shows the value, which may be a secret.
pub(super) fn noun(value: &Value) -> &'static str {
    match value.unwrapped() {
        Value::Null => "null",
        Value::Bool(_) => "a flag",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Bytes(_) => "a string that is not UTF-8",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
        Value::Asset(_) => "an asset",
        Value::Archive(_) => "an archive",
        Value::Reference(_) => "a resource",
        _ => "a value that is not known yet",
    }
}
