//! The `ignoreChanges` option: parts of the new inputs are put back as they were.

use crate::path::Segment;
use crate::{Properties, PropertyPath, Value};

/// Resets each of `paths` in `new` to what `old` has. Returns those that lead through an added or removed element.
pub fn ignore_changes<'a>(old: &Properties, new: &mut Properties, paths: &'a [String]) -> Vec<&'a str> {
    let mut resets = |path: &str| reset_fields(&PropertyPath::parse_or_key(path).0, old, new, false);
    paths.iter().map(String::as_str).filter(|path| !resets(path)).collect()
}

/// Whether one of the `ignoreChanges` paths covers `path`.
pub fn is_ignored(path: &PropertyPath, paths: &[String]) -> bool {
    paths.iter().any(|ignored| PropertyPath::parse_or_key(ignored).covers(path))
}

fn copy(old: &Value, secret: bool) -> Value {
    if secret { Value::secret(old.clone()) } else { old.clone() }
}

/// `secret` says that `old` lies inside a secret and `new` does not.
fn reset(path: &[Segment], old: &Value, new: &mut Value, secret: bool) -> bool {
    if path.is_empty() {
        *new = copy(old, secret);
        return true;
    }
    let secret = (secret || old.is_secret()) && !new.is_secret();
    match (old.unwrapped(), new.unwrapped_mut()) {
        (Value::Object(old), Value::Object(new)) => reset_fields(path, old, new, secret),
        (Value::Array(old), Value::Array(new)) => reset_items(path, old, new, secret),
        (_, Value::Object(new)) => reset_fields(path, &Properties::new(), new, secret),
        (Value::Object(old), _) => {
            reset_fields(path, old, &mut Properties::new(), secret) && !has_head(path, old)
        }
        (Value::Array(_), _) | (_, Value::Array(_)) => false,
        _ => true,
    }
}

fn has_head(path: &[Segment], fields: &Properties) -> bool {
    matches!(path.first(), Some(Segment::Key(key)) if fields.contains_key(key))
}

fn reset_fields(path: &[Segment], old: &Properties, new: &mut Properties, secret: bool) -> bool {
    let Some((first, rest)) = path.split_first() else { return false };
    let keys: Vec<String> = match first {
        Segment::Key(key) => vec![key.clone()],
        Segment::Any if rest.is_empty() => old.keys().chain(new.keys()).cloned().collect(),
        Segment::Any => old.keys().cloned().collect(),
        Segment::Index(_) => return false,
    };
    let mut complete = true;
    for key in keys {
        match (old.get(&key), rest) {
            (Some(old), []) => drop(new.insert(key, copy(old, secret))),
            (None, []) => drop(new.remove(&key)),
            (old, _) => match new.get_mut(&key) {
                Some(new) => complete &= reset(rest, old.unwrap_or(&Value::Null), new, secret),
                None => complete &= old.is_none(),
            },
        }
    }
    complete
}

fn reset_items(path: &[Segment], old: &[Value], new: &mut [Value], secret: bool) -> bool {
    match path.split_first() {
        Some((Segment::Any, rest)) => {
            let failures = old.iter().zip(&mut *new).map(|(old, new)| reset(rest, old, new, secret));
            failures.filter(|done| !done).count() == 0 && old.len() == new.len()
        }
        Some((Segment::Index(index), rest)) => match (old.get(*index), new.get_mut(*index)) {
            (Some(old), Some(new)) => reset(rest, old, new, secret),
            (old, new) => old.is_none() && new.is_none(),
        },
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::props;

    fn ignoring(path: &str, old: &Properties, mut new: Properties) -> (Properties, bool) {
        let complete = ignore_changes(old, &mut new, &[path.to_owned()]).is_empty();
        (new, complete)
    }

    #[test]
    fn changed_added_and_removed_keys_are_put_back() {
        let old = props! { "tags": { "a": 1, "b": 1 } };
        let new = props! { "tags": { "a": 2, "c": 2 } };
        assert_eq!(ignoring("tags.a", &old, new.clone()), (props! { "tags": { "a": 1, "c": 2 } }, true));
        assert_eq!(ignoring("tags.c", &old, new.clone()), (props! { "tags": { "a": 2 } }, true));
        assert_eq!(ignoring("tags.*", &old, new.clone()), (old.clone(), true));
        assert_eq!(ignoring("*", &old, new), (old, true));
    }

    #[test]
    fn a_list_that_grew_is_reset_as_far_as_it_goes() {
        let old = props! { "rules": [{ "port": 1 }] };
        let new = props! { "rules": [{ "port": 2 }, { "port": 3 }] };
        assert_eq!(
            ignoring("rules[*].port", &old, new),
            (props! { "rules": [{ "port": 1 }, { "port": 3 }] }, false)
        );
    }

    #[test]
    fn what_is_taken_out_of_a_secret_stays_secret() {
        let old = Properties::from([("env".into(), Value::secret(props! { "key": "old" }))]);
        let (new, _) = ignoring("env.key", &old, props! { "env": { "key": "new" } });
        assert_eq!(new["env"].as_object().unwrap()["key"], Value::secret("old"));
    }
}
