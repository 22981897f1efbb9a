//! The library, as a program that embeds it uses it.
#![allow(clippy::unwrap_used)]

mod inline;
mod inline_example;
mod side_by_side;

use std::path::Path;

use plumb_workspace::Environment;

/// A home and a local backend under `root`, and nothing of the test's own environment.
fn environment(root: &Path, folder: &str) -> Environment {
    std::fs::create_dir_all(root.join(folder)).unwrap();
    Environment::empty(root.join(folder)).with("HOME", root).with("PATH", "/usr/bin:/bin")
}
