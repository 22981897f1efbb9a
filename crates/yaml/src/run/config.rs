//! Config values, which arrive as text, as the values that a program sees.

use plumb_core::Value;
use plumb_engine::monitor::ConfigValue;

use crate::syntax::template::ConfigType;

/// A value with no declared type. As in Pulumi, it is whatever its text looks like.
pub(super) fn guess(config: &ConfigValue) -> Value {
    let text = config.text.as_str();
    let has_leading_zero = text.len() > 1 && text.starts_with('0') && !text.starts_with("0.");
    let guessed =
        if has_leading_zero { None } else { number(text).or_else(|| flag(text)).or_else(|| json(text)) };
    marked(config, guessed.unwrap_or_else(|| text.into()))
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

    pub(super) fn name(&self) -> String {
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
