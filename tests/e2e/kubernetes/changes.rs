//! Later runs: what is replaced, what is kept, and what an apply alone could not do.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, config_map, pod_of, resource, unawaited, widgets, with, workload};
use crate::harness::wait_until;

fn named(kind: &str, name: &str, spec: Json) -> Json {
    unawaited(resource(kind, json!({ "metadata": { "name": name }, "spec": spec })))
}

#[test]
fn leaving_out_the_servers_default_is_no_change() {
    let kube = Kube::new();
    let declare = |spelt_out: bool, size: &str| {
        let mut claim =
            json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
        let mut service = json!({ "ports": [{ "port": 80 }] });
        let mut set = unawaited(workload("StatefulSet", "db", "db"));
        let mut secret = resource("core/v1:Secret", json!({ "metadata": { "name": "key" } }));
        if spelt_out {
            (claim["storageClassName"], claim["volumeMode"]) = ("lab".into(), "Filesystem".into());
            (service["type"], service["ports"][0]["protocol"]) = ("ClusterIP".into(), "TCP".into());
            set["properties"]["spec"]["podManagementPolicy"] = "OrderedReady".into();
            secret["properties"]["type"] = "Opaque".into();
        }
        let mut claim = named("core/v1:PersistentVolumeClaim", "data", claim);
        claim["properties"]["metadata"]["annotations"] = json!({ "size": size });
        kube.declare(json!({ "claim": claim, "db": set, "key": secret, "web": named("core/v1:Service", "web", service) }))
    };
    declare(true, "small").up();
    let uid = kube.uid("pvc/data");
    declare(false, "small").ok(&["up", "--yes", "--skip-preview", "--expect-no-changes"]);
    declare(false, "large").up();
    let claim = kube.get("pvc/data");
    assert!(
        claim["metadata"]["uid"] == uid && claim["metadata"]["annotations"]["size"] == "large",
        "{claim}"
    );
}

#[test]
fn a_named_object_is_replaced_on_request_but_only_by_a_successor_that_admission_allows() {
    let kube = Kube::new();
    let quota = json!({ "hard": { "services": "1" } });
    kube.apply(
        &json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "one" }, "spec": quota }),
    );
    let mut web = named(
        "core/v1:Service",
        "web",
        json!({ "type": "NodePort", "ports": [{ "port": 80, "nodePort": 30113 }] }),
    );
    kube.declare(json!({ "web": web })).up();
    let (first, replace) = (kube.uid("service/web"), ["up", "--yes", "--replace", &kube.urn("web")]);
    kube.ok(&replace);
    let second = kube.uid("service/web");
    assert_ne!(first, second);

    let (version, name) = ("admissionregistration.k8s.io/v1", &kube.namespace);
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"] });
    let check = json!({ "expression": "object.metadata.name != 'web'", "reason": "Forbidden" });
    let scope = json!({ "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } } });
    for (kind, spec) in [
        ("Policy", json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [check] })),
        (
            "PolicyBinding",
            json!({ "policyName": name, "validationActions": ["Deny"], "matchResources": scope }),
        ),
    ] {
        let kind = format!("ValidatingAdmission{kind}");
        kube.apply(
            &json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "spec": spec }),
        );
    }
    let probe = ["-n", name, "create", "service", "clusterip", "web", "--tcp=80", "--dry-run=server"];
    wait_until("the policy is in force", || {
        kube.spawn(kube.command("kubectl", &probe)).wait().text().contains("denied")
    });
    kube.fails(&replace).says("is not deleted");
    web["properties"]["spec"]["ports"][0]["port"] = 81.into();
    kube.declare(json!({ "web": with(web, json!({ "replaceOnChanges": ["spec"] })) }))
        .up_fails()
        .says("denied");
    assert_eq!(kube.uid("service/web"), second);
}

#[test]
fn a_preview_says_who_has_a_name() {
    let kube = Kube::new();
    kube.kubectl(&["create", "configmap", "theirs", "--from-literal=k=v"]);
    kube.declare(json!({ "old": config_map("ours", json!({})) })).up();
    kube.declare(json!({ "new": config_map("ours", json!({})) }))
        .fails(&["preview"])
        .says("resource `old`")
        .says("alias");
    let twin = config_map("twin", json!({}));
    kube.declare(json!({ "one": twin, "other": twin })).fails(&["preview"]).says("is also declared by");
    let unknown = json!({ "uid": "${first.status}" });
    let resources =
        json!({ "first": unawaited(workload("Deployment", "a", "a")), "it": config_map("theirs", unknown) });
    kube.declare(resources).fails(&["preview"]).says("`kubectl-create` made it");
}

#[test]
fn ignored_string_data_keeps_what_the_secret_holds() {
    let kube = Kube::new();
    let declare = |password: &str, cert: &str| {
        let given = json!({ "metadata": { "name": "db" }, "stringData": { "password": password }, "data": { "cert": cert } });
        kube.declare(json!({ "db": with(resource("core/v1:Secret", given), json!({ "ignoreChanges": ["stringData"] })) }))
    };
    declare("seeded", "MQ==").up();
    declare("other", "MQ==").ok(&["up", "--yes", "--skip-preview", "--expect-no-changes"]);
    kube.kubectl(&[
        "patch",
        "secret/db",
        "--field-manager=rotator",
        "-p",
        r#"{"stringData":{"password":"new"}}"#,
    ]);
    declare("other", "Mg==").up();
    assert_eq!(kube.get("secret/db")["data"], json!({ "password": "bmV3", "cert": "Mg==" }));
}

#[test]
fn what_kubectl_takes_and_an_apply_refuses_is_taken() {
    let kube = Kube::new();
    let (mut web, mut api) =
        (unawaited(workload("Deployment", "web", "web")), unawaited(workload("Deployment", "api", "api")));
    let twice = |last| json!([{ "name": "MODE", "value": "a" }, { "name": "MODE", "value": last }]);
    pod_of(&mut web)["containers"][0]["env"] = twice("b");
    pod_of(&mut api)["serviceAccountName"] = "robot".into();
    pod_of(&mut api)["imagePullSecrets"] = json!([{}]);
    kube.declare(json!({ "web": web, "api": api })).up();
    kube.kubectl(&["scale", "deployment/web", "--replicas=0"]);
    pod_of(&mut web)["containers"][0]["env"] = twice("c");
    pod_of(&mut api).as_object_mut().unwrap().remove("serviceAccountName");
    api["properties"]["spec"]["strategy"] = json!({ "type": "Recreate" });
    kube.declare(json!({ "web": web, "api": api })).deploy();
    kube.is_settled();
    let [web, api] = ["deployment/web", "deployment/api"].map(|name| kube.get(name)["spec"].clone());
    assert_eq!(
        (&web["template"]["spec"]["containers"][0]["env"], &web["replicas"]),
        (&twice("c"), &json!(0))
    );
    assert_eq!(api["strategy"], json!({ "type": "Recreate" }));
    assert_eq!(api["template"]["spec"]["serviceAccountName"], Json::Null);
}

#[test]
fn a_custom_resource_keeps_its_uid_across_versions_and_the_nulls_that_are_data() {
    let kube = Kube::new();
    let free = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let mut definition = widgets(
        "versions.test",
        json!({ "users": { "type": "array", "items": { "type": "string" } }, "values": free }),
    );
    let mut next = definition["spec"]["versions"][0].clone();
    (next["name"], next["storage"]) = ("v7alpha3".into(), false.into());
    definition["spec"]["versions"].as_array_mut().unwrap().push(next);
    kube.apply(&definition);
    let declare = |version: &str, users: Json| {
        let spec = json!({ "users": users, "values": { "cpu": null } });
        let object = json!({ "apiVersion": format!("versions.test/{version}"), "kind": "Widget", "metadata": { "name": "w" }, "spec": spec });
        kube.declare(json!({ "all": resource("yaml/v2:ConfigGroup", json!({ "yaml": object.to_string() })) }))
    };
    declare("v1", json!(["a"])).up();
    let uid = kube.uid("widget.versions.test/w");
    declare("v7alpha3", Json::Null).deploy();
    let widget = kube.get("widget.versions.test/w");
    assert_eq!(
        (&widget["metadata"]["uid"], &widget["spec"]),
        (&json!(uid), &json!({ "values": { "cpu": null } }))
    );
}

#[test]
fn a_stray_field_is_left_out_once_the_guard_is_lowered_and_stays_a_warning() {
    let kube = Kube::new();
    let declare = |value: &str| {
        let mut settings = config_map("settings", json!({ "k": value }));
        settings["properties"]["enabled"] = true.into();
        kube.declare(json!({ "settings": settings }))
    };
    declare("1").up_fails().says("plumb:unknownFields warn");
    kube.ok(&["config", "set", "plumb:unknownFields", "warn"]);
    kube.deploy().says("no field `enabled`");
    kube.ok(&["config", "rm", "plumb:unknownFields"]);
    declare("2").up().says("it is left out");
    assert_eq!(kube.get("configmap/settings")["data"]["k"], "2");
}

#[test]
fn a_field_can_be_taken_out_of_an_imported_object_and_an_older_version_takes_what_exists() {
    let kube = Kube::new();
    kube.kubectl(&[
        "create",
        "configmap",
        "old",
        "--from-literal=a=1",
        "--from-literal=b=1",
        "--from-literal=c=1",
    ]);
    let import = json!({ "import": format!("{}/old", kube.namespace) });
    kube.declare(json!({ "old": with(config_map("old", json!({ "a": "1", "b": "1" })), import) })).up();
    kube.kubectl(&["create", "configmap", "other"]);
    let other = with(config_map("other", json!({ "a": "1" })), json!({ "version": "4.23.0" }));
    kube.declare(json!({ "old": config_map("old", json!({ "a": "2" })), "other": other }))
        .up()
        .says("before version 4.29");
    assert_eq!(kube.get("configmap/old")["data"], json!({ "a": "2", "c": "1" }));
    assert_eq!(kube.get("configmap/other")["data"], json!({ "a": "1" }));
}
