//! A stack's config values, in the form that files hold: a secret is `{secure: <ciphertext>}`, at any depth.

use std::collections::BTreeMap;

use plumb_core::path::Segment;
use plumb_core::value::MAX_DEPTH;
use plumb_core::{CollectMap, Diagnostic};
use serde_json::{Value as Json, json};

use crate::key::{self, Key, KeyPath};
use crate::yaml::Scalar;

const SECURE: &str = "secure";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(pub BTreeMap<Key, Json>);

/// The stored form of a secret.
pub fn secure(ciphertext: String) -> Json {
    json!({ SECURE: ciphertext })
}

fn ciphertext_of(value: &Json) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(SECURE)?.as_str()
}

/// Whether the value is a secret or holds one.
pub fn is_secret(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(is_secret),
        Json::Object(fields) => ciphertext_of(value).is_some() || fields.values().any(is_secret),
        _ => false,
    }
}

/// Whether the value is a list or a map. A secret is text.
pub fn is_structured(value: &Json) -> bool {
    (value.is_array() || value.is_object()) && ciphertext_of(value).is_none()
}

/// The value with each secret replaced by what `change` makes of its ciphertext.
pub fn map_secrets<E>(value: &Json, change: &mut impl FnMut(&str) -> Result<Json, E>) -> Result<Json, E> {
    if let Some(ciphertext) = ciphertext_of(value) {
        return change(ciphertext);
    }
    match value {
        Json::Array(items) => items.iter().map(|item| map_secrets(item, change)).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, field)| Ok((key.clone(), map_secrets(field, change)?))).collect_map()
        }
        plain => Ok(plain.clone()),
    }
}

/// A value as programs get it: text as it is, and all else as JSON.
pub fn to_text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// Pulumi's typing of text that is set inside a structured value: flags and whole numbers become such.
pub fn infer_type(text: &str) -> Json {
    match Scalar::of(text) {
        // In another spelling it may be a postal code or a telephone number, whose zeros and sign matter.
        Some(own @ (Scalar::Bool(_) | Scalar::Whole(_))) if own.to_string() == text => own.to_json(),
        _ => None,
    }
    .unwrap_or_else(|| text.into())
}

/// Lays `upper` over `lower`: two maps merge key by key, and all else replaces.
fn overlay(lower: &mut Json, upper: &Json) {
    let are_plain = is_structured(lower) && is_structured(upper);
    match (lower, upper) {
        (Json::Object(lower), Json::Object(upper)) if are_plain => {
            upper.iter().for_each(|(key, field)| overlay(lower.entry(key).or_insert(Json::Null), field));
        }
        (lower, _) => *lower = upper.clone(),
    }
}

impl Config {
    pub fn get(&self, path: &KeyPath) -> Option<&Json> {
        get_at(self.0.get(&path.key)?, &path.inside)
    }

    /// Makes the maps and lists on the way. A list grows by one item at a time.
    pub fn set(&mut self, path: &KeyPath, value: Json) -> Result<(), Diagnostic> {
        if path.inside.last() == Some(&Segment::Key(SECURE.to_owned())) && value.is_string() {
            return Err(key::invalid(path, "the field `secure` marks a secret"));
        }
        // The file's top level, `config:` and a secret's own mapping each take a level.
        if path.inside.len() + 3 > MAX_DEPTH {
            return Err(key::invalid(&path.key, "its path is longer than a value may be deep"));
        }
        let old = self.0.remove(&path.key);
        let (existed, mut root) = (old.is_some(), old.unwrap_or_default());
        let outcome = set_at(&mut root, &path.inside, value);
        self.0.extend((existed || outcome.is_ok()).then(|| (path.key.clone(), root)));
        outcome.map_err(|reason| key::invalid(path, &reason))
    }

    /// Removing what is not there does nothing.
    pub fn remove(&mut self, path: &KeyPath) {
        if path.inside.is_empty() {
            self.0.remove(&path.key);
        } else if let Some(root) = self.0.get_mut(&path.key) {
            remove_at(root, &path.inside);
        }
    }

    /// These values over those of `lower`. Maps merge at any depth.
    pub fn over(&self, mut lower: Self) -> Self {
        self.0.iter().for_each(|(key, value)| overlay(lower.0.entry(key.clone()).or_default(), value));
        lower
    }

    pub fn has_secrets(&self) -> bool {
        self.0.values().any(is_secret)
    }

    /// [`map_secrets`] for every value. An error names the key.
    pub fn map_secrets(
        &self,
        mut change: impl FnMut(&str) -> Result<Json, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mapped = self.0.iter().map(|(key, value)| match map_secrets(value, &mut change) {
            Ok(value) => Ok((key.clone(), value)),
            Err(error) => Err(error.note(format!("in the config value {key}"))),
        });
        mapped.collect_map::<Result<_, _>>().map(Self)
    }
}

/// The value at the end of `way`.
pub fn get_at<'a>(root: &'a Json, way: &[Segment]) -> Option<&'a Json> {
    way.iter().try_fold(root, |value, segment| match segment {
        _ if !is_structured(value) => None,
        Segment::Key(key) => value.get(key),
        Segment::Index(index) => value.get(index),
        Segment::Any => None,
    })
}

/// Puts `value` at the end of `way`, or changes nothing and says why.
pub fn set_at(root: &mut Json, way: &[Segment], value: Json) -> Result<(), String> {
    check_way(root, way)?;
    // A whole float is saved without its point, and must read back the same.
    let whole = value.as_f64().filter(|_| value.is_f64()).and_then(|own| Scalar::Float(own).to_json());
    *way.iter().fold(root, enter) = whole.unwrap_or(value);
    Ok(())
}

/// Says whether there was a value at the end of `way`.
pub fn remove_at(root: &mut Json, way: &[Segment]) -> bool {
    let Some((last, above)) = way.split_last().filter(|_| get_at(root, way).is_some()) else { return false };
    match (above.iter().fold(root, enter), last) {
        (Json::Object(fields), Segment::Key(key)) => drop(fields.remove(key)),
        (Json::Array(items), Segment::Index(index)) => drop(items.remove(*index)),
        _ => {}
    }
    true
}

/// Whether a value can be put at the end of `way`.
fn check_way(root: &Json, way: &[Segment]) -> Result<(), String> {
    let next_index = |items: &[Json]| format!("the next free index of that list is {}", items.len());
    let step = |value: Option<_>, segment| match (value.filter(|own: &&Json| !own.is_null()), segment) {
        (None, &Segment::Index(1..)) => Err(next_index(&[])),
        (None, _) => Ok(None),
        (Some(value), _) if !is_structured(value) => {
            Err("it leads through a value that is neither a map nor a list".to_owned())
        }
        (Some(Json::Object(fields)), Segment::Key(key)) => Ok(fields.get(key)),
        (Some(Json::Array(items)), &Segment::Index(index)) if index <= items.len() => Ok(items.get(index)),
        (Some(Json::Array(items)), Segment::Index(_)) => Err(next_index(items)),
        (Some(Json::Array(_)), _) => Err("it names a field of a list".to_owned()),
        _ => Err("it gives an index into a map".to_owned()),
    };
    way.iter().try_fold(Some(root), step).map(drop)
}

/// One step of a way that has been checked. It makes what is missing.
fn enter<'a>(value: &'a mut Json, segment: &Segment) -> &'a mut Json {
    match segment {
        Segment::Key(key) => &mut value[key],
        Segment::Any => &mut value["*"],
        Segment::Index(index) => {
            if value.is_null() {
                *value = json!([]);
            }
            if let Some(items) = value.as_array_mut().filter(|items| items.len() == *index) {
                items.push(Json::Null);
            }
            &mut value[index]
        }
    }
}
