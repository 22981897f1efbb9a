//! Passphrases: given, made up, wrong and changed.

use std::os::unix::fs::PermissionsExt;

use super::{CHECKPOINT, PETS, lab_app, names, pets};
use crate::harness::{App, Lab, Running, wait_until};

#[test]
fn with_nothing_chosen_state_is_local_and_the_passphrase_is_made_up() {
    let mut app = App::empty();
    app.unset_env("PULUMI_BACKEND_URL");
    app.unset_env("PULUMI_CONFIG_PASSPHRASE");
    app.write("Pulumi.yaml", PETS);
    let created = app.ok(&["stack", "init", "dev"]);
    let file =
        app.root().join("home/.pulumi/plumb/passphrases").read_dir().unwrap().next().unwrap().unwrap().path();
    created.says(file.to_str().unwrap()).says("file://~");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    app.up();
    let outputs = app.outputs();

    std::fs::rename(file, app.root().join("copy")).unwrap();
    app.fails(&["up", "--yes"]).says("PULUMI_CONFIG_PASSPHRASE_FILE");
    app.set_env("PULUMI_CONFIG_PASSPHRASE_FILE", app.root().join("copy"));
    assert_eq!(app.outputs(), outputs);
}

#[test]
fn a_wrong_passphrase_stops_an_update_before_its_first_change() {
    let mut app = App::new(PETS);
    app.set_env("PULUMI_CONFIG_PASSPHRASE", "wrong");
    insta::assert_snapshot!(app.fails(&["up", "--yes", "--skip-preview"]));
    assert_eq!(names(&app), [""; 0]);
}

#[test]
fn looking_at_a_stack_needs_no_passphrase_and_shows_no_secret() {
    let mut app = pets();
    let key = app.outputs()["key"].as_str().unwrap().to_owned();
    app.unset_env("PULUMI_CONFIG_PASSPHRASE");
    for command in
        ["stack", "stack output", "stack output --shell", "stack export", "stack graph", "stack history"]
    {
        assert!(!app.ok(&command.split(' ').collect::<Vec<_>>()).text().contains(&key), "{command}");
    }
}

#[test]
fn a_change_of_passphrase_that_was_cut_short_can_be_run_again() {
    let mut app = pets();
    app.ok(&["config", "set", "--secret", "token", "kept"]);
    let (outputs, old_file, old_state) = (app.outputs(), app.read("Pulumi.dev.yaml"), app.read(CHECKPOINT));
    let change = |app: &App| {
        app.feed(&["stack", "change-secrets-provider", "passphrase"], "\u{feff}new horse\r\n").succeeded()
    };
    change(&app);
    assert_ne!(app.read(CHECKPOINT), old_state);
    // As if it had ended between its two writes.
    app.write("Pulumi.dev.yaml", &old_file);
    change(&app);

    app.fails(&["stack", "output", "--show-secrets"]).says("incorrect passphrase");
    app.set_env("PULUMI_CONFIG_PASSPHRASE", "new horse");
    assert_eq!((app.outputs(), app.ok(&["config", "get", "token"]).stdout), (outputs, "kept\n".to_owned()));
    app.ok(&["preview", "--expect-no-changes"]);
}

/// Three objects and no secret, so that the state can be read without the key.
const CHAIN: &str = "
    a = thing('a', name='a')
    b = thing('b', Opts(depends_on=[a]), name='b')
    thing('c', Opts(depends_on=[b]), name='c')";

/// The backend's files, each with a checksum.
fn stored(app: &App) -> Vec<String> {
    let list = app.command("find", &["../backend", "-type", "f", "-exec", "cksum", "{}", "+"]);
    let mut files: Vec<_> = app.spawn(list).wait().succeeded().stdout.lines().map(str::to_owned).collect();
    files.sort();
    files
}

/// A refresh of [`CHAIN`] that has found `a` gone, and is reading `b`.
fn refresh_under_way(app: &App, lab: &Lab, flags: &[&str]) -> Running {
    lab.fault("read", "b", "held");
    let running = app.start(&[&["refresh", "--yes", "--parallel", "1"], flags].concat());
    lab.wait_until_stuck();
    running
}

#[test]
fn a_refresh_that_read_ahead_of_a_wrong_passphrase_stops_and_leaves_no_trace() {
    let (mut app, lab) = lab_app(CHAIN);
    app.up();
    lab.lose("a");
    lab.fault("read", "c", "held");
    let (before, pipe) = (stored(&app), app.pipe_passphrase());
    for flags in [&["--skip-preview"][..], &["--skip-preview", "--json"], &[]] {
        let running = refresh_under_way(&app, &lab, flags);
        // Longer than a journal keeps a record in memory.
        std::thread::sleep(std::time::Duration::from_millis(400));
        std::fs::write(&pipe, "wrong horse").unwrap();
        let refused = running.wait();
        assert_eq!((refused.code, refused.stdout.as_str()), (Some(1), ""), "{refused}");
        assert!(refused.stderr.starts_with("error[wrong-passphrase]"), "{refused}");
        assert_eq!(stored(&app), before, "{flags:?}");
    }
    assert_eq!(app.read("../cloud/faults/read-c"), "held");
}

#[test]
fn what_a_refresh_read_ahead_of_its_key_outlasts_a_kill() {
    let (mut app, lab) = lab_app(CHAIN);
    app.up();
    lab.lose("a");
    let pipe = app.pipe_passphrase();
    let running = refresh_under_way(&app, &lab, &["--skip-preview"]);
    std::fs::write(&pipe, "correct horse").unwrap();
    let search = || app.command("grep", &["-r", "remove", "../backend/.pulumi/journals"]);
    wait_until("the journal has the read", || app.spawn(search()).wait().code == Some(0));
    drop(running);
    assert_eq!(names(&app), ["b", "c"]);
}

#[test]
fn a_refresh_that_ends_before_its_key_is_there_waits_for_it() {
    let (mut app, lab) = lab_app(CHAIN);
    app.up();
    lab.lose("a");
    lab.release();
    let pipe = app.pipe_passphrase();
    for (passphrase, code, left) in
        [("wrong horse", 1, &["a", "b", "c"][..]), ("correct horse", 0, &["b", "c"])]
    {
        lab.fault("read", "c", "held");
        let running = app.start(&["refresh", "--yes", "--skip-preview", "--parallel", "1"]);
        lab.wait_until_stuck();
        std::fs::write(&pipe, passphrase).unwrap();
        let ended = running.wait();
        assert_eq!((ended.code, ended.stdout.contains("it is gone")), (Some(code), code == 0), "{ended}");
        assert_eq!(names(&app), left);
    }
}

#[test]
fn under_a_wrong_passphrase_no_program_runs_and_no_object_changes() {
    let (mut app, lab) = lab_app(CHAIN);
    app.up();
    lab.calls();
    app.lab_program("open('ran', 'w')");
    app.set_env("PULUMI_CONFIG_PASSPHRASE", "wrong horse");
    let before = stored(&app);
    for command in [&["up"][..], &["destroy"], &["refresh", "--run-program"]] {
        app.fails(&[command, &["--yes", "--skip-preview"]].concat()).says("incorrect passphrase");
    }
    assert!(!app.dir().join("ran").exists());
    assert_eq!((lab.calls(), stored(&app)), (vec![], before));
}
