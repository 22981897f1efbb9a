//! Values as Terraform providers see them.

pub mod msgpack;
mod number;

use std::collections::BTreeMap;

pub use number::Number;
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

/// A value that knows enough of its type to be written. Reading one takes a [`crate::schema::Type`].
///
/// `==` is exact. [`Cty::same`] ignores the order of sets.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(Debug))]
pub enum Cty {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list or a tuple.
    List(Vec<Cty>),
    Set(Vec<Cty>),
    /// A map or an object.
    Map(BTreeMap<String, Cty>),
    /// The value of an attribute that takes any type, with that type as JSON.
    Dynamic(String, Box<Cty>),
}

impl Cty {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The attribute or element of that name, which is null if there is none.
    pub fn get(&self, key: &str) -> &Cty {
        self.entries().get(key).unwrap_or(&Self::Null)
    }

    /// Sets an attribute, if this is an object.
    pub fn set(&mut self, key: &str, value: Cty) {
        if let Self::Map(entries) = self {
            entries.insert(key.to_owned(), value);
        }
    }

    pub fn entries(&self) -> &BTreeMap<String, Cty> {
        static NONE: BTreeMap<String, Cty> = BTreeMap::new();
        if let Self::Map(entries) = self { entries } else { &NONE }
    }

    pub fn items(&self) -> &[Cty] {
        if let Self::List(items) | Self::Set(items) = self { items } else { &[] }
    }

    /// Null, or what the older provider SDK writes in its place.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Null | Self::Bool(false) => true,
            Self::Number(number) => number.as_str() == "0",
            Self::String(text) => text.is_empty(),
            Self::List(items) | Self::Set(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Unknown | Self::Bool(true) | Self::Dynamic(..) => false,
        }
    }

    pub fn is_wholly_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) | Self::Set(items) => items.iter().all(Self::is_wholly_known),
            Self::Map(entries) => entries.values().all(Self::is_wholly_known),
            Self::Dynamic(_, inner) => inner.is_wholly_known(),
            _ => true,
        }
    }

    /// Visits every value, the inner ones first.
    fn rewrite(&mut self, change: &impl Fn(&mut Cty)) {
        match self {
            Self::List(items) | Self::Set(items) => items.iter_mut().for_each(|item| item.rewrite(change)),
            Self::Map(entries) => entries.values_mut().for_each(|entry| entry.rewrite(change)),
            Self::Dynamic(_, inner) => inner.rewrite(change),
            _ => {}
        }
        change(self);
    }

    /// This value with its sets sorted, so that `==` means equality.
    pub fn canonical(&self) -> Cty {
        let mut sorted = self.clone();
        sorted.rewrite(&|value| {
            if let Self::Set(items) = value {
                items.sort();
            }
        });
        sorted
    }

    pub fn same(&self, other: &Cty) -> bool {
        self == other || self.canonical() == other.canonical()
    }

    /// State holds no unknowns, though a failed apply may return some.
    pub fn unknowns_as_null(mut self) -> Cty {
        self.rewrite(&|value| {
            if *value == Self::Unknown {
                *value = Self::Null;
            }
        });
        self
    }
}

impl From<&str> for Cty {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

/// The JSON of a Terraform state file. Numbers keep all their digits.
impl Serialize for Cty {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = |json: &str| RawValue::from_string(json.to_owned()).map_err(S::Error::custom);
        match self {
            Self::Null | Self::Unknown => serializer.serialize_none(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Number(number) => raw(number.as_str())?.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::List(items) | Self::Set(items) => items.serialize(serializer),
            Self::Map(entries) => entries.serialize(serializer),
            Self::Dynamic(type_json, inner) => {
                let mut map = serializer.serialize_map(Some(2))?;
                map.serialize_entry("value", inner)?;
                map.serialize_entry("type", &raw(type_json)?)?;
                map.end()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_matters_in_lists_and_not_in_sets() {
        let (ab, ba) = (vec!["a".into(), "b".into()], vec!["b".into(), "a".into()]);
        let nested = |items: &Vec<Cty>| Cty::List(vec![Cty::Set(items.clone())]);
        assert!(nested(&ab).same(&nested(&ba)));
        assert!(!Cty::List(ab).same(&Cty::List(ba)));
    }

    #[test]
    fn state_json_keeps_digits_and_dynamic_types() {
        let big = Cty::Number(Number::parse("123456789012345678901234567890").unwrap());
        let json = serde_json::to_string(&Cty::Dynamic(r#""number""#.into(), Box::new(big))).unwrap();
        assert_eq!(json, r#"{"value":123456789012345678901234567890,"type":"number"}"#);
    }
}
