//! Follows secret inputs into the objects made from them.
//!
//! A template may cut, indent, encode or hash a value, so no search for its text would find it. The chart is
//! rendered a second time, with every secret changed, and whatever comes out differently is secret.

use std::collections::{HashMap, HashSet};

use plumb_core::value::json::MASK;
use plumb_core::{Properties, PropertyPath, Value};
use plumb_engine::Events;
use serde_json::Value as Json;

use crate::rules::names::{Id, Kind};
use crate::rules::{fields, state};

/// A shorter key that equals a secret is the name of a field, by chance.
const SHORTEST_KEY: usize = 12;

/// An object, and the places in it that are secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    pub object: Json,
    pub secrets: Vec<PropertyPath>,
}

impl From<Json> for Manifest {
    fn from(object: Json) -> Self {
        Self { object, secrets: Vec::new() }
    }
}

impl Manifest {
    /// All is secret but what names the object.
    pub fn secret(object: Json) -> Self {
        Self::against(object, &Json::Null)
    }

    /// Secret wherever `object` differs from `other`, apart from what names it.
    pub fn against(object: Json, other: &Json) -> Self {
        let (mut secrets, metadata) = (Vec::new(), PropertyPath::root("metadata"));
        for (key, value) in fields(&object) {
            if !matches!(key.as_str(), "apiVersion" | "kind" | "metadata") {
                differences(PropertyPath::root(key), value, &other[key], &mut secrets);
            }
        }
        for (key, value) in fields(&object["metadata"]) {
            if !matches!(key.as_str(), "name" | "namespace") {
                differences(metadata.key(key), value, &other["metadata"][key], &mut secrets);
            }
        }
        Self { object, secrets }
    }

    /// The keys, texts and numbers in its secret places.
    pub fn secret_texts(&self) -> HashSet<String> {
        let (object, mut texts) = (state::properties(self.object.clone()), HashSet::new());
        for value in self.secrets.iter().filter_map(|path| path.get(&object)) {
            value.any(&mut |inner| {
                texts.extend(inner.as_str().map(Into::into).or(inner.as_number().map(|it| it.to_string())));
                texts.extend(inner.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
                false
            });
        }
        texts
    }

    /// Another state of the object: secret in the same places, and wherever an edit has moved what they held.
    pub fn with_object(&self, object: Json) -> Self {
        let (texts, mut marked) = (self.secret_texts(), Value::from(object.clone()));
        mark_where(&mut marked, &|text| texts.contains(text));
        let mut edited = Self::against(object, &marked.to_masked_json());
        edited.secrets.extend(self.secrets.iter().cloned());
        edited
    }

    /// The object with its secret marks, and those that every Secret has.
    pub fn properties(&self) -> Properties {
        let mut properties = state::to_secret_properties(self.object.clone(), &Properties::new());
        for path in &self.secrets {
            if let Some(value) = path.get_mut(&mut properties) {
                *value = Value::secret(std::mem::take(value));
            }
        }
        let large = large_integers(&self.object);
        let hide = |(pointer, digits)| {
            (pointer, if self.secrets.is_empty() { digits } else { Value::secret(digits) })
        };
        properties.extend(
            (!large.is_empty()).then(|| {
                (state::INTEGERS.into(), large.into_iter().map(hide).collect::<Properties>().into())
            }),
        );
        properties
    }
}

/// The digits of each integer that a value, whose numbers are floats, cannot hold, by JSON pointer.
pub fn large_integers(object: &Json) -> Properties {
    let mut found = Properties::new();
    find_large_integers(object, &mut String::new(), &mut found);
    found
}

fn find_large_integers(json: &Json, at: &mut String, found: &mut Properties) {
    let mut enter = |step: &str, inner| {
        let length = at.len();
        at.extend(["/", &step.replace('~', "~0").replace('/', "~1")]);
        find_large_integers(inner, at, found);
        at.truncate(length);
    };
    match json {
        Json::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| enter(&index.to_string(), item))
        }
        Json::Object(fields) => fields.iter().for_each(|(key, field)| enter(key, field)),
        Json::Number(number) if number.as_i128().is_some_and(|whole| whole.abs() > 1 << 53) => {
            found.insert(at.clone(), number.to_string().into());
        }
        _ => {}
    }
}

fn differences(at: PropertyPath, value: &Json, other: &Json, found: &mut Vec<PropertyPath>) {
    match (value, other) {
        _ if value == other => {}
        // A key that the other lacks may itself be the secret.
        (Json::Object(ours), Json::Object(theirs)) if ours.keys().all(|key| theirs.contains_key(key)) => {
            ours.iter().for_each(|(key, inner)| differences(at.key(key), inner, &other[key], found));
        }
        (Json::Array(ours), Json::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (inner, other)) in ours.iter().zip(theirs).enumerate() {
                differences(at.index(index), inner, other, found);
            }
        }
        _ => found.push(at),
    }
}

pub fn identity(object: &Json) -> (Kind, Id) {
    (Kind::of(object), Id::of(object))
}

/// Compares each object with its namesake among those made from [`disguised`] inputs. One that has none is all secret.
pub fn trace(objects: Vec<Json>, disguised: &[Json]) -> Vec<Manifest> {
    let twins: HashMap<_, _> = disguised.iter().map(|twin| (identity(twin), twin)).collect();
    let compare = |object: Json| {
        let twin = twins.get(&identity(&object));
        Manifest::against(object, twin.unwrap_or(&&Json::Null))
    };
    objects.into_iter().map(compare).collect()
}

/// Marks each text and number that is, or holds, a secret which the run knows.
pub fn mark_known(events: &Events, value: &mut Value) {
    mark_where(value, &|text| {
        // A secret that is too short to be found inside a text is still known when it stands alone.
        let mut masked = text.to_owned();
        events.mask(&mut masked);
        masked == MASK || events.holds_secret(text)
    });
}

pub fn mark_where(value: &mut Value, is_secret: &impl Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mark_where(item, is_secret)),
        Value::Object(fields) if !fields.keys().any(|key| is_secret(key) && key.len() >= SHORTEST_KEY) => {
            fields.values_mut().for_each(|field| mark_where(field, is_secret));
        }
        Value::String(text) if !is_secret(text) => {}
        Value::Number(number) if !is_secret(&number.to_string()) => {}
        Value::Object(_) | Value::String(_) | Value::Number(_) => {
            *value = Value::secret(std::mem::take(value))
        }
        _ => {}
    }
}

/// `value` with each secret text and number changed into another of the same shape, so that templates still work.
pub fn disguised(value: &Value) -> Json {
    fn change(value: &mut Value, is_secret: bool) {
        match value {
            Value::Secret(inner) => change(inner, true),
            Value::Array(items) => items.iter_mut().for_each(|item| change(item, is_secret)),
            Value::Object(fields) => fields.values_mut().for_each(|field| change(field, is_secret)),
            Value::Number(number) if is_secret => *number += 1.0 + (number.abs() / 9.0).floor(),
            Value::String(text) if is_secret && !text.is_empty() => {
                let changed: String = text.chars().map(next_of_its_kind).collect();
                *text = if changed == *text { format!("x{text}x") } else { changed };
            }
            _ => {}
        }
    }
    let mut value = value.clone();
    change(&mut value, false);
    value.to_revealed_json()
}

fn next_of_its_kind(character: char) -> char {
    match character {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        _ if character.is_ascii_alphanumeric() => char::from(character as u8 + 1),
        _ if !character.is_ascii() => 'x',
        _ => character,
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_an_edit_has_moved_is_still_secret() {
        let secrets = vec![PropertyPath::root("args").index(0)];
        let wanted = Manifest { object: json!({ "args": ["HUSH", "b"] }), secrets };
        let edited = wanted.with_object(json!({ "args": ["new", "HUSH", "b"] }));
        assert_eq!(edited.properties()["args"].to_masked_json(), json!(["[secret]", "[secret]", "b"]));
    }

    #[test]
    fn what_changes_with_a_secret_is_secret() {
        let mut values = props! { "plain": "a" };
        values
            .insert("db".into(), Value::secret(json!({ "password": "hunter-9z", "pin": 7, "signs": "!?" })));
        let changed = json!({ "plain": "a", "db": { "password": "ivoufs-1a", "pin": 8, "signs": "x!?x" } });
        assert_eq!(disguised(&values.into()), changed);

        let map =
            |name, data: Json| json!({ "kind": "ConfigMap", "metadata": { "name": name }, "data": data });
        let real = vec![
            map("a", json!({ "sum": "1", "n": "1" })),
            map("b", json!({ "k": "" })),
            map("c", json!({})),
        ];
        let other = [map("a", json!({ "sum": "2", "n": "1" })), map("b", json!({ "l": "" }))];
        let shown = |manifest: &Manifest| manifest.properties()["data"].to_masked_json();
        let shown: Json = trace(real, &other).iter().map(shown).collect();
        assert_eq!(shown, json!([{ "sum": "[secret]", "n": "1" }, "[secret]", "[secret]"]));
    }
}
