//! Making, choosing, naming and removing stacks, and choosing a backend.

use serde_json::json;

use super::{bare_project, pets};
use crate::harness::App;

#[test]
fn the_flag_beats_the_variable_which_beats_the_selection() {
    let mut app = bare_project();
    let current = |app: &App, flags: &[&str]| app.ok(&[&["stack", "--show-name"], flags].concat()).stdout;
    app.ok(&["stack", "select", "--create", "prod"]);
    assert_eq!(current(&app, &[]), "prod\n");
    app.ok(&["stack", "unselect"]);
    assert_eq!(app.fails(&["stack"]).says("no stack is selected").code, Some(6));
    app.set_env("PULUMI_STACK", "dev");
    assert_eq!(
        [current(&app, &[]), current(&app, &["-s", "prod", "-Q"])],
        ["dev\n", "organization/app/prod\n"]
    );
    assert_eq!(app.fails(&["stack", "select", "nope"]).says("no stack named 'nope' found").code, Some(6));
    app.fails(&["stack", "init", "dev"]).says("already exists");
}

#[test]
fn a_renamed_stack_keeps_its_objects_config_tags_and_history() {
    let app = pets();
    let outputs = app.outputs();
    app.ok(&["stack", "tag", "set", "team", "web"]);
    app.ok(&["stack", "rename", "staging"]);
    assert!(app.dir().join("Pulumi.staging.yaml").exists() && !app.dir().join("Pulumi.dev.yaml").exists());
    app.ok(&["preview", "--expect-no-changes"]);
    assert_eq!(app.outputs(), outputs);
    let listed = app.json(&["stack", "ls", "--json", "--tag", "team=web"]);
    assert_eq!(
        [&listed[0]["name"], &listed[0]["current"], &listed[1]],
        [&json!("staging"), &json!(true), &json!(null)]
    );
    // A version from before the rename comes back under the present name.
    app.ok(&["state", "delete", "key"]);
    app.ok(&["stack", "restore", "1", "--yes"]);
    app.ok(&["preview", "--expect-no-changes"]);
    app.ok(&["stack", "tag", "rm", "team"]);
    assert_eq!(app.json(&["stack", "tag", "ls", "--json"]), json!({}));
}

#[test]
fn only_an_empty_stack_is_removed_without_force() {
    let app = pets();
    app.fails(&["stack", "rm"]).says("--yes");
    app.fails(&["stack", "rm", "--yes"]).says("still has resources");
    app.ok(&["stack", "rm", "--yes", "--force", "--preserve-config"]);
    let file = app.read("Pulumi.dev.yaml");
    app.ok(&["stack", "init", "dev"]);
    assert_eq!(app.read("Pulumi.dev.yaml"), file);
    app.ok(&["stack", "rm", "dev", "--yes"]);
    assert!(!app.dir().join("Pulumi.dev.yaml").exists());
}

#[test]
fn outputs_are_printed_exactly_and_quoted_for_a_shell() {
    let app = App::new("name: app\nruntime: yaml\noutputs:\n  text: \"it's $(id)\\e[1m\"\n  list: [1, a]\n");
    app.up();
    assert_eq!(app.ok(&["stack", "output", "text"]).stdout, "it's $(id)\u{1b}[1m\n");
    assert!(!app.ok(&["stack", "output"]).stdout.contains('\u{1b}'));
    let script = app.ok(&["stack", "output", "--shell"]).stdout + r#"printf %s "$text$list""#;
    assert_eq!(app.spawn(app.command("sh", &["-c", &script])).wait().stdout, "it's $(id)\u{1b}[1m[1,\"a\"]");
}

#[test]
fn the_variable_beats_the_project_which_beats_the_login() {
    let mut app = App::empty();
    let url = |app: &App| app.json(&["whoami", "--json"])["url"].as_str().unwrap().to_owned();
    let folder = |app: &App, name: &str| format!("file://{}/{name}", app.root().display());
    app.write("Pulumi.yaml", &format!("name: app\nbackend:\n  url: {}\n", folder(&app, "tmp")));
    app.ok(&["login", &folder(&app, "bin")]).says("overrides");
    assert_eq!(url(&app), folder(&app, "backend"));
    app.unset_env("PULUMI_BACKEND_URL");
    assert_eq!(url(&app), folder(&app, "tmp"));
    app.write("Pulumi.yaml", "name: app\n");
    assert_eq!(url(&app), folder(&app, "bin"));
    app.ok(&["logout"]);
    assert_eq!(url(&app), "file://~");
}

#[test]
fn a_sign_of_pulumi_cloud_is_never_answered_with_an_empty_local_state() {
    let mut app = App::empty();
    app.write("Pulumi.yaml", "name: app\n");
    app.unset_env("PULUMI_BACKEND_URL");
    app.set_env("PULUMI_ACCESS_TOKEN", "not-a-real-token");
    let cloud = plumb_teststores::Cloud::start(serde_json::json!({}));
    app.set_env("PULUMI_API", &cloud.url);
    app.fails(&["stack", "select", "--create", "prod"]).says("[401]");
    app.unset_env("PULUMI_ACCESS_TOKEN");
    app.fails(&["stack", "ls"]).says("not logged in");
    app.unset_env("PULUMI_API");
    app.write("../home/.pulumi/credentials.json", &format!(r#"{{"current": "{}"}}"#, cloud.url));
    app.fails(&["stack", "ls"]).says("not logged in");
}
