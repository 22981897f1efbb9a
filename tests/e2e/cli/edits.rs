//! Changing the state without editing its JSON.

use serde_json::{Value as Json, json};

use super::{CHECKPOINT, PETS, names, pets};
use crate::harness::App;

#[test]
fn each_edit_is_shown_kept_in_the_history_and_can_be_undone() {
    let app = pets();
    insta::assert_snapshot!(format!(
        "{}\n{}",
        app.ok(&["state", "protect", "cat"]),
        app.fails(&["state", "delete", "cat"])
    ));
    app.fails(&["state", "delete", "cat", "--force"]).says("::kitten");
    app.ok(&["state", "delete", &app.urn("cat"), "--force", "--target-dependents"]);
    assert_eq!(names(&app), ["key"]);
    assert_eq!(app.json(&["stack", "history", "--json"])[1]["message"], "state protect cat");

    app.fails(&["stack", "restore", "1"]).says("--yes");
    app.ok(&["stack", "restore", "1", "--yes"]);
    app.ok(&["stack", "diff", "1", "4", "--exit-code"]).says("No differences");
    app.ok(&["preview", "--expect-no-changes"]);
}

#[test]
fn a_rename_follows_the_program_and_a_taint_replaces() {
    let app = pets();
    app.write("Pulumi.yaml", &PETS.replace("cat", "dog"));
    app.ok(&["state", "rename", "cat", "dog"]);
    app.ok(&["state", "taint", "key"]);
    assert_eq!(app.json(&["preview", "--json"])["changeSummary"], json!({"replace": 1, "same": 3}));
    app.ok(&["state", "untaint", "--all"]);
    app.ok(&["preview", "--expect-no-changes"]);
}

#[test]
fn a_diff_ignores_fresh_ciphertexts_and_hides_changed_secrets() {
    let app = pets();
    let old_key = app.outputs()["key"].as_str().unwrap().to_owned();
    app.ok(&["stack", "export", "--file", "before.json"]);
    app.ok(&["stack", "export", "--file", "plain.json", "--show-secrets"]);
    assert_eq!(app.json(&["stack", "diff", "before.json", "plain.json", "--json"]), json!([]));
    app.ok(&["up", "--yes", "--replace", "**::key"]);
    let new_key = app.outputs()["key"].as_str().unwrap().to_owned();
    let shown = app.ok(&["stack", "diff"]).says("outputs.key: [secret] changed").text();
    let shown = shown + &app.fails(&["stack", "diff", "plain.json", "--json", "--exit-code"]).text();
    assert!(!shown.contains(&old_key) && !shown.contains(&new_key));
}

#[test]
fn resources_move_to_a_stack_of_another_project_and_key() {
    let app = pets();
    let key = app.outputs()["key"].clone();
    let only = |names: [&str; 2]| {
        PETS.lines().filter(|line| !names.iter().any(|own| line.contains(own))).collect::<Vec<_>>().join("\n")
    };
    app.write("../vault/Pulumi.yaml", &only(["cat", "kitten"]).replace("name: app", "name: vault"));
    app.ok(&["stack", "init", "prod", "-C", "../vault"]);
    app.fails(&["state", "move", "key", "--dest", "organization/vault/prod"]).says("--yes");
    assert_eq!(names(&app), ["cat", "key", "kitten"]);
    app.ok(&["state", "move", "key", "--dest", "organization/vault/prod", "--yes"]);
    assert_eq!(names(&app), ["cat", "kitten"]);
    app.ok(&["up", "--yes", "--expect-no-changes", "-C", "../vault"]);
    assert_eq!(app.json(&["stack", "output", "key", "--json", "--show-secrets", "-C", "../vault"]), key);
}

#[test]
fn a_contradictory_state_is_refused_until_it_is_repaired() {
    let app = pets();
    let mut export = app.json(&["stack", "export"]);
    export["deployment"]["resources"].as_array_mut().unwrap().reverse();
    app.feed(&["stack", "import"], &export.to_string()).says("not consistent");
    app.ok(&["preview", "--expect-no-changes"]);
    app.feed(&["stack", "import", "--force"], &export.to_string()).succeeded();
    app.fails(&["destroy", "--yes"]).says("plumb state repair");
    app.ok(&["state", "repair", "--yes"]);
    app.ok(&["preview", "--expect-no-changes"]);
}

#[test]
fn an_export_from_pulumi_cloud_is_encrypted_anew() {
    let source = pets();
    let key = source.outputs()["key"].clone();
    let mut export: Json = source.json(&["stack", "export", "--show-secrets"]);
    export["deployment"]["secrets_providers"] = json!({"type": "service", "state": {"owner": "acme"}});

    let app = App::new(PETS);
    app.write("cloud.json", &export.to_string());
    app.ok(&["stack", "import", "--file", "cloud.json"]);
    assert!(!app.read(CHECKPOINT).contains("plaintext"));
    assert_eq!(app.outputs()["key"], key);
    app.ok(&["preview", "--expect-no-changes"]);

    app.ok(&["stack", "init", "prod"]);
    app.fails(&["stack", "import", "--file", "cloud.json"]).says("from a different stack");
}
