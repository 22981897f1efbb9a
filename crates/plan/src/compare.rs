//! Compares the inputs of a plan with those of a later preview.

use plumb_core::PropertyPath;
use plumb_core::value::{SIGNATURE_KEY, UNKNOWN_STRING};
use serde_json::Value as Json;

/// The first place at which `now` is not what was `planned`, with both values.
pub fn first_difference<'a>(planned: &'a Json, now: &'a Json) -> Option<(PropertyPath, &'a Json, &'a Json)> {
    let (mut path, planned, now) = difference(planned, now)?;
    path.0.reverse();
    Some((path, planned, now))
}

/// The path is built on the way out, and so backwards.
fn difference<'a>(planned: &'a Json, now: &'a Json) -> Option<(PropertyPath, &'a Json, &'a Json)> {
    match (planned, now) {
        (Json::String(text), _) if text == UNKNOWN_STRING => None,
        // A file is its contents: the plan may have been made in another folder.
        _ if planned.get(SIGNATURE_KEY).is_some() && planned["hash"].is_string() => (planned["hash"]
            != now["hash"])
            .then(|| (PropertyPath::default(), &planned["hash"], &now["hash"])),
        (Json::Object(before), Json::Object(after)) => {
            let mut keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
            keys.find_map(|key| {
                difference(&planned[key], &now[key]).map(|(path, a, b)| (path.key(key), a, b))
            })
        }
        (Json::Array(before), Json::Array(after)) if before.len() == after.len() => {
            let mut items = before.iter().zip(after).enumerate();
            items.find_map(|(index, (a, b))| difference(a, b).map(|(path, a, b)| (path.index(index), a, b)))
        }
        _ => (planned != now).then(|| (PropertyPath::default(), planned, now)),
    }
}

/// A value, short enough for a message.
pub fn brief(value: &Json) -> String {
    const WIDEST: usize = 60;
    let text = value.to_string().replace(&format!("\"{UNKNOWN_STRING}\""), "[unknown]");
    text.char_indices().nth(WIDEST).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
