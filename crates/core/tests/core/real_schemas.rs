//! The schema rule against providers' own schemas, which are too large to keep in the project.

use plumb_core::guard::fields::unknown_fields;
use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Properties, Value};
use serde_json::{Map, Value as Json, json};

/// Fills in every field that a type has, read from the raw schema. `pick` chooses among a union's variants.
fn sample(package: &Json, spec: &Json, pick: usize, depth: usize) -> Json {
    let inner = |spec: &Json| sample(package, spec, pick, depth + 1);
    if depth > 5 {
        Json::Null
    } else if let Some(token) = spec["$ref"].as_str().and_then(|reference| reference.strip_prefix("#/types/"))
    {
        sample(package, &package["types"][token.replace("%2F", "/")], pick, depth)
    } else if spec["$ref"].is_string() {
        json!({ "free": [{ "form": 1 }] })
    } else if let Some(variants) = spec["oneOf"].as_array() {
        inner(&variants[pick % variants.len()])
    } else if let Some(fields) = spec["properties"].as_object() {
        fields.iter().map(|(key, field)| (key.clone(), inner(field))).collect::<Map<_, _>>().into()
    } else {
        match spec["type"].as_str() {
            Some("array") => json!([sample(package, &spec["items"], pick, depth)]),
            Some("object") => json!({ "anyKey": inner(&spec["additionalProperties"]) }),
            _ => json!("text"),
        }
    }
}

#[test]
#[ignore = "needs PLUMB_SCHEMAS, a folder of package schemas: see docs/guarantees.md"]
fn all_that_a_schema_allows_passes_and_a_stray_field_does_not() {
    let files: Vec<_> = std::fs::read_dir(std::env::var("PLUMB_SCHEMAS").unwrap())
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let (package, index): (Json, _) =
            (serde_json::from_str(&text).unwrap(), SchemaIndex::build(&text).unwrap());
        let resources = package["resources"].as_object().unwrap();
        for (token, resource) in resources {
            let fields = &index.resource(token).unwrap().inputs;
            let mut inputs = Properties::new();
            for pick in 0..3 {
                let filled = sample(&package, &json!({ "properties": resource["inputProperties"] }), pick, 0);
                inputs = Value::from(filled).as_object().cloned().unwrap_or_default();
                assert_eq!(unknown_fields(&index, fields, &inputs), [], "{token}");
            }
            inputs.insert("noSuchField".into(), true.into());
            assert_eq!(unknown_fields(&index, fields, &inputs).len(), 1, "{token}");
        }
        println!("{}: {} resource types", file.display(), resources.len());
    }
}
