//! Reading a provider's inputs. An error points at the line, and quotes no value.

use jiff::SignedDuration;
use plumb_core::Diagnostic;

use crate::value::{Data, Value};

/// A map that has no keys but the known ones.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a>(&'a Value);

type Read<T> = Result<T, Diagnostic>;

impl<'a> Inputs<'a> {
    pub fn new(value: &'a Value, known: &[&str]) -> Read<Self> {
        let remedy = || format!("write a map with keys from {}", known.join(", "));
        let fields =
            value.as_map().ok_or_else(|| value.fault(format!("this is {}", value.kind()), remedy()))?;
        match fields.iter().find(|(key, _)| !known.contains(&&***key)) {
            Some((key, field)) if &**key == "subjectAttributes" => Err(field.fault(
                "`subjectAttributes` shape the tokens of Pulumi Cloud, and here the CI system makes the token",
                "remove them, and let the trust policy name that system's subject",
            )),
            Some((key, field)) => Err(field.fault(format!("the provider takes no `{key}` here"), remedy())),
            None => Ok(Self(value)),
        }
    }

    pub fn get(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !matches!(value.data(), Data::Null))
    }

    fn needed<T>(self, key: &str, value: Option<T>) -> Read<T> {
        value.ok_or_else(|| self.0.fault(format!("the provider needs `{key}` here"), "add it"))
    }

    fn optional<T>(
        self,
        key: &str,
        shape: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Read<Option<T>> {
        let wrong = |value: &Value| value.fault(format!("`{key}` must be {shape}"), "correct it");
        self.get(key).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    /// A number counts as its digits. Empty text is refused: to a client it would mean "look elsewhere".
    pub fn optional_text(self, key: &str) -> Read<Option<&'a str>> {
        self.optional(key, "text that is not empty", |value| match value.data() {
            Data::Text(text) | Data::Number(text) if !text.trim().is_empty() => Some(&**text),
            _ => None,
        })
    }

    pub fn text(self, key: &str) -> Read<&'a str> {
        self.needed(key, self.optional_text(key)?)
    }

    pub fn texts(self, key: &str) -> Read<Vec<&'a str>> {
        let read = |value: &'a Value| value.as_list()?.iter().map(Value::as_text).collect();
        Ok(self.optional(key, "a list of texts", read)?.unwrap_or_default())
    }

    pub fn flag(self, key: &str) -> Read<Option<bool>> {
        self.optional(key, "true or false", |value| {
            if let Data::Bool(flag) = value.data() { Some(*flag) } else { None }
        })
    }

    pub fn seconds(self, key: &str) -> Read<Option<u64>> {
        let read = |value: &Value| value.as_text()?.parse::<SignedDuration>().ok()?.as_secs().try_into().ok();
        self.optional(key, "a duration such as 1h30m", read)
    }

    pub fn map(self, key: &str, known: &[&str]) -> Read<Self> {
        Self::new(self.needed(key, self.get(key))?, known)
    }

    /// The entries of a map of maps.
    pub fn entries(self, key: &str, known: &[&str]) -> Read<Vec<(&'a str, Self)>> {
        let fields = self.needed(key, self.optional(key, "a map", Value::as_map)?)?;
        fields.iter().map(|(key, field)| Ok((&**key, Self::new(field, known)?))).collect()
    }

    /// Whether it has the first of two keys, of which it must have exactly one.
    pub fn has_first_of(self, first: &str, second: &str) -> Read<bool> {
        let has = |key| self.get(key).is_some_and(|value| !matches!(value.data(), Data::Bool(false)));
        if has(first) != has(second) {
            return Ok(has(first));
        }
        Err(self.0.fault(
            format!("the provider needs either `{first}` or `{second}` here"),
            "give exactly one of them",
        ))
    }
}
