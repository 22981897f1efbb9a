//! The Rust types that an output can be read as.

use std::collections::BTreeMap;

use serde_json::Value;

/// A map with keys of the user's choosing.
pub type Map<T> = BTreeMap<String, T>;

/// A type that the value of an [`Output`](crate::Output) can be read as.
#[diagnostic::on_unimplemented(
    message = "an `Output<{Self}>` cannot be read",
    note = "outputs are read as `String`, `i64`, `f64`, `bool`, `plumb::Value`, a generated type, or an `Option`, `Vec` or `Map` of these",
    note = "a closure that returns an `Output` goes to `flat_map`, not `map`"
)]
pub trait Data: Sized + 'static {
    /// This type, where it may be absent. Collections are empty then, and need no `Option`.
    type Optional: Data;

    /// The error says what was wanted and what kind of value was found. It never shows the value.
    #[doc(hidden)]
    fn decode(value: &Value) -> Result<Self, String>;
}

/// The error for a value that is not of the `wanted` type.
pub fn mismatch(wanted: &str, found: &Value) -> String {
    let found = match found {
        Value::Null => "no value",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    format!("expected {wanted}, and found {found}")
}

macro_rules! scalars {
    ($($type:ty: $wanted:literal, $read:expr;)+) => {$(
        impl Data for $type {
            type Optional = Option<Self>;

            fn decode(value: &Value) -> Result<Self, String> {
                $read(value).ok_or_else(|| mismatch($wanted, value))
            }
        }
    )+};
}

scalars! {
    String: "a string", |value: &Value| value.as_str().map(str::to_owned);
    bool: "a boolean", Value::as_bool;
    i64: "an integer", Value::as_i64;
    i32: "a 32-bit integer", |value: &Value| value.as_i64()?.try_into().ok();
    usize: "a count", |value: &Value| value.as_u64()?.try_into().ok();
    f64: "a number", Value::as_f64;
}

impl Data for Value {
    type Optional = Self;

    fn decode(value: &Value) -> Result<Self, String> {
        Ok(value.clone())
    }
}

impl<T: Data> Data for Option<T> {
    type Optional = Self;

    fn decode(value: &Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::decode(value).map(Some) }
    }
}

impl<T: Data> Data for Vec<T> {
    type Optional = Self;

    fn decode(value: &Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(Self::new()),
            Value::Array(items) => items.iter().map(T::decode).collect(),
            other => Err(mismatch("a list", other)),
        }
    }
}

impl<T: Data> Data for Map<T> {
    type Optional = Self;

    fn decode(value: &Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(Self::new()),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| Ok((key.clone(), T::decode(field)?))).collect()
            }
            other => Err(mismatch("a map", other)),
        }
    }
}
