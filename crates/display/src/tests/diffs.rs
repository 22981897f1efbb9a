use insta::assert_snapshot;
use plumb_core::value::{Asset, AssetSource};
use serde_json::json;

use super::*;

/// The change of one property, in brief and in full.
fn diff(old: impl Into<Value>, new: impl Into<Value>) -> String {
    let step = update(thing("a", with("value", old.into())), thing("a", with("value", new.into())));
    let body = |options| {
        let shown = preview(options, [step.clone()]);
        shown.lines().filter_map(|line| line.strip_prefix("       ")).collect::<Vec<_>>().join("\n")
    };
    let (brief, full) = (body(Options::default()), body(full()));
    if brief == full { brief } else { format!("{brief}\n-- in full:\n{full}") }
}

#[test]
fn one_removal_from_a_list_is_one_change() {
    assert_eq!(diff(json!(["a", "b", "c", "d"]), json!(["b", "c", "d"])), r#"- value[0]: "a""#);
    assert_eq!(diff(json!([1, 1, 2]), json!([1, 2])), "- value[1]: 1");
    assert_eq!(diff(json!([null]), json!([])), "- value[0]: null");
    assert_eq!(diff(json!([1, 2, 3]), json!([2, 3, 4])), "- value[0]: 1\n+ value[2]: 4");
}

#[test]
fn lists_are_matched_by_key() {
    let old = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "C", "value": "3"}]);
    let new = json!([{"name": "B", "value": "2"}, {"name": "C", "value": "4"}, {"name": "D", "value": "5"}]);
    assert_snapshot!(diff(old, new));
}

#[test]
fn an_item_without_a_key_is_edited_in_its_place() {
    let rules = |port| json!([{"from": 80, "to": 80}, {"from": port, "to": 443}]);
    assert_eq!(diff(rules(443), rules(400)), "~ value[1].from: 443 → 400");
}

#[test]
fn a_new_order_is_a_change() {
    assert_eq!(diff(json!(["a", "b"]), json!(["b", "a"])), "~ value: the order of the items changes");
}

#[test]
fn text_is_compared_line_by_line_with_its_context_folded() {
    let script = |tenth: &str| {
        (1..=20)
            .map(|n| if n == 10 { format!("{tenth}\n") } else { format!("echo {n}\n") })
            .collect::<String>()
    };
    assert_snapshot!(diff(script("sleep 1"), script("sleep 60\nreboot")));
    assert!(diff(script("sleep 1"), script("a\nb\nc\nd")).starts_with("~ value: 4 lines added, 1 removed\n"));
}

#[test]
fn line_endings_that_change_can_be_seen() {
    assert!(diff("a\nb\n", "a\r\nb\n").contains("+ a\\r"));
}

#[test]
fn json_and_yaml_in_strings_are_compared_by_structure() {
    assert_eq!(diff(r#"{"a": 1, "b": [2]}"#, r#"{"b":[2],"a":3}"#), "~ value(json).a: 1 → 3");
    let changed = diff("server:\n  port: 80\n  host: x\n", "server:\n    host: x\n    port: 81\n");
    assert_eq!(changed, "~ value(yaml).server.port: 80 → 81");
}

#[test]
fn a_change_that_parsing_would_lose_is_shown_as_text() {
    assert_snapshot!(
        diff("#cloud-config\na: 1\n", "# cloud-config\na: 2\n") + "\n" + &diff(r#"{"a":1}"#, r#"{ "a": 1 }"#)
    );
}

#[test]
fn long_values_are_cut_where_they_differ() {
    let image = |tag| format!("registry.example.com/platform/services/checkout/api-server:{tag}");
    assert_snapshot!(diff(image("1.4.1"), image("1.5.0")));
}

#[test]
fn a_large_new_value_is_laid_out() {
    let pod = json!({"containers": [{"name": "web", "image": "nginx:1.27", "args": ["--port", "8080"], "run": "a\nb"}]});
    assert_snapshot!(diff(Value::Null, pod));
}

#[test]
fn a_file_is_told_by_its_hash() {
    let file = |hash: &str| Asset { hash: Some(hash.repeat(64)), source: AssetSource::Path("app.js".into()) };
    let changed = diff(Value::Asset(file("a").into()), Value::Asset(file("b").into()));
    assert_eq!(changed, "~ value: file(app.js #aaaaaaaa) → file(app.js #bbbbbbbb)");
}

#[test]
fn many_changes_are_counted_in_brief() {
    let list = |from: u32| Value::from(json!((from..from + 50_000).collect::<Vec<_>>()));
    let step = update(thing("a", with("value", list(0))), thing("a", with("value", list(10))));
    assert!(preview(Options::default(), [step]).contains("… 14 more changes: see --diff"));
}
