//! `ignoreChanges`, whose paths are in the program's spelling, on objects that are in the server's.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plumb_core::path::Segment;
use plumb_core::{Properties, PropertyPath, Value};
use serde_json::Value as Json;

use super::annotations::AUTONAMED;
use super::items;
use super::names::Kind;
use super::state::{STRING_KEYS, to_sdk_key};

/// The ignored places. A Secret's `stringData` has become part of the `data` of its checked `inputs`.
pub fn paths(kind: &Kind, ignore_changes: &[String], inputs: [&Properties; 2]) -> Vec<PropertyPath> {
    let mut paths: Vec<_> = ignore_changes.iter().map(|path| PropertyPath::parse_or_key(path)).collect();
    if kind.is("Secret") {
        let folded = inputs.into_iter().filter_map(|inputs| inputs.get(STRING_KEYS)?.as_object()).flatten();
        let is_ignored =
            |key: &&String| paths.iter().any(|it| it.covers(&PropertyPath::root("stringData").key(*key)));
        let in_data: Vec<_> = folded
            .map(|(key, _)| key)
            .filter(is_ignored)
            .map(|key| PropertyPath::root("data").key(key))
            .collect();
        paths.extend(in_data);
    }
    paths
}

/// The `stored` inputs as the program would have spelt them, for the engine to take ignored values from.
pub fn as_declared(kind: &Kind, stored: &Properties, declared: &Properties) -> Properties {
    let mut spelt = stored.clone();
    if let Some(plain) = string_data(stored, declared).filter(|_| kind.is("Secret")) {
        spelt.entry("stringData".into()).or_insert(Value::secret(plain));
    }
    // Handed back as the program's own, a generated name would stop being one.
    let metadata = PropertyPath::root("metadata");
    if metadata.key("annotations").key(AUTONAMED).get(stored).and_then(Value::as_str) == Some("true") {
        metadata.key("name").remove(&mut spelt);
    }
    spelt
}

/// The `stringData` that went into a Secret's `stored` inputs.
fn string_data(stored: &Properties, declared: &Properties) -> Option<Properties> {
    let lists = |inputs: &Properties, map, key: &str| {
        inputs.get(map).and_then(Value::as_object).is_some_and(|map| map.contains_key(key))
    };
    // Pulumi's provider does not record which keys it has folded.
    let was_text = |key: &str| match stored.contains_key(STRING_KEYS) {
        _ if lists(declared, "stringData", key) => true,
        true => lists(stored, STRING_KEYS, key),
        false => !lists(declared, "data", key),
    };
    let decode = |(key, value): (&String, &Value)| {
        Some((key.clone(), String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok()?.into()))
    };
    let data = stored.get("data")?.as_object()?.iter();
    Some(data.filter(|(key, _)| was_text(key)).filter_map(decode).collect())
}

/// Gives the ignored fields their live values, so that a write neither resets nor contests them.
pub fn keep_live(wanted: &mut Json, live: &Json, ignored: &[PropertyPath]) {
    for path in ignored {
        keep(wanted, live, &path.0);
    }
}

fn keep(wanted: &mut Json, live: &Json, path: &[Segment]) {
    let (first, rest) = path.split_first().unwrap_or((&Segment::Any, &[]));
    let is = |segment: Segment| *first == Segment::Any || *first == segment;
    match wanted {
        _ if live.is_null() => {}
        Json::Object(fields) => (fields.iter_mut())
            .filter(|(key, _)| is(Segment::Key((*key).clone())) || is(Segment::Key(to_sdk_key(key).into())))
            .for_each(|(key, value)| keep(value, &live[key], rest)),
        Json::Array(list) if !path.is_empty() => {
            for (index, item) in list.iter_mut().enumerate().filter(|(index, _)| is(Segment::Index(*index))) {
                // Others may have put items before ours. A name that repeats is told apart by its place.
                let is_it = |other: &&Json| other["name"] == item["name"];
                let found = [&live[index]].into_iter().chain(items(live)).find(is_it);
                keep(item, found.unwrap_or(&live[index]), rest);
            }
        }
        _ if path.is_empty() => *wanted = live.clone(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;
    use crate::rules::inputs::normalise;

    #[test]
    fn ignored_fields_take_their_live_values() {
        let mut wanted = json!({ "replicas": 1, "labels": { "a": "1" }, "containers": [{ "name": "web", "image": "1", "tty": true }] });
        let live = json!({
            "replicas": 5, "labels": { "a": "2", "b": "2" },
            "containers": [{ "name": "proxy", "image": "p" }, { "name": "web", "image": "2", "tty": false }],
        });
        keep_live(
            &mut wanted,
            &live,
            &["replicas", "labels", "containers[*].image"].map(PropertyPath::parse_or_key),
        );
        let expected = json!({ "replicas": 5, "labels": { "a": "2" }, "containers": [{ "name": "web", "image": "2", "tty": true }] });
        assert_eq!(wanted, expected);
    }

    #[test]
    fn ignoring_string_data_keeps_it_and_leaves_the_other_data_to_the_program() {
        let kind = Kind::new("v1", "Secret");
        let mut ours = props! { "data": { "cert": "MQ==" }, "stringData": { "password": "seeded" } };
        normalise(&kind, &mut ours);
        let pulumis = props! { "data": { "cert": "MQ==", "password": "c2VlZGVk" } };
        for (stored, path) in
            [(&ours, "stringData"), (&ours, "stringData.password"), (&pulumis, "stringData")]
        {
            for plain in [json!({ "password": "other" }), json!({})] {
                let (mut new, ignored) =
                    (props! { "data": { "cert": "Mg==" }, "stringData": plain }, [path.into()]);
                plumb_core::ignore::ignore_changes(&as_declared(&kind, stored, &new), &mut new, &ignored);
                normalise(&kind, &mut new);
                assert_eq!(new["data"].to_revealed_json(), json!({ "cert": "Mg==", "password": "c2VlZGVk" }));
                assert_eq!(paths(&kind, &ignored, [stored, &new])[1].to_string(), "data.password");
            }
        }
    }
}
