//! Tables that describe a built-in package. Its schema and the checks of its inputs both come from them.

use std::sync::Arc;

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{CollectMap, Diagnostic, Properties, PropertyPath, Value};
use plumb_engine::ProviderError;
use serde_json::{Value as Json, json};

use crate::codes;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Text,
    Integer,
    Flag,
    TextList,
    TextMap,
    AnyList,
    AssetMap,
    Archive,
}

/// What an input is when it is left out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Absent {
    Null,
    Refused,
    Flag(bool),
    Integer(u8),
    Text(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub name: &'static str,
    pub ty: Type,
    pub doc: &'static str,
    pub absent: Absent,
    pub secret: bool,
    pub replaces: bool,
}

/// A resource or a function. Its inputs are outputs too.
pub(crate) struct Spec {
    pub token: &'static str,
    pub doc: &'static str,
    pub inputs: &'static [&'static [Field]],
    pub results: &'static [Field],
}

impl Field {
    pub(crate) const fn optional(name: &'static str, ty: Type, doc: &'static str) -> Self {
        Self { name, ty, doc, absent: Absent::Null, secret: false, replaces: false }
    }

    pub(crate) const fn required(name: &'static str, ty: Type, doc: &'static str) -> Self {
        Self::optional(name, ty, doc).or(Absent::Refused)
    }

    pub(crate) const fn or(self, absent: Absent) -> Self {
        Self { absent, ..self }
    }

    pub(crate) const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub(crate) const fn replacing(self) -> Self {
        Self { replaces: true, ..self }
    }

    pub(crate) fn default_value(&self) -> Option<Value> {
        match self.absent {
            Absent::Null | Absent::Refused => None,
            Absent::Flag(flag) => Some(flag.into()),
            Absent::Integer(number) => Some(f64::from(number).into()),
            Absent::Text(text) => Some(text.into()),
        }
    }

    fn json(&self) -> (String, Json) {
        let text = json!({ "type": "string" });
        let mut json = match self.ty {
            Type::Text => text,
            Type::Integer => json!({ "type": "integer" }),
            Type::Flag => json!({ "type": "boolean" }),
            Type::TextList => json!({ "type": "array", "items": text }),
            Type::TextMap => json!({ "type": "object", "additionalProperties": text }),
            Type::AnyList => json!({ "type": "array", "items": { "$ref": "pulumi.json#/Any" } }),
            Type::AssetMap => {
                json!({ "type": "object", "additionalProperties": { "$ref": "pulumi.json#/Asset" } })
            }
            Type::Archive => json!({ "$ref": "pulumi.json#/Archive" }),
        };
        json["description"] = self.doc.into();
        if self.secret {
            json["secret"] = true.into();
        }
        if self.replaces {
            json["replaceOnChanges"] = true.into();
        }
        (self.name.to_owned(), json)
    }
}

impl Type {
    /// `value` as this type, with its secret marks and unknowns. Scalars convert where nothing is lost.
    fn convert(self, value: &Value) -> Option<Value> {
        Some(match (self, value) {
            (_, Value::Secret(inner)) => Value::secret(self.convert(inner)?),
            (_, Value::Unknown)
            | (Self::Text, Value::String(_))
            | (Self::Flag, Value::Bool(_))
            | (Self::AnyList, Value::Array(_)) => value.clone(),
            (Self::Text, Value::Number(number)) => number.to_string().into(),
            (Self::Text, Value::Bool(flag)) => flag.to_string().into(),
            (Self::Flag, Value::String(text)) => text.parse::<bool>().ok()?.into(),
            (Self::Integer, Value::String(text)) => self.convert(&text.parse::<f64>().ok()?.into())?,
            (Self::Integer, Value::Number(number)) if number.fract() == 0.0 => value.clone(),
            (Self::TextList, Value::Array(items)) => {
                Value::Array(items.iter().map(|item| Self::Text.convert(item)).collect::<Option<_>>()?)
            }
            (Self::TextMap, Value::Object(fields)) => {
                let set = fields.iter().filter(|(_, field)| !field.is_null());
                let converted = set.map(|(key, field)| Some((key.clone(), Self::Text.convert(field)?)));
                Value::Object(converted.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Integer => "a whole number",
            Self::Flag => "true or false",
            Self::TextList => "a list of strings",
            Self::TextMap => "a map of strings",
            Self::AnyList => "a list",
            Self::AssetMap => "a map of assets",
            Self::Archive => "an archive",
        }
    }
}

pub(crate) fn invalid(name: &str, fault: impl std::fmt::Display, remedy: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::INVALID_BUILTIN_INPUT, format!("`{name}` {fault}"))
        .at_path(PropertyPath::root(name))
        .remedy(remedy)
}

impl Spec {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &'static Field> + Clone + use<> {
        self.inputs.iter().copied().flatten()
    }

    /// The known fields of `given`, each as its type, and what is wrong with the rest.
    pub(crate) fn convert(&self, given: &Properties) -> (Properties, Vec<Diagnostic>) {
        let (mut converted, mut faults) = (Properties::new(), Vec::new());
        for field in self.inputs() {
            let remedy = || format!("set it to {}. {}", field.ty.noun(), field.doc);
            match given.get(field.name).filter(|value| !value.is_null()).map(|value| field.ty.convert(value))
            {
                Some(Some(value)) => drop(converted.insert(field.name.to_owned(), value)),
                Some(None) => {
                    faults.push(invalid(field.name, format!("is not {}", field.ty.noun()), remedy()))
                }
                None if field.absent == Absent::Refused => {
                    faults.push(invalid(field.name, "is missing", remedy()))
                }
                None => {}
            }
        }
        (converted, faults)
    }

    fn sides(&self) -> (Json, Json) {
        let outputs = self.inputs().chain(self.results);
        let required = self.inputs().filter(|field| field.absent == Absent::Refused);
        let always = outputs.clone().filter(|field| field.absent != Absent::Null);
        (object(self.inputs(), required), object(outputs, always))
    }

    fn resource_json(&self) -> (String, Json) {
        let (inputs, mut json) = self.sides();
        json["description"] = self.doc.into();
        json["inputProperties"] = inputs["properties"].clone();
        json["requiredInputs"] = inputs["required"].clone();
        (self.token.to_owned(), json)
    }

    fn function_json(&self) -> (String, Json) {
        let (inputs, outputs) = self.sides();
        (self.token.to_owned(), json!({ "description": self.doc, "inputs": inputs, "outputs": outputs }))
    }
}

fn object<'a>(fields: impl Iterator<Item = &'a Field>, required: impl Iterator<Item = &'a Field>) -> Json {
    json!({
        "type": "object",
        "properties": Json::Object(fields.map(Field::json).collect()),
        "required": required.map(|field| field.name).collect::<Vec<_>>(),
    })
}

pub(crate) struct PackageSpec {
    pub name: &'static str,
    /// The release of Pulumi's plugin that this package follows.
    pub version: &'static str,
    pub doc: &'static str,
    /// A pattern whose first group takes the module out of a token's middle part.
    pub module_format: &'static str,
    pub resources: &'static [&'static Spec],
    pub functions: &'static [&'static Spec],
}

impl PackageSpec {
    /// The schema in Pulumi's format.
    pub(crate) fn json(&self) -> String {
        json!({
            "name": self.name,
            "version": self.version,
            "description": self.doc,
            "meta": { "moduleFormat": self.module_format },
            "provider": { "description": "The provider has no settings.", "type": "object" },
            "resources": Json::Object(self.resources.iter().map(|spec| spec.resource_json()).collect_map()),
            "functions": Json::Object(self.functions.iter().map(|spec| spec.function_json()).collect_map()),
        })
        .to_string()
    }

    pub(crate) fn schema(&self) -> Option<Arc<dyn Schema>> {
        Some(Arc::new(SchemaIndex::build(&self.json()).ok()?))
    }

    /// The answer to a token that is not built in: a slip of the pen is refused, the rest is the plugin's.
    pub(crate) fn lacks(&self, token: &str) -> ProviderError {
        let known = self.resources.iter().chain(self.functions).map(|spec| spec.token);
        let in_module = known.filter(|known| module_and_name(known).0 == module_and_name(token).0);
        let names = in_module.clone().map(|known| module_and_name(known).1);
        let meant = nearest_spelling(module_and_name(token).1, names);
        match in_module.into_iter().find(|known| Some(module_and_name(known).1) == meant) {
            Some(known) => {
                Diagnostic::error(codes::INVALID_BUILTIN_INPUT, format!("`{}` has no `{token}`", self.name))
                    .remedy(format!("did you mean `{known}`?"))
                    .into()
            }
            None => ProviderError::unsupported(&format!("`{token}`")),
        }
    }
}

fn module_and_name(token: &str) -> (Option<&str>, &str) {
    (token.split([':', '/']).nth(1), token.rsplit(':').next().unwrap_or_default())
}

/// Typed reading of converted inputs. It looks through secrets.
pub(crate) trait Read {
    fn text(&self, name: &str) -> Option<&str>;
    fn integer(&self, name: &str) -> Option<i64>;
    fn flag(&self, name: &str) -> Option<bool>;
    fn texts(&self, name: &str) -> Option<Vec<&str>>;
}

impl Read for Properties {
    fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    fn integer(&self, name: &str) -> Option<i64> {
        Some(self.get(name)?.as_number()? as i64)
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.as_bool()
    }

    fn texts(&self, name: &str) -> Option<Vec<&str>> {
        self.get(name)?.as_array()?.iter().map(Value::as_str).collect()
    }
}
