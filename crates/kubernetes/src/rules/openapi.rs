//! The fields that a kind has, from the cluster's OpenAPI document or from a definition not yet applied.

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::guard::fields::{UnknownField, unknown_fields};
use plumb_core::schema::{ResourceSchema, Schema, Shape};
use plumb_core::{CollectMap, Diagnostic, Properties, PropertyPath};
use serde_json::Value as Json;

use super::names::Kind;
use super::{fields, items, state, text};

/// The kinds of one API group and version.
#[derive(Default)]
pub struct Shapes {
    named: HashMap<String, Arc<Shape>>,
    kinds: HashMap<Kind, Arc<Shape>>,
}

impl Shapes {
    pub fn of_document(document: &Json) -> Self {
        let mut shapes = Self::default();
        for (name, schema) in fields(&document["components"]["schemas"]) {
            let shape = Arc::new(shape(schema));
            shapes.kinds.extend(kinds_of(schema).map(|kind| (kind, shape.clone())));
            shapes.named.insert(name.clone(), shape);
        }
        shapes
    }

    pub fn of_definition(definition: &Json) -> Self {
        let spec = &definition["spec"];
        let kinds = items(&spec["versions"]).iter().map(|version| {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            let shape = with_identity(shape(&version["schema"]["openAPIV3Schema"]));
            (Kind::new(&api_version, text(&spec["names"]["kind"])), Arc::new(shape))
        });
        Self { named: HashMap::new(), kinds: kinds.collect() }
    }

    /// The fields of `inputs` that `kind` lacks, each with its error.
    pub fn stray_fields(&self, kind: &Kind, inputs: &Properties) -> Vec<(PropertyPath, Diagnostic)> {
        let Some(Shape::Object(fields)) = self.kinds.get(kind).map(|shape| &**shape) else {
            return Vec::new();
        };
        let object = state::properties(state::to_object(inputs));
        let explain = |stray: UnknownField| {
            let error = stray.diagnostic(&kind.to_string(), inputs);
            let has_hint = stray.belongs.is_some() || stray.nearest.is_some();
            (
                stray.path,
                if has_hint { error } else { error.remedy("remove it: this cluster does not know it") },
            )
        };
        unknown_fields(self, fields, &object).into_iter().map(explain).collect()
    }
}

impl Schema for Shapes {
    fn resource(&self, _token: &str) -> Option<Arc<ResourceSchema>> {
        None
    }

    fn named(&self, token: &str) -> Option<Arc<Shape>> {
        self.named.get(token).cloned()
    }

    fn has_function(&self, _token: &str) -> bool {
        false
    }
}

/// The kinds whose whole objects this schema describes.
pub fn kinds_of(schema: &Json) -> impl Iterator<Item = Kind> {
    items(&schema["x-kubernetes-group-version-kind"]).iter().map(|kind| Kind {
        group: text(&kind["group"]).into(),
        version: text(&kind["version"]).into(),
        name: text(&kind["kind"]).into(),
    })
}

/// The name of the schema that this one stands for. A reference with a description is wrapped in `allOf`.
pub fn reference(schema: &Json) -> Option<&str> {
    schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str())?.rsplit('/').next()
}

fn shape(schema: &Json) -> Shape {
    if let Some(name) = reference(schema) {
        Shape::Named(name.into())
    } else if schema["x-kubernetes-preserve-unknown-fields"] == true {
        Shape::Any
    } else if schema["properties"].is_object() {
        let object = Shape::Object(
            fields(&schema["properties"]).map(|(key, of)| (key.clone(), shape(of))).collect_map(),
        );
        if schema["x-kubernetes-embedded-resource"] == true { with_identity(object) } else { object }
    } else if schema["additionalProperties"].is_object() {
        Shape::Map(Box::new(shape(&schema["additionalProperties"])))
    } else {
        match text(&schema["type"]) {
            "array" => Shape::List(Box::new(shape(&schema["items"]))),
            "object" | "" => Shape::Any,
            "string" if schema["format"] != "int-or-string" => Shape::Text,
            _ => Shape::Leaf,
        }
    }
}

/// A definition need not list the fields that every object has.
fn with_identity(mut shape: Shape) -> Shape {
    if let Shape::Object(fields) = &mut shape {
        fields.extend(["apiVersion", "kind", "metadata"].map(|key| (key.into(), Shape::Any)));
    }
    shape
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_definition_judges_its_objects_before_it_exists() {
        let free = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let spec = json!({ "properties": { "size": { "type": "integer" }, "free": free } });
        let shapes = Shapes::of_definition(&json!({ "spec": {
            "group": "a.test", "names": { "kind": "Widget" },
            "versions": [{ "name": "v1", "schema": { "openAPIV3Schema": { "properties": { "spec": spec } } } }],
        } }));
        let judge = |inputs| shapes.stray_fields(&Kind::new("a.test/v1", "Widget"), &inputs);
        assert_eq!(
            judge(props! { "metadata": { "name": "a" }, "spec": { "size": 1, "free": { "x": 1 } } }),
            []
        );
        let strays = judge(props! { "size": 1, "spec": { "sise": 1 } });
        let remedies: Vec<_> = strays.iter().filter_map(|(_, error)| error.remedy.as_deref()).collect();
        assert_eq!(remedies, ["move it to `spec.size`", "did you mean `size`?"]);
    }
}
