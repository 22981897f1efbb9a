//! Charts and releases, with the real `helm`.

use std::collections::HashMap;

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use super::fixture::{Kube, resource, with, workload};
use super::server::{respond, serve};
use crate::harness::wait_until;

pub fn write_chart(kube: &Kube) {
    kube.write("chart/Chart.yaml", "apiVersion: v2\nname: hello\nversion: 1.0.0\n");
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n\
        data:\n  greeting: {{ .Values.greeting | default \"none\" }}\n";
    kube.write("chart/templates/map.yaml", map);
}

pub fn release(inputs: Json) -> Json {
    let mut release = resource("helm.sh/v3:Release", json!({ "name": "release", "chart": "./chart" }));
    release["properties"].as_object_mut().unwrap().extend(inputs.as_object().unwrap().clone());
    release
}

pub fn history(kube: &Kube) -> Vec<String> {
    let history: Vec<Json> =
        serde_json::from_str(&kube.tool("helm", &["history", "release", "--output=json"])).unwrap();
    history.iter().map(|revision| revision["status"].as_str().unwrap().into()).collect()
}

pub fn greeting(kube: &Kube, name: &str) -> Json {
    kube.get(&format!("configmap/{name}"))["data"]["greeting"].clone()
}

/// A child writes it: a file that this process had open for writing could be busy when it is run.
fn install_script(kube: &Kube, name: &str, body: &str) {
    let install =
        ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"../bin/$0\" && chmod +x \"../bin/$0\"", name, body];
    kube.spawn(kube.command("sh", &install)).wait().succeeded();
}

#[test]
fn a_release_follows_its_values_its_chart_and_nobody_elses_upgrade() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.write("values.yaml", "\u{feff}# Grüße\r\ngreeting: filed\r\n");
    install_script(&kube, "shout", "sed s/filed/FILED/");
    let inputs = json!({ "valueYamlFiles": [{ "fn::fileAsset": "values.yaml" }], "postrender": "shout" });
    kube.declare(json!({ "release": release(inputs) })).deploy();
    assert_eq!((greeting(&kube, "release"), history(&kube)), ("FILED".into(), vec!["deployed".to_owned()]));
    assert_eq!(kube.resource("release")["outputs"]["resourceNames"], json!({ "ConfigMap/v1": ["release"] }));
    kube.is_settled();

    kube.tool("helm", &["upgrade", "release", "./chart", "--set=greeting=theirs"]);
    kube.declare(json!({ "release": release(json!({})) })).ok(&[
        "up",
        "--yes",
        "--skip-preview",
        "--refresh",
    ]);
    assert_eq!(greeting(&kube, "release"), "none");
    kube.write("chart/values.yaml", "greeting: edited\n");
    kube.up();
    assert_eq!(greeting(&kube, "release"), "edited");
    kube.destroy();
    assert_eq!(kube.tool("helm", &["list", "--short"]), "");
}

#[test]
fn a_release_recovers_from_a_killed_install_and_from_a_failed_upgrade() {
    let kube = Kube::new();
    write_chart(&kube);
    let mut web = workload("Deployment", "web", "{{ .Values.image }}")["properties"].clone();
    (web["apiVersion"], web["kind"]) = ("apps/v1".into(), "Deployment".into());
    kube.write("chart/templates/web.yaml", &serde_json::to_string_pretty(&web).unwrap());
    let declare = |image, timeout| {
        kube.declare(
            json!({ "release": release(json!({ "values": { "image": image }, "timeout": timeout })) }),
        )
    };
    let up = declare("crashloop", 300).start(&["up", "--yes", "--skip-preview"]);
    wait_until("its pod crashes", || kube.get("pods").to_string().contains("CrashLoopBackOff"));
    up.signal(Signal::KILL);
    up.wait();
    assert_eq!(history(&kube), ["pending-install"]);
    let uid = kube.uid("deployment/web");

    declare("crashloop", 1).up_fails().says("told to crash");
    declare("web", 300).up();
    assert_eq!((kube.uid("deployment/web"), history(&kube).pop().unwrap()), (uid, "deployed".into()));
}

#[test]
fn somebody_elses_release_is_only_managed_by_import() {
    let kube = Kube::new();
    write_chart(&kube);
    kube.tool("helm", &["install", "release", "./chart", "--set=greeting=theirs"]);
    let ours = release(json!({ "values": { "greeting": "theirs" } }));
    kube.declare(json!({ "release": ours })).up_fails().says("already exists");
    kube.declare(
        json!({ "release": with(ours, json!({ "import": format!("{}/release", kube.namespace) })) }),
    )
    .up();
    kube.is_settled();
    assert_eq!(history(&kube), ["deployed"]);
}

#[test]
fn a_v4_chart_looks_things_up_keeps_what_it_marks_and_hides_secret_values() {
    let kube = Kube::new();
    write_chart(&kube);
    let extras = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}\n\
        data: {greeting: {{ (lookup \"v1\" \"Namespace\" \"\" .Release.Namespace).metadata.uid }} }\n---\n\
        apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\n";
    kube.write("chart/templates/extras.yaml", extras);
    let inputs = json!({
        "chart": "./chart", "values": { "greeting": { "fn::secret": "hunter2-plain" } },
        "postRenderer": { "command": "sed", "args": ["s/name: four/name: renamed/"] },
    });
    kube.declare(json!({ "four": resource("helm.sh/v4:Chart", inputs) }))
        .deploy()
        .says("left out: ConfigMap hook");
    assert_eq!(greeting(&kube, "renamed"), "hunter2-plain");
    assert!(!kube.ok(&["stack", "export"]).stdout.contains("hunter2"));
    kube.is_settled();
    kube.destroy();
    assert!(kube.get("configmap/renamed").is_null());
    assert_eq!(greeting(&kube, "kept"), kube.uid(&format!("namespace/{}", kube.namespace)));
}

/// Serves the chart as a repository and as an OCI registry would, to `user:hunter2` only.
fn publish(kube: &Kube) -> String {
    kube.tool("helm", &["package", "chart", "--destination=served"]);
    kube.tool("helm", &["repo", "index", "served"]);
    kube.write("served/config", r#"{"name":"hello","version":"1.0.0","apiVersion":"v2"}"#);
    let mut routes = HashMap::new();
    let mut blob = |file: &str, folder: &str, media_type: &str| {
        let bytes = std::fs::read(kube.dir().join("served").join(file)).unwrap();
        let sum = kube
            .spawn(kube.command("openssl", &["dgst", "-sha256", "-r", &format!("served/{file}")]))
            .wait()
            .stdout;
        let (digest, size) = (format!("sha256:{}", &sum[..64]), bytes.len());
        let headers = format!("Content-Type: {media_type}\r\nDocker-Content-Digest: {digest}\r\n");
        for path in
            [format!("/{file}"), format!("/v2/hello/{folder}/{file}"), format!("/v2/hello/{folder}/{digest}")]
        {
            routes.insert(path, (headers.clone(), bytes.clone()));
        }
        json!({ "mediaType": media_type, "digest": digest, "size": size })
    };
    let config = blob("config", "blobs", "application/vnd.cncf.helm.config.v1+json");
    let layer = blob("hello-1.0.0.tgz", "blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip");
    kube.write(
        "served/1.0.0",
        &json!({ "schemaVersion": 2, "config": config, "layers": [layer] }).to_string(),
    );
    blob("1.0.0", "manifests", "application/vnd.oci.image.manifest.v1+json");
    blob("index.yaml", "blobs", "text/yaml");
    serve(move |request, connection| match routes.get(request.line.split_once(' ').unwrap().1) {
        _ if request.authorization != "Basic dXNlcjpodW50ZXIy" => {
            respond(connection, 401, "WWW-Authenticate: Basic realm=\"charts\"\r\n", b"")
        }
        Some((headers, bytes)) => respond(connection, 200, headers, bytes),
        None => respond(connection, 404, "", b""),
    })
}

#[test]
fn charts_come_from_everywhere_and_no_secret_is_on_a_command_line() {
    let mut kube = Kube::new();
    write_chart(&kube);
    let address = publish(&kube);
    let helm = plumb_testkit::tools("kubernetes").join("bin/helm");
    install_script(&kube, "helm", &format!("echo \"$*\" >> commands; exec '{}' \"$@\"", helm.display()));
    kube.app.add_to_path(&kube.root().join("bin"));
    let (login, values) =
        (json!({ "username": "user", "password": "hunter2" }), json!({ "greeting": "hunter2" }));
    let chart = |chart: String| {
        resource(
            "helm.sh/v4:Chart",
            json!({ "chart": chart, "version": "1.0.0", "plainHttp": true, "repositoryOpts": login, "values": values }),
        )
    };
    let repository =
        json!({ "repo": format!("http://{address}"), "username": "user", "password": "hunter2" });
    kube.declare(json!({
        "archive": chart("served/hello-1.0.0.tgz".into()),
        "url": chart(format!("http://{address}/hello-1.0.0.tgz")),
        "oci": chart(format!("oci://{address}/hello")),
        "release": release(json!({ "chart": "hello", "repositoryOpts": repository, "values": values })),
    }));
    kube.up();
    assert_eq!(["archive", "url", "oci", "release"].map(|name| greeting(&kube, name)), ["hunter2"; 4]);
    let commands = kube.read("commands");
    assert!(commands.contains("install") && !commands.contains("hunter2"), "{commands}");
}
