//! What a refresh makes of the inputs: they follow the live object where, and only where, it has moved.
//!
//! Comparing the object with its own last reading, not with the inputs, needs no knowledge of how the server
//! and its webhooks rewrite values.

use plumb_core::CollectMap;
use serde_json::Value as Json;

use super::{fields, is_zero, items};

/// The inputs that would give `live`, where `inputs` gave `stored`.
pub fn refreshed_inputs(inputs: &Json, stored: &Json, live: &Json) -> Json {
    let managers = items(&live["metadata"]["managedFields"]).iter().map(|entry| &entry["fieldsV1"]);
    let mut followed =
        follow(inputs, stored, live, &managers.collect::<Vec<_>>()).unwrap_or_else(|| inputs.clone());
    // Generated manifests carry a status, but it is the controller's to change.
    if let (Some(followed), Some(status)) = (followed.as_object_mut(), inputs.get("status")) {
        followed.insert("status".into(), status.clone());
    }
    followed
}

/// `owned` holds each manager's field set at this place. `None` means that the field is gone.
fn follow(given: &Json, stored: &Json, live: &Json, owned: &[&Json]) -> Option<Json> {
    match (given, live) {
        _ if stored == live || given == live || given.is_null() => Some(given.clone()),
        (_, Json::Null) => is_zero(given).then(|| given.clone()).filter(|_| is_zero(stored)),
        (Json::Object(given), Json::Object(_)) => {
            let kept = given.iter().filter_map(|(key, value)| {
                let followed = follow(value, &stored[key], &live[key], &beneath(owned, &format!("f:{key}")))?;
                Some((key.clone(), followed))
            });
            Some(Json::Object(kept.collect_map()))
        }
        (Json::Array(given), Json::Array(live)) => {
            Some(follow_list(given, items(stored), live, owned).into())
        }
        _ => Some(live.clone()),
    }
}

fn follow_list(given: &[Json], stored: &[Json], live: &[Json], owned: &[&Json]) -> Vec<Json> {
    let members = || owned.iter().flat_map(|set| fields(set));
    if members().any(|(member, _)| member.starts_with("v:")) {
        return given.iter().filter(|item| live.contains(item)).cloned().collect();
    }
    let keyed: Vec<(Json, &Json)> = members()
        .filter_map(|(member, set)| Some((serde_json::from_str(member.strip_prefix("k:")?).ok()?, set)))
        .collect();
    let Some((sample, _)) = keyed.first() else {
        // The list is one value, so that an added item is a change to ours.
        let follow_item = |(index, item): (usize, &Json)| match (given.get(index), stored.get(index)) {
            (Some(given), Some(stored)) => follow(given, stored, item, &[]),
            _ => Some(item.clone()),
        };
        return live.iter().enumerate().filter_map(follow_item).collect();
    };
    let follow_item = |item: &Json| {
        // The program may leave out a key that has a default, such as a port's protocol.
        let is_it =
            |other: &&Json| fields(sample).all(|(key, _)| item[key].is_null() || item[key] == other[key]);
        let sets: Vec<_> = keyed.iter().filter(|(key, _)| is_it(&key)).map(|(_, set)| *set).collect();
        let [stored, live] = [stored, live].map(|list| list.iter().find(is_it).unwrap_or(&Json::Null));
        follow(item, stored, live, &sets)
    };
    given.iter().filter_map(follow_item).collect()
}

fn beneath<'a>(owned: &[&'a Json], member: &str) -> Vec<&'a Json> {
    owned.iter().filter_map(|set| set.get(member)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_moved_since_the_last_reading_is_drift() {
        let inputs = json!({ "cpu": "0.5", "image": "web", "paused": false, "mode": "a", "gone": 1 });
        let stored = json!({ "cpu": "500m", "image": "mirror/web", "mode": "a", "gone": 1 });
        let live = json!({ "cpu": "500m", "image": "mirror/web", "mode": "b", "theirs": 1 });
        let expected = json!({ "cpu": "0.5", "image": "web", "paused": false, "mode": "b" });
        assert_eq!(refreshed_inputs(&inputs, &stored, &live), expected);
    }

    #[test]
    fn a_status_never_drifts() {
        let inputs = json!({ "status": { "currentHealthy": 0 } });
        assert_eq!(refreshed_inputs(&inputs, &inputs, &json!({ "status": { "currentHealthy": 2 } })), inputs);
    }

    #[test]
    fn an_injected_container_is_not_drift_but_an_added_subject_is() {
        let inputs =
            json!({ "containers": [{ "name": "web", "image": "1" }], "subjects": [{ "name": "us" }] });
        let live = json!({
            "metadata": { "managedFields": [{ "fieldsV1": { "f:containers": { r#"k:{"name":"web"}"#: {} } } }] },
            "containers": [{ "name": "proxy" }, { "name": "web", "image": "2", "tty": true }],
            "subjects": [{ "name": "us" }, { "name": "them" }],
        });
        let expected =
            json!({ "containers": [{ "name": "web", "image": "2" }], "subjects": live["subjects"] });
        assert_eq!(refreshed_inputs(&inputs, &inputs, &live), expected);
    }
}
