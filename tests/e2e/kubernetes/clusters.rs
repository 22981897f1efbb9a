//! Which cluster it is, and who may say that an object is gone.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, resource, widgets, with};
use super::server::{Relay, dead_address, kubeconfig_for};

const REFRESH: [&str; 3] = ["refresh", "--yes", "--skip-preview"];

fn two() -> Json {
    json!({ "a": config_map("a", json!({ "k": "ours" })), "b": config_map("b", json!({})) })
}

fn tracked(kube: &Kube) -> usize {
    kube.resources().iter().filter(|entry| entry["type"].as_str().unwrap().starts_with("kubernetes:")).count()
}

#[test]
fn only_the_api_server_or_a_dead_address_makes_an_object_forgotten() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    kube.declare(two()).up();
    kube.app.set_env("PULUMI_K8S_DELETE_UNREACHABLE", "true");
    for answer in [
        ("/", 404, "404 page not found\n"),
        ("/configmaps/", 404, r#"{"kind":"Status","reason":"NotFound","message":"no route"}"#),
        ("/configmaps/", 200, "{}"),
        ("/", 401, ""),
    ] {
        relay.plan().standing = Some(answer);
        kube.fails(&REFRESH);
        kube.fails(&["destroy", "--yes", "--skip-preview"]);
    }
    relay.plan().standing = None;
    let dead = dead_address();
    // The first two cannot be used, and the last is a dead address while the stack's own answers.
    for kubeconfig in [String::new(), "clusters: [".into(), kubeconfig_for(&dead, json!({}))] {
        kube.write("../kubeconfig", &kubeconfig);
        kube.fails(&REFRESH);
    }
    assert_eq!(tracked(&kube), 2);
    kube.edit_state(|entry| entry["outputs"]["__cluster"]["server"] = dead.as_str().into());
    kube.ok(&REFRESH);
    assert_eq!(tracked(&kube), 0);
}

#[test]
fn a_custom_resource_is_gone_with_its_definition_and_not_while_that_only_serves_nothing() {
    let kube = Kube::new();
    let mut definition = widgets("gone.test", json!({}));
    kube.apply(&definition);
    kube.declare(json!({ "w": resource("gone.test/v1:Widget", json!({ "metadata": { "name": "w" } })) }))
        .up();
    definition["spec"]["versions"][0]["served"] = false.into();
    kube.apply(&definition);
    kube.fails(&REFRESH).says("serves no version");
    definition["spec"]["versions"][0]["served"] = true.into();
    kube.apply(&definition);
    kube.kubectl(&["delete", "crd/widgets.gone.test"]);
    kube.ok(&REFRESH);
    assert_eq!(tracked(&kube), 0);
}

#[test]
fn a_new_address_replaces_nothing_and_a_new_cluster_everything() {
    let mut kube = Kube::new();
    let (old, new) = (Relay::before(&mut kube), Relay::before(&mut kube));
    let declare = |relay: &Relay| {
        let settings =
            json!({ "kubeconfig": kubeconfig_for(&relay.url, json!({})), "namespace": kube.namespace });
        let object = with(resource("core/v1:ConfigMap", json!({})), json!({ "provider": "${cluster}" }));
        kube.declare(json!({ "cluster": { "type": "pulumi:providers:kubernetes", "properties": settings }, "it": object }))
    };
    declare(&old).up();
    let id = kube.resource("it")["id"].clone();
    old.plan().standing = Some(("/", 404, ""));
    new.plan().standing = Some(("kube-system", 403, ""));
    declare(&new).deploy();
    assert_eq!(kube.resource("it")["id"], id);

    old.plan().standing = None;
    kube.edit_state(|entry| entry["outputs"]["__cluster"]["uid"] = "another".into());
    assert_eq!(declare(&old).json(&["preview", "--json"])["changeSummary"]["replace"], 2);
}

#[test]
fn a_state_that_names_no_cluster_is_proved_by_its_uids() {
    let mut kube = Kube::new();
    kube.declare(two()).up();
    kube.edit_state(|entry| {
        entry["inputs"] = entry["outputs"]["__inputs"].clone();
        entry["outputs"].as_object_mut().unwrap().remove("__cluster");
        entry["outputs"]["metadata"].as_object_mut().unwrap().remove("annotations");
    });
    let state = kube.ok(&["stack", "export", "--show-secrets"]).stdout;
    kube.kubectl(&["delete", "configmap/a"]);
    kube.kubectl(&["create", "configmap", "a", "--from-literal=k=theirs"]);
    kube.ok(&REFRESH).says("it is not ours");
    assert_eq!(tracked(&kube), 1);

    // With no object left, it looks as another cluster would.
    kube.feed(&["stack", "import"], &state).succeeded();
    kube.kubectl(&["delete", "configmap/b"]);
    kube.app.set_env("PULUMI_K8S_DELETE_UNREACHABLE", "true");
    kube.declare(json!({ "c": config_map("c", json!({})) }));
    for command in ["up", "refresh", "destroy"] {
        kube.fails(&[command, "--yes", "--skip-preview"]).says("may not be this stack's");
    }
    assert!(tracked(&kube) == 2 && kube.get("configmap/c").is_null());
    let server = kube.kubectl(&["config", "view", "--output=jsonpath={.clusters[0].cluster.server}"]);
    kube.app.set_env("PLUMB_K8S_CONFIRM_CLUSTER", server);
    kube.ok(&REFRESH);
    assert!(tracked(&kube) == 0 && kube.get("configmap/a")["data"]["k"] == "theirs");
}

#[test]
fn the_shells_namespace_moves_nothing() {
    let mut kube = Kube::new();
    kube.ok(&["config", "rm", "kubernetes:namespace"]);
    let mut kubeconfig = kube.kubeconfig();
    let mut switch = |kube: &mut Kube, namespace: &str| {
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
        kube.use_kubeconfig(&kubeconfig);
    };
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}";
    let group = resource("yaml/v2:ConfigGroup", json!({ "yaml": manifest }));
    kube.declare(json!({ "a": config_map("a", json!({})), "group": group }));
    let home = kube.namespace.clone();
    switch(&mut kube, &home);
    kube.up();
    switch(&mut kube, "default");
    let unchanged = ["up", "--yes", "--skip-preview", "--expect-no-changes"];
    kube.ok(&unchanged).says(&format!("stay in `{home}`"));
    kube.edit_state(|entry| {
        entry
            .pointer_mut("/outputs/__cluster")
            .and_then(Json::as_object_mut)
            .map(|it| it.remove("namespace"));
    });
    kube.ok(&unchanged);
    kube.ok(&["up", "--yes", "--skip-preview", "--replace", &kube.urn("a")]);
    assert_eq!(kube.resource("a")["id"], format!("{home}/a"));
}

#[test]
fn a_refresh_of_pulumis_state_from_another_namespace_moves_no_child() {
    let mut kube = Kube::new();
    kube.ok(&["config", "rm", "kubernetes:namespace"]);
    let mut kubeconfig = kube.kubeconfig();
    kubeconfig["contexts"][0]["context"]["namespace"] = kube.namespace.as_str().into();
    kube.use_kubeconfig(&kubeconfig);
    super::helm::write_chart(&kube);
    let group = resource("yaml/v2:ConfigGroup", json!({ "yaml": super::manifests::manifest("listed") }));
    kube.declare(
        json!({ "group": group, "shop": resource("helm.sh/v4:Chart", json!({ "chart": "./chart" })) }),
    )
    .up();
    kube.edit_state(|entry| {
        drop(entry["outputs"].as_object_mut().map(|outputs| outputs.remove("__cluster")))
    });
    kubeconfig["contexts"][0]["context"]["namespace"] = "default".into();
    kube.use_kubeconfig(&kubeconfig);
    kube.ok(&REFRESH);
    kube.ok(&["preview", "--expect-no-changes"]);
}

#[test]
fn without_kube_system_an_address_proves_nothing() {
    let mut kube = Kube::new();
    let relay = Relay::before(&mut kube);
    relay.plan().standing = Some(("kube-system", 403, ""));
    kube.declare(two()).up();
    kube.kubectl(&["delete", "configmap/a", "configmap/b"]);
    let state = kube.ok(&["stack", "export", "--show-secrets"]).stdout;
    kube.edit_state(|entry| entry["outputs"]["__cluster"]["landmark"] = "another".into());
    kube.fails(&REFRESH).says("may not be this stack's");
    kube.feed(&["stack", "import"], &state).succeeded();
    kube.ok(&REFRESH);
    assert_eq!(tracked(&kube), 0);
}

#[test]
fn a_shells_dead_context_forgets_nothing_of_a_state_that_names_no_cluster() {
    let mut kube = Kube::new();
    kube.declare(two()).up();
    kube.edit_state(|entry| drop(entry["outputs"].as_object_mut().unwrap().remove("__cluster")));
    let dead = dead_address();
    kube.use_kubeconfig(&serde_json::from_str(&kubeconfig_for(&dead, json!({}))).unwrap());
    kube.app.set_env("PULUMI_K8S_DELETE_UNREACHABLE", "true");
    kube.fails(&REFRESH).says(&format!("PLUMB_K8S_CONFIRM_CLUSTER={dead}"));
    kube.app.set_env("PLUMB_K8S_CONFIRM_CLUSTER", dead);
    kube.ok(&REFRESH);
    assert_eq!(tracked(&kube), 0);
}
