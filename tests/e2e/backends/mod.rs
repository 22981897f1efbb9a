//! The binary on shared backends, beside Pulumi itself where Pulumi 3.125 has the backend.

mod identities;
mod service;

use plumb_testkit::tools;
use plumb_teststores::{Fault, Kind, Place};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{App, Lab, Run};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];

/// One machine of a team, with the stack `dev` selected.
fn machine(place: &Place, program: &str) -> (App, Lab) {
    let mut app = App::empty();
    app.set_env("PULUMI_BACKEND_URL", &place.url);
    for (name, value) in &place.variables {
        app.set_env(name, value);
    }
    // Pulumi finds the home folder in the user database, and not by HOME.
    app.set_env("PULUMI_HOME", app.root().join("home/.pulumi"));
    app.add_to_path(&tools("python").join("bin"));
    app.write("Pulumi.yaml", "name: app\nruntime: python\n");
    app.ok(&["stack", "select", "--create", "dev"]);
    let lab = app.install_lab();
    app.lab_program(program);
    (app, lab)
}

fn pulumi(app: &App, arguments: &[&str]) -> Run {
    app.spawn(app.command(tools("pulumi").join("bin/pulumi"), arguments)).wait()
}

#[test]
fn plumb_and_pulumi_take_turns_on_one_stack_in_s3() {
    let place = Place::new(Kind::S3);
    let program = |turn: u32| {
        format!(
            r#"pulumi.export("value", pulumi.Output.secret({turn})); thing("a", name="a", value=pulumi.Output.secret({turn}))"#
        )
    };
    let (app, lab) = machine(&place, &program(1));
    lab.fault("create", "a", "held");
    let ours = app.start(&UP);
    lab.wait_until_stuck();
    pulumi(&app, &UP).says("the stack is currently locked");
    lab.release();
    ours.wait().succeeded();

    app.lab_program(&program(2));
    pulumi(&app, &UP).succeeded();
    app.ok(&["up", "--yes", "--skip-preview", "--expect-no-changes"]);
    assert_eq!(app.outputs(), json!({ "value": 2 }));
    app.lab_program(&program(3));
    app.up();
    pulumi(&app, &["destroy", "--yes", "--skip-preview"]).succeeded();
    assert_eq!(lab.calls(), ["create a", "update a", "update a", "delete a"]);
    assert_eq!(app.json(&["stack", "history", "--json"]).as_array().unwrap().len(), 5);
}

#[test]
fn a_killed_update_in_postgresql_is_finished_by_the_next_and_no_password_is_shown() {
    let place = Place::new(Kind::Postgres);
    let (app, lab) = machine(&place, r#"thing("b", needs=thing("a", name="a").id)"#);
    lab.fault("create", "b", "hang");
    let killed = app.start(&UP);
    lab.wait_until_stuck();
    let refused = app.fails(&UP);
    refused.says("the stack is currently locked");
    killed.signal(Signal::KILL);
    let runs =
        [refused, killed.wait(), app.up(), app.ok(&["whoami", "--verbose"]), app.ok(&["login", &place.url])];
    assert!(runs.iter().all(|run| !run.text().contains("hunter2")));
    assert_eq!(lab.objects().len(), 2);
    app.ok(&["destroy", "--yes", "--skip-preview"]);
    assert!(lab.objects().is_empty());
}

#[test]
fn an_outage_stops_new_steps_and_the_result_in_hand_comes_back() {
    let place = Place::new(Kind::S3);
    let (mut app, lab) = machine(&place, r#"thing("b", name="b", needs=thing("a", name="a").id)"#);
    let proxy = place.proxy.as_ref().unwrap();
    app.set_env("PLUMB_STORE_PATIENCE", "3");
    lab.fault("create", "a", "held");
    let update = app.start(&UP);
    lab.wait_until_stuck();
    proxy.set(Fault::Outage);
    lab.release();
    assert_ne!(update.wait().says("this run's results are kept in").code, Some(0));
    assert_eq!(lab.calls(), ["create a"]);

    proxy.set(Fault::None);
    app.unset_env("PLUMB_STORE_PATIENCE");
    app.up();
    assert_eq!(lab.calls(), ["create b"]);
}
