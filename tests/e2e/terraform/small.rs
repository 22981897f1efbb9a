//! Small providers, in YAML programs.

use std::process::Command;

use plumb_testkit::checkout;

use super::Project;
use crate::harness::App;

const PROGRAM: &str = "
    resources:
      pet: { type: random:Pet, properties: { length: 2 } }
      password: { type: random:Password, properties: { length: 24 } }
      note:
        type: local:File
        properties: { filename: note.txt, content: 'Dear ${pet.id}' }
    outputs:
      pet: ${pet.id}
      password: ${password.result}";

fn project() -> Project {
    let project = Project::new("terraform", &["random", "local"]);
    project.program(PROGRAM);
    project
}

#[test]
fn a_stack_goes_through_its_whole_life() {
    let project = project();
    let (app, note) = (&project.app, project.app.dir().join("note.txt"));
    let created = project.apply(&["up"]);
    let outputs = app.outputs();
    let (pet, password) = (outputs["pet"].as_str().unwrap(), outputs["password"].as_str().unwrap());
    assert_eq!(app.read("note.txt"), format!("Dear {pet}"));
    assert!(
        !created.text().contains(password)
            && app.resource("password")["outputs"]["result"]["ciphertext"].is_string()
    );
    project.assert_settled();

    std::fs::remove_file(&note).unwrap();
    project.apply(&["up", "--refresh"]);
    assert!(note.exists());

    // Created first, the new file would be deleted with the old one.
    project.program(&PROGRAM.replace("Dear", "Hello"));
    project.apply(&["up"]);
    assert_eq!(app.read("note.txt"), format!("Hello {pet}"));

    // The two files have one id, which is the hash of their content.
    project.program(&PROGRAM.replace("Dear", "Hello").replace("note.txt", "moved.txt"));
    project.apply(&["up"]);
    assert_eq!((note.exists(), app.read("moved.txt")), (false, format!("Hello {pet}")));

    project.apply(&["destroy"]);
    assert!(!app.dir().join("moved.txt").exists());
}

#[test]
fn a_mistake_is_shown_at_the_property_that_has_it() {
    let project = project();
    project.program(&PROGRAM.replace("length: 2 }", "lenght: 2 }"));
    project.app.fails(&["preview"]).says("lenght").says("`length`");
    project.program(&PROGRAM.replace("length: 24", "length: 24, minUpper: many"));
    project.app.fails(&["preview"]).says("`minUpper` must be a finite number").says("Pulumi.yaml:8");
}

#[test]
fn an_object_whose_provider_crashed_is_adopted_by_its_generated_name() {
    let app = App::new(
        "name: app
runtime: yaml
packages:
  lab: { source: terraform-provider, parameters: [./terraform-provider-lab] }
config:
  lab:dir: { value: things }
resources:
  thing: { type: lab:Thing, properties: { fault: crash } }",
    );
    let mut go = Command::new("go");
    go.args(["build", "-buildvcs=false", "-o"]).arg(app.dir().join("terraform-provider-lab"));
    assert!(go.current_dir(checkout().join("crates/terraform/tests/lab")).status().unwrap().success());
    let things = app.dir().join("things");
    std::fs::create_dir(&things).unwrap();
    let names = || things.read_dir().unwrap().map(|file| file.unwrap().file_name()).collect::<Vec<_>>();

    app.fails(&["up", "--yes", "--skip-preview"]).says("panic: the lab is on fire");
    let orphans = names();
    app.up();
    assert_eq!(orphans, [app.resource("thing")["id"].as_str().unwrap()]);
    assert_eq!(names(), orphans);
    app.ok(&["destroy", "--yes"]);
    assert!(names().is_empty());
}
