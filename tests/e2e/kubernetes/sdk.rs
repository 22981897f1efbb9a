//! Programs on the published Node SDK.

use serde_json::json;

use super::fixture::{Kube, widgets};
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

#[test]
fn what_the_sdk_registers_itself_keeps_its_secrets_its_digits_and_its_objects() {
    let kube = program(
        r#"
        const late = new k8s.core.v1.ConfigMap("late", {
            metadata: { name: "late" }, data: { at: new Promise(done => setTimeout(done, 1000, "last")) },
        });
        const values = { greeting: pulumi.secret("hunter2-plain") };
        new k8s.helm.v3.Chart("three", { path: "./chart", namespace, values }, { dependsOn: late });
        new k8s.yaml.ConfigGroup("group", { files: "k8s/*.yaml" });
        "#,
    );
    write_chart(&kube);
    kube.write(
        "chart/templates/loud.yaml",
        &manifest("loud").replace("café", "{{ upper .Values.greeting }}"),
    );
    kube.apply(&widgets("digits.test", json!({ "id": { "type": "integer" } })));
    let widget =
        "{apiVersion: digits.test/v1, kind: Widget, metadata: {name: w}, spec: {id: 9007199254740993}}";
    kube.write("k8s/widget.yaml", widget);
    kube.up();
    assert_eq!(kube.get("configmap/loud")["data"]["word"], "HUNTER2-PLAIN");
    assert!(!kube.ok(&["stack", "export"]).stdout.to_lowercase().contains("hunter2"));
    std::fs::remove_dir_all(kube.dir().join("k8s")).unwrap();
    kube.up_fails().says("now finds no manifest");
    assert_eq!(kube.get("widget.digits.test/w")["spec"]["id"], 9007199254740993_u64);
}

#[test]
fn the_code_that_an_import_prints_changes_nothing() {
    let kube = Kube::around(App::node("kubernetes-sdk", "index.ts"));
    kube.write("index.ts", "");
    kube.apply(&widgets("import.test", json!({ "max-size": { "type": "integer" } })));
    kube.kubectl(&["create", "deployment", "web", "--image=web", "--replicas=0", "--port=80"]);
    kube.kubectl(&["expose", "deployment/web"]);
    kube.apply(&json!({ "apiVersion": "import.test/v1", "kind": "Widget", "metadata": { "name": "web" }, "spec": { "max-size": 1 } }));
    let id = format!("{}/web", kube.namespace);
    let resources = ["apps/v1:Deployment", "core/v1:Service", "import.test/v1:Widget"]
        .map(|kind| json!({ "type": format!("kubernetes:{kind}"), "name": "web", "id": id }));
    kube.write("../import.json", &json!({ "resources": resources }).to_string());
    kube.ok(&["import", "--yes", "--file", "../import.json", "--out", "printed.ts"]);
    kube.write("index.ts", &kube.read("printed.ts"));
    kube.ok(&["preview", "--expect-no-changes"]);
}
