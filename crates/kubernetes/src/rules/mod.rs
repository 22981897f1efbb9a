//! The provider's decisions, as pure functions of objects.

pub mod annotations;
pub mod diff;
pub mod drift;
pub mod ignore;
pub mod immutable;
pub mod inputs;
pub mod managers;
pub mod merge;
pub mod names;
pub mod nulls;
pub mod openapi;
pub mod order;
pub mod pods;
pub mod quantity;
pub mod readiness;
pub mod state;
pub mod successor;
pub mod wait_for;

use plumb_core::path::Segment;
use serde_json::Value as Json;

/// Whether its delete has begun.
pub fn is_leaving(live: &Json) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

/// The string at a place in an object, or "".
pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// The list at a place in an object, or none.
pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// The fields at a place in an object, or none.
pub fn fields(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

/// Takes out the field at a JSON pointer.
pub fn remove(json: &mut Json, pointer: &str) -> Option<Json> {
    let (parent, key) = pointer.rsplit_once('/')?;
    json.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/"))
}

/// Takes out the field at a path.
pub fn remove_at(json: &mut Json, path: &[Segment]) -> Option<Json> {
    match path {
        [Segment::Key(key)] => json.as_object_mut()?.remove(key),
        [Segment::Key(key), rest @ ..] => remove_at(json.get_mut(key)?, rest),
        [Segment::Index(index), rest @ ..] => remove_at(json.get_mut(index)?, rest),
        _ => None,
    }
}

/// Whether Go would leave this value out of an object.
pub fn is_zero(json: &Json) -> bool {
    match json {
        Json::Null => true,
        Json::Bool(flag) => !flag,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
    }
}
