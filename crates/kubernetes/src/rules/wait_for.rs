//! The conditions of the annotation `pulumi.com/waitFor`, which are those of `kubectl wait`.

use std::fmt;

use jsonpath_rust::JsonPath;
use jsonpath_rust::parser::parse_json_path;
use serde_json::Value as Json;

use super::readiness::{condition, is_observed};
use super::text;

/// Keeps a recursive parser away from absurd input.
const LONGEST: usize = 500;

#[derive(Clone, Debug)]
pub struct Condition {
    written: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Status {
        kind: String,
        status: String,
    },
    /// With no value, the path only has to exist.
    Path {
        query: String,
        value: Option<String>,
    },
}

/// Reads one condition, or a JSON list of them.
pub fn parse(annotation: &str) -> Result<Vec<Condition>, String> {
    let written: Vec<String> = serde_json::from_str(annotation).unwrap_or_else(|_| vec![annotation.into()]);
    written.into_iter().map(|written| Ok(Condition { test: parse_test(&written)?, written })).collect()
}

fn parse_test(written: &str) -> Result<Test, String> {
    if written.len() > LONGEST {
        return Err(format!("a condition is longer than {LONGEST} characters"));
    }
    let unreadable = || format!("`{written}` is no condition");
    match written.split_once('=').ok_or_else(unreadable)? {
        ("condition", rest) if !rest.is_empty() => {
            let (kind, status) = rest.split_once('=').unwrap_or((rest, "True"));
            Ok(Test::Status { kind: kind.into(), status: status.into() })
        }
        ("jsonpath", rest) => {
            let (path, value) =
                rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).ok_or_else(unreadable)?;
            let query = standard_path(path);
            parse_json_path(&query).map_err(|_| format!("`{path}` is not a JSONPath"))?;
            let value =
                if value.is_empty() { None } else { Some(value.strip_prefix('=').ok_or_else(unreadable)?) };
            Ok(Test::Path { query, value: value.map(|value| value.trim_matches(['"', '\'']).into()) })
        }
        _ => Err(unreadable()),
    }
}

/// kubectl allows any character in a dotted key, and escapes dots. RFC 9535 wants such keys in brackets.
fn standard_path(path: &str) -> String {
    let (mut query, mut key, mut depth) = (String::from("$"), String::new(), 0_usize);
    let mut characters = path.trim_start_matches('$').chars().chain(['.']);
    while let Some(character) = characters.next() {
        if depth == 0 && matches!(character, '.' | '[') && !key.is_empty() {
            let key = std::mem::take(&mut key);
            query += &if key == "*" { "[*]".into() } else { format!("['{key}']") };
        }
        depth += usize::from(character == '[');
        match character {
            _ if depth > 0 => query.push(character),
            '\\' => key.extend(characters.next()),
            '.' => {}
            _ => key.push(character),
        }
        depth = depth.saturating_sub(usize::from(character == ']'));
    }
    query
}

impl Condition {
    pub fn holds(&self, object: &Json) -> bool {
        match &self.test {
            Test::Status { kind, status } => condition(object, kind).is_some_and(|found| {
                text(&found["status"]).eq_ignore_ascii_case(status)
                    && is_observed(object, found).or(is_observed(object, &object["status"])) != Some(false)
            }),
            Test::Path { query, value } => {
                let mut found = object.query(query).unwrap_or_default().into_iter();
                let shown = |found: &Json| found.as_str().map_or_else(|| found.to_string(), Into::into);
                found.any(|found| value.as_ref().is_none_or(|value| shown(found) == *value))
            }
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_mean_what_they_mean_to_kubectl() {
        let object = json!({
            "metadata": { "generation": 2, "labels": { "a.b/c-d": "x" } },
            "status": { "count": 3, "conditions": [
                { "type": "Ready", "status": "True" },
                { "type": "Synced", "status": "True", "observedGeneration": 1 },
            ] },
        });
        for (annotation, holds) in [
            ("condition=ready", true),
            ("condition=Ready=False", false),
            ("condition=Synced", false),
            ("jsonpath={.status.count}=3", true),
            ("jsonpath={.status.phase}", false),
            (r"jsonpath={.metadata.labels.a\.b/c-d}=x", true),
            (r#"jsonpath={.status.conditions[?(@.type=="Ready")].status}=True"#, true),
            (r#"["condition=Ready", "jsonpath={.status.count}=4"]"#, false),
        ] {
            assert_eq!(
                parse(annotation).unwrap().iter().all(|one| one.holds(&object)),
                holds,
                "{annotation}"
            );
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for annotation in ["Ready", "condition=", "jsonpath=.a", "jsonpath={.a[}", "jsonpath={.a}b", "[1]"] {
            assert!(parse(annotation).is_err(), "{annotation}");
        }
    }
}
