//! The `config:` block of `Pulumi.yaml`: defaults for all stacks, and the types that their values must have.

use std::fmt;

use plumb_core::Diagnostic;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::document::{Document, Fields};
use crate::yaml::Digits;
use crate::{Key, KeyPath};

#[derive(Clone, Debug)]
pub struct Declaration {
    /// The key as the file spells it.
    pub spelling: String,
    pub path: KeyPath,
    pub shape: Option<Shape>,
    pub default: Option<Json>,
    pub secret: bool,
    /// What of an unquoted number in its value must survive.
    pub digits: Digits,
}

#[derive(Clone, Debug)]
pub enum Shape {
    String,
    Integer,
    Number,
    Boolean,
    Object,
    Array(Box<Shape>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    r#type: Option<String>,
    items: Option<Box<Written>>,
    default: Option<Json>,
    value: Option<Json>,
    secret: bool,
}

impl Written {
    /// YAML programs have spellings of their own, such as `List<Number>`.
    fn is_numeric(&self) -> bool {
        let name = self.r#type.as_deref().unwrap_or_default().to_lowercase();
        name.contains("number")
            || name.contains("integer")
            || self.items.as_deref().is_some_and(Self::is_numeric)
    }
}

impl Declaration {
    /// With `own_types`, expressions and the types that Pulumi's project files lack are left to the runtime.
    pub fn read_all(document: &Document, project: &str, own_types: bool) -> Result<Vec<Self>, Diagnostic> {
        let block: Fields = document.get(&["config"], "a mapping of keys to values")?.unwrap_or_default();
        let read = |(spelling, value): (String, Json)| {
            let place = ["config", spelling.as_str()];
            let written = match value {
                Json::Object(_) => {
                    document.get(&place, "`type:`, `default:`, `value:` and `secret:` fields")?
                }
                shorthand => {
                    Some(Written { value: Some(shorthand).filter(|v| !v.is_null()), ..Written::default() })
                }
            };
            Self::new(&spelling, written.unwrap_or_default(), project, own_types).map_err(
                |(reason, remedy)| {
                    document.error(&place, format!("the config key `{spelling}` {reason}")).remedy(remedy)
                },
            )
        };
        block.into_iter().filter(|(_, value)| !(own_types && is_expression(value))).map(read).collect()
    }

    fn new(
        spelling: &str,
        written: Written,
        project: &str,
        own_types: bool,
    ) -> Result<Self, (String, &'static str)> {
        let refuse = |reason: &str, remedy| Err((reason.to_owned(), remedy));
        let Ok(path) = KeyPath::parse(spelling, project, true)
            .or_else(|_| Key::parse(spelling, project).map(KeyPath::from))
        else {
            return refuse("is not a valid key", "write `name` or `package:name`");
        };
        if written.default.is_some() && written.value.is_some() {
            return refuse("has both `default` and `value`", "keep one of them");
        }
        if path.key.namespace != project && (written.value.is_none() || written.r#type.is_some()) {
            return refuse(
                "belongs to another package, so it takes a value only",
                "put the setting under `value:`",
            );
        }
        let shape = match written.r#type.as_ref().map(|_| Shape::of(&written)) {
            Some(None) if !own_types => {
                return refuse(
                    "has no valid type",
                    "use string, integer, boolean, object, or array with `items:`",
                );
            }
            shape => shape.flatten(),
        };
        let digits = if written.is_numeric() { Digits::Significant } else { Digits::All };
        let default = written.default.or(written.value);
        if let (Some(shape), Some(default)) = (&shape, &default)
            && !shape.admits(default)
        {
            return refuse(
                &format!("has a default that is not of type {shape}"),
                "change the default or the type; quote text that looks like a number",
            );
        }
        Ok(Self { spelling: spelling.to_owned(), path, shape, default, secret: written.secret, digits })
    }
}

fn is_expression(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains("${"),
        Json::Array(items) => items.iter().any(is_expression),
        Json::Object(fields) => fields
            .iter()
            .any(|(key, field)| key.starts_with("fn::") || key != "description" && is_expression(field)),
        _ => false,
    }
}

impl Shape {
    fn of(written: &Written) -> Option<Self> {
        Some(match written.r#type.as_deref()? {
            "string" => Self::String,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "object" => Self::Object,
            "array" => Self::Array(Box::new(Self::of(written.items.as_ref()?)?)),
            _ => return None,
        })
    }

    /// `config set` stores text, so text that spells a number or a flag counts as one.
    pub fn admits(&self, value: &Json) -> bool {
        match (self, value) {
            (Self::String, Json::String(_)) | (Self::Boolean, Json::Bool(_)) => true,
            (Self::Object, Json::Object(_)) | (Self::Number, Json::Number(_)) => true,
            (Self::Integer, Json::Number(number)) => number.as_f64().is_some_and(|n| n.fract() == 0.0),
            (Self::Integer, Json::String(text)) => text.parse::<i64>().is_ok(),
            (Self::Number, Json::String(text)) => text.parse::<f64>().is_ok(),
            (Self::Boolean, Json::String(text)) => text == "true" || text == "false",
            (Self::Array(shape), Json::Array(items)) => items.iter().all(|item| shape.admits(item)),
            _ => false,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Integer => f.write_str("integer"),
            Self::Number => f.write_str("number"),
            Self::Boolean => f.write_str("boolean"),
            Self::Object => f.write_str("object"),
            Self::Array(items) => write!(f, "array<{items}>"),
        }
    }
}
