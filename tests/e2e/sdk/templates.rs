use plumb_testkit::tools;
use serde_json::json;

use super::{link_node_modules, silence, workshop};
use crate::harness::App;
use crate::kubernetes::fixture::{Kube, kubeconfig};

fn greets(app: &App) {
    app.up();
    assert_eq!(app.outputs(), json!({ "greeting": "hello, world" }));
}

#[test]
fn a_new_yaml_project_deploys() {
    let app = App::empty();
    app.ok(&["new", "yaml", "--yes", "--description", "a: \"b\" # ${c}"]).says("Created stack 'dev'");
    greets(&app);
}

#[test]
fn a_new_typescript_project_deploys() {
    let app = App::empty();
    silence(&app, "npm");
    app.ok(&["new", "random-typescript", "--yes"]);
    link_node_modules(&app, "node", &["random"]);
    greets(&app);
}

#[test]
fn a_new_python_project_deploys() {
    let app = App::empty();
    app.ok(&["new", "python", "--yes", "--generate-only"]);
    std::os::unix::fs::symlink(tools("python"), app.dir().join("venv")).unwrap();
    app.ok(&["stack", "init", "dev"]);
    greets(&app);
}

#[test]
fn a_new_rust_project_deploys_a_deployment_and_a_service() {
    let mut app = workshop();
    app.set_env("KUBECONFIG", kubeconfig());
    app.ok(&["new", "kubernetes-rust", "--yes", "--name", "Web.Site"]).says("run `plumb up`");
    let kube = Kube::around(app);
    kube.ok(&["config", "set", "replicas", "2"]);
    kube.ok(&["up", "--yes"]);
    let outputs = kube.outputs();
    let deployment = kube.get(&format!("deployment/{}", outputs["name"].as_str().unwrap()));
    assert_eq!(
        (&deployment["status"]["readyReplicas"], &deployment["spec"]["selector"]["matchLabels"]["app"]),
        (&json!(2), &json!("web-site"))
    );
    assert_eq!(
        outputs["url"],
        format!("http://{}", kube.get("services")["items"][0]["spec"]["clusterIP"].as_str().unwrap())
    );
    kube.is_settled();
}

#[test]
fn a_new_yaml_project_deploys_to_kubernetes() {
    let app = App::empty();
    app.ok(&["new", "yaml", "--provider", "kubernetes", "--yes"]);
    let kube = Kube::around(app);
    kube.up();
    assert_eq!(kube.get("deployments")["items"][0]["metadata"]["name"], kube.outputs()["name"]);
}

#[test]
fn a_project_is_made_even_if_nothing_can_be_installed() {
    let app = App::empty();
    let run = app.ok(&["new", "kubernetes-rust", "--yes", "--dir", "my site", "--stack", "test"]);
    run.says("warning").says("run `plumb install`, then `plumb up` there");
    assert!(app.read("my site/Pulumi.yaml").starts_with("name: \"my-site\"\n"));
    app.ok(&["-C", "my site", "stack", "ls"]).says("test*");
}

#[test]
fn a_refused_project_leaves_the_folder_as_it_was() {
    let app = App::empty();
    app.write("main.go", "mine");
    for (arguments, expected) in [
        (&["go"][..], "main.go exists"),
        (&[], "needs a language"),
        (&["cobol"], "no template `cobol`"),
        (&["yaml", "--name", "a b"], "cannot be a project's name"),
        (&["java", "--provider", "terraform-provider", "hashicorp/tls"], "generating SDKs for Java"),
    ] {
        app.fails(&[&["new", "--yes"], arguments].concat()).says(expected);
    }
    assert_eq!((app.dir().read_dir().unwrap().count(), app.read("main.go")), (1, "mine".into()));
}

#[test]
#[ignore = "needs a JDK and Maven on the PATH, and downloads the SDK"]
fn a_new_java_project_deploys() {
    let mut app = App::empty();
    std::env::vars()
        .filter(|(name, _)| !name.starts_with("PULUMI_"))
        .for_each(|(name, value)| app.set_env(&name, value));
    app.ok(&["new", "java", "--yes"]).says("Next, run `plumb up`");
    greets(&app);
}

/// As a user does it: with the real package managers, and their registries.
#[test]
#[ignore = "downloads and compiles the published SDKs: run scripts/sdk-stories"]
fn every_template_installs_and_deploys() {
    for language in ["typescript", "python", "rust", "go"] {
        for provider in ["", "random-", "kubernetes-"] {
            let mut app = workshop();
            app.unset_env("CARGO_NET_OFFLINE");
            // Package managers have their settings and caches in the real home.
            std::env::vars()
                .filter(|(name, _)| !name.starts_with("PULUMI_"))
                .for_each(|(name, value)| app.set_env(&name, value));
            app.set_env("PULUMI_HOME", app.root().join("home"));
            app.set_env("KUBECONFIG", kubeconfig());
            app.ok(&["new", &format!("{provider}{language}"), "--yes"]).says("Next, run `plumb up`");
            let kube = Kube::around(app);
            assert!(
                kube.command(crate::harness::PLUMB, &["up", "--yes"]).status().unwrap().success(),
                "{provider}{language}"
            );
            assert!(kube.outputs()[if provider == "kubernetes-" { "url" } else { "greeting" }].is_string());
        }
    }
}
