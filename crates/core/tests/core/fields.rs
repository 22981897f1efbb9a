//! Inputs against a schema.

use plumb_core::guard::fields::unknown_fields;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Properties, Value, props};
use serde_json::json;

fn index() -> SchemaIndex {
    let text = json!({ "type": "string" });
    let named = |name: &str| json!({ "$ref": format!("#/types/k:m%2Fv1:{name}") });
    let schema = json!({
        "name": "k",
        "types": {
            "k:m/v1:Pod": { "type": "object", "properties": { "containers": { "type": "array", "items": named("Container") } } },
            "k:m/v1:Container": { "type": "object", "properties": { "image": text, "volumeMounts": { "type": "array", "items": text } } },
            "k:m/v1:Size": { "type": "string", "enum": [{ "value": "small" }] },
            "k:m/v1:And": { "type": "object", "properties": { "all": { "oneOf": [named("And"), named("Or"), text] } } },
            "k:m/v1:Or": { "type": "object", "properties": { "all": { "oneOf": [named("And"), named("Or")] }, "any": text } },
            "k:m/v1:Statement": { "type": "object", "properties": { "principal": named("Or"), "notPrincipal": named("Container"), "notAction": text } },
            "k:m/v1:Open": { "type": "object" },
        },
        "resources": { "k:m/v1:App": { "inputProperties": {
            "pod": named("Pod"),
            "replicaCount": text,
            "size": named("Size"),
            "rule": { "oneOf": [named("And"), named("Or"), text] },
            "pods": { "type": "object", "additionalProperties": named("Pod") },
            "principal": { "oneOf": [text, named("Pod"), named("Container")] },
            "statement": named("Statement"),
            "open": named("Open"),
            "json": { "$ref": "pulumi.json#/Json" },
            "code": { "$ref": "pulumi.json#/Archive" },
            "foreign": { "$ref": "/aws/v6.0.0/schema.json#/types/aws:x:Y" },
            "dangling": named("Missing"),
        } } },
        "functions": { "k:m/v1:get": { "outputs": { "type": "object" } }, "k:m/v1:abs": { "outputs": text } },
    });
    SchemaIndex::from_text(SchemaIndex::build(&schema.to_string()).unwrap().as_text().to_owned()).unwrap()
}

/// Each finding's message and remedy.
fn findings(inputs: &Properties) -> Vec<String> {
    let index = index();
    let found = unknown_fields(&index, &index.resource("k:m/v1:App").unwrap().inputs, inputs);
    let told = found.iter().map(|stray| stray.diagnostic("App", inputs));
    told.map(|told| format!("{}; {}", told.message, told.remedy.as_ref().unwrap())).collect()
}

#[test]
fn the_index_finds_each_token_and_no_other() {
    let index = index();
    assert!(
        ["Pod", "Container", "Size", "And", "Or", "Open"]
            .iter()
            .all(|name| index.named(&format!("k:m/v1:{name}")).is_some())
    );
    assert!(index.returns_bare_value("k:m/v1:abs") && !index.returns_bare_value("k:m/v1:get"));
    assert!(index.has_function("k:m/v1:get") && !index.has_function("k:m/v1:ge"));
    assert!(["", "k:m/v1:Ap", "k:m/v1:Pod", "zzz"].iter().all(|token| index.resource(token).is_none()));
    assert!(
        SchemaIndex::from_text("#plumb-schema-index 0\n".into()).is_none()
            && SchemaIndex::build("[1").is_err()
    );
}

#[test]
fn a_stray_field_is_given_its_home_or_its_spelling() {
    let too_high = props! { "pod": { "containers": [{ "image": "x" }], "volumeMounts": [] } };
    assert_eq!(
        findings(&too_high),
        ["App has no field `pod.volumeMounts`; move it to `pod.containers[*].volumeMounts`"]
    );
    let too_low = props! { "pods": { "web": { "containers": [{ "replicaCount": 2 }] } } };
    assert_eq!(
        findings(&too_low),
        ["App has no field `pods.web.containers[0].replicaCount`; move it to `replicaCount`"]
    );
    assert_eq!(
        findings(&props! { "replica_count": 1 }),
        ["App has no field `replica_count`; did you mean `replicaCount`?"]
    );
}

#[test]
fn what_a_schema_leaves_open_passes() {
    let mut inputs = props! {
        "open": { "a": { "b": 1 } }, "json": { "a": [{ "b": 1 }] }, "foreign": { "a": 1 }, "dangling": { "a": 1 },
        "size": { "of": "the wrong kind" }, "rule": { "all": { "any": "x" } }, "unset": null, "__defaults": [],
        "pod": { "__meta": 1, "containers": { "not": "a list" } }, "code": { "made": "by an old SDK" },
    };
    inputs.insert("pods".into(), Value::Unknown);
    assert_eq!(findings(&inputs), [""; 0]);
}

#[test]
fn nested_unions_are_checked_in_linear_time() {
    let nest = |leaf| (0..150).fold(leaf, |inner, _| Value::from(Properties::from([("all".into(), inner)])));
    assert_eq!(findings(&[("rule".into(), nest(props! { "any": "x" }.into()))].into()), [""; 0]);
    assert_eq!(findings(&[("rule".into(), nest(props! { "none": "x" }.into()))].into()).len(), 1);
}

#[test]
fn a_key_inside_a_secret_is_not_shown() {
    let found = findings(&[("pod".into(), Value::secret(props! { "hunter2": 1 }))].into());
    assert!(found.len() == 1 && !found[0].contains("hunter2"), "{found:?}");
    let inside_a_map =
        findings(&[("pods".into(), Value::secret(props! { "hunter2": { "volumeMounts": [] } }))].into());
    assert!(inside_a_map.len() == 1 && !inside_a_map[0].contains("hunter2"), "{inside_a_map:?}");
}

#[test]
fn a_value_may_mix_the_fields_of_a_unions_variants() {
    assert_eq!(findings(&props! { "principal": { "image": "x", "containers": [] } }), [""; 0]);
    let wrong = findings(&props! { "principal": { "image": "x", "containers": [{ "imag": "x" }] } });
    assert_eq!(wrong, ["App has no field `principal.containers[0].imag`; did you mean `image`?"]);
}

#[test]
fn no_advice_turns_the_meaning_round() {
    for inputs in [
        props! { "statement": { "principal": { "image": "x" } } },
        props! { "statement": { "anAction": "x" } },
    ] {
        let found = findings(&inputs);
        assert!(
            found.len() == 1 && !found[0].contains("notPrincipal") && !found[0].contains("notAction"),
            "{found:?}"
        );
    }
}
