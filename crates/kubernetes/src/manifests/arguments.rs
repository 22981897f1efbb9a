//! Reads the inputs of components, functions and releases.

use plumb_core::{Diagnostic, Properties, PropertyPath, Value};

use crate::codes;

/// It looks through secrets, and takes an empty string for an absent one.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a Properties);

static NONE: Properties = Properties::new();

impl<'a> Arguments<'a> {
    pub fn value(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null() && value.as_str() != Some(""))
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.value(key)?.as_str()
    }

    pub fn required(self, key: &str) -> Result<&'a str, Diagnostic> {
        self.text(key).ok_or_else(|| {
            Diagnostic::error(codes::MANIFEST, format!("`{key}` is missing"))
                .at_path(PropertyPath::root(key))
                .remedy("set it to a string")
        })
    }

    pub fn flag(self, key: &str) -> bool {
        self.value(key).and_then(Value::as_bool) == Some(true)
    }

    pub fn number(self, key: &str) -> Option<f64> {
        self.value(key)?.as_number()
    }

    /// A single value counts as a list of one.
    pub fn list(self, key: &str) -> &'a [Value] {
        self.value(key).map_or(&[], |value| value.as_array().unwrap_or(std::slice::from_ref(value)))
    }

    pub fn texts(self, key: &str) -> impl Iterator<Item = &'a str> {
        self.list(key).iter().filter_map(Value::as_str)
    }

    pub fn nested(self, key: &str) -> Self {
        Self(self.value(key).and_then(Value::as_object).unwrap_or(&NONE))
    }
}
