//! The components that deploy manifests and kustomizations.

use serde_json::json;

use super::fixture::{Kube, resource, widgets};
use super::server::{respond, serve};

pub fn manifest(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  word: café\n")
}

#[test]
fn a_group_takes_patterns_urls_text_and_objects_in_any_order() {
    let kube = Kube::new();
    kube.write(
        "k8s/a.yaml",
        &format!("\u{feff}# Saved on Windows\r\n{}", manifest("file").replace('\n', "\r\n")),
    );
    kube.write(
        "k8s/b.yaml",
        "apiVersion: two.test/v1\nkind: Widget\nmetadata: {name: w, namespace: made-here}\nspec: {size: 1}\n",
    );
    let address = serve(|_, connection| respond(connection, 200, "", manifest("url").as_bytes()));
    let list = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: made-here}}]}";
    let inputs = json!({
        "files": ["k8s/*.yaml", format!("http://{address}/m.yaml")],
        "yaml": list,
        "objs": [widgets("two.test", json!({ "size": { "type": "integer" } }))],
    });
    kube.declare(json!({ "all": resource("yaml/v2:ConfigGroup", inputs) })).deploy();
    for name in ["file", "url"] {
        assert_eq!(
            kube.resource(&format!("all:{}/{name}", kube.namespace))["outputs"]["data"]["word"],
            "café"
        );
    }
    let widget = kube.resource("all:made-here/w");
    let mut needs: Vec<_> =
        widget["dependencies"].as_array().unwrap().iter().map(|urn| urn.as_str().unwrap()).collect();
    needs.sort_unstable();
    assert_eq!(needs, [kube.urn("all:widgets.two.test"), kube.urn("all:made-here")]);
    kube.is_settled();
}

#[test]
fn a_file_and_a_kustomization_are_deployed_and_a_broken_one_deletes_nothing() {
    let kube = Kube::new();
    kube.write("base/map.yaml", &manifest("map"));
    kube.write("base/kustomization.yaml", "resources: [map.yaml]\nnamePrefix: k-\n");
    kube.declare(json!({
        "file": resource("yaml/v2:ConfigFile", json!({ "file": "base/map.yaml", "resourcePrefix": "" })),
        "built": resource("kustomize/v2:Directory", json!({ "directory": "base" })),
    }));
    kube.up();
    kube.write("base/map.yaml", "a: [\n");
    kube.fails(&["up", "--yes", "--skip-preview", "--continue-on-error"])
        .says("base/map.yaml is not valid YAML");
    assert_eq!(
        kube.resource(&format!("{}/map", kube.namespace))["outputs"]["metadata"]["uid"],
        kube.uid("configmap/map")
    );
    assert!(kube.get("configmap/k-map").is_object());
}
