//! The package's schema. The kinds are an open set, so they come from a cluster.

use std::sync::Arc;

use futures::future::try_join_all;
use plumb_core::CollectMap;
use plumb_core::schema::{ResourceSchema, Schema, Shape};
use plumb_engine::provider::ProviderResult;
use serde_json::{Map, Value as Json, json};

use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::helm::release;
use crate::manifests::COMPONENTS;
use crate::rules::names::Kind;
use crate::rules::openapi::{kinds_of, reference};
use crate::rules::state::to_sdk_key;
use crate::rules::{fields, items, text};

/// The SDK version whose types and state layout the provider follows.
const VERSION: &str = "4.34.2";
const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

const SETTINGS: &str = "alwaysRender cluster clusterIdentifier context deleteUnreachable enableConfigMapMutable \
    enablePatchForce enableSecretMutable enableServerSideApply helmReleaseSettings kubeClientSettings kubeconfig \
    namespace renderYamlToDirectory skipUpdateUnreachable suppressDeprecationWarnings suppressHelmHookWarnings \
    upsertExistingObjects";

/// What is known without a cluster: which types are components. Objects are judged by the API server.
pub struct Components;

impl Schema for Components {
    fn resource(&self, token: &str) -> Option<Arc<ResourceSchema>> {
        let (_, keys) = COMPONENTS.iter().find(|(known, _)| *known == token)?;
        let inputs = component_inputs(keys).map(|key| (key.into(), Shape::Any)).collect_map();
        let outputs = vec!["resources".into()];
        Some(Arc::new(ResourceSchema { inputs, outputs, is_component: true, ..ResourceSchema::default() }))
    }

    fn named(&self, _token: &str) -> Option<Arc<Shape>> {
        None
    }

    fn has_function(&self, token: &str) -> bool {
        matches!(
            token,
            "kubernetes:yaml:decode" | "kubernetes:kustomize:directory" | "kubernetes:helm:template"
        )
    }
}

fn component_inputs(keys: &str) -> impl Iterator<Item = &str> {
    keys.split_whitespace().chain(["resourcePrefix", "skipAwait"])
}

/// The whole schema in Pulumi's format, with every kind that the cluster serves.
pub async fn of_cluster(cluster: &Cluster) -> ProviderResult<String> {
    let get = async |path: String| cluster.client.send(&Call::get(path)).await.map(|reply| reply.body);
    let index = get("/openapi/v3".into()).await?;
    let is_version =
        |path: &&String| matches!(path.split('/').collect::<Vec<_>>()[..], ["api", _] | ["apis", _, _]);
    let paths = fields(&index["paths"]).map(|(path, _)| path).filter(is_version);
    let documents = try_join_all(paths.map(|path| get(format!("/openapi/v3/{path}")))).await?;
    Ok(package(&documents).to_string())
}

fn package(documents: &[Json]) -> Json {
    let (mut resources, mut types) = (Map::new(), Map::new());
    for document in documents {
        let mut translator = Translator { schemas: &document["components"]["schemas"], types: &mut types };
        for (_, schema) in fields(translator.schemas) {
            // Kinds without an object's metadata, such as lists and options, are no resources.
            let is_object = reference(&schema["properties"]["metadata"]) == Some(OBJECT_META);
            for kind in kinds_of(schema).filter(|_| is_object) {
                let resource = translator.resource(&kind, schema);
                resources.insert(kind.token() + "Patch", resource.clone());
                resources.insert(kind.token(), resource);
            }
        }
    }
    for (token, keys) in COMPONENTS {
        let component = json!({ "isComponent": true, "inputProperties": untyped(component_inputs(keys)), "properties": untyped(["resources"]) });
        resources.insert(token.into(), component);
    }
    let outputs = untyped(release::input_keys().chain(["status"]));
    let release = json!({ "inputProperties": untyped(release::input_keys()), "requiredInputs": ["chart"], "properties": outputs });
    resources.insert(release::TOKEN.into(), release);
    let settings = untyped(SETTINGS.split_whitespace());
    json!({
        "name": "kubernetes", "version": VERSION, "resources": resources, "types": types,
        "config": { "variables": settings }, "provider": { "inputProperties": settings },
    })
}

fn any() -> Json {
    json!({ "$ref": "pulumi.json#/Any" })
}

fn untyped<'a>(keys: impl IntoIterator<Item = &'a str>) -> Json {
    Json::Object(keys.into_iter().map(|key| (key.into(), any())).collect_map())
}

struct Translator<'a> {
    schemas: &'a Json,
    types: &'a mut Map<String, Json>,
}

impl Translator<'_> {
    fn resource(&mut self, kind: &Kind, schema: &Json) -> Json {
        let mut properties = self.properties(&kind.token(), schema);
        properties.insert("apiVersion".into(), json!({ "type": "string", "const": kind.api_version() }));
        properties.insert("kind".into(), json!({ "type": "string", "const": kind.name }));
        for key in ["data", "stringData"].into_iter().filter(|_| kind.is("Secret")) {
            properties.entry(key).and_modify(|property| property["secret"] = true.into());
        }
        let mut inputs = properties.clone();
        inputs.remove("status");
        let description = text(&schema["description"]);
        json!({ "description": description, "inputProperties": inputs, "properties": properties, "required": ["apiVersion", "kind", "metadata"] })
    }

    fn properties(&mut self, token: &str, schema: &Json) -> Map<String, Json> {
        let translate = |(key, property): (&String, &Json)| {
            let mut translated = self.type_of(&format!("{token}{}", heck::AsUpperCamelCase(key)), property);
            if property["description"].is_string() {
                translated["description"] = property["description"].clone();
            }
            (to_sdk_key(key).into(), translated)
        };
        fields(&schema["properties"]).map(translate).collect_map()
    }

    /// `token` names the type if it is an object that has no name of its own, as in a custom resource.
    fn type_of(&mut self, token: &str, schema: &Json) -> Json {
        if let Some(name) = reference(schema) {
            let schemas = self.schemas;
            return self.type_of(&token_of(name), &schemas[name]);
        }
        match text(&schema["type"]) {
            _ if schema["x-kubernetes-preserve-unknown-fields"] == true => any(),
            scalar @ ("string" | "integer" | "number" | "boolean") => json!({ "type": scalar }),
            "array" => json!({ "type": "array", "items": self.type_of(token, &schema["items"]) }),
            _ if schema["properties"].is_object() => {
                // The entry is made first, as a type may hold itself.
                if !self.types.contains_key(token) {
                    self.types.insert(token.into(), Json::Null);
                    let (properties, required) = (self.properties(token, schema), items(&schema["required"]));
                    let description = text(&schema["description"]);
                    self.types[token] = json!({ "type": "object", "description": description, "properties": properties, "required": required });
                }
                json!({ "type": "object", "$ref": format!("#/types/{token}") })
            }
            _ if schema["additionalProperties"].is_object() => {
                json!({ "type": "object", "additionalProperties": self.type_of(token, &schema["additionalProperties"]) })
            }
            _ => any(),
        }
    }
}

/// `kubernetes:apps/v1:DeploymentSpec` for `io.k8s.api.apps.v1.DeploymentSpec`.
fn token_of(name: &str) -> String {
    let mut parts = name.rsplit('.');
    let [name, version, group] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let long = Kind::new(
        &format!("{}.k8s.io/{version}", if group == "rbac" { "rbac.authorization" } else { group }),
        name,
    );
    if long.built_in().is_some() { long.token() } else { format!("kubernetes:{group}/{version}:{name}") }
}
