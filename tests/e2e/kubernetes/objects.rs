//! Writes and diffs.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, pod_of, resource, unawaited, widgets, with, workload};

#[test]
fn what_the_server_and_others_add_is_no_change_but_drift_is_mended() {
    let kube = Kube::new();
    let mut web = unawaited(workload("Deployment", "web", "web"));
    pod_of(&mut web)["containers"][0]["resources"] =
        json!({ "requests": { "cpu": "0.5", "memory": "1024Mi" } });
    pod_of(&mut web)["hostNetwork"] = false.into();
    let secret = resource("core/v1:Secret", json!({ "stringData": { "token": "hunter2-plain" } }));
    kube.declare(
        json!({ "web": web, "token": secret, "settings": config_map("settings", json!({ "mode": "a" })) }),
    );
    kube.deploy();
    kube.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    let sidecar = r#"{"spec":{"template":{"spec":{"containers":[{"name":"proxy","image":"proxy"}]}}}}"#;
    kube.kubectl(&["patch", "deployment/web", "--field-manager=mesh", "-p", sidecar]);
    kube.is_settled();
    let state = kube.ok(&["stack", "export"]).stdout;
    assert!(!state.contains("hunter2") && !state.contains("aHVudGVy"), "{state}");

    kube.kubectl(&["patch", "configmap/settings", "-p", r#"{"data":{"mode":"by hand","theirs":"x"}}"#]);
    kube.ok(&["up", "--yes", "--refresh"]).says("kubectl-patch");
    assert_eq!(kube.get("configmap/settings")["data"], json!({ "mode": "a", "theirs": "x" }));
}

#[test]
fn a_named_secret_changes_in_place_and_an_unnamed_one_is_replaced() {
    let kube = Kube::new();
    let declare = |data: Json| {
        let named =
            resource("core/v1:Secret", json!({ "metadata": { "name": "named" }, "stringData": data }));
        kube.declare(
            json!({ "named": named, "unnamed": resource("core/v1:Secret", json!({ "stringData": data })) }),
        )
    };
    declare(json!({ "a": "1", "b": "2" })).up();
    let (uid, id) = (kube.uid("secret/named"), kube.resource("unnamed")["id"].clone());
    let mut user = workload("Deployment", "user", "web")["properties"].take();
    (user["apiVersion"], user["kind"], user["spec"]["replicas"]) =
        ("apps/v1".into(), "Deployment".into(), 0.into());
    user["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{ "secretRef": { "name": "named" } }]);
    kube.apply(&user);
    declare(json!({ "a": "3" })).deploy().says("pods that use it are not restarted").says("deployment/user");
    assert_eq!((kube.uid("secret/named"), &kube.get("secret/named")["data"]), (uid, &json!({ "a": "Mw==" })));
    assert_ne!(kube.resource("unnamed")["id"], id);
    assert_eq!(kube.get("secrets")["items"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stray_field_is_refused_with_the_place_where_it_belongs() {
    let kube = Kube::new();
    let good = unawaited(workload("StatefulSet", "db", "db"));
    let mut bad = good.clone();
    pod_of(&mut bad)["volumeMounts"] = json!([{ "name": "data", "mountPath": "/data" }]);
    pod_of(&mut bad)["containers"][0]["imagePulPolicy"] = "Always".into();
    let refused = |run: crate::harness::Run| {
        run.says("spec.template.spec.containers[*].volumeMounts").says("did you mean `imagePullPolicy`");
    };
    refused(kube.declare(json!({ "db": bad })).fails(&["preview"]));
    kube.declare(json!({ "db": good })).up();
    refused(kube.declare(json!({ "db": bad })).up_fails());
    assert_eq!(kube.get("statefulset/db")["metadata"]["generation"], 1);
}

#[test]
fn an_immutable_change_replaces_but_only_with_a_successor_that_the_server_accepts() {
    let kube = Kube::new();
    let mut web = unawaited(workload("Deployment", "web", "web"));
    kube.declare(json!({ "web": web })).up();
    let uid = kube.uid("deployment/web");
    web["properties"]["spec"]["selector"]["matchLabels"]["tier"] = "front".into();
    kube.declare(json!({ "web": web })).up_fails().says("does not match template");
    assert_eq!(kube.uid("deployment/web"), uid);

    web["properties"]["spec"]["template"]["metadata"]["labels"]["tier"] = "front".into();
    assert_eq!(
        kube.declare(json!({ "web": web })).json(&["preview", "--json"])["changeSummary"]["replace"],
        1
    );
    kube.up();
    assert_ne!(kube.uid("deployment/web"), uid);
}

#[test]
fn a_claim_that_cannot_be_resized_is_not_replaced() {
    let kube = Kube::new();
    let declare = |size| {
        let spec =
            json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } });
        let claim = resource(
            "core/v1:PersistentVolumeClaim",
            json!({ "metadata": { "name": "data" }, "spec": spec }),
        );
        kube.declare(json!({ "data": claim }))
    };
    declare("2Gi").up();
    let claim = kube.get("pvc/data");
    assert_eq!(claim["status"]["phase"], "Bound");
    declare("1Gi").up_fails().says("spec.resources.requests.storage");
    assert_eq!(kube.uid("pvc/data"), claim["metadata"]["uid"]);
}

#[test]
fn a_definition_and_its_objects_change_in_one_run() {
    let kube = Kube::new();
    let declare = |fields: Json, spec: Json| {
        let definition =
            resource("apiextensions.k8s.io/v1:CustomResourceDefinition", widgets("one.test", fields));
        let widget = resource("one.test/v1:Widget", json!({ "metadata": { "name": "w" }, "spec": spec }));
        kube.declare(json!({ "crd": definition, "w": with(widget, json!({ "dependsOn": ["${crd}"] })) }))
    };
    let size = json!({ "type": "integer" });
    declare(json!({ "size": size }), json!({ "sise": 1 })).fails(&["preview"]).says("did you mean `size`");
    declare(json!({ "size": size }), json!({ "size": 1 })).deploy();

    let zone = json!({ "type": "string", "x_kubernetes_validations": [{ "rule": "self == oldSelf", "message": "is immutable" }] });
    let both = json!({ "size": size, "zone": zone });
    declare(both.clone(), json!({ "size": 1, "zone": "a" })).deploy();
    kube.is_settled();
    declare(both.clone(), json!({ "size": 1, "zome": "a" })).up_fails().says("did you mean `zone`");
    let uid = kube.uid("widget.one.test/w");
    declare(both, json!({ "size": 1, "zone": "b" })).up_fails().says("is immutable").says("--replace w");
    assert_eq!(kube.uid("widget.one.test/w"), uid);
}

#[test]
fn a_conflict_names_the_other_manager_and_can_be_ignored_or_forced() {
    let kube = Kube::new();
    let settings = |other: &str| config_map("settings", json!({ "size": "1", "other": other }));
    kube.declare(json!({ "settings": settings("a") })).up();
    kube.kubectl(&[
        "patch",
        "configmap/settings",
        "--field-manager=scaler",
        "-p",
        r#"{"data":{"size":"9"}}"#,
    ]);
    let conflict = "`.data.size` belongs to the field manager `scaler`";
    kube.declare(json!({ "settings": settings("b") })).fails(&["preview"]).says(conflict);

    kube.declare(json!({ "settings": with(settings("b"), json!({ "ignoreChanges": ["data.size"] })) })).up();
    assert_eq!(kube.get("configmap/settings")["data"], json!({ "size": "9", "other": "b" }));
    let mut forced = settings("b");
    forced["properties"]["metadata"]["annotations"] = json!({ "pulumi.com/patchForce": "true" });
    kube.declare(json!({ "settings": forced })).up();
    assert_eq!(kube.get("configmap/settings")["data"]["size"], "1");
}

#[test]
fn each_patch_adds_and_takes_back_its_own_fields() {
    let kube = Kube::new();
    kube.kubectl(&["create", "configmap", "theirs", "--from-literal=theirs=1"]);
    let patch = |key: &str| {
        resource("core/v1:ConfigMapPatch", json!({ "metadata": { "name": "theirs" }, "data": { key: "1" } }))
    };
    kube.declare(json!({ "a": patch("a"), "b": patch("b") })).deploy();
    kube.is_settled();
    kube.declare(json!({ "b": patch("c") })).up();
    assert_eq!(kube.get("configmap/theirs")["data"], json!({ "theirs": "1", "c": "1" }));
    kube.destroy();
    assert_eq!(kube.get("configmap/theirs")["data"], json!({ "theirs": "1" }));
}

#[test]
fn generate_name_and_writes_without_server_side_apply_work() {
    let kube = Kube::new();
    kube.set("enableServerSideApply", "false");
    let declare = |labels: Json| {
        let account = resource(
            "core/v1:ServiceAccount",
            json!({ "metadata": { "generateName": "made-", "labels": labels } }),
        );
        kube.declare(json!({ "account": account }))
    };
    declare(json!({ "a": "1" })).deploy();
    let name = kube.resource("account")["outputs"]["metadata"]["name"].as_str().unwrap().to_owned();
    declare(json!({ "b": "1" })).deploy();
    assert_eq!(kube.get(&format!("serviceaccount/{name}"))["metadata"]["labels"], json!({ "b": "1" }));
    kube.is_settled();
}

#[test]
fn objects_can_be_rendered_to_a_folder_instead() {
    let kube = Kube::new();
    kube.set("renderYamlToDirectory", "out");
    kube.declare(json!({ "settings": config_map("settings", json!({ "flag": "yes" })) })).deploy();
    assert!(kube.get("configmap/settings").is_null());
    let file = format!("out/1-manifest/v1-configmap-{}-settings.yaml", kube.namespace);
    kube.kubectl(&["apply", "--filename", &file]);
    assert_eq!(kube.get("configmap/settings")["data"], json!({ "flag": "yes" }));
    kube.is_settled();
    kube.destroy();
    assert!(!kube.dir().join(file).exists());
}

#[test]
fn the_schema_lists_the_kinds_that_the_cluster_serves() {
    let schema = Kube::new().json(&["package", "get-schema", "kubernetes"]);
    let spec = &schema["resources"]["kubernetes:apps/v1:Deployment"]["inputProperties"]["spec"]["$ref"];
    assert_eq!(spec, "#/types/kubernetes:apps/v1:DeploymentSpec");
    assert_eq!(
        schema["types"]["kubernetes:apps/v1:DeploymentSpec"]["properties"]["replicas"]["type"],
        "integer"
    );
    assert!(schema["types"]["kubernetes:rbac.authorization.k8s.io/v1:PolicyRule"].is_object());
}
