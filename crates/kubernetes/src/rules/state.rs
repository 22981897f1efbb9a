//! The three forms of an object: a resource's inputs, the server's JSON, and the outputs in the state.
//!
//! Outputs have the layout of Pulumi's provider, so that either can take over from the other.

use plumb_core::value::{UNKNOWN_STRING, inherit_secrecy};
use plumb_core::{CollectMap, Properties, PropertyPath, Urn, Value};
use plumb_engine::provider::Stored;
use serde_json::Value as Json;

use super::names::Kind;
use super::{annotations, is_zero, remove};

/// In checked inputs: what a create writes on the object as proof that it is this resource's. It stays out of
/// `__inputs`, which is all that Pulumi's provider compares.
pub const MARKER: &str = "__owner";
/// In outputs: the marker that this resource has left on its object or release, once it has written one.
pub const MARKED: &str = "__marked";
/// In checked inputs, where a whole object has its marker.
pub const PATCH: &str = "__patch";
/// In a Secret's checked inputs: the keys of `data` that the program gave as `stringData`.
pub const STRING_KEYS: &str = "__stringKeys";
/// In inputs: the digits of each integer that is too large for a property value, by its JSON pointer.
pub const INTEGERS: &str = "__integers";
pub const FIELD_MANAGER: &str = "__fieldManager";
pub const INITIAL_VERSION: &str = "__initialApiVersion";
pub const INPUTS: &str = "__inputs";
/// In outputs: the cluster that holds the object.
pub const CLUSTER: &str = "__cluster";

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The part of `metadata` that only the server writes.
pub const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Schema keys as the server and as the SDKs spell them.
const RESPELT: [(&str, &str); 7] = [
    ("x-kubernetes-embedded-resource", "x_kubernetes_embedded_resource"),
    ("x-kubernetes-int-or-string", "x_kubernetes_int_or_string"),
    ("x-kubernetes-list-map-keys", "x_kubernetes_list_map_keys"),
    ("x-kubernetes-list-type", "x_kubernetes_list_type"),
    ("x-kubernetes-map-type", "x_kubernetes_map_type"),
    ("x-kubernetes-preserve-unknown-fields", "x_kubernetes_preserve_unknown_fields"),
    ("x-kubernetes-validations", "x_kubernetes_validations"),
];

pub fn to_sdk_key(key: &str) -> &str {
    RESPELT.iter().find(|(server, _)| *server == key).map_or(key, |(_, sdk)| sdk)
}

pub fn is_unknown(json: &Json) -> bool {
    json == UNKNOWN_STRING
}

pub fn string<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key)?.as_str()
}

pub fn uid(outputs: &Properties) -> Option<&str> {
    string(outputs.get("metadata")?.as_object()?, "uid")
}

/// Whether the inputs are an import's, which hold the whole object and not only what the program sets.
pub fn is_import(old: Stored<'_>) -> bool {
    !old.outputs.contains_key(FIELD_MANAGER) && !old.inputs.contains_key(MARKER)
}

/// Whether Pulumi's provider stored the inputs. It leaves out empty values, and fields that the kind lacks.
pub fn is_pulumis(old: Stored<'_>) -> bool {
    old.outputs.contains_key(FIELD_MANAGER) && ![MARKER, PATCH].iter().any(|key| old.inputs.contains_key(key))
}

pub fn is_in_chart(urn: &Urn) -> bool {
    urn.qualified_type().split('$').any(|ancestor| ancestor.starts_with("kubernetes:helm.sh/"))
}

/// Whether the object's chart leaves it behind when it goes.
pub fn is_kept(urn: &Urn, inputs: &Properties) -> bool {
    let policy = PropertyPath::root("metadata").key("annotations").key("helm.sh/resource-policy");
    is_in_chart(urn) && policy.get(inputs).and_then(Value::as_str) == Some("keep")
}

/// The integers of [`INTEGERS`].
pub fn exact_integers(inputs: &Properties) -> impl Iterator<Item = (&String, serde_json::Number)> {
    let listed = inputs.get(INTEGERS).and_then(Value::as_object).into_iter().flatten();
    listed.filter_map(|(pointer, digits)| Some((pointer, digits.as_str()?.parse().ok()?)))
}

pub fn properties(json: Json) -> Properties {
    if let Value::Object(fields) = json.into() { fields } else { Properties::new() }
}

/// Drops the bookkeeping keys.
pub fn public(properties: &Properties) -> Properties {
    let public = properties.iter().filter(|(key, _)| !key.starts_with("__"));
    public.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Plain JSON without the bookkeeping keys. Secrets are in the clear; see [`is_unknown`] for unknowns.
pub fn revealed(properties: &Properties) -> Json {
    let public = properties.iter().filter(|(key, _)| !key.starts_with("__"));
    Json::Object(public.map(|(key, value)| (key.clone(), value.to_revealed_json())).collect_map())
}

/// Inputs or outputs as the server would have them.
pub fn to_object(properties: &Properties) -> Json {
    let mut object = revealed(properties);
    respell(&mut object, |(server, sdk)| (sdk, server));
    for (pointer, exact) in exact_integers(properties) {
        // A transform may have changed it since.
        if let Some(rounded) = object.pointer_mut(pointer).filter(|it| it.as_f64() == exact.as_f64()) {
            *rounded = exact.into();
        }
    }
    // Templates leave nulls where they mean nothing. Only in a custom resource's own fields can one be data.
    if Kind::of(&object).built_in().is_some() {
        each_object(&mut object, &|fields| {
            fields.retain(|_, value| !value.is_null());
            drop_placeholders(fields);
        });
    } else if let Some(metadata) = object.get_mut("metadata") {
        each_object(metadata, &|fields| fields.retain(|_, value| !value.is_null()));
    }
    object
}

/// Charts leave these empty for a controller to fill. To apply them would be to contest them.
fn drop_placeholders(fields: &mut serde_json::Map<String, Json>) {
    if fields.contains_key("aggregationRule") && fields.get("rules").is_some_and(is_zero) {
        fields.remove("rules");
    }
    if ["service", "url"].iter().any(|key| fields.get(*key).is_some_and(|to| !is_zero(to)))
        && fields.get("caBundle").is_some_and(is_zero)
    {
        fields.remove("caBundle");
    }
}

/// The object's own part of the outputs, as secret as the inputs that it came from.
pub fn to_outputs(mut live: Json, inputs: &Properties) -> Properties {
    // It is as large as the object, and its keys can spell out secret values.
    remove(&mut live, "/metadata/managedFields");
    respell(&mut live, |spellings| spellings);
    let mut outputs = to_secret_properties(live, inputs);
    outputs.insert(INPUTS.into(), public(inputs).into());
    outputs
}

/// `object` with the secret marks of `like`, and those that every Secret has.
pub fn to_secret_properties(object: Json, like: &Properties) -> Properties {
    let is_secret_kind = Kind::of(&object).is("Secret");
    let mut marked = properties(object);
    if is_secret_kind || like.values().any(Value::contains_secret) {
        // kubectl keeps a copy of the whole object here.
        hide(&mut marked, &PropertyPath::root("metadata").key("annotations").key(LAST_APPLIED));
    }
    if is_secret_kind {
        hide_secret_data(&mut marked);
    }
    inherit_secrecy(&mut marked, like);
    marked
}

pub fn hide_secret_data(secret: &mut Properties) {
    for key in ["data", "stringData"] {
        hide(secret, &PropertyPath::root(key));
    }
}

fn hide(properties: &mut Properties, path: &PropertyPath) {
    if let Some(value) = path.get_mut(properties) {
        *value = Value::secret(std::mem::take(value));
    }
}

/// The inputs that describe an object that is being imported.
pub fn importable(live: &Json) -> Json {
    let mut object = live.clone();
    remove(&mut object, "/status");
    for key in SERVER_METADATA {
        remove(&mut object, &format!("/metadata/{key}"));
    }
    if let Some(Json::Object(found)) = object.pointer_mut("/metadata/annotations") {
        for key in [LAST_APPLIED, annotations::OWNER, "deployment.kubernetes.io/revision"] {
            found.remove(key);
        }
        if found.is_empty() {
            remove(&mut object, "/metadata/annotations");
        }
    }
    object
}

/// Whether `live` is an object that somebody else made under the name of the one in the state.
///
/// A restore from a backup changes the uid but keeps the marker.
pub fn is_impostor(stored: &Json, live: &Json) -> bool {
    let marker = annotations::get(stored, annotations::OWNER);
    stored["metadata"]["uid"] != live["metadata"]["uid"]
        && (marker.is_none() || marker != annotations::get(live, annotations::OWNER))
}

type Spellings = (&'static str, &'static str);

fn respell(json: &mut Json, from_and_to: fn(Spellings) -> Spellings) {
    each_object(json, &|fields| {
        if fields.keys().any(|key| key.starts_with('x')) {
            for (from, to) in RESPELT.map(from_and_to) {
                let value = fields.remove(from);
                fields.extend(value.map(|value| (to.to_owned(), value)));
            }
        }
    });
}

fn each_object(json: &mut Json, change: &impl Fn(&mut serde_json::Map<String, Json>)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| each_object(item, change)),
        Json::Object(fields) => {
            change(fields);
            fields.values_mut().for_each(|field| each_object(field, change));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_is_only_read_is_secret_in_both_copies() {
        let live = json!({
            "apiVersion": "v1", "kind": "Secret", "data": { "a": "aHVudGVyMg==" },
            "metadata": { "annotations": { LAST_APPLIED: r#"{"stringData":{"a":"hunter2"}}"# } },
        });
        let shown = Value::from(to_outputs(live, &props! {})).to_masked_json().to_string();
        assert!(!shown.contains("hunter2") && !shown.contains("aHVud"), "{shown}");
    }

    #[test]
    fn schema_keys_are_respelt_both_ways() {
        let inputs = props! { "spec": [{ "x_kubernetes_list_type": "set", "x_other": 1 }] };
        let object = to_object(&inputs);
        assert_eq!(object, json!({ "spec": [{ "x-kubernetes-list-type": "set", "x_other": 1 }] }));
        assert_eq!(to_outputs(object, &inputs)["spec"], inputs["spec"]);
    }

    #[test]
    fn only_a_custom_resource_keeps_its_nulls() {
        let with =
            |version| props! { "apiVersion": version, "metadata": { "labels": null }, "spec": { "a": null } };
        assert_eq!(to_object(&with("v1")), json!({ "apiVersion": "v1", "metadata": {}, "spec": {} }));
        assert_eq!(to_object(&with("a.test/v1"))["spec"], json!({ "a": null }));
    }

    #[test]
    fn what_a_controller_is_to_fill_is_not_sent() {
        let role =
            props! { "aggregationRule": {}, "rules": [], "clientConfig": { "url": "u", "caBundle": "" } };
        assert_eq!(to_object(&role), json!({ "aggregationRule": {}, "clientConfig": { "url": "u" } }));
        assert_eq!(to_object(&props! { "rules": [] }), json!({ "rules": [] }));
    }

    #[test]
    fn an_impostor_has_neither_the_uid_nor_the_marker() {
        let object = |uid, marker| json!({ "metadata": { "uid": uid, "annotations": { annotations::OWNER: marker } } });
        assert!(is_impostor(&object("1", "ours"), &object("2", "")));
        assert!(!is_impostor(&object("1", "ours"), &object("2", "ours")));
        assert!(!is_impostor(&object("1", "ours"), &object("1", "")));
        assert!(is_impostor(&object("1", ""), &object("2", "")));
    }
}
