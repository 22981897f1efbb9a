//! A stack's config values, in the form that files hold: a secret is `{secure: <ciphertext>}`, at any depth.

use std::collections::BTreeMap;

use plumb_core::Diagnostic;
use plumb_core::path::Segment;
use plumb_core::value::MAX_DEPTH;
use serde_json::{Value as Json, json};

use crate::key::{self, Key, KeyPath};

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
            fields.iter().map(|(key, field)| Ok((key.clone(), map_secrets(field, change)?))).collect()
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
    match text {
        "true" => true.into(),
        "false" => false.into(),
        // Such as a postal code or an account number, whose zeros matter.
        padded if padded.len() > 1 && padded.starts_with('0') => text.into(),
        _ => (text.parse::<i64>().map(Json::from))
            .or_else(|_| text.parse::<u64>().map(Json::from))
            .unwrap_or_else(|_| text.into()),
    }
}

impl Config {
    pub fn get(&self, path: &KeyPath) -> Option<&Json> {
        path.inside.iter().try_fold(self.0.get(&path.key)?, |value, segment| match segment {
            _ if !is_structured(value) => None,
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
            Segment::Any => None,
        })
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
        let mut root = self.0.get(&path.key).cloned().unwrap_or_default();
        *path.inside.iter().try_fold(&mut root, enter).map_err(|reason| key::invalid(path, &reason))? = value;
        self.0.insert(path.key.clone(), root);
        Ok(())
    }

    /// Removing what is not there does nothing.
    pub fn remove(&mut self, path: &KeyPath) {
        let Some((last, way)) = path.inside.split_last() else {
            self.0.remove(&path.key);
            return;
        };
        if self.get(path).is_none() {
            return;
        }
        let parent = self.0.get_mut(&path.key).and_then(|root| way.iter().try_fold(root, enter).ok());
        match (parent, last) {
            (Some(Json::Object(fields)), Segment::Key(key)) => drop(fields.remove(key)),
            (Some(Json::Array(items)), Segment::Index(index)) => drop(items.remove(*index)),
            _ => {}
        }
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
        mapped.collect::<Result<_, _>>().map(Self)
    }
}

fn enter<'a>(value: &'a mut Json, segment: &Segment) -> Result<&'a mut Json, String> {
    if value.is_null() {
        *value = if matches!(segment, Segment::Index(_)) { json!([]) } else { json!({}) };
    }
    if !is_structured(value) {
        return Err("it leads through a value that is neither a map nor a list".to_owned());
    }
    match (value, segment) {
        (Json::Object(fields), Segment::Key(key)) => Ok(fields.entry(key).or_insert(Json::Null)),
        (Json::Array(items), Segment::Index(index)) => {
            if *index == items.len() {
                items.push(Json::Null);
            }
            let next = items.len();
            items.get_mut(*index).ok_or(format!("the next free index of that list is {next}"))
        }
        (Json::Array(_), _) => Err("it names a field of a list".to_owned()),
        _ => Err("it gives an index into a map".to_owned()),
    }
}
