//! The published Automation API libraries, with Plumb linked under the name `pulumi`.
//!
//! Each driver holds its own assertions, and ends by saying that it got through.

use std::os::unix::fs::symlink;

use plumb_testkit::tools;

use super::PETS;
use crate::harness::{App, Lab, PLUMB};

fn linked() -> (App, Lab) {
    let mut app = App::empty();
    symlink(PLUMB, app.root().join("bin/pulumi")).unwrap();
    app.write("local/Pulumi.yaml", PETS);
    let lab = app.install_lab();
    (app, lab)
}

fn drive(app: &App, lab: &Lab, program: &str, arguments: &[&str]) {
    app.spawn(app.command(program, arguments)).wait().succeeded().says("all went well");
    assert_eq!(lab.calls(), ["create web", "delete web"]);
}

#[test]
fn python() {
    let (mut app, lab) = linked();
    app.add_to_path(&tools("python").join("bin"));
    app.write("driver.py", include_str!("driver.py"));
    drive(&app, &lab, "python", &["driver.py"]);
}

#[test]
fn node() {
    let (app, lab) = linked();
    symlink(tools("node").join("node_modules"), app.dir().join("node_modules")).unwrap();
    app.write("driver.js", include_str!("driver.js"));
    drive(&app, &lab, "node", &["driver.js"]);
}

#[test]
#[ignore = "needs Go, which takes minutes to compile the SDK"]
fn go() {
    let (app, lab) = linked();
    app.write("main.go", include_str!("driver.go"));
    app.write("go.mod", "module driver\ngo 1.25\nrequire github.com/pulumi/pulumi/sdk/v3 v3.248.0\n");
    // With the user's own caches and proxy.
    let build = std::process::Command::new("go").args(["build", "-mod=mod"]).current_dir(app.dir()).status();
    assert!(build.unwrap().success());
    drive(&app, &lab, app.dir().join("driver").to_str().unwrap(), &[]);
}
