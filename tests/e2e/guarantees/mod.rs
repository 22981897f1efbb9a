//! The five guarantees, through the binary. The engine's own tests cover the rules case by case.

mod kills;

use crate::harness::{App, Lab};

fn lab_app(program: &str) -> (App, Lab) {
    let mut app = App::python("python");
    let lab = app.install_lab();
    app.lab_program(program);
    (app, lab)
}

#[test]
fn a_stringified_output_is_one_error_with_its_line_and_the_same_data_in_json() {
    let (app, lab) = lab_app(
        r#"
        cluster = thing("cluster")
        remote = pulumi.ProviderResource("lab", "remote", {"endpoint": pulumi.Output.secret(f"hunter2@{cluster.name}")})
        for i in range(9):
            thing(f"t{i}", Opts(provider=remote))
        "#,
    );
    let run = app.fails(&["up", "--yes"]);
    run.says("__main__.py:3").says("Output.format");
    assert_eq!((run.text().matches("error[").count(), run.text().contains("hunter2")), (1, false), "{run}");

    let digest: serde_json::Value = serde_json::from_str(&app.fails(&["preview", "--json"]).stdout).unwrap();
    // The SDK logs a warning of its own first.
    let told = digest["diagnostics"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (told["code"].as_str(), told["path"].as_str()),
        (Some("stringified-output"), Some("endpoint"))
    );
    assert_eq!(lab.calls(), [""; 0]);
}

#[test]
fn a_broken_provider_is_one_error_that_counts_its_resources() {
    let (app, _) = lab_app(
        r#"
        broken = provider("broken", endpoint="broken")
        first = thing("first", Opts(provider=broken))
        for i in range(8):
            thing(f"t{i}", Opts(provider=broken), needs=first.id if i % 2 else None)
        "#,
    );
    let run = app.fails(&["up", "--yes", "--skip-preview"]);
    run.says("it blocks 9 resources");
    assert_eq!((run.text().matches("error[").count(), run.text().contains("Traceback")), (1, false), "{run}");
}

#[test]
fn a_guard_is_lowered_by_the_command_that_its_message_gives() {
    let (app, lab) = lab_app(r#"thing("a", name="a", valeu="1")"#);
    app.fails(&["up", "--yes"])
        .says("did you mean `value`?")
        .says("plumb config set plumb:unknownFields warn");
    app.ok(&["config", "set", "plumb:unknownFields", "warn"]);
    app.up().says("warning[unknown-field]");
    assert_eq!(lab.calls(), ["create a"]);
}
