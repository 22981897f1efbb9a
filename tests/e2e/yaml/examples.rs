//! The projects under `examples/`, as they are shipped.

use std::os::unix::fs::symlink;

use plumb_testkit::{checkout, tools};

use crate::harness::App;

fn example(name: &str, files: &[&str]) -> App {
    let app = App::empty();
    for file in files.iter().chain(&["Pulumi.yaml"]) {
        std::fs::copy(checkout().join("examples").join(name).join(file), app.dir().join(file)).unwrap();
    }
    app.ok(&["stack", "init", "dev"]);
    app
}

fn deploys_changes_and_goes(app: &App) {
    let first = app.up();
    let outputs = app.outputs();
    let (card, password) = (outputs["card"].as_str().unwrap(), outputs["password"].as_str().unwrap());
    assert_eq!(card, format!("Hello, {}!", app.resource("pet")["id"].as_str().unwrap()));
    assert_eq!((app.read("card.txt").trim_end(), password.len()), (card, 20));
    assert!(!first.text().contains(password));
    assert!(app.resource("password")["outputs"]["result"]["ciphertext"].is_string());

    app.ok(&["refresh", "--yes", "--skip-preview", "--expect-no-changes"]);
    app.ok(&["up", "--yes", "--skip-preview", "--expect-no-changes"]);

    app.ok(&["config", "set", "greeting", "Good day"]);
    app.up();
    assert_eq!(app.read("card.txt").trim_end(), card.replace("Hello", "Good day"));
    assert_eq!(app.outputs()["password"], password);

    app.ok(&["destroy", "--yes"]);
    assert!(app.resources().is_empty() && !app.dir().join("card.txt").exists());
}

#[test]
fn hello() {
    deploys_changes_and_goes(&example("hello", &[]));
}

#[test]
fn python() {
    let app = example("python", &["__main__.py"]);
    symlink(tools("python"), app.dir().join("venv")).unwrap();
    deploys_changes_and_goes(&app);
}

#[test]
fn typescript() {
    let mut app = example("typescript", &["index.ts", "package.json", "tsconfig.json"]);
    symlink(tools("node").join("node_modules"), app.dir().join("node_modules")).unwrap();
    app.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    deploys_changes_and_goes(&app);
}
