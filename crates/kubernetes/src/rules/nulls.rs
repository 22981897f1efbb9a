//! Nulls in custom resources. Templates leave them where they mean nothing, but in a free-form field one is data.

use serde_json::Value as Json;

/// Takes out the null fields whose paths, as the API server writes them, pass `is_refused`. Says if there were any.
pub fn remove(json: &mut Json, is_refused: &impl Fn(&str) -> bool) -> bool {
    remove_beneath(json, "", is_refused)
}

fn remove_beneath(json: &mut Json, path: &str, is_refused: &impl Fn(&str) -> bool) -> bool {
    let mut any = false;
    match json {
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                any |= remove_beneath(item, &format!("{path}[{index}]"), is_refused);
            }
        }
        Json::Object(fields) => fields.retain(|key, value| {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            let goes = value.is_null() && is_refused(&path);
            any |= goes | remove_beneath(value, &path, is_refused);
            !goes
        }),
        _ => {}
    }
    any
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_refused_nulls_go() {
        let mut object = json!({ "spec": { "users": [{ "a.b": null }], "values": { "cpu": null } } });
        assert!(remove(&mut object, &|path| path == "spec.users[0].a.b"));
        assert_eq!(object, json!({ "spec": { "users": [{}], "values": { "cpu": null } } }));
        assert!(!remove(&mut object, &|path| path == "spec.values"));
    }
}
