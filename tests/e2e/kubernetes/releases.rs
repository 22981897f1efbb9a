//! What a release must not lose, and what must not be taken for it.

use serde_json::{Value as Json, json};

use super::fixture::{Kube, with};
use super::helm::{greeting, history, release, write_chart};

#[test]
fn ignored_files_of_values_keep_their_values_and_a_stray_field_stops_nothing() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.write(
        "chart/templates/stray.yaml",
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, enabled: true}",
    );
    let declare = |word: &str| {
        let files = json!([{ "fn::stringAsset": format!("greeting: {word}") }]);
        let inputs = json!({ "valueYamlFiles": files, "values": { "other": word } });
        kube.declare(
            json!({ "release": with(release(inputs), json!({ "ignoreChanges": ["valueYamlFiles"] })) }),
        )
    };
    declare("first").up();
    declare("second").up();
    assert_eq!((greeting(&kube, "release"), history(&kube).len()), ("first".into(), 2));
}

#[test]
fn a_release_is_neither_forgotten_for_the_shells_driver_nor_uninstalled_for_a_successor_that_is_refused() {
    let mut kube = Kube::new();
    write_chart(&kube);
    kube.declare(
        json!({ "release": release(json!({ "values": { "label": { "fn::secret": "hush-hush?" } } })) }),
    )
    .up();
    let uid = kube.uid("configmap/release");
    let labelled = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, labels: {a: '{{ upper .Values.label }}'}}}";
    kube.write("chart/templates/invalid.yaml", labelled);
    let replace = kube.fails(&["up", "--yes", "--skip-preview", "--replace", "release"]);
    assert!(!replace.says("is not uninstalled").text().contains("HUSH"));
    assert!(!kube.up_fails().says("metadata.labels").text().contains("HUSH"));
    assert_eq!(kube.uid("configmap/release"), uid);

    kube.app.set_env("HELM_DRIVER", "configmap");
    kube.fails(&["destroy", "--yes", "--skip-preview"]).says("helmReleaseSettings.driver");
}

#[test]
fn an_upgrade_leaves_what_another_release_has_taken() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.write(
        "chart/templates/moved.yaml",
        "{{ if .Values.has }}{apiVersion: v1, kind: ConfigMap, metadata: {name: moved}}{{ end }}",
    );
    let declare =
        |has: bool| kube.declare(json!({ "release": release(json!({ "values": { "has": has } })) }));
    declare(true).up();
    let uid = kube.uid("configmap/moved");
    kube.tool(
        "helm",
        &["install", "heir", "./chart", "--set=has=true", "--take-ownership", "--server-side=false"],
    );
    declare(false).up().says("to a new holder");
    assert_eq!(kube.uid("configmap/moved"), uid);
}

#[test]
fn a_release_of_pulumis_is_known_by_its_values_and_its_time() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.declare(json!({ "release": release(json!({})) })).up();
    let outputs = kube.resource("release")["outputs"].clone();
    assert_eq!(outputs["takeOwnership"], false);
    kube.edit_state(|entry| {
        for side in ["inputs", "outputs"] {
            entry[side].as_object_mut().unwrap().retain(|key, _| !key.starts_with("__") || key == "__inputs");
        }
    });
    kube.ok(&["preview", "--expect-no-changes"]);
    let saved: jiff::Timestamp = kube.resource("release")["modified"].as_str().unwrap().parse().unwrap();
    let move_by = |seconds| {
        let time = Json::from((saved + jiff::SignedDuration::from_secs(seconds)).to_string());
        kube.edit_state(|entry| (entry["created"], entry["modified"]) = (time.clone(), time.clone()));
    };
    // As when one pipeline deploys the same release to one cluster after another.
    for seconds in [-30, 30] {
        move_by(seconds);
        kube.fails(&["destroy", "--yes", "--skip-preview"]).says("may not be this stack's");
    }
    assert_eq!(history(&kube), ["deployed"]);

    // A release that was waited for began long before, and ended then.
    let ended = saved.as_second() + 200;
    kube.tool(
        "kubectl",
        &["label", "secret", "--selector=owner=helm", "--overwrite", &format!("modifiedAt={ended}")],
    );
    move_by(201);
    kube.ok(&["destroy", "--yes", "--skip-preview"]);
}

#[test]
fn adopting_takes_no_namesake_from_another_namespace() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.tool("helm", &["install", "release", "./chart"]);
    let inputs = json!({ "namespace": format!("{}-b", kube.namespace), "createNamespace": true });
    kube.declare(json!({ "release": release(inputs) })).ok(&["up", "--yes", "--adopt", "release"]);
    assert_eq!(history(&kube), ["deployed"]);
}
