//! Whose object it is: after a crash, an import, a takeover from Pulumi, or a change of cluster.

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, pod_of, resource, with, workload};
use super::server::{Fault, Relay, dead_address};
use crate::harness::wait_until;

fn ours() -> Json {
    json!({ "settings": config_map("settings", json!({ "owner": "us" })) })
}

fn make_theirs(kube: &Kube) {
    kube.kubectl(&["delete", "configmap/settings", "--ignore-not-found"]);
    kube.kubectl(&["create", "configmap", "settings", "--from-literal=owner=them"]);
}

/// Kills an `up` whose create has arrived but has not been answered.
fn crash_in_create(kube: &Kube, relay: &Relay) {
    relay.plan().faults.push(("PATCH", "/settings", Fault::Hang));
    let up = kube.declare(ours()).start(&["up", "--yes", "--skip-preview"]);
    wait_until("the object exists", || !kube.get("configmap/settings").is_null());
    up.signal(Signal::KILL);
    up.wait();
}

#[test]
fn after_a_crash_the_next_up_takes_its_own_object_back() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    crash_in_create(&kube, &relay);
    let uid = kube.uid("configmap/settings");
    kube.up();
    assert_eq!(kube.resource("settings")["outputs"]["metadata"]["uid"], uid);
}

#[test]
fn after_a_crash_somebody_elses_object_is_left_alone() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    crash_in_create(&kube, &relay);
    make_theirs(&kube);
    kube.up_fails().says("already exists").says("import");
    kube.destroy();
    assert_eq!(kube.get("configmap/settings")["data"]["owner"], "them");
}

#[test]
fn an_object_that_took_the_name_of_ours_is_neither_changed_nor_deleted() {
    let kube = Kube::new();
    kube.declare(ours()).up();
    make_theirs(&kube);
    kube.declare(json!({ "settings": config_map("settings", json!({ "owner": "still us" })) }));
    kube.up_fails().says("another object than the one in the state");
    kube.destroy().says("left alone");
    assert_eq!(kube.get("configmap/settings")["data"]["owner"], "them");
}

#[test]
fn an_existing_object_is_managed_by_import_or_upsert() {
    let kube = Kube::new();
    kube.kubectl(&["create", "service", "clusterip", "db", "--tcp=80", "--clusterip=None"]);
    let uid = kube.uid("service/db");
    let declare = |app| {
        let service = resource(
            "core/v1:Service",
            json!({ "metadata": { "name": "db" }, "spec": { "selector": { "app": app } } }),
        );
        kube.declare(json!({ "db": with(service, json!({ "import": format!("{}/db", kube.namespace) })) }))
    };
    declare("db").deploy();
    kube.is_settled();
    declare("other").up();
    assert_eq!(
        (kube.uid("service/db"), &kube.get("service/db")["spec"]["selector"]["app"]),
        (uid, &json!("other"))
    );

    make_theirs(&kube);
    kube.set("upsertExistingObjects", "true");
    kube.declare(ours()).up();
    assert_eq!(kube.get("configmap/settings")["data"]["owner"], "us");
}

#[test]
fn an_object_that_a_stack_of_another_backend_has_adopted_is_not_deleted() {
    let (first, second) = (Kube::new(), Kube::new());
    first.declare(ours()).up();
    second.set("namespace", &first.namespace);
    second.declare(ours()).ok(&["up", "--yes", "--adopt", "settings"]);
    first.ok(&["destroy", "--yes", "--refresh"]).says("a resource that has adopted it");
    assert!(first.get("configmap/settings").is_object());
    second.destroy();
    assert!(first.get("configmap/settings").is_null());
}

/// Pulumi's provider is in no package registry, so this makes objects and state as its source says that it does.
#[test]
fn state_in_the_layout_of_pulumis_provider_is_taken_over_with_no_change() {
    let kube = Kube::new();
    let mut web = workload("Deployment", "web", "web");
    pod_of(&mut web)["containers"][0]["resources"] = json!({ "limits": { "cpu": "500m" } });
    let settings = config_map("settings", json!({ "kept": "1", "dropped": "1" }));
    kube.declare(json!({ "web": web, "settings": settings })).up();
    kube.edit_state(|entry| {
        let inputs = entry["outputs"]["__inputs"].clone();
        kube.write("object.json", &inputs.to_string());
        kube.kubectl(&["delete", "--filename=object.json"]);
        let made = kube.kubectl(&[
            "create",
            "--filename=object.json",
            "--field-manager=pulumi-kubernetes",
            "--show-managed-fields",
            "--output=json",
        ]);
        entry["outputs"] = serde_json::from_str(&made).unwrap();
        entry["outputs"]["__fieldManager"] = "pulumi-kubernetes-0badcafe".into();
        (entry["outputs"]["__inputs"], entry["inputs"]) = (inputs.clone(), inputs);
    });
    // Pulumi's provider stores inputs in the server's spelling, and without zeros.
    pod_of(&mut web)["containers"][0]["resources"]["limits"]["cpu"] = "0.5".into();
    pod_of(&mut web)["hostNetwork"] = false.into();
    kube.declare(json!({ "web": web, "settings": settings })).ok(&["up", "--yes", "--expect-no-changes"]);
    kube.is_settled();

    kube.declare(json!({ "web": web, "settings": config_map("settings", json!({ "kept": "2" })) })).deploy();
    assert_eq!(kube.get("configmap/settings")["data"], json!({ "kept": "2" }));
    let outputs = &kube.resource("settings")["outputs"];
    let metadata = json!({ "name": "settings", "namespace": kube.namespace });
    let compared_by_pulumi =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "kept": "2" } });
    assert_eq!(
        (&outputs["__inputs"], &outputs["__fieldManager"]),
        (&compared_by_pulumi, &json!("pulumi-kubernetes-0badcafe"))
    );
}

#[test]
fn another_cluster_stops_every_command_until_the_old_one_is_declared_gone() {
    let mut kube = Kube::new();
    kube.declare(ours()).up();
    kube.kubectl(&["delete", "configmap/settings"]);
    kube.edit_state(|entry| {
        entry["outputs"]["__cluster"] = json!({ "server": dead_address(), "uid": "other" })
    });
    for command in ["up", "refresh", "destroy"] {
        kube.fails(&[command, "--yes", "--skip-preview"]).says("leads to another cluster");
    }
    assert!(kube.resource("settings").is_object() && kube.get("configmap/settings").is_null());
    kube.app.set_env("PULUMI_K8S_DELETE_UNREACHABLE", "true");
    kube.ok(&["up", "--yes", "--skip-preview", "--refresh"]);
    assert_eq!(kube.get("configmap/settings")["data"]["owner"], "us");
}
