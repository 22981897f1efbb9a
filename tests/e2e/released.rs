//! Two stacks as the binary of release 0.1.0 left them: one with a saved plan, and one killed in an update.

use std::path::Path;

use crate::harness::App;

fn released(stack: &str) -> App {
    let mut app = App::empty();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/released-0.1.0/.");
    app.spawn(app.command("cp", &["-R", stored.to_str().unwrap(), "."])).wait().succeeded();
    app.set_env("PULUMI_BACKEND_URL", "file://./state");
    app.set_env("PULUMI_CONFIG_PASSPHRASE", "released");
    app.ok(&["stack", "select", stack]);
    app
}

#[test]
fn its_plan_is_carried_out_and_its_secrets_open() {
    let app = released("planned");
    let before = app.json(&["stack", "output", "--json", "--show-secrets"]);
    assert_eq!(before["pet"], "big-giraffe");
    assert_eq!(before["password"].as_str().unwrap().len(), 12);
    app.ok(&["config", "get", "token"]).says("old-token");

    app.ok(&["up", "--yes", "--plan", "plan.json"]).says("1 replaced");
    let after = app.json(&["stack", "output", "--json", "--show-secrets"]);
    assert_eq!(after["password"], before["password"]);
    assert_eq!(app.resource("greeting")["inputs"]["environment"]["PET"], after["pet"]);
}

#[test]
fn its_killed_update_is_finished_with_the_object_that_only_the_journal_knows() {
    let app = released("killed");
    app.ok(&["cancel", "--yes"]);
    app.up();
    assert_eq!(app.outputs()["pet"], "fast-chicken");
    assert_eq!(app.resource("greeting")["inputs"]["environment"]["PET"], "fast-chicken");
    assert!(app.resources().iter().all(|resource| resource["id"] != "selected-maggot"));
    app.ok(&["preview", "--expect-no-changes"]);
}
