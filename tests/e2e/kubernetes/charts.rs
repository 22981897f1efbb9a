//! A chart's second day: upgrades, secrets, drift, and moves between its forms.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, resource, widgets};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

fn write_chart(kube: &Kube, templates: &[(&str, &str)]) {
    kube.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    templates.iter().for_each(|(name, text)| kube.write(&format!("chart/{name}.yaml"), text));
}

fn shop(kind: &str, mut inputs: Json) -> Json {
    (inputs["name"], inputs["chart"]) = ("shop".into(), "./chart".into());
    json!({ "shop": resource(&format!("helm.sh/{kind}"), inputs) })
}

fn widget(group: &str) -> String {
    format!("apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: one}}\nspec: {{size: 1}}\n")
}

fn definition(group: &str) -> Json {
    widgets(group, json!({ "size": { "type": "integer" } }))
}

#[test]
fn a_chart_keeps_its_password_its_definitions_and_its_secrets_through_an_upgrade() {
    let (kube, group) = (Kube::new(), "upgrade.charts.test");
    let password = "{{ $old := lookup \"v1\" \"Secret\" .Release.Namespace \"db\" }}\n\
        apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n\
        data: {password: {{ dig \"data\" \"password\" (randAlphaNum 12 | b64enc) $old }} }\n";
    let map = format!("{MAP}data: {{plain: visible, loud: {{{{ .Values.key | upper | b32enc }}}} }}\n");
    write_chart(&kube, &[("templates/password", password), ("templates/map", &map)]);
    kube.declare(shop("v4:Chart", json!({ "values": { "key": { "fn::secret": "hunter2-plain" } } }))).up();
    let (first, loud) =
        (kube.get("secret/db")["data"].clone(), kube.get("configmap/settings")["data"]["loud"].clone());

    let mut hooked = definition(group);
    hooked["metadata"]["annotations"] = json!({ "helm.sh/hook": "pre-install" });
    write_chart(&kube, &[("crds/widgets", &hooked.to_string()), ("templates/widget", &widget(group))]);
    kube.up();
    assert_eq!(
        (&kube.get("secret/db")["data"], &kube.get(&format!("widgets.{group}/one"))["spec"]["size"]),
        (&first, &1.into())
    );
    let state = kube.ok(&["stack", "export"]).stdout;
    assert!(state.contains("visible") && !state.contains(loud.as_str().unwrap()), "{state}");
}

#[test]
fn a_release_shows_and_undoes_the_drift_of_each_object_without_showing_secrets() {
    let (kube, group) = (Kube::new(), "drift.charts.test");
    let map = format!("{MAP}data: {{mode: {{{{ .Values.mode }}}}, key: {{{{ .Values.key | upper }}}} }}\n");
    let account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: robot}\n";
    let kind = definition(group).to_string();
    write_chart(
        &kube,
        &[
            ("templates/map", &map),
            ("templates/account", account),
            ("crds/kind", &kind),
            ("templates/widget", &widget(group)),
        ],
    );
    let declare = |mode, key| {
        kube.declare(shop("v3:Release", json!({ "values": { "mode": mode, "key": { "fn::secret": key } } })))
    };
    declare("slow", "first-key").deploy().says("+ ServiceAccount: robot");
    let one = format!("widgets.{group}/one");
    kube.kubectl(&["delete", "serviceaccount/robot"]);
    kube.kubectl(&["patch", &one, "--type=merge", r#"--patch={"spec":{"size":2}}"#]);

    let run = declare("fast", "second-key").ok(&["up", "--yes", "--refresh"]);
    let shown = [
        "- ServiceAccount robot is gone",
        "spec.size: 1 → 2",
        r#"data.mode: "slow" → "fast""#,
        "data.key: [secret]",
    ];
    assert!(
        shown.iter().all(|line| run.stdout.contains(line)) && !run.stdout.contains("-KEY"),
        "{}",
        run.stdout
    );
    assert!(!kube.get("serviceaccount/robot").is_null() && kube.get(&one)["spec"]["size"] == 1);
    kube.is_settled();
}

#[test]
fn objects_pass_from_helm_to_a_chart_a_release_another_namespace_and_back_in_place() {
    let (kube, group) = (Kube::new(), "moves.charts.test");
    let role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: moves}\n";
    let farewell =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: wiped, annotations: {helm.sh/hook: pre-delete}}\n";
    let kind = definition(group).to_string();
    write_chart(
        &kube,
        &[
            ("templates/map", MAP),
            ("templates/role", role),
            ("templates/hook", farewell),
            ("crds/kind", &kind),
        ],
    );
    kube.tool("helm", &["install", "shop", "./chart"]);
    let definition = format!("crd/widgets.{group}");
    let uids = || ["clusterrole/moves", &definition, "configmap/settings"].map(|object| kube.uid(object));
    let (born, adopt) = (uids(), ["up", "--yes", "--adopt", "shop"]);

    kube.declare(shop("v4:Chart", json!({}))).ok(&adopt).says("owner=helm,name=shop");
    kube.kubectl(&["delete", "secret", "--selector=owner=helm,name=shop"]);
    kube.declare(shop("v3:Release", json!({}))).ok(&adopt).says("3 to keep");
    assert_eq!(uids(), born);
    kube.declare(shop("v4:Chart", json!({}))).ok(&adopt);
    assert_eq!((uids(), kube.tool("helm", &["list", "--short"])), (born.clone(), String::new()));
    assert!(kube.get("configmap/wiped").is_null());

    kube.declare(shop("v3:Release", json!({ "takeOwnership": true }))).up();
    let elsewhere = format!("{}-b", kube.namespace);
    kube.declare(shop("v3:Release", json!({ "namespace": elsewhere, "createNamespace": true }))).deploy();
    assert!(kube.uid("clusterrole/moves") == born[0] && kube.get("configmap/settings").is_null());
    kube.destroy();
    assert!(kube.get("clusterrole/moves").is_null());
}

#[test]
fn a_preview_of_many_objects_is_short() {
    let kube = Kube::new();
    let maps = "{{ range .Values.names }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ . }}\n  \
        labels: {version: {{ $.Values.version }} }\n{{ if eq . \"kept\" }}  annotations: {helm.sh/resource-policy: keep}{{ end }}\n{{ end }}";
    write_chart(&kube, &[("templates/maps", maps)]);
    let declare = |version, names: &[&str]| {
        kube.declare(shop("v4:Chart", json!({ "values": { "version": version, "names": names } })))
    };
    let names = ["a", "b", "c", "d", "e", "gone", "kept"];
    declare("one", &names).up();
    kube.kubectl(&["label", "configmap/a", "theirs=1"]);
    let shown = declare("two", &names[..5]).ok(&["preview", "--refresh"]).stdout;
    assert_eq!(shown.matches(r#""one" → "two""#).count(), 1, "{shown}");
    assert!(["1 to delete", "1 to keep", "ConfigMap"].iter().all(|words| shown.contains(words)), "{shown}");
    assert!(!shown.contains("uncertain") && !shown.contains("resourceVersion"), "{shown}");
}
