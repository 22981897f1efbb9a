//! An update worked out here, as `kubectl apply` does, for when the server's apply cannot make it.
//!
//! That apply refuses a list that repeats a key, and removes no field that another manager, or none, holds.

use plumb_core::CollectMap;
use serde_json::{Map, Value as Json, json};

use super::{fields, items, remove};

/// The JSON merge patch that makes of `live` what the program's change from `old` to `new` asks for.
///
/// `theirs` holds the field sets of the managers whose fields are not ours to remove.
pub fn patch(old: &Json, new: &Json, live: &Json, theirs: &[&Json]) -> Json {
    let mut merged = merge(old, new, live, theirs);
    for strategy in ["strategy", "updateStrategy"] {
        // The server filled this in, and refuses it beside any other type.
        let wanted = &new["spec"][strategy];
        if wanted["type"].as_str().is_some_and(|it| it != "RollingUpdate")
            && wanted["rollingUpdate"].is_null()
        {
            remove(&mut merged, &format!("/spec/{strategy}/rollingUpdate"));
        }
    }
    difference(live, &merged)
}

/// Whether `new` lacks a field called `name` that `old` has, or any field if there is no `name`.
pub fn drops(old: &Json, new: &Json, name: Option<&str>) -> bool {
    match old {
        Json::Array(old) => old.iter().enumerate().any(|(index, item)| {
            let counterpart = if item["name"].is_string() { named(items(new), item) } else { &new[index] };
            if counterpart.is_null() { name.is_none() } else { drops(item, counterpart, name) }
        }),
        _ => fields(old).filter(|(_, value)| !value.is_null()).any(|(key, value)| match &new[key] {
            Json::Null => name.is_none_or(|name| name == key),
            kept => drops(value, kept, name),
        }),
    }
}

fn merge(old: &Json, new: &Json, live: &Json, theirs: &[&Json]) -> Json {
    match (new, live) {
        _ if old == new && !live.is_null() => live.clone(),
        (Json::Object(new), Json::Object(live)) => merge_fields(old, new, live, theirs).into(),
        (Json::Array(new), Json::Array(live)) if [items(old), new, live].into_iter().all(has_names) => {
            let ours = new.iter().map(|item| {
                let found = named(live, item);
                merge(named(items(old), item), item, found, &sets_of_item(theirs, found))
            });
            let others =
                live.iter().filter(|item| named(new, item).is_null() && named(items(old), item).is_null());
            ours.chain(others.cloned()).collect()
        }
        _ => new.clone(),
    }
}

fn merge_fields(
    old: &Json,
    new: &Map<String, Json>,
    live: &Map<String, Json>,
    theirs: &[&Json],
) -> Map<String, Json> {
    let mut merged = live.clone();
    let beneath = |key: &str| theirs.iter().filter_map(|set| set.get(format!("f:{key}"))).collect::<Vec<_>>();
    for (key, given) in
        fields(old).filter(|(key, given)| !given.is_null() && new.get(*key).is_none_or(Json::is_null))
    {
        let (Some(live), theirs) = (live.get(key), beneath(key)) else { continue };
        match given {
            _ if theirs.is_empty() => merged.remove(key),
            Json::Object(_) => merged.insert(key.clone(), merge(given, &json!({}), live, &theirs)),
            Json::Array(list) if has_names(list) && has_names(items(live)) => {
                merged.insert(key.clone(), merge(given, &json!([]), live, &theirs))
            }
            _ => None,
        };
        // The server keeps this copy, and would fill the field in again from it.
        if key == "serviceAccountName" && !new.contains_key("serviceAccount") && !merged.contains_key(key) {
            merged.remove("serviceAccount");
        }
    }
    for (key, value) in new.iter().filter(|(_, value)| !value.is_null()) {
        merged.insert(
            key.clone(),
            merge(&old[key], value, live.get(key).unwrap_or(&Json::Null), &beneath(key)),
        );
    }
    merged
}

/// Whether each item has a name of its own.
fn has_names(list: &[Json]) -> bool {
    let mut seen = std::collections::HashSet::new();
    list.iter().all(|item| item["name"].as_str().is_some_and(|name| seen.insert(name)))
}

fn named<'a>(list: &'a [Json], like: &Json) -> &'a Json {
    list.iter().find(|item| item["name"] == like["name"]).unwrap_or(&Json::Null)
}

fn sets_of_item<'a>(sets: &[&'a Json], item: &Json) -> Vec<&'a Json> {
    let is_it = |member: &str| {
        let key = member.strip_prefix("k:").and_then(|key| serde_json::from_str::<Json>(key).ok());
        key.is_some_and(|key| fields(&key).all(|(field, value)| item[field] == *value))
    };
    sets.iter().flat_map(|set| fields(set)).filter(|(member, _)| is_it(member)).map(|(_, set)| set).collect()
}

fn difference(from: &Json, to: &Json) -> Json {
    if !from.is_object() || !to.is_object() {
        return to.clone();
    }
    let removed =
        fields(from).filter(|(key, _)| to.get(key).is_none()).map(|(key, _)| (key.clone(), Json::Null));
    let changed = fields(to).filter(|(key, value)| from[key] != **value);
    Json::Object(
        changed.map(|(key, value)| (key.clone(), difference(&from[key], value))).chain(removed).collect_map(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_program_changed_is_sent() {
        let pod = |env: Json| json!({ "containers": [{ "name": "web", "env": env }] });
        let twice = json!([{ "name": "A", "value": "1" }, { "name": "A", "value": "2" }]);
        let live = json!({ "replicas": 5, "containers": [
            { "name": "web", "env": [{ "name": "A", "value": "1" }], "tty": false }, { "name": "proxy" },
        ] });
        let expected =
            json!({ "containers": [{ "name": "web", "env": twice, "tty": false }, { "name": "proxy" }] });
        assert_eq!(patch(&pod(json!([{ "name": "A", "value": "1" }])), &pod(twice), &live, &[]), expected);
    }

    #[test]
    fn a_dropped_field_goes_unless_another_manager_holds_it() {
        let old =
            json!({ "replicas": 1, "paused": true, "labels": { "ours": "1" }, "serviceAccountName": "a" });
        let mut live = old.clone();
        (live["labels"]["theirs"], live["serviceAccount"]) = ("1".into(), "a".into());
        let theirs = json!({ "f:replicas": {}, "f:labels": { "f:theirs": {} } });
        let expected = json!({ "paused": null, "labels": { "ours": null }, "serviceAccountName": null, "serviceAccount": null });
        assert_eq!(patch(&old, &json!({}), &live, &[&theirs]), expected);
        assert!(drops(&old, &json!({}), None) && drops(&old, &json!({}), Some("paused")));
        assert!(!drops(&old, &live, None) && !drops(&old, &json!({}), Some("other")));
    }

    #[test]
    fn another_strategy_takes_the_servers_rolling_update_away() {
        let live = json!({ "spec": { "strategy": { "type": "RollingUpdate", "rollingUpdate": { "maxSurge": 1 } } } });
        let new = json!({ "spec": { "strategy": { "type": "Recreate" } } });
        let expected = json!({ "spec": { "strategy": { "type": "Recreate", "rollingUpdate": null } } });
        assert_eq!(patch(&json!({ "spec": {} }), &new, &live, &[]), expected);
    }
}
