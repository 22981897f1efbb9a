//! Previews as people read, rely on, watch and share them, through the binary and the Python SDK.

mod read;
mod rely;
mod watch;

use crate::harness::{App, Lab};

fn lab_app(program: &str) -> (App, Lab) {
    let mut app = App::python("python");
    let lab = app.install_lab();
    app.lab_program(program);
    (app, lab)
}

/// A project whose program has been deployed, with no calls left to read.
fn deployed(program: &str) -> (App, Lab) {
    let (app, lab) = lab_app(program);
    app.up();
    lab.calls();
    (app, lab)
}
