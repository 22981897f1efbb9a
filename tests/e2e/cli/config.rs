//! `config` and its subcommands.

use serde_json::json;

use super::bare_project;
use crate::harness::App;

#[test]
fn values_of_every_kind_are_set_listed_and_removed() {
    let app = bare_project();
    let salt = app.read("Pulumi.dev.yaml");
    app.write("Pulumi.dev.yaml", &format!("{salt}config:\n  # How big.\n  app:size: small # for now\n"));
    app.ok(&["config", "set", "size", "large"]);
    app.ok(&["config", "set", "offset", "-5", "--type", "int"]);
    app.ok(&[
        "config",
        "set-all",
        "--path",
        "--plaintext",
        "ports[0]=80",
        "--plaintext",
        r#"aws:tags["a=b"]=c=d"#,
    ]);
    app.feed(&["config", "set", "motd"], "two\nlines\r\n").succeeded();
    app.ok(&["config", "set", "gone", "--", "--soon"]);
    app.ok(&["config", "rm", "gone"]);
    insta::assert_snapshot!(format!(
        "{}\n{}",
        app.read("Pulumi.dev.yaml").replace(&salt, ""),
        app.ok(&["config"])
    ));
    assert_eq!(app.ok(&["config", "get", "--path", "ports[0]"]).stdout, "80\n");
    app.ok(&["config", "rm-all", "size", "offset", "motd", "aws:tags"]);
    let ports = json!({"app:ports": {"value": "[80]", "objectValue": [80], "secret": false}});
    assert_eq!(app.json(&["config", "--json"]), ports);
    app.fails(&["config", "get", "size"]).says("'app:size' not found");
}

#[test]
fn a_secret_is_shown_only_on_request_and_copied_under_the_other_stacks_key() {
    let app = bare_project();
    app.ok(&["config", "set", "--path", "--secret", "db.password", "hunter2-plain"]);
    app.ok(&["stack", "init", "prod", "--copy-config-from", "dev", "--no-select"]);
    app.ok(&["config", "cp", "--path", "db.password", "--dest", "prod"]);
    let visible =
        [app.ok(&["config"]).text(), app.ok(&["config", "--json"]).text(), app.read("Pulumi.prod.yaml")];
    assert!(!visible.concat().contains("hunter2"));
    assert_eq!(
        app.ok(&["config", "get", "db", "--stack", "prod"]).stdout,
        "{\"password\":\"hunter2-plain\"}\n"
    );
}

#[test]
fn what_looks_like_a_credential_is_not_stored_in_the_clear_by_accident() {
    let app = bare_project();
    app.fails(&["config", "set", "apiToken", "x7Kq9ZpL2mVb8RtY4w"]).says("--secret");
    app.ok(&["config", "set", "apiToken", "x7Kq9ZpL2mVb8RtY4w", "--plaintext"]);
    app.ok(&["config", "set", "secretName", "Prod-Database-Password-2024"]);
}

#[test]
fn the_project_gives_defaults_and_demands_the_rest() {
    let app = App::new(
        "name: app\nruntime: yaml\nstackConfigDir: stacks\nconfig:\n  size: {type: integer, default: 2}\n  \
         zone: {type: string}\noutputs:\n  place: ${zone}/${size}\n",
    );
    insta::assert_snapshot!(app.fails(&["up", "--yes"]));
    app.ok(&["up", "--yes", "--config", "zone=east"]);
    assert_eq!(app.outputs(), json!({"place": "east/2"}));
    assert!(app.read("stacks/Pulumi.dev.yaml").contains("app:zone: east"));
}

#[test]
fn a_lost_config_file_comes_back_from_the_history() {
    let app = bare_project();
    app.ok(&["config", "set-all", "--json", r#"{"token": {"value": "kept", "secret": true}}"#]);
    app.up();
    std::fs::remove_file(app.dir().join("Pulumi.dev.yaml")).unwrap();
    app.ok(&["config", "refresh"]);
    assert_eq!(app.json(&["config", "get", "token", "--json"]), json!({"value": "kept", "secret": true}));
}
