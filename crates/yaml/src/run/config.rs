//! Config values, which arrive as text, as the values that a program sees.

use std::collections::BTreeMap;

use plumb_core::Value;
use plumb_core::schema::Shape;
use plumb_engine::monitor::ConfigValue;

use super::functions;
use crate::syntax::template::ConfigType;

/// A value with no declared type.
///
/// `config set` quotes numbers and flags too, and programs that Pulumi runs rely on getting them as such. So
/// text that is exactly how one is written counts as one, until [`Quoted`] finds that text is wanted.
pub(super) fn guess(config: &ConfigValue) -> Value {
    let text = config.text.as_str();
    let is_exact = |value: &Value| match value {
        Value::Array(_) | Value::Object(_) => true,
        Value::Number(_) | Value::Bool(_) => functions::display(value).is_ok_and(|written| written == text),
        _ => false,
    };
    marked(
        config,
        json(text).filter(|value| !config.quoted || is_exact(value)).unwrap_or_else(|| text.into()),
    )
}

/// The stack's quoted values that could be read as something other than text: each as text, and as that.
pub(super) struct Quoted(Vec<(Value, Value)>);

impl Quoted {
    pub(super) fn of(config: &BTreeMap<String, ConfigValue>) -> Self {
        let texts = config.values().filter(|value| value.quoted).map(|value| value.text.as_str());
        let readings =
            |text: &str| Some((text.into(), json(text).or_else(|| number(text)).or_else(|| flag(text))?));
        Self(texts.filter_map(readings).filter(|(_, other): &(_, Value)| !other.is_null()).collect())
    }

    /// If `value` is one of them, gives it the reading that its place wants.
    pub(super) fn fit(&self, value: &mut Value, shape: &Shape) {
        match shape {
            Shape::Text => self.to_text(value),
            Shape::Leaf => {
                let reading = self.0.iter().find(|(text, _)| text == value);
                reading.inspect(|(_, other)| value.clone_from(other));
            }
            _ => {}
        }
    }

    /// Takes back what [`guess`] made of one of them.
    pub(super) fn to_text(&self, value: &mut Value) {
        let was_guessed = |text: &Value| {
            value.as_object().is_some()
                || value.as_array().is_some()
                || functions::display(value).is_ok_and(|written| text.as_str() == Some(&written))
        };
        let reading = self
            .0
            .iter()
            .find(|(text, other)| other == value && value.as_str().is_none() && was_guessed(text));
        reading.inspect(|(text, _)| value.clone_from(text));
    }
}

/// `None` if the value is not of that type.
pub(super) fn typed(config: &ConfigValue, ty: &ConfigType) -> Option<Value> {
    Some(marked(config, convert(config.text.as_str().into(), ty)?))
}

fn marked(config: &ConfigValue, value: Value) -> Value {
    if config.secret { Value::secret(value) } else { value }
}

fn convert(value: Value, ty: &ConfigType) -> Option<Value> {
    match (value, ty) {
        (value @ Value::String(_), ConfigType::String)
        | (value @ Value::Number(_), ConfigType::Number)
        | (value @ Value::Bool(_), ConfigType::Boolean)
        | (value @ Value::Object(_), ConfigType::Object)
        | (value @ Value::Array(_), ConfigType::List(None)) => Some(value),
        (Value::Number(number), ConfigType::Integer) => (number.fract() == 0.0).then(|| number.into()),
        // `config set --path` stores what looks like a number or a flag as one.
        (Value::Number(number), ConfigType::String) => Some(number.to_string().into()),
        (Value::Bool(flag), ConfigType::String) => Some(flag.to_string().into()),
        (Value::Array(items), ConfigType::List(Some(ty))) => {
            items.into_iter().map(|item| convert(item, ty)).collect::<Option<_>>().map(Value::Array)
        }
        (Value::String(text), ConfigType::Number | ConfigType::Integer) => convert(number(&text)?, ty),
        (Value::String(text), ConfigType::Boolean) => flag(&text),
        (Value::String(text), _) => convert(json(&text).filter(|json| json.as_str().is_none())?, ty),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Number)
}

fn flag(text: &str) -> Option<Value> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true.into()),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false.into()),
        _ => None,
    }
}

fn json(text: &str) -> Option<Value> {
    serde_json::from_str::<serde_json::Value>(text).ok().map(Value::from)
}

impl ConfigType {
    /// The type that a default value implies.
    pub(super) fn of(default: &Value) -> Option<Self> {
        match default.unwrapped() {
            Value::String(_) => Some(Self::String),
            Value::Number(_) => Some(Self::Number),
            Value::Bool(_) => Some(Self::Boolean),
            Value::Object(_) => Some(Self::Object),
            Value::Array(_) => Some(Self::List(None)),
            _ => None,
        }
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::String => "string".into(),
            Self::Number => "number".into(),
            Self::Integer => "integer".into(),
            Self::Boolean => "boolean".into(),
            Self::Object => "object".into(),
            Self::List(None) => "array".into(),
            Self::List(Some(items)) => format!("array of {}", items.name()),
        }
    }
}
