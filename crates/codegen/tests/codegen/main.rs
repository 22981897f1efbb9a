//! Generated SDKs, under their languages' real compilers and the published `pulumi` packages.

#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod files;
mod go;
mod nodejs;
mod python;
mod rust;
mod schemas;

use std::path::{Path, PathBuf};
use std::process::Command;

use plumb_codegen::{Language, RuntimeCrate, Sdk};
use serde_json::{Value, json};

const AWKWARD: &str = include_str!("../awkward.json");
const LANGUAGES: [Language; 4] = [Language::Go, Language::Rust, Language::Python, Language::Nodejs];

fn generate(schema: &str, language: Language) -> Sdk {
    plumb_codegen::generate(schema, language, RuntimeCrate::Beside).unwrap()
}

fn program(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(path)
}

/// A package too large to be compiled whole: one root module as Terraform providers have, and nested ones.
fn large_schema() -> String {
    let refer =
        |token: &str| json!({ "inputProperties": { "rule": { "$ref": format!("#/types/{token}") } } });
    let mut resources: Value =
        (0..70).map(|index| (format!("large:index:QueueKind{index}"), json!({}))).collect();
    resources["large:index:S3Bucket"] = refer("large:index:IamRule");
    resources["large:apps.example.com/v1:Widget"] = refer("large:meta/v1:Rule");
    resources["large:batch/v1:Job"] = json!({});
    let types =
        json!({ "large:index:IamRule": { "type": "object" }, "large:meta/v1:Rule": { "type": "object" } });
    json!({ "name": "large", "resources": resources, "types": types }).to_string()
}

/// Whether the command succeeded, and all that it wrote.
fn attempt(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let (succeeded, text) = attempt(command);
    assert!(succeeded, "{text}");
    text
}
