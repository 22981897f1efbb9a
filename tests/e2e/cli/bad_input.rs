//! Each fault gives one error, with its cause and the next step, and loses nothing.

use std::process::Stdio;

use super::{CHECKPOINT, PETS, bare_project, lab_app, names, pets};
use crate::harness::{App, PLUMB, Run};

#[track_caller]
fn one_error(run: Run, cause: &str) {
    run.says(cause).says("help:");
    assert_eq!(run.text().matches("error[").count(), 1, "{run}");
}

#[test]
fn broken_project_and_config_files_are_shown_at_their_line() {
    let app = bare_project();
    app.write("Pulumi.dev.yaml", "config:\n  app:size: 1\n  app:size: 2\n");
    let duplicate = app.fails(&["config", "set", "size", "3"]);
    app.write("Pulumi.dev.yaml", "environment:\n  - shared/aws\n");
    let environment = app.fails(&["destroy", "--yes"]);
    app.write("Pulumi.yaml", "name: app\nruntime:\n  name: python\n options: {}\n");
    insta::assert_snapshot!(format!("{duplicate}\n{environment}\n{}", app.fails(&["up", "--yes"])));
    app.ok(&["version"]);
    one_error(app.fails(&["up", "--yes", "--cwd", "../tmp"]), "no Pulumi.yaml");
}

#[test]
fn a_damaged_or_newer_checkpoint_is_left_alone_and_the_history_brings_it_back() {
    let app = pets();
    let intact = app.read(CHECKPOINT);
    for (text, cause) in
        [(r#"{"version": 99, "checkpoint": {}}"#, "version 99"), (&intact[..intact.len() / 2], "dev.json")]
    {
        app.write(CHECKPOINT, text);
        one_error(app.fails(&["up", "--yes"]), cause);
        assert_eq!(app.read(CHECKPOINT), text);
    }
    app.ok(&["stack", "ls"]).says("dev*");
    app.ok(&["stack", "restore", "1", "--yes"]);
    assert_eq!(names(&app), ["cat", "key", "kitten"]);
}

#[test]
fn a_name_never_leads_out_of_the_state_folder() {
    let app = bare_project();
    for name in ["../up", "organization/../x", "/tmp/x", "..", "a b"] {
        one_error(app.fails(&["stack", "init", name]), "name");
        one_error(app.fails(&["stack", "rename", name]), "name");
    }
    assert_eq!(app.dir().read_dir().unwrap().count(), 2);
}

#[test]
fn a_missing_runtime_sdk_or_plugin_is_named() {
    let app = App::new("name: app\nruntime: cobol\n");
    one_error(app.fails(&["up", "--yes"]), "cobol");
    app.write("Pulumi.yaml", "name: app\nruntime: nodejs\n");
    app.write("index.js", "");
    one_error(app.fails(&["up", "--yes"]), "@pulumi/pulumi");
    app.write("Pulumi.yaml", "name: app\nruntime: yaml\nresources:\n  a: {type: 'absent:index:Thing'}\n");
    one_error(app.fails(&["up", "--yes"]), "plumb plugin install");
}

#[test]
fn a_duplicate_urn_stops_the_preview() {
    let (app, lab) = lab_app(r#"thing("a"); thing("a")"#);
    one_error(app.fails(&["up", "--yes"]), "::a");
    assert_eq!(lab.calls(), [""; 0]);
}

#[test]
fn what_only_pulumi_has_is_refused_by_name() {
    let app = App::new(PETS);
    one_error(app.fails(&["up", "--yes", "--remote"]), "`--remote`");
    one_error(app.fails(&["config", "env", "add", "shared"]), "no environment `shared`");
    one_error(app.fails(&["logs", "--follow"]), "`logs`");
    assert_eq!(app.fails(&["up", "--yess"]).says("--yes").code, Some(2));
}

#[test]
fn a_reader_that_leaves_does_not_disturb_an_update() {
    let app = App::new(PETS);
    for arguments in [&["up", "--yes"][..], &["stack", "export"], &["completions", "bash"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            app.command(PLUMB, arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert_eq!(status.unwrap().code(), Some(0), "{arguments:?}");
    }
    assert_eq!(names(&app), ["cat", "key", "kitten"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_export_to_a_full_disk_fails() {
    let app = bare_project();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output =
        app.command(PLUMB, &["stack", "export"]).stdout(full).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("free some disk space"));
}
