//! The dry run of a replacement, made while the object that it replaces is still there.

use serde_json::Value as Json;

use super::{fields, items, remove};

/// Leaves out what only one object at a time may have, where `old` has it and will give it up.
pub fn without_claims_of(old: &Json, successor: &mut Json) {
    let (mut held, spec) = (vec!["/globalDefault", "/spec/healthCheckNodePort"], &old["spec"]);
    if spec["clusterIP"] != "None" {
        held.extend(["/spec/clusterIP", "/spec/clusterIPs"]);
    }
    for pointer in held {
        if successor.pointer(pointer) == old.pointer(pointer) {
            remove(successor, pointer);
        }
    }
    for port in successor.pointer_mut("/spec/ports").and_then(Json::as_array_mut).into_iter().flatten() {
        if items(&spec["ports"]).iter().any(|old| old["nodePort"] == port["nodePort"]) {
            remove(port, "/nodePort");
        }
    }
}

/// Whether a quota that is full has room for `new` once `old` is gone: they ask for the same.
pub fn fits_in_place_of(old: &Json, new: &Json) -> bool {
    let demands = |object| {
        let mut all = Vec::new();
        collect_demands(object, &mut all);
        (all, items(&object["spec"]["ports"]).len(), &object["spec"]["type"])
    };
    demands(old) == demands(new)
}

fn collect_demands<'a>(json: &'a Json, all: &mut Vec<&'a Json>) {
    items(json).iter().for_each(|item| collect_demands(item, all));
    for (key, value) in fields(json) {
        match key.as_str() {
            "resources" | "storageClassName" | "priorityClassName" => all.push(value),
            _ => collect_demands(value, all),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_successor_does_not_compete_with_its_predecessor() {
        let service =
            |port: u16| json!({ "spec": { "clusterIP": "10.0.0.1", "ports": [{ "nodePort": port }] } });
        for (port, left) in [(1, json!({})), (2, json!({ "nodePort": 2 }))] {
            let mut successor = service(port);
            without_claims_of(&service(1), &mut successor);
            assert_eq!(successor, json!({ "spec": { "ports": [left] } }));
        }
        let claim =
            |mode, size| json!({ "spec": { "accessModes": [mode], "resources": { "storage": size } } });
        assert!(fits_in_place_of(&claim("a", "1Gi"), &claim("b", "1Gi")));
        assert!(!fits_in_place_of(&claim("a", "1Gi"), &claim("b", "2Gi")));
    }
}
