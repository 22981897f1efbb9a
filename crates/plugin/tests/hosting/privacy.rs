//! How config and the monitor's address reach a process, and nobody else.

use plumb_plugin::codes;
use plumb_testkit::tools;
use serde_json::json;

use crate::harness::{App, assert_says};

const LARGE: usize = 10_000_000;

fn configure_large(app: &mut App) {
    app.configure("app:bundle", &"é\n".repeat(LARGE / 2), false);
    app.configure("app:key", "hunter2", true);
    app.configure("probe:bundle", &"x".repeat(200_000), false);
}

#[tokio::test]
async fn a_large_config_reaches_python_its_threads_and_its_policies_and_no_address_is_an_argument() {
    let mut app = App::python(
        "
        import subprocess, sys, concurrent.futures
        size = concurrent.futures.ThreadPoolExecutor().submit(pulumi.runtime.get_config, 'app:bundle').result()
        subprocess.run('true', check=True)
        thing('a')
        pulumi.export('facts', [len(size), pulumi.runtime.is_config_secret('app:key'), '127.0.0.1' in str(sys.orig_argv)])",
    );
    configure_large(&mut app);
    app.write("pack/PulumiPolicy.yaml", "runtime: {name: python, options: {virtualenv: venv}}");
    let pack = "
        import pulumi, sys
        from pulumi_policy import *
        print(len(pulumi.Config('app').get('bundle')), '127.0.0.1' in str(sys.orig_argv), file=sys.stderr)
        PolicyPack('p', policies=[StackValidationPolicy('none', 'Nothing.', lambda *_: None)])";
    app.write("pack/__main__.py", pack);
    app.link("pack/venv", &tools("policy-python"));
    app.policy_pack = Some(("pack", None));
    assert_eq!(app.up().await.ok().printed(), [format!("{LARGE} False")]);
    assert_eq!(app.outputs()["facts"], json!([LARGE, true, false]));
}

#[tokio::test]
async fn a_large_config_reaches_node_and_no_address_is_an_argument() {
    let source = r#"
        const pulumi = require("@pulumi/pulumi");
        const line = require("child_process").execSync(`ps -o args= -p ${process.pid}`).toString();
        const secret = require("@pulumi/pulumi/runtime/config").isConfigSecret("app:key");
        exports.facts = [new pulumi.Config().get("bundle").length, secret, line.includes("127.0.0.1")];"#;
    for set in ["node", "node-old"] {
        let mut app = App::node(set, "index.js", source);
        configure_large(&mut app);
        app.up().await.ok();
        assert_eq!(app.outputs()["facts"], json!([LARGE, true, false]));
    }
}

#[tokio::test]
async fn a_program_that_would_take_a_large_config_for_none_is_not_started() {
    let mut app = App::new(json!({ "name": "go", "options": { "binary": "true" } }), "python");
    configure_large(&mut app);
    assert_says(app.up().await.error(codes::PROGRAM_FAILED), "larger than the 128 KiB");
}

#[tokio::test]
#[ignore = "needs root, to act as another user"]
async fn another_user_gets_no_answer_from_the_monitor() {
    let source = r#"
        const port = process.env.PULUMI_NODEJS_MONITOR.replace(":", "/");
        for (const uid of [0, 65534]) {
            const greeting = require("child_process").spawnSync("bash", ["-c", `head -c 1 < /dev/tcp/${port}`], { uid, cwd: "/" });
            console.log(`${uid} ${greeting.stdout.length}`);
        }"#;
    assert_eq!(App::node("node", "index.js", source).up().await.ok().printed(), ["0 1", "65534 0"]);
}
