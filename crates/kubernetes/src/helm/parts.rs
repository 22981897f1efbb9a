//! What changes, or has drifted, in each object of a release.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plumb_core::{CollectMap, Properties, Value};
use serde_json::Value as Json;

use crate::manifests::secrecy::Manifest;
use crate::rules::names::Kind;
use crate::rules::{fields, items, quantity, remove, text};

/// The entry of the output `PARTS` for one object, if it differs. It holds only the fields that do.
pub fn contrast(old: Option<&Manifest>, new: Option<&Manifest>) -> Option<Value> {
    let present = |side: Option<_>| side.map_or(Value::Null, |_| Properties::new().into());
    let [old, new] = match old.zip(new) {
        None => [present(old), present(new)],
        Some((old, new)) => {
            let secrets = [&old.secrets[..], &new.secrets].concat();
            let [mut old, mut new] = [old, new]
                .map(|side| Manifest { object: side.object.clone(), secrets: secrets.clone() }.properties());
            drop_equal(&mut old, &mut new);
            [old.into(), new.into()]
        }
    };
    (old != new).then(|| Properties::from([("old".into(), old), ("new".into(), new)]).into())
}

fn drop_equal(old: &mut Properties, new: &mut Properties) {
    for key in old.keys().chain(new.keys()).cloned().collect::<BTreeSet<_>>() {
        let (before, after) = (old.entry(key.clone()).or_default(), new.entry(key.clone()).or_default());
        if before.same_content(after) {
            old.remove(&key);
            new.remove(&key);
        } else if let (Value::Object(before), Value::Object(after)) = (before, after) {
            drop_equal(before, after);
        }
    }
}

/// The fields of a chart's object that are the chart's to keep as they are, spelt as the server spells them.
pub fn declared(object: &Json, live: &Json) -> Json {
    let mut object = object.clone();
    for pointer in ["/status", "/metadata/namespace", "/metadata/creationTimestamp"] {
        remove(&mut object, pointer);
    }
    if Kind::of(&object).is("Secret") && (object["data"].is_object() || object["data"].is_null()) {
        for (key, value) in fields(&remove(&mut object, "/stringData").unwrap_or_default()) {
            object["data"][key] = BASE64_STANDARD.encode(text(value)).into();
        }
    }
    let is_autoscaler =
        |entry: &Json| entry["subresource"] == "scale" && !text(&entry["manager"]).starts_with("kubectl");
    if items(&live["metadata"]["managedFields"]).iter().any(is_autoscaler) {
        remove(&mut object, "/spec/replicas");
    }
    drop_blanks(&mut object);
    object
}

/// Templates leave these empty, often for a controller to fill. An injector fills `caBundle` whatever it holds.
fn drop_blanks(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(drop_blanks),
        Json::Object(fields) => {
            let is_blank =
                |value: &Json| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
            fields.retain(|key, value| key != "caBundle" && !is_blank(value));
            fields.values_mut().for_each(drop_blanks);
        }
        _ => {}
    }
}

/// What `live` has in the places that `declared` sets. What others have added is left out.
pub fn project(declared: &Json, live: &Json) -> Json {
    match (declared, live) {
        (Json::Object(wanted), Json::Object(_) | Json::Null) => {
            let inner = wanted.iter().map(|(key, value)| (key.clone(), project(value, &live[key])));
            Json::Object(inner.filter(|(_, value)| !value.is_null()).collect_map())
        }
        (Json::Array(wanted), Json::Array(found)) if are_named(wanted) => {
            let twin = |item: &Json| Some(project(item, found.iter().find(|it| it["name"] == item["name"])?));
            wanted.iter().filter_map(twin).collect()
        }
        (Json::Array(wanted), Json::Array(found)) => {
            let follow =
                |(at, item): (usize, &Json)| wanted.get(at).map_or(item.clone(), |it| project(it, item));
            found.iter().enumerate().map(follow).collect()
        }
        // The server leaves out a false or a zero, and spells amounts in its own way.
        (_, Json::Null) if declared == false || declared == 0 => declared.clone(),
        _ if quantity::equal(declared, live) && !is_plain_text(declared, live) => declared.clone(),
        _ => live.clone(),
    }
}

/// Two strings such as `1.10` and `1.1` may be versions. Only the server knows whether they are amounts.
fn is_plain_text(one: &Json, other: &Json) -> bool {
    [one, other].iter().all(|side| side.as_str().is_some_and(|text| text.parse::<f64>().is_ok()))
}

fn are_named(items: &[Json]) -> bool {
    items.iter().filter_map(|item| item["name"].as_str()).collect::<BTreeSet<_>>().len() == items.len()
}

#[cfg(test)]
mod tests {
    use plumb_core::PropertyPath;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_field_that_the_chart_sets_can_drift() {
        let object = json!({ "spec": {
            "replicas": 1, "paused": false, "rules": [], "tag": "1.10", "args": ["a"],
            "containers": [{ "name": "web", "cpu": 0.5, "memory": "1024Mi", "image": "1" }],
        } });
        let live = json!({
            "metadata": { "managedFields": [{ "manager": "kube-controller-manager", "subresource": "scale" }] },
            "spec": {
                "replicas": 9, "rules": [1], "tag": "1.1", "args": ["a", "b"],
                "containers": [{ "name": "proxy" }, { "name": "web", "cpu": "500m", "memory": "1Gi", "image": "2" }],
            },
        });
        let expected = json!({ "spec": {
            "paused": false, "tag": "1.1", "args": ["a", "b"],
            "containers": [{ "name": "web", "cpu": 0.5, "memory": "1024Mi", "image": "2" }],
        } });
        assert_eq!(project(&declared(&object, &live), &live), expected);
    }

    #[test]
    fn what_is_secret_on_one_side_is_secret_on_both() {
        let side = |key, mode| json!({ "data": { "key": key, "mode": mode, "same": "s" } });
        let old = Manifest { object: side("old", "a"), secrets: vec![PropertyPath::root("data").key("key")] };
        let part = contrast(Some(&old), Some(&side("new", "b").into())).unwrap().to_masked_json();
        let shown = |mode| json!({ "data": { "key": "[secret]", "mode": mode } });
        assert_eq!(part, json!({ "old": shown("a"), "new": shown("b") }));
        assert_eq!(contrast(Some(&old), Some(&old)), None);
    }
}
