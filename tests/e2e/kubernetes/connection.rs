//! Retries, watches and credentials.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, resource, with};
use super::server::{Fault, Relay, kubeconfig_for};
use crate::harness::wait_until;

/// A ConfigMap that is ready once [`release`] has labelled it.
fn gate(name: &str) -> Json {
    let mut gate = config_map(name, json!({}));
    gate["properties"]["metadata"]["annotations"] =
        json!({ "pulumi.com/waitFor": "jsonpath={.metadata.labels.open}=yes" });
    gate
}

fn release(kube: &Kube) {
    kube.kubectl(&["label", "configmaps", "--all", "open=yes"]);
}

#[test]
fn throttling_and_lost_answers_are_retried_but_a_refusal_is_not() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    relay.plan().faults = [Fault::Status(429), Fault::Status(503), Fault::LoseAnswer]
        .map(|fault| ("PATCH", "/lucky", fault))
        .into();
    kube.declare(json!({ "lucky": config_map("lucky", json!({})) })).up();
    assert_eq!(relay.count(&["PATCH", "/lucky"]), 4);
    assert_eq!(kube.resource("lucky")["outputs"]["metadata"]["uid"], kube.uid("configmap/lucky"));

    let stray =
        resource("core/v1:ConfigMap", json!({ "metadata": { "name": "stray" }, "dta": { "a": "b" } }));
    kube.declare(json!({ "stray": stray })).up_fails().says("did you mean `data`");
    assert_eq!(relay.count(&["PATCH", "/stray"]), 1);
}

#[test]
fn a_name_that_comes_free_just_after_a_conflict_is_taken() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    relay.plan().faults = [("PATCH", "/heir", Fault::Status(409))].into();
    kube.declare(json!({ "heir": config_map("heir", json!({})) })).up();
    assert_eq!(relay.count(&["PATCH", "/heir"]), 2);
    assert_eq!(kube.resource("heir")["outputs"]["metadata"]["uid"], kube.uid("configmap/heir"));
}

#[test]
fn an_upsert_waits_for_an_object_that_is_being_deleted() {
    let mut kube = Kube::new();
    let finalize = |kube: &Kube, finalizers: Json| {
        let patch = json!({ "metadata": { "finalizers": finalizers } });
        kube.kubectl(&["patch", "configmap/heir", "-p", &patch.to_string()]);
    };
    kube.kubectl(&["create", "configmap", "heir"]);
    finalize(&kube, json!(["lab.test/hold"]));
    kube.kubectl(&["delete", "configmap/heir", "--wait=false"]);
    let leaving = kube.uid("configmap/heir");
    let relay = Relay::before(&mut kube);
    kube.set("upsertExistingObjects", "true");
    kube.declare(json!({ "heir": config_map("heir", json!({})) }));
    let up = kube.start(&["up", "--yes", "--skip-preview"]);
    wait_until("it has looked twice", || relay.count(&["GET", "/heir"]) > 1);
    finalize(&kube, Json::Null);
    up.wait().succeeded();
    assert_ne!(kube.uid("configmap/heir"), leaving);
    assert_eq!(kube.resource("heir")["outputs"]["metadata"]["uid"], kube.uid("configmap/heir"));
}

#[test]
fn many_waits_share_one_watch_which_survives_a_lost_connection() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    kube.declare(Json::Object(
        (0..20).map(|index| (format!("g{index}"), gate(&format!("g{index}")))).collect(),
    ));
    let up = kube.start(&["up", "--yes", "--skip-preview", "--parallel=20"]);
    let watches = || relay.count(&["/configmaps?", "watch=true"]);
    wait_until("all are waited for", || {
        kube.get("configmaps").to_string().matches("waitFor").count() == 20 && watches() > 0
    });
    let before = watches();
    relay.drop_connections();
    wait_until("the watch is back", || watches() > before);
    release(&kube);
    up.wait().succeeded();
    assert!(watches() < 10, "{} watches", watches());
}

#[test]
fn a_wait_works_without_the_right_to_watch() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    relay.plan().faults.push(("GET", "/configmaps", Fault::Status(403)));
    let up = kube.declare(json!({ "gate": gate("gate") })).start(&["up", "--yes", "--skip-preview"]);
    wait_until("the object is read by itself", || relay.count(&["GET", "/configmaps/gate"]) > 0);
    release(&kube);
    up.wait().succeeded();
    assert_eq!(relay.count(&["/configmaps?", "watch=true"]), 0);
}

#[test]
fn a_credential_that_expires_in_the_middle_of_a_run_is_renewed() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    let version = "client.authentication.k8s.io/v1";
    let exec = json!({ "apiVersion": version, "command": "cat", "args": [kube.dir().join("credential")], "interactiveMode": "Never" });
    relay.log_in(&mut kube, json!({ "exec": exec }));
    let issue = |token| {
        kube.write(
            "credential",
            &json!({ "apiVersion": version, "kind": "ExecCredential", "status": { "token": token } })
                .to_string(),
        );
        relay.plan().token = Some(token);
    };
    issue("first");
    kube.declare(json!({ "gate": gate("gate"), "later": with(config_map("later", json!({})), json!({ "dependsOn": ["${gate}"] })) }));
    let up = kube.start(&["up", "--yes", "--skip-preview"]);
    wait_until("the run is under way", || relay.count(&["watch=true"]) > 0);
    issue("second");
    release(&kube);
    up.wait().succeeded();
    assert!(kube.get("configmap/later").is_object());
}

#[test]
fn a_cluster_that_does_not_answer_is_one_error_and_forgets_nothing() {
    let mut kube = Kube::new();
    kube.declare(json!({ "a": config_map("a", json!({})), "b": config_map("b", json!({})) })).up();
    let silent = super::server::serve(|_, _| Ok(()));
    kube.write("../silent", &kubeconfig_for(&format!("http://{silent}"), json!({})));
    kube.app.set_env("KUBECONFIG", kube.root().join("silent"));
    let run = kube.fails(&["refresh", "--yes", "--skip-preview"]);
    assert_eq!(run.text().matches("cannot reach the cluster").count(), 1, "{run}");
    kube.app.set_env("PULUMI_K8S_SKIP_UPDATE_UNREACHABLE", "true");
    kube.is_settled();
    assert!(kube.resource("a").is_object());
}
