//! Passphrases: given, made up, wrong and changed.

use std::os::unix::fs::PermissionsExt;

use super::{CHECKPOINT, PETS, names, pets};
use crate::harness::App;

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
