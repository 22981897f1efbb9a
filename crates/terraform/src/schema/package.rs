//! The whole package in Pulumi's schema format, from which SDKs are generated.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::schema::Schema;
use plumb_core::{CollectMap, Diagnostic, Package};
use serde_json::{Map, Value as Json, json};

use super::{Catalog, Field, Kind, Source, Type};
use crate::naming::{singular, upper_first};

const DEPRECATED: &str = "Deprecated";
/// Below this depth, equal objects of one member share a type. Terraform has no recursive types, so a few
/// resources unroll theirs into a hundred thousand.
const OWN_NAMES_DEPTH: usize = 3;

impl Catalog {
    pub fn to_pulumi_schema(&self, package: &Package) -> Result<Json, Diagnostic> {
        let name = self.package();
        let mut writer = Writer { package: name, types: Map::new(), deep: HashMap::new(), depth: 0 };
        let (mut resources, mut functions) = (Map::new(), Map::new());
        for token in &self.resource_tokens() {
            resources.insert(token.to_owned(), writer.resource(member(token), self.resource_kind(token)?));
        }
        for token in self.function_tokens() {
            functions.insert(token.to_owned(), writer.function(member(token), self.data_source_kind(token)?));
        }
        // Settings may come from the environment, so none is required.
        let settings = writer.properties("Provider", self.settings()?.ty.fields().iter());
        let parameterization = package.parameterization.as_ref();
        Ok(json!({
            "name": name,
            "version": parameterization.map(|own| own.version.to_string()),
            "description": format!("The Terraform provider `{name}`."),
            "meta": { "moduleFormat": "(.*)(?:/[^/]*)" },
            "config": { "variables": settings },
            "provider": { "type": "object", "inputProperties": settings },
            "types": writer.types,
            "resources": resources,
            "functions": functions,
            "parameterization": {
                "baseProvider": { "name": package.plugin, "version": package.version },
                "parameter": parameterization.map(|own| BASE64_STANDARD.encode(&own.value)),
            },
        }))
    }
}

fn member(token: &str) -> &str {
    token.rsplit(':').next().unwrap_or(token)
}

struct Writer<'a> {
    package: &'a str,
    types: Map<String, Json>,
    /// The tokens of the current member's deep objects, by their specs.
    deep: HashMap<String, String>,
    depth: usize,
}

impl Writer<'_> {
    fn resource(&mut self, name: &str, kind: &Kind) -> Json {
        self.deep.clear();
        // `id` is every resource's own.
        let fields = kind.ty.fields().iter().filter(|field| field.property != "id");
        let properties = self.properties(name, fields.clone());
        let inputs = select(&properties, fields.clone().filter(|field| field.is_input()));
        let is_generated = |field: &Field| kind.name_field().is_some_and(|own| own.name == field.name);
        let spec = json!({
            "type": "object",
            "required": names(fields.clone().filter(|field| is_always_set(field))),
            "inputProperties": inputs,
            "requiredInputs": names(fields.filter(|field| field.is_required() && !is_generated(field))),
            "stateInputs": { "type": "object", "properties": properties },
            "properties": properties,
        });
        documented(spec, &kind.description, kind.deprecated)
    }

    fn function(&mut self, name: &str, kind: &Kind) -> Json {
        self.deep.clear();
        let fields = kind.ty.fields().iter();
        let properties = self.properties(name, fields.clone());
        let spec = json!({
            "inputs": {
                "type": "object",
                "properties": select(&properties, fields.clone().filter(|field| field.is_input())),
                "required": names(fields.clone().filter(|field| field.is_required())),
            },
            "outputs": {
                "type": "object",
                "required": names(fields.filter(|field| is_always_set(field))),
                "properties": properties,
            },
        });
        documented(spec, &kind.description, kind.deprecated)
    }

    fn properties<'f>(&mut self, owner: &str, fields: impl Iterator<Item = &'f Field>) -> Map<String, Json> {
        let property = |field: &Field| {
            let is_list = matches!(field.shown_type(), Type::List(_) | Type::Set(_));
            let own_name = if is_list { singular(&field.property) } else { field.property.clone() };
            let mut spec = self.type_spec(&format!("{owner}{}", upper_first(&own_name)), field.shown_type());
            if field.is_secret() {
                spec["secret"] = true.into();
            }
            (field.property.clone(), documented(spec, &field.description, field.deprecated))
        };
        fields.map(property).collect_map()
    }

    /// An object in `ty` is declared as a type named `name`.
    fn type_spec(&mut self, name: &str, ty: &Type) -> Json {
        match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::Number => json!({ "type": "number" }),
            Type::String => json!({ "type": "string" }),
            Type::Dynamic | Type::Tuple(_) => json!({ "$ref": "pulumi.json#/Any" }),
            Type::List(element) | Type::Set(element) => {
                json!({ "type": "array", "items": self.type_spec(name, element) })
            }
            Type::Map(element) => {
                json!({ "type": "object", "additionalProperties": self.type_spec(name, element) })
            }
            Type::Object(object) => {
                self.depth += 1;
                let spec = json!({
                    "type": "object",
                    "properties": self.properties(name, object.fields.iter()),
                    "required": names(object.fields.iter().filter(|field| field.is_required())),
                });
                self.depth -= 1;
                let token = if self.depth < OWN_NAMES_DEPTH {
                    self.declare(name, spec)
                } else {
                    self.share(name, spec)
                };
                json!({ "$ref": format!("#/types/{token}") })
            }
        }
    }

    fn share(&mut self, name: &str, spec: Json) -> String {
        let key = spec.to_string();
        let token = self.deep.get(&key).cloned().unwrap_or_else(|| self.declare(name, spec));
        self.deep.insert(key, token.clone());
        token
    }

    /// `Bucket` with `policyRule` and `BucketPolicy` with `rule` want one name: the later gets a number.
    fn declare(&mut self, name: &str, spec: Json) -> String {
        let mut token = format!("{}:index/{name}:{name}", self.package);
        for number in 2.. {
            if self.types.get(&token).is_none_or(|declared| *declared == spec) {
                break;
            }
            token = format!("{}:index/{name}{number}:{name}{number}", self.package);
        }
        self.types.insert(token.clone(), spec);
        token
    }
}

fn is_always_set(field: &Field) -> bool {
    field.source != Source::Optional && !field.write_only
}

fn names<'f>(fields: impl Iterator<Item = &'f Field>) -> Vec<&'f str> {
    fields.map(|field| field.property.as_str()).collect()
}

fn select<'f>(properties: &Map<String, Json>, fields: impl Iterator<Item = &'f Field>) -> Map<String, Json> {
    fields.map(|field| (field.property.clone(), properties[&field.property].clone())).collect_map()
}

fn documented(mut spec: Json, description: &str, deprecated: bool) -> Json {
    if !description.is_empty() {
        spec["description"] = description.into();
    }
    if deprecated {
        spec["deprecationMessage"] = DEPRECATED.into();
    }
    spec
}
