//! Each example is deployed from Rust. Its TypeScript twin must then find nothing to change.

use serde_json::json;

use super::{copy_example, link_node_modules, silence, workshop};
use crate::harness::App;
use crate::kubernetes::fixture::{Kube, kubeconfig};

pub fn start_in_rust(app: &App, example: &str) {
    copy_example(app, example, "rust");
    app.ok(&["install"]);
    app.ok(&["stack", "init", "dev"]);
}

pub fn switch_to_typescript(app: &App, example: &str, set: &str, generated: &[&str]) {
    copy_example(app, example, "typescript");
    silence(app, "npm");
    app.ok(&["install"]);
    link_node_modules(app, set, generated);
}

#[test]
fn certificates_come_from_a_terraform_provider() {
    let app = workshop();
    start_in_rust(&app, "certificates");
    app.ok(&["up", "--yes"]);
    let outputs = app.json(&["stack", "output", "--json"]);
    assert!(
        outputs["chains"]["api"].as_str().unwrap().matches("BEGIN CERTIFICATE").count() == 2,
        "{outputs}"
    );
    assert_eq!(outputs["keys"], json!({ "api": "[secret]", "web": "[secret]" }));

    switch_to_typescript(&app, "certificates", "node", &["tls"]);
    app.ok(&["preview", "--expect-no-changes"]);
    app.ok(&["config", "set", "--path", "hosts[0]", "mail"]);
    app.up();
    assert!(app.resource("mail")["urn"].is_string() && app.outputs()["chains"]["mail"].is_string());
}

#[test]
fn the_guestbook_runs_on_kubernetes() {
    let mut app = workshop();
    app.set_env("KUBECONFIG", kubeconfig());
    start_in_rust(&app, "guestbook");
    let kube = Kube::around(app);
    kube.ok(&["config", "set", "--secret", "password", "hunter2"]);
    kube.up();
    assert_eq!(kube.get("deployments")["items"].as_array().unwrap().len(), 2);
    assert!(!kube.ok(&["stack", "export"]).stdout.contains("hunter2"));

    switch_to_typescript(&kube, "guestbook", "kubernetes-sdk", &[]);
    kube.ok(&["preview", "--expect-no-changes"]);
}
