//! Flags and variables whose misreading would cost resources.

use super::{CHECKPOINT, PETS, lab_app, names, pets};
use crate::harness::{App, PLUMB};

#[test]
fn a_slip_in_a_flag_or_a_variable_loses_nothing() {
    let mut app = pets();
    app.fails(&["destroy", "--yes", "--stack", ""]);
    app.fails(&["destroy", "--yes", "--yes=false"]).says("--yes");
    app.fails(&["up", "--yes", "--config-file", "dve.yaml", "--config", "a=b"])
        .says("no config file dve.yaml");
    let piped = "cat Pulumi.dev.yaml | \"$0\" destroy --yes --config-file /dev/stdin";
    app.spawn(app.command("sh", &["-c", piped, PLUMB])).wait().says("/dev/stdin is not a regular file");

    app.set_env("PULUMI_OPTION_YES", "1");
    app.set_env("PULUMI_OPTION_REFRESH", "1");
    app.fails(&["destroy", "--yes=false"]).says("--yes");
    app.set_env("PULUMI_OPTION_EXCLUDE", r#"**::cat,"**::key""#);
    let secret = app.outputs()["key"].as_str().unwrap().to_owned();
    let logged = app.ok(&["-v", "destroy"]);
    assert!(logged.stderr.contains("kitten") && !logged.text().contains(&secret), "{logged}");
    assert_eq!(names(&app), ["cat", "key"]);

    app.unset_env("PULUMI_OPTION_EXCLUDE");
    app.write("shared.yaml", &app.read("Pulumi.dev.yaml"));
    app.ok(&["destroy", "--remove", "--config-file", "shared.yaml", "--logtostderr", "-v", "3"]);
    assert!(app.dir().join("shared.yaml").exists());
}

#[test]
fn of_two_names_for_the_stack_neither_is_passed_over() {
    let mut app = pets();
    app.ok(&["stack", "init", "prod"]);
    app.fails(&["stack", "rm", "dev", "--stack", "prod", "--force", "--yes"])
        .says("both `dev` and `--stack prod`");
    app.set_env("PULUMI_STACK", "dev");
    app.ok(&["stack", "rm", "prod", "--yes"]);
    assert_eq!(names(&app), ["cat", "key", "kitten"]);
}

#[test]
fn a_ci_system_labels_its_update_and_styles_its_graph() {
    let mut app = pets();
    app.set_env("PULUMI_CI_BUILD_ID", "41");
    app.set_env("PULUMI_GIT_COMMIT_MESSAGE", "Add a cat\r\n\r\nIt was wanted.");
    app.up();
    let last = &app.json(&["stack", "history", "--json"])[0];
    assert_eq!([&last["message"], &last["environment"]["ci.build.id"]], ["Add a cat", "41"]);
    let styles =
        ["--parent-edge-color", "#AA6639", "--dependency-edge-color", "red", "--dot-fragment", "pad=1"];
    let graph = app.ok(&[&["stack", "graph"], &styles[..]].concat());
    graph.says("edge [color=\"red\"];\npad=1\n").says("color=\"#AA6639\"");
}

#[test]
fn the_state_is_read_and_edited_as_text() {
    let mut app = pets();
    let shown = app.json(&["state", "get", "key", "--output", "json"]);
    assert_eq!(
        [&shown["type"], &shown["outputs"]["result"]],
        [&app.resource("key")["type"], &"[secret]".into()]
    );
    let key = app.outputs()["key"].clone();
    app.set_env("EDITOR", "sed -i.old s/::kitten/::puppy/");
    app.ok(&["state", "edit", "--yes"]);
    assert_eq!(names(&app), ["cat", "key", "puppy"]);
    assert_eq!(app.outputs()["key"], key);
    app.set_env("EDITOR", "sed -i.old s/urn:pulumi:dev/urn:pulumi:prod/");
    app.fails(&["state", "edit", "--yes"]).says("different stack").says("your text is kept");
}

#[test]
fn protection_is_ignored_only_on_request() {
    let app = pets();
    app.ok(&["state", "protect", "key"]);
    app.fails(&["destroy", "--yes"]).says("protected");
    app.fails(&["up", "--yes", "--secrets-provider", "hashivault://key"]).says("another secrets provider");
    let summary = app.ok(&["destroy", "--yes", "--ignore-protect", "--output", "json"]);
    assert!(serde_json::from_str::<serde_json::Value>(&summary.stdout).unwrap().is_object(), "{summary}");
    assert_eq!(names(&app), [""; 0]);
}

#[test]
fn a_preview_lists_its_creates_for_an_import() {
    let (app, _lab) = lab_app(r#"thing("a", name="a")"#);
    app.ok(&["preview", "--import-file", "import.json"]);
    let file: serde_json::Value = serde_json::from_str(&app.read("import.json")).unwrap();
    assert_eq!([&file["resources"][0]["type"], &file["resources"][0]["name"]], ["lab:index:Thing", "a"]);
}

#[test]
fn a_pending_create_is_cleared_on_the_users_word() {
    let (app, lab) = lab_app(r#"thing("a", name="a")"#);
    lab.fault("create", "a", "hang");
    let killed = app.start(&["up", "--yes", "--skip-preview"]);
    lab.wait_until_stuck();
    killed.signal(rustix::process::Signal::KILL);
    killed.wait();
    assert_eq!(app.json(&["recover", "--json"])[0]["name"], "a");
    app.ok(&["refresh", "--yes", "--clear-pending-creates"]);
    assert_eq!(app.json(&["recover", "--json"]), serde_json::json!([]));
}

#[test]
fn a_backend_is_upgraded_from_the_legacy_layout() {
    let mut app = App::empty();
    app.write("Pulumi.yaml", PETS);
    app.set_env("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", "1");
    app.ok(&["stack", "init", "dev"]);
    app.up();
    app.ok(&["state", "upgrade", "--yes"]).says("organization/app/dev");
    assert!(app.read(CHECKPOINT).contains("kitten"));
    app.ok(&["preview", "--expect-no-changes"]);
}
