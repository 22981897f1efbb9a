//! The SDKs of the largest real providers, whole, under each language's compiler.

use plumb_testkit::tools;

use super::workshop;
use crate::harness::App;
use crate::kubernetes::fixture::kubeconfig;

fn generated(package: &str, language: &str) -> App {
    let mut app = workshop();
    let address = format!("registry.terraform.io/hashicorp/{package}");
    let source: &[&str] = if package == "kubernetes" {
        app.set_env("KUBECONFIG", kubeconfig());
        &["kubernetes"]
    } else {
        app.set_env("PLUMB_TERRAFORM_MIRROR", tools(&format!("terraform-{package}")).join("plugins"));
        &["terraform-provider", &address]
    };
    app.ok(&[&["package", "gen-sdk", "--language", language, "--out", "."], source].concat());
    app
}

/// These take longer than the harness waits.
fn check(app: &App, folder: &str, program: impl AsRef<std::path::Path>, arguments: &[&str]) {
    assert!(app.command(program, arguments).current_dir(app.dir().join(folder)).status().unwrap().success());
}

fn rust(package: &str) {
    let app = generated(package, "rust");
    std::fs::copy(plumb_testkit::checkout().join("Cargo.lock"), app.dir().join("rust/Cargo.lock")).unwrap();
    check(
        &app,
        "rust",
        "cargo",
        &["check", "--quiet", "--features=full", "--jobs=1", "--config=build.incremental=false"],
    );
}

fn python(package: &str) {
    let arguments = ["--strict", "--cache-dir=/dev/null", &format!("pulumi_{package}")];
    check(&generated(package, "python"), "python", tools("lint").join("bin/mypy"), &arguments);
}

fn nodejs(package: &str) {
    let app = generated(package, "nodejs");
    super::link_node_modules(&app, "node", &[]);
    check(&app, "nodejs", tools("node").join("node_modules/.bin/tsc"), &[]);
    check(&app, "nodejs", "node", &["index.js"]);
}

macro_rules! packages {
    ($($package:ident)+) => {$(
        mod $package {
            packages!(@tests $package: rust python nodejs);
        }
    )+};
    (@tests $package:ident: $($language:ident)+) => {$(
        #[test]
        #[ignore = "takes minutes and gigabytes: run scripts/sdk-stories"]
        fn $language() {
            super::$language(stringify!($package));
        }
    )+};
}

packages!(kubernetes aws azurerm google);
