//! Plugins that are written in YAML, and plugins that come from git.

use plumb_core::Severity;
use plumb_plugin::git_package;
use serde_json::json;

use crate::harness::{App, recorder};

const BOX: &str = "
    components:
      Box:
        inputs:
          word: {type: string}
          mark: {type: string, default: '!'}
        resources:
          inner: {type: probe:Thing, properties: {value: '${word}${mark}'}}
        outputs:
          loud: ${inner.value}";

fn use_box(app: &App, inputs: &str, options: &str) {
    app.program(&format!(
        "box = pulumi.ComponentResource('kit:index:Box', 'box', {{'loud': None, {inputs}}}, Opts({options}), remote=True)
thing('user', value=box.loud)"
    ));
}

#[tokio::test]
async fn a_yaml_component_hands_on_secrets_dependencies_and_options() {
    let mut app = App::python("");
    app.source_plugin("kit", "yaml");
    app.write("kit/box.yaml", BOX);
    use_box(&app, "'word': pulumi.Output.secret(thing('a').id)", "protect=True");
    app.preview().await.ok();
    app.up().await.ok();
    let (inner, user) = (app.resource("box-inner"), app.resource("user"));
    assert_eq!((inner.parent.as_ref(), inner.protect), (Some(&app.resource("box").urn), true));
    assert!(inner.dependencies.contains(&app.resource("a").urn) && user.dependencies.contains(&inner.urn));
    assert_eq!(user.inputs["value"], plumb_core::Value::secret("a!"));

    use_box(&app, "", "");
    let run = app.up().await;
    let error = run.diagnostics(Severity::Error)[0];
    assert!(error.message.contains("not given its input `word`"), "{error:?}");
    assert!(
        error.source.as_ref().unwrap().to_string().ends_with("kit/box.yaml:4:7")
            && app.find("box-inner").is_some()
    );
}

#[tokio::test]
async fn a_plugin_comes_from_a_tag_or_a_commit_of_a_repository() {
    let mut app = App::python("");
    app.write("../acme/kit.git/sub/PulumiPlugin.yaml", "name: kit\nruntime: yaml");
    app.write("../acme/kit.git/sub/box.yaml", BOX);
    let history = "git init -q; commit() { git add .; git -c user.name=a -c user.email=a@example.test commit -qm $1; }
        commit first; git tag v1.2.0; sed 's/!/?/' sub/box.yaml > box; mv box sub/box.yaml; commit second; git rev-parse --short HEAD";
    let made = app
        .environment
        .in_folder(app.path("../acme/kit.git"))
        .command("sh")
        .args(["-c", history])
        .output()
        .await;
    let commit = String::from_utf8(made.unwrap().stdout).unwrap();
    app.set("GIT_CONFIG_COUNT", "1");
    app.set("GIT_CONFIG_KEY_0", format!("url.file://{}.insteadOf", app.path("../").display()));
    app.set("GIT_CONFIG_VALUE_0", "https://example.test/");
    app.set("GIT_ALLOW_PROTOCOL", "file");
    app.set("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "false");

    for (version, value) in [(None, "hi!"), (Some(commit.trim()), "hi?")] {
        let package = git_package("kit", "example.test/acme/kit/sub", version).unwrap().unwrap();
        let schema = app.host().schema_json(&package, &[], &recorder().0).await.unwrap();
        let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
        assert_eq!(schema["version"], version.map_or("1.2.0".to_owned(), |hash| format!("0.0.0-x{hash}")));
        let options =
            format!("version={}, plugin_download_url={}", schema["version"], schema["pluginDownloadURL"]);
        use_box(&app, "'word': 'hi'", &options);
        app.up().await.ok();
        assert_eq!(app.resource("user").inputs["value"].to_masked_json(), json!(value));
    }
    assert!(app.path("../home/plugins/resource-example.test_acme_kit.git_sub-v1.2.0/sub/box.yaml").exists());
    assert!(git_package("aws", "pulumi/pulumi/aws", None).is_none());
}
