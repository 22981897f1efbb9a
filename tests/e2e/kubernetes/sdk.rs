//! Programs on the published Node SDK.

use serde_json::json;

use super::fixture::Kube;
use super::helm::write_chart;
use super::manifests::manifest;
use crate::harness::{App, unindent};

fn program(source: &str) -> Kube {
    let kube = Kube::around(App::node("kubernetes-sdk", "index.js"));
    let prelude = r#"const pulumi = require("@pulumi/pulumi"), k8s = require("@pulumi/kubernetes");
        const namespace = new pulumi.Config("kubernetes").require("namespace");"#;
    kube.write("index.js", &format!("{prelude}\n{}", unindent(source)));
    kube
}

#[test]
fn every_way_to_declare_objects_works_without_a_plugin() {
    let kube = program(
        r#"
        new k8s.yaml.ConfigFile("file", { file: "base/map.yaml" });
        new k8s.kustomize.Directory("built", { directory: "base" });
        new k8s.helm.v3.Chart("three", { path: "./chart", namespace, values: { greeting: "hello" } });
        const four = new k8s.helm.v4.Chart("four", { chart: "./chart" });
        const release = new k8s.helm.v3.Release("release", { chart: "./chart" });
        exports.child = four.resources.apply(([map]) => map.metadata.name);
        exports.status = release.status.status;
        exports.theirs = k8s.core.v1.Secret.get("theirs", `${namespace}/theirs`).data;
        "#,
    );
    write_chart(&kube);
    kube.write("base/map.yaml", &manifest("map"));
    kube.write("base/kustomization.yaml", "resources: [map.yaml]\nnamePrefix: k-\n");
    kube.write(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {a: hunter2}}",
    );
    kube.kubectl(&["apply", "--filename=secret.yaml"]);
    kube.deploy();
    assert_eq!(
        kube.outputs(),
        json!({ "child": "four", "status": "deployed", "theirs": { "a": "aHVudGVyMg==" } })
    );
    assert_eq!(kube.get("configmap/three")["data"]["greeting"], "hello");
    assert!(kube.get("configmap/map").is_object() && kube.get("configmap/k-map").is_object());
    let state = kube.ok(&["stack", "export"]).stdout;
    assert!(!state.contains("hunter2") && !state.contains("aHVudGVy"), "{state}");
    kube.is_settled();
    kube.destroy();
    assert_eq!(
        kube.kubectl(&["get", "configmaps,secrets", "--output=name"]),
        "configmap/kube-root-ca.crt\nsecret/theirs\n"
    );
}

#[test]
fn the_cluster_may_be_made_in_the_same_run() {
    let mut kube = program(
        r#"
        const cluster = new pulumi.CustomResource("lab:index:Thing", "cluster", {});
        const kubeconfig = cluster.id.apply(() => require("fs").readFileSync(process.env.KUBECONFIG, "utf8"));
        const provider = new k8s.Provider("late", { kubeconfig: pulumi.secret(kubeconfig), namespace });
        new k8s.core.v1.ConfigMap("plain", { metadata: { name: "plain" } }, { provider });
        new k8s.helm.v3.Chart("three", { path: "./chart" }, { provider });
        new k8s.helm.v4.Chart("four", { chart: "./chart" }, { provider });
        new k8s.helm.v3.Release("release", { name: "release", chart: "./chart" }, { provider });
        "#,
    );
    kube.app.install_lab();
    write_chart(&kube);
    kube.deploy();
    for name in ["plain", "three", "four", "release"] {
        assert!(kube.get(&format!("configmap/{name}")).is_object(), "{name}");
    }
}
