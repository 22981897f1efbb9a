//! Whatever is marked `hush` here must appear in no format.

use insta::assert_snapshot;
use plumb_core::diff::{ChangeKind, PropertyChange};
use serde_json::json;

use super::*;

/// A provider's diff looks inside secrets.
fn reporting(paths: &[&str], step: Step) -> Step {
    let change = PropertyChange { kind: ChangeKind::Add, replaces: false, against_inputs: false };
    Step {
        diff: Diff::from_changes(paths.iter().map(|path| (path.parse().unwrap(), change)).collect()).into(),
        ..step
    }
}

fn steps() -> Vec<Step> {
    let data = |name, value: Value| thing(name, with("data", value));
    let (first, second) = (json!({"hushKey": "hush1"}), json!({"hushKey": "hush1", "hushNew": "hush2"}));
    let paths = ["data.hushNew", "data.hushKey"];
    let echoed =
        |text: &str| Resource { outputs: with("data", Value::secret(text)), ..data("output", text.into()) };
    let named = |text: &str| Resource {
        additional_secret_outputs: vec!["data".into()],
        ..data("named", text.into())
    };
    let listed = |name: &str, image| {
        let item =
            Properties::from([("name".into(), Value::secret(name)), ("image".into(), Value::Number(image))]);
        let list = Value::Array(vec![item.into()]);
        Resource { outputs: with("data", Value::secret(list.clone())), ..data("list", list) }
    };
    let hidden = |text| Resource {
        hide_diff: vec!["data.body".to_owned()].into(),
        ..data("hidden", json!({"body": text}).into())
    };
    vec![
        reporting(
            &paths,
            update(data("map", Value::secret(first.clone())), data("map", Value::secret(second.clone()))),
        ),
        reporting(
            &paths,
            update(data("marked", first.clone().into()), data("marked", Value::secret(second.clone()))),
        ),
        reporting(&paths, update(data("unmarked", Value::secret(first)), data("unmarked", second.into()))),
        update(echoed("hush3"), Resource { outputs: Properties::new(), ..echoed("hush4") }),
        create(named("hush5")),
        delete(Resource { id: Some("hush0".into()), ..data("generated", Value::secret("hush0")) }),
        update(listed("hush6", 1.0), listed("hush7", 2.0)),
        update(hidden("hush8"), hidden("hush9")),
        update(data("copied", "a\nb".into()), data("copied", "a\nurl=known-hush\n".into())),
        delete(Resource { id: Some("known-hush".into()), ..data("id", Value::Null) }),
    ]
}

fn run(options: Options) -> Run {
    let mut run = Run::new(options);
    run.stream.hide("known-hush");
    let outputs = with("password", Value::secret(json!({"hushKey": "hush"})));
    run.start(Operation::Update, true)
        .steps(steps())
        .send(Event::Outputs { urn: Urn::root_stack("dev", "app"), old: Properties::new(), new: outputs })
        .finish(RunStatus::Succeeded);
    run
}

#[test]
fn a_secret_shows_nothing_not_even_its_keys() {
    assert_snapshot!(run(full()).read());
}

#[test]
fn no_format_holds_a_secret() {
    let mut run = run(full());
    let inputs: String =
        steps().iter().map(|step| run.transcript.report.masked_inputs(step).to_string()).collect();
    let shown = super::json::everything(&mut run) + &inputs;
    assert_eq!(shown.lines().find(|line| line.contains("hush")), None);
}

#[test]
fn secrets_that_are_asked_for_are_shown_on_the_screen_alone() {
    let mut run = run(Options { show_secrets: true, ..full() });
    let shown = run.read();
    assert!(shown.contains(r#"+ data.hushNew: "hush2""#) && !shown.contains("hush9"), "{shown}");
    let report = &run.transcript.report;
    assert!(!report.markdown().contains("hush") && !report.html().contains("hush"));
}
