//! That the flags of `up`, `preview`, `refresh` and `destroy` reach the engine, and how the commands end.

use serde_json::json;

use super::{PETS, bare_project, names, pets};
use crate::harness::App;

#[test]
fn without_a_terminal_nothing_changes_unless_yes_is_given() {
    let mut app = App::new(PETS);
    assert_eq!(app.fails(&["up"]).says("--yes").code, Some(2));
    app.fails(&["up", "--skip-preview"]).says("--yes");
    app.fails(&["up", "--yes=false"]).says("--yes");
    assert_eq!(names(&app), [""; 0]);
    app.set_env("PULUMI_SKIP_CONFIRMATIONS", "true");
    app.ok(&["up"]);
    assert_eq!(names(&app), ["cat", "key", "kitten"]);
}

#[test]
fn expecting_no_changes_stops_before_the_first() {
    let app = App::new(PETS);
    assert_eq!(app.fails(&["up", "--yes", "--expect-no-changes"]).code, Some(7));
    assert_eq!(names(&app), [""; 0]);
    app.up();
    app.ok(&["preview", "--expect-no-changes", "--refresh", "--suppress-permalink=true", "--color", "never"]);
    app.ok(&["refresh", "--yes", "--expect-no-changes"]);
}

#[test]
fn targets_and_replacements_limit_a_run() {
    let mut app = pets();
    let plan = |app: &App, flags: &[&str]| {
        app.json(&[&["preview", "--json"], flags].concat())["changeSummary"].clone()
    };
    assert_eq!(plan(&app, &["--replace", "**::key"]), json!({"replace": 1, "same": 3}));
    assert_eq!(plan(&app, &["--replace", "**::key", "--exclude", "**::key"]), json!({"same": 4}));
    app.fails(&["destroy", "--yes", "--target", "**::cat"]).says("--target-dependents");
    app.set_env("PULUMI_OPTION_TARGET_DEPENDENTS", "1");
    app.ok(&["destroy", "--yes", "--target", "**::cat"]);
    assert_eq!(names(&app), ["key"]);
}

#[test]
fn a_failed_update_is_saved_with_what_succeeded() {
    let app = App::new(
        r#"name: app
runtime: yaml
resources:
  bad: {type: "command:local:Command", properties: {create: "exit 3"}}
  good: {type: "random:RandomPet"}
"#,
    );
    assert_eq!(
        app.fails(&["up", "--yes", "--continue-on-error", "--parallel", "1", "-m", "a try"]).code,
        Some(1)
    );
    assert_eq!(names(&app), ["good"]);
    let last = &app.json(&["stack", "history", "--json"])[0];
    assert_eq!([&last["kind"], &last["result"], &last["message"]], ["update", "failed", "a try"]);
}

#[test]
fn a_stack_reads_the_outputs_of_another_with_their_secrets() {
    let app = pets();
    let theirs = app.outputs();
    let program = r#"name: reader
runtime: yaml
resources:
  other: {type: "pulumi:pulumi:StackReference", properties: {name: organization/app/dev}}
outputs:
  key: ${other.outputs["key"]}
"#;
    app.write("../reader/Pulumi.yaml", program);
    app.ok(&["--cwd", "../reader", "stack", "init", "dev"]);
    app.ok(&["up", "--yes", "-C", "../reader"]);
    assert_eq!(app.json(&["stack", "output", "--json", "-C", "../reader"]), json!({"key": "[secret]"}));
    assert_eq!(
        app.json(&["stack", "output", "key", "--json", "--show-secrets", "-C", "../reader"]),
        theirs["key"]
    );
}

#[test]
fn a_stack_can_be_destroyed_and_removed_without_its_project() {
    let app = pets();
    app.ok(&["destroy", "--yes", "--remove", "--cwd", "../tmp", "--stack", "organization/app/dev"]);
    assert_eq!(app.json(&["stack", "ls", "--json"]), json!([]));
}

#[test]
fn one_projects_program_is_never_run_on_anothers_stack() {
    let app = bare_project();
    app.ok(&["stack", "init", "organization/other/prod"]);
    app.fails(&["up", "--yes", "--stack", "organization/other/prod"]).says("does not belong to this project");
}
