//! Secrets and unknowns. Values are kept as the protocol has them: JSON, with marks at any depth.

use serde_json::{Value, json};

/// The key that says what a special object is.
pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
pub const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
pub const REFERENCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
/// A value with its dependencies, as transforms get and give them.
pub const TRACED: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";

/// The protocol has a stand-in for each type of unknown. Any type may be sent as the first.
const UNKNOWNS: [&str; 7] = [
    "04da6b54-80e4-46f7-96ec-b56ff0331ba9",
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];

pub fn unknown() -> Value {
    UNKNOWNS[0].into()
}

pub fn is_unknown(value: &Value) -> bool {
    value.as_str().is_some_and(|text| UNKNOWNS.contains(&text))
}

pub fn is_secret(value: &Value) -> bool {
    value[SIGNATURE] == SECRET
}

pub fn secret_if(secret: bool, value: Value) -> Value {
    if secret && !is_secret(&value) { json!({ SIGNATURE: SECRET, "value": value }) } else { value }
}

/// What lies under the outermost secret marks.
pub fn bare(value: &Value) -> &Value {
    if is_secret(value) { bare(&value["value"]) } else { value }
}

pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

/// Whether the value, or anything in it, passes the test.
pub fn holds(value: &Value, test: fn(&Value) -> bool) -> bool {
    test(value) || children(value).any(|child| holds(child, test))
}

pub fn map_children(value: &Value, mut change: impl FnMut(&Value) -> Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(change).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), change(field))).collect(),
        leaf => leaf.clone(),
    }
}

/// The value with no secret marks at any depth.
pub fn reveal(value: &Value) -> Value {
    map_children(bare(value), reveal)
}

/// Looks into a value. A part of an unknown is unknown, and a part of a secret is secret.
pub fn project(value: &Value, part: impl FnOnce(&Value) -> Value) -> Value {
    let whole = bare(value);
    secret_if(is_secret(value), if is_unknown(whole) { unknown() } else { part(whole) })
}
