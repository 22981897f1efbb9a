//! No digit of a config value is lost, on the way in or out.

use std::path::Path;

use plumb_project::config::{infer_type, to_text};
use plumb_project::{Config, KeyPath, Project, StackFile};
use serde_json::json;

const UNCLEAR: [&str; 10] = [
    "012345671234",
    "012345678912",
    "1.10",
    "2.0",
    "1234567e8",
    "108234567890123456789",
    "0x1F",
    "+4930123",
    "-007",
    "1_2",
];

fn file(name: &str, text: &str) -> StackFile {
    StackFile::parse(Path::new(name), text, "app").unwrap()
}

fn project(config: &str) -> Project {
    Project::parse(Path::new("Pulumi.yaml"), &format!("name: app\nconfig:\n  {config}\n")).unwrap()
}

fn path(text: &str) -> KeyPath {
    KeyPath::parse(text, "app", true).unwrap()
}

#[test]
fn an_unquoted_value_that_would_lose_digits_must_be_quoted() {
    for text in UNCLEAR {
        let in_stack =
            |value: String| file("a.yaml", &format!("\nconfig:\n  v: {value}")).checked_config(None).cloned();
        let in_project = |value: String| project(&format!("v: {value}")).with_defaults(&Config::default());
        for (result, line) in [
            (in_stack(text.into()), 3),
            (in_stack(format!("{{a: [1, {text}]}}")), 3),
            (in_project(text.into()), 3),
            (in_project(format!("\n    value: {{a: {text}}}")), 4),
        ] {
            let error = result.unwrap_err();
            assert!(
                error.remedy.as_ref().unwrap().contains(&format!("quote it to keep its digits: \"{text}\""))
            );
            assert_eq!(error.source.as_ref().unwrap().line, line, "{text}");
        }
        assert_eq!(in_stack(format!("'{text}'")).unwrap().get(&path("v")), Some(&json!(text)));
    }
}

#[test]
fn a_number_that_loses_nothing_needs_no_quotes() {
    let stack = file(
        "a.yaml",
        "config: {a: [0, -3, 0.25, .5, 1e+21, 1e-07, 18446744073709551615], ratio: 0.50, mode: 0644}",
    );
    let declaring =
        |mode| project(&format!("{{ratio: {{type: number}}, {mode}: {{type: number, default: 1.0}}}}"));
    let error = stack.checked_config(Some(&declaring("mode"))).unwrap_err();
    assert_eq!(error.message, "the unquoted value 0644 would be read as the number 420");
    assert_eq!(
        to_text(declaring("b").with_defaults(&Config::default()).unwrap().get(&path("b")).unwrap()),
        "1"
    );
}

#[test]
fn what_is_set_reads_back_the_same() {
    let texts = UNCLEAR.iter().map(|text| (infer_type(text), *text));
    for (value, text) in
        texts.chain([(json!(1.0), "1"), (json!(1e-7), "0.0000001"), (json!(1e21), "1000000000000000000000")])
    {
        for key in ["v", "fresh.inner[0]"] {
            let mut stack = file("a.yaml", "config:\n  v: 1.10\n");
            stack.config.remove(&path("v"));
            stack.config.set(&path(key), value.clone()).unwrap();
            let saved = file("a.yaml", &stack.to_text().unwrap());
            assert_eq!(to_text(saved.checked_config(None).unwrap().get(&path(key)).unwrap()), text);
        }
    }
}

#[test]
fn an_edit_of_another_value_drops_no_digit() {
    let edited = |name, text: &str| {
        let mut stack = file(name, text);
        stack.config.remove(&path("list[0]"));
        stack.config.set(&path("other"), json!("x")).unwrap();
        stack.to_text().map_err(|error| error.code.name)
    };
    assert_eq!(edited("a.yaml", "config:\n  v: 1.10\n").unwrap(), "config:\n  v: 1.10\n  app:other: x\n");
    assert_eq!(edited("a.json", r#"{"config": {"v": 1.10}}"#), Err("unquoted-number"));
    assert_eq!(edited("a.yaml", "config: {list: [a, 1.10]}"), Err("unquoted-number"));
}
