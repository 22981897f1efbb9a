//! JavaScript and TypeScript programs.

use plumb_core::codes::{LOG, PROVIDER_FAILED};
use plumb_engine::Operation;
use plumb_plugin::codes;
use serde_json::json;

use crate::harness::{App, assert_says, recorder};

#[tokio::test]
async fn typescript_runs_on_new_and_old_sdks() {
    let source = r#"
        import * as pulumi from "@pulumi/pulumi";
        const config = new pulumi.Config();
        class Thing extends pulumi.CustomResource {}
        const made = new Thing("probe:index:Thing", "a", { value: config.require("size") });
        console.log("hello");
        export const facts = [made.id, config.requireSecret("key"), pulumi.runtime.isDryRun()];"#;
    for set in ["node", "node-old", "node-new"] {
        let mut app = App::node(set, "index.ts", source);
        app.set("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
        app.configure("app:size", "3", false);
        app.configure("app:key", "hunter2", true);
        assert_eq!(app.up().await.ok().printed(), ["hello"]);
        assert_eq!(app.outputs()["facts"], json!(["a", "[secret]", false]));
        assert_eq!(app.resource("a").inputs["value"], "3".into());
    }
}

#[tokio::test]
async fn an_es_module_runs_with_node_arguments() {
    let mut app = App::node("node", "index.js", "export const title = await Promise.resolve(process.title);");
    app.write("package.json", r#"{"type": "module", "main": "index.js"}"#);
    app.project.runtime.options.insert("nodeargs".into(), "--title 'two words'".into());
    app.up().await.ok();
    assert_eq!(app.outputs()["title"], "two words");
    let packages = app.host().required_packages(&recorder().0).await.unwrap();
    assert_eq!(packages.iter().map(|package| package.name()).collect::<Vec<_>>(), ["command", "random"]);
}

#[tokio::test]
async fn a_crash_is_told_once() {
    let run = App::node("node", "index.js", "throw new Error('no good');").up().await;
    assert_eq!(run.error(LOG).message.matches("no good").count(), 1);
    assert!(run.printed().is_empty(), "{:?}", run.printed());
}

#[tokio::test]
async fn a_failed_resource_is_not_buried_by_the_crash_that_follows() {
    let source = r#"
        const pulumi = require("@pulumi/pulumi");
        class Thing extends pulumi.CustomResource {}
        const bad = new Thing("probe:index:Thing", "bad", { fault: "refuse" });
        for (let i = 0; i < 9; i++) exports[`o${i}`] = new Thing("probe:index:Thing", `u${i}`, { value: bad.id }).id;"#;
    for set in ["node", "node-old"] {
        let run = App::node(set, "index.js", source).up().await;
        let error = run.error(PROVIDER_FAILED);
        assert!(run.printed().is_empty(), "{:?}", run.printed());
        assert!(
            set == "node-old" || error.source.as_ref().unwrap().to_string().contains("app/index.js:3"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_missing_sdk_is_named() {
    let mut app = App::new(json!("nodejs"), "python");
    app.set("NODE_PATH", "");
    assert_says(app.up().await.error(codes::SDK_MISSING), "plumb install");
}

#[tokio::test]
async fn dependencies_are_installed_by_the_package_manager() {
    let app = App::new(json!("nodejs"), "python");
    app.write("library/package.json", r#"{"name": "library", "version": "1.0.0"}"#);
    app.write("package.json", r#"{"dependencies": {"library": "file:library"}}"#);
    app.write(".npmrc", "offline=true\naudit=false\nupdate-notifier=false");
    app.host().install_dependencies(&recorder().0).await.unwrap();
    assert!(app.path("node_modules/library/package.json").exists());
}

#[tokio::test]
async fn a_dynamic_provider_creates_and_deletes() {
    let source = r#"
        const pulumi = require("@pulumi/pulumi");
        const files = {
            create: async (inputs) => { require("fs").writeFileSync(inputs.path, "made"); return { id: inputs.path }; },
            delete: async (id) => { require("fs").unlinkSync(id); },
        };
        new pulumi.dynamic.Resource(files, "file", { path: "made.txt" });"#;
    let mut app = App::node("node", "index.js", source);
    app.up().await.ok();
    assert_eq!(app.read("made.txt"), "made");
    app.run(Operation::Destroy, false).await.ok();
    assert!(!app.path("made.txt").exists());
}

#[tokio::test]
async fn a_source_based_plugin_builds_a_component_and_answers_its_method() {
    let program = r#"
        const pulumi = require("@pulumi/pulumi");
        const box = new pulumi.ComponentResource("kit:index:Box", "box", { word: pulumi.secret("hi"), inner: undefined }, {}, true);
        exports.inner = box.inner;
        exports.loud = pulumi.runtime.call("kit:index:Box/shout", { __self__: box, word: "hi" }, box).loud;"#;
    let plugin = r#"
        const pulumi = require("@pulumi/pulumi");
        class Thing extends pulumi.CustomResource {}
        pulumi.provider.main({
            version: "1.0.0",
            construct: async (name, type, inputs, options) => {
                const box = new pulumi.ComponentResource(type, name, {}, options);
                const inner = new Thing("probe:index:Thing", "inner", { value: inputs.word }, { parent: box });
                return { urn: box.urn, state: { inner: inner.id } };
            },
            call: async (token, inputs) => ({ outputs: { loud: inputs.word.toUpperCase() } }),
        }, process.argv.slice(2));"#;
    let mut app = App::node("node", "index.js", program);
    app.source_plugin("kit", "nodejs");
    app.write(
        "kit/PulumiPlugin.yaml",
        "\u{feff}# A plugin\r\nruntime:\r\n  name: nodejs\r\n  options: {typescript: false}",
    );
    app.write("kit/package.json", "{}");
    app.write("kit/index.js", plugin);
    app.up().await.ok();
    assert_eq!(app.outputs(), json!({ "inner": "inner", "loud": "HI" }));
    assert_eq!(app.resource("inner").parent.as_ref(), Some(&app.resource("box").urn));
    assert!(app.resource("inner").inputs["value"].is_secret());
}
