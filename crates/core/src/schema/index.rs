//! A Pulumi package schema, boiled down to sorted lines that can be searched without being parsed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Fields, ResourceSchema, Schema, Shape};
use crate::{CollectMap, Diagnostic, codes};

/// The first line of an index. It sorts before the others, and changes with the format.
const HEADER: &str = "#plumb-schema-index 2\n";

/// Lines of `<r|t|f> <token>\t<JSON>`, for resources, types and functions.
pub struct SchemaIndex {
    text: String,
    resources: Memo<ResourceSchema>,
    types: Memo<Shape>,
}

type Memo<T> = Mutex<HashMap<String, Option<Arc<T>>>>;

impl SchemaIndex {
    /// Indexes a schema in Pulumi's JSON format. Do this once for a plugin version, and keep [`Self::as_text`].
    pub fn build(schema: &str) -> Result<Self, Diagnostic> {
        let unreadable =
            |error| Diagnostic::warning(codes::INVALID_SCHEMA, format!("a schema is unreadable: {error}"));
        let package: PackageSpec = serde_json::from_str(schema).map_err(unreadable)?;
        let mut lines = Vec::new();
        let mut add = |kind: char, token: &str, json: serde_json::Result<String>| {
            json.map(|json| lines.push(format!("{kind} {}\t{json}\n", token.replace(['\t', '\n'], " "))))
        };
        for (token, spec) in &package.resources {
            add('r', token, serde_json::to_string(&spec.schema())).map_err(unreadable)?;
        }
        if let Some(provider) = &package.provider {
            let mut schema = provider.schema();
            for (key, shape) in fields(&package.config.variables) {
                schema.inputs.entry(key).or_insert(shape);
            }
            let token = format!("pulumi:providers:{}", package.name);
            add('r', &token, serde_json::to_string(&schema)).map_err(unreadable)?;
        }
        for (token, spec) in &package.types {
            add('t', token, serde_json::to_string(&spec.shape())).map_err(unreadable)?;
        }
        for (token, spec) in &package.functions {
            add('f', token, serde_json::to_string(&spec.returns_bare_value())).map_err(unreadable)?;
        }
        lines.sort_unstable();
        Ok(Self::over(HEADER.to_owned() + &lines.concat()))
    }

    /// Opens what [`Self::as_text`] gave, or returns `None` if that was in another format.
    pub fn from_text(text: String) -> Option<Self> {
        (text.starts_with(HEADER) && text.ends_with('\n')).then(|| Self::over(text))
    }

    /// What to keep for [`Self::from_text`].
    pub fn as_text(&self) -> &str {
        &self.text
    }

    fn over(text: String) -> Self {
        Self { text, resources: Memo::default(), types: Memo::default() }
    }

    /// A binary search over the bytes, since a table of lines would take a pass over all of them.
    fn line(&self, kind: char, token: &str) -> Option<&[u8]> {
        let wanted = format!("{kind} {token}\t");
        let mut window = self.text.as_bytes();
        while !window.is_empty() {
            let middle = window.len() / 2;
            let start = window[..middle].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let end = middle + window[middle..].iter().position(|&byte| byte == b'\n')?;
            let line = &window[start..end];
            if let Some(json) = line.strip_prefix(wanted.as_bytes()) {
                return Some(json);
            }
            window = if line < wanted.as_bytes() { &window[end + 1..] } else { &window[..start] };
        }
        None
    }

    fn look_up<T: DeserializeOwned>(&self, memo: &Memo<T>, kind: char, token: &str) -> Option<Arc<T>> {
        let mut memo = memo.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = memo.get(token) {
            return found.clone();
        }
        let found = self.line(kind, token).and_then(|json| serde_json::from_slice(json).ok()).map(Arc::new);
        memo.insert(token.to_owned(), found.clone());
        found
    }
}

impl Schema for SchemaIndex {
    fn resource(&self, token: &str) -> Option<Arc<ResourceSchema>> {
        self.look_up(&self.resources, 'r', token)
    }

    fn named(&self, token: &str) -> Option<Arc<Shape>> {
        self.look_up(&self.types, 't', token)
    }

    fn has_function(&self, token: &str) -> bool {
        self.line('f', token).is_some()
    }

    fn returns_bare_value(&self, token: &str) -> bool {
        self.line('f', token) == Some(b"true")
    }

    fn resource_tokens(&self) -> Vec<String> {
        let lines = self.text.lines().filter_map(|line| line.strip_prefix("r ")?.split_once('\t'));
        lines.map(|(token, _)| token.to_owned()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PackageSpec {
    name: String,
    config: ConfigSpec,
    provider: Option<ResourceSpec>,
    resources: BTreeMap<String, ResourceSpec>,
    types: BTreeMap<String, TypeSpec>,
    functions: BTreeMap<String, FunctionSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FunctionSpec {
    outputs: Option<ResultSpec>,
    return_type: Option<ResultSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResultSpec {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "$ref")]
    reference: Option<IgnoredAny>,
    properties: Option<IgnoredAny>,
    additional_properties: Option<IgnoredAny>,
}

impl FunctionSpec {
    fn returns_bare_value(&self) -> bool {
        self.outputs.as_ref().or(self.return_type.as_ref()).is_some_and(|result| {
            let is_record = matches!(result.kind.as_str(), "" | "object") && result.reference.is_none();
            result.properties.is_none() && (!is_record || result.additional_properties.is_some())
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigSpec {
    variables: BTreeMap<String, TypeSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceSpec {
    input_properties: BTreeMap<String, TypeSpec>,
    properties: BTreeMap<String, TypeSpec>,
    is_component: bool,
    aliases: Vec<AliasSpec>,
}

/// Older schemas write an alias as an object, newer ones as the type alone.
#[derive(Deserialize)]
#[serde(untagged)]
enum AliasSpec {
    Type(String),
    Object {
        #[serde(rename = "type")]
        kind: Option<String>,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TypeSpec {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "$ref")]
    reference: Option<String>,
    items: Option<Box<TypeSpec>>,
    additional_properties: Option<Box<TypeSpec>>,
    one_of: Vec<TypeSpec>,
    properties: BTreeMap<String, TypeSpec>,
    description: String,
    secret: bool,
    replace_on_changes: bool,
    #[serde(rename = "const")]
    constant: serde_json::Value,
}

fn fields(properties: &BTreeMap<String, TypeSpec>) -> Fields {
    properties.iter().map(|(key, spec)| (key.clone(), spec.shape())).collect_map()
}

fn keys_where(
    properties: &BTreeMap<String, TypeSpec>,
    test: impl Fn(&str, &TypeSpec) -> bool,
) -> Vec<String> {
    properties.iter().filter(|(key, spec)| test(key, spec)).map(|(key, _)| key.clone()).collect()
}

impl ResourceSpec {
    fn schema(&self) -> ResourceSchema {
        let inputs = &self.input_properties;
        ResourceSchema {
            inputs: fields(inputs),
            outputs: self.properties.keys().cloned().collect(),
            secret_outputs: keys_where(&self.properties, |_, spec| spec.secret),
            write_only: keys_where(inputs, |key, _| !self.properties.contains_key(key)),
            also_standalone: keys_where(inputs, |_, spec| {
                spec.description.contains("also available as standalone resources")
            }),
            is_component: self.is_component,
            secret_inputs: keys_where(inputs, |_, spec| spec.secret),
            aliases: self.aliases.iter().filter_map(AliasSpec::type_token).collect(),
            replace_on_changes: keys_where(&self.properties, |_, spec| spec.replace_on_changes),
            constants: (inputs.iter())
                .filter_map(|(key, spec)| Some((key.clone(), spec.constant.as_str()?.to_owned())))
                .collect_map(),
        }
    }
}

impl AliasSpec {
    fn type_token(&self) -> Option<String> {
        match self {
            Self::Type(kind) => Some(kind.clone()),
            Self::Object { kind } => kind.clone(),
        }
    }
}

impl TypeSpec {
    fn shape(&self) -> Shape {
        let inner =
            |spec: &Option<Box<TypeSpec>>| Box::new(spec.as_ref().map_or(Shape::Any, |spec| spec.shape()));
        if let Some(reference) = &self.reference {
            return match reference.strip_prefix("#/types/") {
                Some(token) => Shape::Named(token.replace("%2F", "/")),
                None if reference.ends_with("#/Asset") || reference.ends_with("#/Archive") => Shape::Leaf,
                // Free-form JSON, a resource, or a type of another package.
                None => Shape::Any,
            };
        }
        match self.kind.as_str() {
            _ if !self.one_of.is_empty() => Shape::OneOf(self.one_of.iter().map(Self::shape).collect()),
            "array" => Shape::List(inner(&self.items)),
            "object" | "" if !self.properties.is_empty() => Shape::Object(fields(&self.properties)),
            "object" => Shape::Map(inner(&self.additional_properties)),
            "" => Shape::Any,
            "string" => Shape::Text,
            _ => Shape::Leaf,
        }
    }
}
