//! Waits, and what is said while they last.

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, pod_of, resource, with, workload};
use crate::harness::wait_until;

fn job(image: &str) -> Json {
    let pod = json!({ "restartPolicy": "Never", "containers": [{ "name": "job", "image": image }] });
    let metadata = json!({ "name": "job", "annotations": { "pulumi.com/replaceUnready": "true" } });
    resource(
        "batch/v1:Job",
        json!({ "metadata": metadata, "spec": { "backoffLimit": 0, "template": { "spec": pod } } }),
    )
}

#[test]
fn a_wait_says_why_and_what_timed_out_is_finished_by_the_next_up() {
    let kube = Kube::new();
    let declare = |[crash, pull, node, class]: [&str; 4], limit: &str| {
        let mut picky = workload("Deployment", "picky", "web");
        pod_of(&mut picky)["nodeSelector"] = json!({ "kubernetes.io/os": node });
        let spec = json!({ "ingressClassName": class, "defaultBackend": { "service": { "name": "web", "port": { "number": 80 } } } });
        let ingress = resource("networking.k8s.io/v1:Ingress", json!({ "spec": spec }));
        let all = [
            ("crash", workload("Deployment", "crash", crash)),
            ("pull", workload("DaemonSet", "pull", pull)),
            ("picky", picky),
            ("ingress", ingress),
        ];
        let limited = all.map(|(name, it)| {
            (name.to_owned(), with(it, json!({ "customTimeouts": { "create": limit, "update": limit } })))
        });
        kube.declare(Json::Object(limited.into_iter().collect()))
    };
    let broken = ["crashloop", "missing", "plan9", "nobody"];
    declare(broken, "1s")
        .fails(&["up", "--yes", "--skip-preview", "--continue-on-error"])
        .says("was not ready after 1 s");
    let uid = kube.uid("deployment/crash");
    wait_until("the pods have met their fates", || {
        let pods = kube.get("pods").to_string();
        ["CrashLoopBackOff", "ImagePullBackOff", "Unschedulable"].iter().all(|fate| pods.contains(fate))
    });
    kube.ok(&["refresh", "--yes", "--skip-preview"]);
    (kube.fails(&["up", "--yes", "--skip-preview", "--continue-on-error"]))
        .says("CrashLoopBackOff: exit code 1, Error: fatal: lab container was told to crash")
        .says(r#"ImagePullBackOff: Back-off pulling image "missing""#)
        .says("cannot be scheduled")
        .says("the Ingress has no address");

    declare(["web", "web", "linux", "lab"], "5m").up();
    assert_eq!(kube.uid("deployment/crash"), uid);
    kube.is_settled();
    kube.destroy();
    assert_eq!(kube.get("deployments,daemonsets,ingresses,pods")["items"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn nothing_waits_for_what_comes_after_it() {
    let kube = Kube::new();
    let class = json!({ "provisioner": "lab.test/none", "volumeBindingMode": "WaitForFirstConsumer" });
    let claim = json!({ "accessModes": ["ReadWriteOnce"], "storageClassName": "${class.metadata.name}", "resources": { "requests": { "storage": "1Gi" } } });
    let service = json!({ "type": "LoadBalancer", "selector": { "app": "db" }, "ports": [{ "port": 80 }] });
    kube.declare(json!({
        "class": resource("storage.k8s.io/v1:StorageClass", class),
        "claim": resource("core/v1:PersistentVolumeClaim", json!({ "spec": claim })),
        "service": resource("core/v1:Service", json!({ "spec": service })),
        "db": with(workload("StatefulSet", "db", "db"), json!({ "dependsOn": ["${claim}", "${service}"] })),
    }));
    kube.deploy();
    assert_eq!(kube.resource("db")["outputs"]["status"]["readyReplicas"], 1);
    assert_eq!(
        kube.resource("service")["outputs"]["status"]["loadBalancer"]["ingress"][0]["ip"],
        "127.97.0.1"
    );
}

#[test]
fn a_failed_job_ends_the_wait_and_can_be_run_again() {
    let kube = Kube::new();
    kube.declare(json!({ "job": job("crashloop") }))
        .up_fails()
        .says("BackoffLimitExceeded")
        .says("told to crash");
    assert_eq!(kube.json(&["preview", "--json"])["changeSummary"]["replace"], 1);
    kube.declare(json!({ "job": job("works") })).up();
    kube.is_settled();
}

#[test]
fn an_interrupt_ends_the_wait_and_keeps_the_object() {
    let kube = Kube::new();
    let up = kube.declare(json!({ "web": workload("Deployment", "web", "unready") })).start(&[
        "up",
        "--yes",
        "--skip-preview",
    ]);
    wait_until("the object exists", || !kube.get("deployment/web").is_null());
    up.signal(Signal::INT);
    up.wait().says("interrupted");
    assert_eq!(kube.resource("web")["outputs"]["metadata"]["uid"], kube.uid("deployment/web"));
}

#[test]
fn a_delete_that_hangs_names_the_finalizer() {
    let kube = Kube::new();
    let mut held = with(config_map("held", json!({})), json!({ "customTimeouts": { "delete": "1s" } }));
    held["properties"]["metadata"]["finalizers"] = json!(["lab.test/hold"]);
    kube.declare(json!({ "held": held })).up();
    kube.fails(&["destroy", "--yes", "--skip-preview"]).says("the finalizer `lab.test/hold` holds it");
    kube.kubectl(&["patch", "configmap/held", "-p", r#"{"metadata":{"finalizers":null}}"#]);
    kube.destroy();
}
