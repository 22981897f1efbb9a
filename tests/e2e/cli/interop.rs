//! Taking turns with Pulumi itself, on one backend and one home folder.

use plumb_testkit::tools;
use serde_json::{Value as Json, json};

use super::lab_app;
use crate::harness::{App, Run};

fn pulumi(app: &App, arguments: &[&str]) -> Run {
    app.spawn(app.command(tools("pulumi").join("bin/pulumi"), arguments)).wait()
}

fn pulumi_json(app: &App, arguments: &[&str]) -> Json {
    serde_json::from_str(&pulumi(app, arguments).succeeded().stdout).unwrap()
}

#[test]
fn each_engine_finds_nothing_to_change_after_the_other() {
    let (app, lab) = lab_app(
        r#"
        password = pulumi.Config().require_secret("password")
        parent = group("outer", Opts(providers=[provider("p", region="east")]))
        a = thing("a", Opts(parent=parent, protect=True), name="a", value=password)
        thing("b", name="b", needs=a.id, extra={"list": [1, 2.5, None, True], "file": pulumi.StringAsset("text")})
        pulumi.export("password", password)
        "#,
    );
    app.ok(&["config", "set", "--secret", "password", "first"]);
    app.up();
    pulumi(&app, &["preview", "--expect-no-changes"]).succeeded();
    pulumi(&app, &["config", "set", "--secret", "password", "second"]).succeeded();
    pulumi(&app, &["up", "--yes", "--skip-preview"]).succeeded();
    app.ok(&["preview", "--expect-no-changes"]);
    assert_eq!(lab.calls(), ["create a", "create b", "update a"]);
    assert_eq!(app.outputs(), json!({"password": "second"}));

    app.ok(&["state", "unprotect", "a"]);
    let kinds =
        |history: Json| history.as_array().unwrap().iter().map(|own| own["kind"].clone()).collect::<Vec<_>>();
    assert_eq!(kinds(pulumi_json(&app, &["stack", "history", "--json"])), ["edit", "update", "update"]);
    pulumi(&app, &["destroy", "--yes", "--skip-preview"]).succeeded();
    assert!(lab.objects().is_empty());
}

#[test]
fn both_read_the_same_config_login_and_selection() {
    let mut app = App::python("python");
    app.unset_env("PULUMI_BACKEND_URL");
    app.ok(&["login", &format!("file://{}/tmp", app.root().display())]);
    pulumi(&app, &["stack", "init", "theirs"]).succeeded();
    assert_eq!(app.ok(&["stack", "--show-name"]).stdout, "theirs\n");
    app.ok(&["stack", "init", "ours"]);
    for (key, value) in [
        ("day", "2024-01-31"),
        ("a.list[0]", "007"),
        ("a.list[1]", "12"),
        ("a.on", "true"),
        ("odd", "a: #b\n"),
    ] {
        app.ok(&["config", "set", "--path", key, value]);
    }
    app.ok(&["config", "set", "--path", "--secret", "a.key", "inner"]);
    for flags in [
        &["config", "--json"][..],
        &["config", "--json", "--show-secrets"],
        &["config", "get", "a", "--json"],
    ] {
        assert_eq!(app.json(flags), pulumi_json(&app, flags), "{flags:?}");
    }
    assert_eq!(app.json(&["whoami", "--json"])["url"], pulumi_json(&app, &["whoami", "--json"])["url"]);
}

#[test]
fn each_engine_respects_the_others_lock() {
    let (app, lab) = lab_app(r#"thing("a", name="a")"#);
    lab.fault("create", "a", "held");
    let ours = app.start(&["up", "--yes", "--skip-preview"]);
    lab.wait_until_stuck();
    assert_ne!(pulumi(&app, &["up", "--yes"]).says("locked").code, Some(0));
    lab.release();
    ours.wait().succeeded();

    std::fs::remove_file(app.root().join("cloud/released")).unwrap();
    lab.fault("delete", "a", "held");
    let theirs =
        app.spawn(app.command(tools("pulumi").join("bin/pulumi"), &["destroy", "--yes", "--skip-preview"]));
    lab.wait_until_stuck();
    app.fails(&["up", "--yes"]).says("locked");
    lab.release();
    theirs.wait().succeeded();
}

#[test]
fn a_secret_id_is_in_no_file_or_output_and_pulumi_keeps_off_until_it_is_put_into_the_clear() {
    const SECRET: &str = "orchid-4417";
    let (app, lab) = lab_app(
        r#"
        a = thing("a", name=pulumi.Config().require_secret("name"))
        thing("b", name="b", needs=a.id)
        pulumi.export("id", a.id)
        "#,
    );
    app.ok(&["config", "set", "--secret", "name", SECRET]);
    let mut shown = app.ok(&["up", "--yes", "--diff", "--event-log", "events.json"]).says("secret-id").text();
    for command in [
        "stack --show-ids",
        "stack output",
        "stack export",
        "stack diff",
        "state get a",
        "state get b",
        "state protect b --yes",
        "state unprotect b --yes",
        "preview --expect-no-changes --json --show-sames --save-plan plan.json",
        "refresh --yes --json",
        "destroy --preview-only --diff",
    ] {
        shown += &app.ok(&command.split(' ').collect::<Vec<_>>()).text();
    }
    assert!(!shown.contains(SECRET), "{shown}");
    let search = app.command("grep", &["-rl", "--exclude-dir=cloud", SECRET, app.root().to_str().unwrap()]);
    assert_eq!(app.spawn(search).wait().stdout, "");
    assert_eq!(app.outputs(), json!({ "id": SECRET }));

    for flags in [&[][..], &["--show-secrets"]] {
        app.feed(&["stack", "import"], &app.ok(&[&["stack", "export"], flags].concat()).stdout).succeeded();
        assert_eq!(app.json(&["state", "get", "a", "--json"])["id"], "[secret]");
        assert_eq!(app.json(&["state", "get", "a", "--json", "--show-secrets"])["id"], SECRET);
    }
    assert_ne!(pulumi(&app, &["refresh", "--yes"]).says("plumb explain secret-id").code, Some(0));
    app.ok(&["config", "set", "plumb:secretIds", "warn"]);
    app.up();
    pulumi(&app, &["preview", "--expect-no-changes"]).succeeded();
    pulumi(&app, &["destroy", "--yes", "--skip-preview"]).succeeded();
    assert_eq!(lab.calls().len(), 4);
    assert!(lab.objects().is_empty());
}
