//! Field managers: ours, the ones that we succeed, and everybody else's.

use plumb_core::path::Segment;
use plumb_core::{Properties, PropertyPath};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::annotations::Options;
use super::state::{self, FIELD_MANAGER};
use super::{fields, items, text};

/// The names under which Pulumi's provider, and a create of ours that is no apply, write.
const PREDECESSORS: [&str; 3] = ["pulumi-kubernetes", "pulumi-kubernetes.exe", "pulumi-resource-kubernetes"];
pub const CREATOR: &str = PREDECESSORS[0];

/// The manager of a resource's applies. `unique` is any text that no other resource has.
pub fn choose(options: &Options, old_outputs: &Properties, unique: &str) -> String {
    let chosen = options.field_manager.as_deref().or(state::string(old_outputs, FIELD_MANAGER));
    chosen.map_or_else(|| format!("{CREATOR}-{}", hex::encode(&Sha256::digest(unique)[..4])), Into::into)
}

/// Whether this manager's fields are ours to take: it is an earlier self, or a person's edit.
pub fn yields(manager: &str) -> bool {
    PREDECESSORS.contains(&manager) || manager == "before-first-apply" || is_kubectl(manager)
}

pub fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// The object's `managedFields` with the predecessors' fields handed to `manager`, if it has predecessors.
///
/// An apply removes only the fields that nobody else owns, so what they wrote could never be removed otherwise.
/// A resource that does not own the `whole` object inherits only from its own `former` name.
pub fn succession(live: &Json, manager: &str, former: Option<&str>, whole: bool) -> Option<Json> {
    let is_applier = |entry: &Json, name: &str| entry["manager"] == name && entry["operation"] == "Apply";
    let is_ours = |entry: &&Json| {
        let name = text(&entry["manager"]);
        entry["subresource"].is_null()
            && (is_applier(entry, manager)
                || former.is_some_and(|former| is_applier(entry, former))
                || whole && PREDECESSORS.contains(&name) && entry["operation"] == "Update")
    };
    let (ours, others): (Vec<_>, Vec<_>) =
        items(&live["metadata"]["managedFields"]).iter().partition(is_ours);
    let mut heir = (*ours.iter().find(|entry| !is_applier(entry, manager))?).clone();
    ours.iter().for_each(|entry| merge(&mut heir["fieldsV1"], &entry["fieldsV1"]));
    heir["manager"] = manager.into();
    heir["operation"] = "Apply".into();
    Some(json!(others.into_iter().chain([&heir]).collect::<Vec<_>>()))
}

fn merge(set: &mut Json, other: &Json) {
    for (member, inner) in fields(other) {
        if let Some(set) = set.as_object_mut() {
            merge(set.entry(member).or_insert_with(|| json!({})), inner);
        }
    }
}

/// Gives the fields under `ignoreChanges` their live values, so that an apply neither resets nor contests them.
pub fn keep_ignored(wanted: &mut Json, live: &Json, ignore_changes: &[String]) {
    for path in ignore_changes {
        keep(wanted, live, &PropertyPath::parse_or_key(path).0);
    }
}

fn keep(wanted: &mut Json, live: &Json, path: &[Segment]) {
    let (first, rest) = path.split_first().unwrap_or((&Segment::Any, &[]));
    let is = |segment: Segment| *first == Segment::Any || *first == segment;
    match wanted {
        _ if live.is_null() => {}
        Json::Object(fields) => (fields.iter_mut().filter(|(key, _)| is(Segment::Key((*key).clone()))))
            .for_each(|(key, value)| keep(value, &live[key], rest)),
        Json::Array(list) if !path.is_empty() => {
            for (index, item) in list.iter_mut().enumerate().filter(|(index, _)| is(Segment::Index(*index))) {
                let named = items(live)
                    .iter()
                    .find(|other| item["name"].is_string() && other["name"] == item["name"]);
                keep(item, named.unwrap_or(&live[index]), rest);
            }
        }
        _ if path.is_empty() => *wanted = live.clone(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn we_inherit_from_pulumi_and_from_nobody_else() {
        let entry = |manager, operation, set: Json| json!({ "manager": manager, "operation": operation, "fieldsV1": set });
        let theirs = entry("kubectl-label", "Update", json!({ "f:metadata": {} }));
        let live = json!({ "metadata": { "managedFields": [
            entry("pulumi-kubernetes", "Update", json!({ "f:data": { "f:a": {} } })),
            entry("us", "Apply", json!({ "f:data": { "f:b": {} } })),
            theirs,
        ] } });
        let after = json!([theirs, entry("us", "Apply", json!({ "f:data": { "f:a": {}, "f:b": {} } }))]);
        assert_eq!(succession(&live, "us", None, true).unwrap(), after);
        assert_eq!(
            succession(&json!({ "metadata": { "managedFields": after } }), "us", Some("us"), true),
            None
        );
    }

    #[test]
    fn ignored_fields_take_their_live_values() {
        let mut wanted = json!({ "replicas": 1, "labels": { "a": "1" }, "containers": [{ "name": "web", "image": "1", "tty": true }] });
        let live = json!({
            "replicas": 5, "labels": { "a": "2", "b": "2" },
            "containers": [{ "name": "proxy", "image": "p" }, { "name": "web", "image": "2", "tty": false }],
        });
        keep_ignored(&mut wanted, &live, &["replicas", "labels", "containers[*].image"].map(String::from));
        let expected = json!({ "replicas": 5, "labels": { "a": "2" }, "containers": [{ "name": "web", "image": "2", "tty": true }] });
        assert_eq!(wanted, expected);
    }
}
