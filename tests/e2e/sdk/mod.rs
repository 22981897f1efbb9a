//! `plumb new`, `plumb package`, and Rust programs under the real engine.

mod commands;
mod large;
mod rust;
mod templates;
mod twins;

use std::path::{Path, PathBuf};

use plumb_testkit::{checkout, tools};

use crate::harness::App;

/// An empty folder in which Rust and the small Terraform providers work, with no network.
fn workshop() -> App {
    let mut app = App::empty();
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        app.set_env(
            name,
            std::env::var_os(name).map_or(std::env::home_dir().unwrap().join(usual), PathBuf::from),
        );
    }
    // All programs share their dependencies. Each has a name of its own, and so a binary of its own.
    app.set_env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-programs"));
    app.set_env("CARGO_NET_OFFLINE", "true");
    app.set_env("PLUMB_TERRAFORM_MIRROR", tools("terraform").join("plugins"));
    app.set_env("CHECKPOINT_DISABLE", "1");
    app
}

/// Copies one half of an example over the project.
fn copy_example(app: &App, example: &str, language: &str) {
    let folder = checkout().join("examples/rust-and-typescript").join(example).join(language);
    app.spawn(app.command("cp", &["-R", &format!("{}/.", folder.display()), "."])).wait().succeeded();
    std::fs::copy(checkout().join("Cargo.lock"), app.dir().join("Cargo.lock")).unwrap();
}

/// Does what `npm install` would, from a tool set and the project's generated SDKs.
fn link_node_modules(app: &App, set: &str, generated: &[&str]) {
    std::os::unix::fs::symlink(tools(set).join("node_modules"), app.root().join("node_modules")).unwrap();
    let scope = app.dir().join("node_modules/@pulumi");
    std::fs::create_dir_all(&scope).unwrap();
    for name in generated {
        std::os::unix::fs::symlink(app.dir().join("sdks").join(name), scope.join(name)).unwrap();
    }
}

/// Makes a package manager succeed and do nothing, since tests reach no registry.
fn silence(app: &App, tool: &str) {
    std::os::unix::fs::symlink("/bin/true", app.root().join("bin").join(tool)).unwrap();
}
