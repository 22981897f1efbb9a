//! A project with a namespace of its own in the shared cluster.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use plumb_testkit::{checkout, tools};
use serde_json::{Value as Json, json};

use crate::harness::{App, Run};

/// The cluster ends when the pipe to its script closes, and so with this process.
static CLUSTER: LazyLock<(Child, PathBuf)> = LazyLock::new(|| {
    let path = format!("{}:{}", tools("kubernetes").join("bin").display(), std::env::var("PATH").unwrap());
    let mut script = Command::new(checkout().join("playground/cluster.sh"));
    script.arg(tempfile::tempdir().unwrap().keep()).env("PATH", path);
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let kubeconfig = BufReader::new(script.stdout.take().unwrap()).lines().next();
    (script, kubeconfig.expect("the cluster did not start").unwrap().into())
});

pub fn kubeconfig() -> &'static Path {
    &CLUSTER.1
}

pub struct Kube {
    pub app: App,
    pub namespace: String,
}

impl Deref for Kube {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Kube {
    /// A YAML project, which starts much faster than one on an SDK.
    pub fn new() -> Self {
        Self::around(App::new("name: app\nruntime: yaml\n"))
    }

    pub fn around(mut app: App) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        app.add_to_path(&tools("kubernetes").join("bin"));
        app.set_env("KUBECONFIG", kubeconfig());
        let kube = Self { app, namespace: format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)) };
        kube.kubectl(&["create", "namespace", &kube.namespace]);
        kube.set("namespace", &kube.namespace);
        kube
    }

    /// Sets a setting of the default provider.
    pub fn set(&self, key: &str, value: &str) {
        self.ok(&["config", "set", &format!("kubernetes:{key}"), value]);
    }

    /// Writes the program, from its resources by name.
    pub fn declare(&self, resources: Json) -> &Self {
        let project = json!({ "name": "app", "runtime": "yaml", "resources": resources });
        self.write("Pulumi.yaml", &format!("{project:#}"));
        self
    }

    /// `plumb up` with its preview, which must succeed.
    #[track_caller]
    pub fn deploy(&self) -> Run {
        self.ok(&["up", "--yes"])
    }

    #[track_caller]
    pub fn up_fails(&self) -> Run {
        self.fails(&["up", "--yes", "--skip-preview"])
    }

    #[track_caller]
    pub fn is_settled(&self) {
        self.ok(&["up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes"]);
    }

    #[track_caller]
    pub fn destroy(&self) -> Run {
        self.ok(&["destroy", "--yes", "--skip-preview"])
    }

    #[track_caller]
    pub fn tool(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = self.command(program, &["--namespace", &self.namespace]);
        command.args(arguments).env("KUBECONFIG", kubeconfig());
        self.spawn(command).wait().succeeded().stdout
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.tool("kubectl", arguments)
    }

    /// Makes or changes an object behind the stack's back.
    #[track_caller]
    pub fn apply(&self, object: &Json) {
        self.write("../object.json", &object.to_string());
        self.kubectl(&["apply", "--filename=../object.json"]);
    }

    /// The shared cluster's own kubeconfig.
    pub fn kubeconfig(&self) -> Json {
        serde_json::from_str(&self.kubectl(&["config", "view", "--raw", "--output=json"])).unwrap()
    }

    /// Makes this the project's ambient kubeconfig.
    pub fn use_kubeconfig(&mut self, kubeconfig: &Json) {
        self.write("../kubeconfig", &kubeconfig.to_string());
        self.app.set_env("KUBECONFIG", self.root().join("kubeconfig"));
    }

    /// The object `kind/name`, or null.
    #[track_caller]
    pub fn get(&self, object: &str) -> Json {
        serde_json::from_str(&self.kubectl(&["get", object, "--ignore-not-found", "--output=json"]))
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn uid(&self, object: &str) -> String {
        self.get(object)["metadata"]["uid"].as_str().unwrap().into()
    }

    /// Changes the state by hand.
    pub fn edit_state(&self, mut edit: impl FnMut(&mut Json)) {
        let mut state = self.json(&["stack", "export", "--show-secrets"]);
        let resources = state["deployment"]["resources"].as_array_mut().unwrap().iter_mut();
        resources
            .filter(|entry| entry["type"].as_str().unwrap().starts_with("kubernetes:"))
            .for_each(&mut edit);
        self.feed(&["stack", "import"], &state.to_string()).succeeded();
    }
}

pub fn resource(kind: &str, properties: Json) -> Json {
    json!({ "type": format!("kubernetes:{kind}"), "properties": properties })
}

pub fn with(mut resource: Json, options: Json) -> Json {
    resource["options"] = options;
    resource
}

pub fn unawaited(mut resource: Json) -> Json {
    resource["properties"]["metadata"]["annotations"] = json!({ "pulumi.com/skipAwait": "true" });
    resource
}

pub fn config_map(name: &str, data: Json) -> Json {
    resource("core/v1:ConfigMap", json!({ "metadata": { "name": name }, "data": data }))
}

/// A workload whose fate follows its image's name, as `playground/node.py` describes.
pub fn workload(kind: &str, name: &str, image: &str) -> Json {
    let pod = json!({ "metadata": { "labels": { "app": name } }, "spec": { "containers": [{ "name": name, "image": image }] } });
    let spec = json!({ "selector": { "matchLabels": { "app": name } }, "template": pod });
    resource(&format!("apps/v1:{kind}"), json!({ "metadata": { "name": name }, "spec": spec }))
}

pub fn pod_of(workload: &mut Json) -> &mut Json {
    &mut workload["properties"]["spec"]["template"]["spec"]
}

/// Defines the kind `Widget` in `group`, with these fields in its spec.
pub fn widgets(group: &str, fields: Json) -> Json {
    let schema =
        json!({ "type": "object", "properties": { "spec": { "type": "object", "properties": fields } } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("widgets.{group}") },
        "spec": {
            "group": group, "scope": "Namespaced", "names": { "kind": "Widget", "plural": "widgets" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
        },
    })
}
