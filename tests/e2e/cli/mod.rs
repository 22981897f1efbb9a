//! The commands, with Python and Node programs.

mod automation;
mod bad_input;
mod config;
mod deployments;
mod edits;
mod existing;
mod flags;
mod import;
mod interop;
mod learning;
mod plugins;
mod policies;
mod programs;
mod secrets;
mod signals;
mod stacks;
mod starting;

use crate::harness::{App, Lab};

/// A Python project with the provider of the pretend cloud.
fn lab_app(program: &str) -> (App, Lab) {
    let mut app = App::python("python");
    let lab = app.install_lab();
    app.lab_program(program);
    (app, lab)
}

const PETS: &str = r#"name: app
runtime: yaml
resources:
  cat: {type: "random:RandomPet"}
  kitten: {type: "random:RandomPet", properties: {prefix: "${cat.id}"}}
  key: {type: "random:RandomPassword", properties: {length: 20}}
outputs:
  name: ${cat.id}
  key: ${key.result}
"#;

/// A deployed stack that starts no other process: a resource, one that depends on it, and a secret.
fn pets() -> App {
    let app = App::new(PETS);
    app.up();
    app
}

fn bare_project() -> App {
    App::new("name: app\nruntime: yaml\n")
}

/// The names of the state's entries, without the root and the providers.
fn names(app: &App) -> Vec<String> {
    let urns =
        app.resources().into_iter().filter(|own| !own["type"].as_str().unwrap().starts_with("pulumi:"));
    let mut names: Vec<_> =
        urns.map(|own| own["urn"].as_str().unwrap().rsplit("::").next().unwrap().to_owned()).collect();
    names.sort();
    names
}

const CHECKPOINT: &str = "../backend/.pulumi/stacks/app/dev.json";
