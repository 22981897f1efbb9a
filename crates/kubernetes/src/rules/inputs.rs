//! From what a program gives to checked inputs: a name, a namespace, a marker, and one spelling of things.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use plumb_engine::provider::{Autonaming, CheckRequest, Checked};
use sha2::{Digest, Sha256};

use super::annotations::{self, AUTONAMED};
use super::names::{Id, Kind, Type, is_path_segment};
use super::state::{self, MARKER, PATCH, SERVER_METADATA, STRING_KEYS};
use crate::codes;

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// `namespace` is the one to fill in, if the kind has namespaces.
pub fn check(request: CheckRequest<'_>, of: &Type, namespace: Option<&str>) -> Checked {
    let mut inputs = request.inputs.clone();
    for (key, value) in [("apiVersion", of.kind.api_version()), ("kind", of.kind.name.clone())] {
        inputs.insert(key.into(), value.into());
    }
    normalise(&of.kind, &mut inputs);
    let mut failures = Vec::new();
    if of.kind.built_in().is_some_and(|name| name.ends_with("List")) {
        failures.push(invalid("a list is no object of its own", "declare each of its items as a resource"));
    }
    if let Some(metadata) = object_at(&mut inputs, "metadata") {
        if let Some(namespace) = namespace.filter(|_| !has(metadata, "namespace")) {
            metadata.insert("namespace".into(), namespace.into());
        }
        failures.extend(name(request, of, metadata).err());
    }
    if of.is_patch {
        inputs.insert(PATCH.into(), true.into());
    } else {
        // What a chart keeps outlives its entry in the state, so only the resource's name can vouch for it.
        let by_name = state::is_kept(request.urn, &inputs).then(|| {
            Sha256::digest(request.urn.without_api_versions().as_ref().unwrap_or(request.urn).as_str())
        });
        let marker = by_name.map_or_else(|| marker(request), |hash| hex::encode(&hash[16..]));
        inputs.insert(MARKER.into(), marker.into());
    }
    failures.extend(malformed(&inputs));
    failures.extend(annotations::faults(&state::revealed(&inputs)));
    Checked { inputs, failures }
}

/// The resource's marker: the one that it has, or a new one.
pub fn marker(request: CheckRequest<'_>) -> String {
    state::string(request.old_inputs, MARKER).map_or_else(|| hex::encode(&request.seed[16..]), Into::into)
}

/// A name for a resource that the program gave none.
pub fn generated_name(request: CheckRequest<'_>) -> Result<String, Diagnostic> {
    match request.autonaming {
        None => Ok(format!("{}-{}", request.urn.name(), hex::encode(&request.seed[..4]))),
        Some(Autonaming::Propose(name) | Autonaming::Enforce(name)) => Ok(name.clone()),
        Some(Autonaming::Disable) => {
            Err(invalid("it has no name, and auto-naming is disabled", "give it a name"))
        }
    }
}

/// Leaves out what only the server writes, and spells a Secret's data as the server does.
pub fn normalise(kind: &Kind, inputs: &mut Properties) {
    if let Some(metadata) = object_at(inputs, "metadata") {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
    }
    if kind.is("CustomResourceDefinition") {
        inputs.remove("status");
    }
    if kind.is("Secret") {
        fold_string_data(inputs);
        state::hide_secret_data(inputs);
    }
}

/// The server tracks who owns each key of `data` but not of `stringData`, whose keys could never be removed.
fn fold_string_data(secret: &mut Properties) {
    let Some(plain) = secret.get("stringData").and_then(Value::as_object) else { return };
    let encode = |(key, value): (&String, &Value)| match value.unwrapped() {
        Value::String(text) => Some((key.clone(), BASE64_STANDARD.encode(text).into())),
        Value::Unknown | Value::Null => Some((key.clone(), value.unwrapped().clone())),
        _ => None,
    };
    let Some(encoded) = plain.iter().map(encode).collect::<Option<Properties>>() else { return };
    let keys: Properties = encoded.keys().map(|key| (key.clone(), true.into())).collect();
    if let Some(data) = object_at(secret, "data") {
        data.extend(encoded);
        secret.remove("stringData");
        secret.insert(STRING_KEYS.into(), Value::secret(keys));
    }
}

fn name(request: CheckRequest<'_>, of: &Type, metadata: &mut Properties) -> Result<(), Diagnostic> {
    let old = state::revealed(request.old_inputs);
    // Pulumi's provider once added this label by itself, and keeps it where it is.
    if old["metadata"]["labels"][MANAGED_BY] == "pulumi"
        && let Some(labels) = object_at(metadata, "labels")
    {
        labels.entry(MANAGED_BY.into()).or_insert("pulumi".into());
    }
    if has(metadata, "name") || has(metadata, "generateName") && !of.is_patch {
        return Ok(());
    }
    if of.is_patch {
        return Err(invalid("a patch does not say which object it is for", "set `metadata.name`"));
    }
    let name =
        if annotations::is_set(&old, AUTONAMED) { Id::of(&old).name } else { generated_name(request)? };
    metadata.insert("name".into(), name.into());
    if let Some(annotations) = object_at(metadata, "annotations") {
        annotations.insert(AUTONAMED.into(), "true".into());
    }
    Ok(())
}

/// What would keep the object from being addressed or marked. All else is for the server to judge.
fn malformed(inputs: &Properties) -> impl Iterator<Item = Diagnostic> {
    let metadata = PropertyPath::root("metadata");
    let is_map: fn(&Value) -> bool = |value| value.as_object().is_some();
    let is_name: fn(&Value) -> bool =
        |value| value.as_str().is_some_and(|name| name.is_empty() || is_path_segment(name));
    let rules = [
        (metadata.key("annotations"), is_map, "a map of strings"),
        (metadata.key("name"), is_name, "a string with no `/` or `%`"),
        (metadata.key("namespace"), is_name, "a string with no `/` or `%`"),
        (metadata, is_map, "an object"),
    ];
    rules.into_iter().filter_map(|(path, fits, expected)| {
        path.get(inputs).filter(|value| !value.is_null() && !value.is_unknown() && !fits(value))?;
        Some(invalid(&format!("`{path}` is malformed"), &format!("make it {expected}")).at_path(path))
    })
}

fn invalid(message: &str, remedy: &str) -> Diagnostic {
    Diagnostic::error(codes::INVALID_OBJECT, message).remedy(remedy)
}

pub fn has(fields: &Properties, key: &str) -> bool {
    fields.get(key).is_some_and(|value| !value.is_null() && value.as_str() != Some(""))
}

/// The object under `key`, which is made if absent. `None` if something else, such as an unknown, is there.
pub fn object_at<'a>(fields: &'a mut Properties, key: &str) -> Option<&'a mut Properties> {
    let value = fields.entry(key.into()).or_default().unwrapped_mut();
    if value.is_null() {
        *value = Properties::new().into();
    }
    if let Value::Object(inner) = value { Some(inner) } else { None }
}

#[cfg(test)]
mod tests {
    use plumb_core::{Urn, props};
    use serde_json::json;

    use super::*;

    fn checked(kind: &str, old_inputs: &Properties, inputs: Properties, seed: u8) -> Checked {
        let urn = Urn::new("dev", "app", None, &format!("kubernetes:core/v1:{kind}"), "web");
        let request =
            CheckRequest { urn: &urn, old_inputs, inputs: &inputs, seed: &[seed; 32], autonaming: None };
        check(request, &Type::of(&urn, &inputs).unwrap(), Some("shop"))
    }

    #[test]
    fn a_generated_name_and_the_marker_last() {
        let first = checked("ConfigMap", &props! {}, props! {}, 1).inputs;
        let metadata =
            json!({ "name": "web-01010101", "namespace": "shop", "annotations": { AUTONAMED: "true" } });
        assert_eq!(first["metadata"], metadata.into());
        assert_eq!(checked("ConfigMap", &first, props! {}, 2).inputs, first);
        assert_ne!(checked("ConfigMap", &props! {}, props! {}, 2).inputs[MARKER], first[MARKER]);
    }

    #[test]
    fn string_data_becomes_secret_data() {
        let given = props! { "data": { "a": "eA==", "b": "eA==" }, "stringData": { "b": "é" } };
        let inputs = checked("Secret", &props! {}, given, 1).inputs;
        assert_eq!(inputs["data"], Value::secret(json!({ "a": "eA==", "b": "w6k=" })));
        assert!(!inputs.contains_key("stringData"));
    }

    #[test]
    fn what_cannot_be_addressed_is_refused() {
        for (kind, inputs) in [
            ("ConfigMapList", props! {}),
            ("ConfigMapPatch", props! {}),
            ("ConfigMap", props! { "metadata": "web" }),
            ("ConfigMap", props! { "metadata": { "name": "../x" } }),
            ("ConfigMap", props! { "metadata": { "annotations": [] } }),
            ("ConfigMap", props! { "metadata": { "annotations": { "pulumi.com/timeoutSeconds": "5m" } } }),
        ] {
            assert_eq!(checked(kind, &props! {}, inputs.clone(), 1).failures.len(), 1, "{kind} {inputs:?}");
        }
    }
}
