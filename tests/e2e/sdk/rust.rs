use serde_json::json;

use super::workshop;
use crate::harness::App;

const PROGRAM: &str = include_str!("programs/stories.rs");

fn tell(app: &App, story: &str) {
    app.ok(&["config", "set", "story", story]);
}

fn place_of(code: &str) -> String {
    format!("src/main.rs:{}:", PROGRAM.lines().position(|line| line.contains(code)).unwrap() + 1)
}

#[test]
fn a_rust_program_lives_through_failures_and_changes() {
    let app = workshop();
    app.ok(&["new", "random-rust", "--yes", "--name", "stories"]);
    app.ok(&["package", "add", "command"]).says("use plumb_command as command;");
    app.write("src/main.rs", PROGRAM);
    tell(&app, "first");
    app.ok(&["up", "--yes"]).says("a warning with 100% é");
    outputs_and_options_are_in_the_state(&app);
    failures_have_their_lines_and_delete_nothing(&app);

    let (password, echo) = (app.resource("password"), app.resource("echo"));
    tell(&app, "renamed");
    app.up();
    assert_eq!(app.resource("key")["created"], password["created"]);
    assert_eq!(app.read("farewell.txt"), echo["id"]);

    let shout = app.outputs()["shout"].clone();
    app.ok(&["stack", "init", "other"]);
    tell(&app, "reference");
    app.up();
    assert_eq!(
        (app.outputs(), app.json(&["stack", "output", "--json"])),
        (json!({ "copy": shout }), json!({ "copy": "[secret]" }))
    );
}

fn outputs_and_options_are_in_the_state(app: &App) {
    let (outputs, echo) = (app.json(&["stack", "output", "--json"]), app.resource("echo"));
    assert!(outputs["pet"].as_str().unwrap().starts_with("big-"), "{}", outputs["pet"]);
    assert_eq!((&outputs["shout"], outputs["large"].as_str().unwrap().len()), (&json!("[secret]"), 300_000));
    assert_eq!(app.resource("pet")["parent"], app.urn("pen"));
    assert_eq!(
        (&app.resource("pen")["outputs"]["pet"], &echo["outputs"]["stdout"]),
        (&outputs["pet"], &outputs["pet"])
    );
    assert_eq!(echo["propertyDependencies"]["environment"], json!([app.urn("pet")]));
    assert_eq!(echo["ignoreChanges"], json!(["create"]));
    app.ok(&["preview", "--expect-no-changes"]);
}

fn failures_have_their_lines_and_delete_nothing(app: &App) {
    let urns = || Vec::from_iter(["pen", "pet", "password", "echo"].map(|name| app.urn(name)));
    let (before, outputs) = (urns(), app.outputs());
    for (story, expected) in [("error", "given up"), ("panic", "too late"), ("refused", "exit 7")] {
        tell(app, story);
        let run = app.run(&["up", "--yes", "--skip-preview"]);
        assert_eq!(run.code, Some(1), "{run}");
        run.says(expected).says(&place_of(expected));
        assert_eq!(run.stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{run}");
    }
    tell(app, "exit");
    app.fails(&["up", "--yes", "--skip-preview"]).says("exited before its end");
    app.write("src/main.rs", "fn main() { nothing }");
    app.fails(&["up", "--yes", "--skip-preview"]).says("cannot find value `nothing`");
    app.write("src/main.rs", PROGRAM);
    assert_eq!((urns(), app.outputs()), (before, outputs));
}
