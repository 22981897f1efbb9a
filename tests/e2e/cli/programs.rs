//! One story through each published SDK. What the user sees does not depend on the language or its age.

use serde_json::json;

use crate::harness::{App, unindent, wait_until};

const PYTHON: &str = r#"
    import pulumi
    config = pulumi.Config()
    print("hello from the program")
    def thing(name, **inputs):
        return pulumi.CustomResource("lab:index:Thing", name, {"name": name, **inputs})
    network = thing("network", value=config.require("size"))
    server = thing("server", needs=network.id, value=config.require_secret("password"))
    pulumi.export("server", server.id)
    if config.get_bool("crash"):
        raise Exception("the program gave up")
"#;

const JAVASCRIPT: &str = r#"
    const config = new pulumi.Config();
    console.log("hello from the program");
    class Thing extends pulumi.CustomResource {}
    const network = new Thing("lab:index:Thing", "network", { name: "network", value: config.require("size") });
    const inputs = { name: "server", needs: network.id, value: config.requireSecret("password") };
    const server = new Thing("lab:index:Thing", "server", inputs);
    if (config.getBoolean("crash")) {
        throw new Error("the program gave up");
    }
"#;

fn python(set: &str) -> App {
    let app = App::python(set);
    app.write("__main__.py", &unindent(PYTHON));
    app
}

fn javascript(set: &str) -> App {
    let app = App::node(set, "index.js");
    app.write(
        "index.js",
        &format!("const pulumi = require('@pulumi/pulumi');{JAVASCRIPT}exports.server = server.id;"),
    );
    app
}

fn typescript(set: &str) -> App {
    let app = App::node(set, "index.ts");
    let export = "const id: pulumi.Output<string> = server.id; export { id as server };";
    app.write("index.ts", &format!("import * as pulumi from '@pulumi/pulumi';{JAVASCRIPT}{export}"));
    app
}

fn goes_from_up_to_destroy(mut app: App) {
    let lab = app.install_lab();
    app.ok(&["config", "set-all", "--plaintext", "size=small", "--secret", "password=hunter2-plain"]);
    let created = app.up();
    assert_eq!(lab.calls(), ["create network", "create server"]);
    assert_eq!(lab.objects()["server"]["value"], "hunter2-plain");
    assert_eq!(app.outputs(), json!({"server": "server"}));
    assert_eq!(created.text().matches("hello from the program").count(), 1);

    let previewed = app.ok(&["preview", "--diff", "--config", "size=large"]);
    let crashed = app.fails(&["up", "--yes", "--config", "crash=true"]);
    assert_eq!(
        crashed.text().matches("Exception: the program").count()
            + crashed.text().matches("Error: the program").count(),
        1
    );
    assert_eq!(lab.calls(), [""; 0]);

    let destroyed = app.ok(&["destroy", "--yes", "--skip-preview"]);
    assert_eq!(lab.calls(), ["delete server", "delete network"]);
    let hello = "hello from the program\n";
    insta::assert_snapshot!(
        "from_up_to_destroy",
        format!("{created}\n{previewed}\n{destroyed}").replace(hello, "")
    );
}

#[test]
fn current_python() {
    goes_from_up_to_destroy(python("python"));
}

#[test]
fn old_python() {
    goes_from_up_to_destroy(python("python-old"));
}

#[test]
fn current_javascript() {
    goes_from_up_to_destroy(javascript("node"));
}

#[test]
fn old_javascript() {
    goes_from_up_to_destroy(javascript("node-old"));
}

#[test]
fn current_typescript() {
    let mut app = typescript("node");
    // The SDK's type check would take most of this suite's time.
    app.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    goes_from_up_to_destroy(app);
}

#[test]
fn old_typescript() {
    let mut app = typescript("node-old");
    app.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    goes_from_up_to_destroy(app);
}

#[test]
fn a_program_that_fails_on_its_way_out_deletes_nothing() {
    let mut app = App::node("node", "index.js");
    let lab = app.install_lab();
    let program =
        |rest: &str| app.write("index.js", &format!("const pulumi = require('@pulumi/pulumi');{rest}"));
    let thing = "new pulumi.CustomResource('lab:index:Thing', 'a', { name: 'a' })";
    program(thing);
    app.up();
    // The SDK says that the program is done, and only then notices the promise that was never kept.
    program(&format!(
        "pulumi.output(new Promise(() => {{}})).apply(() => {thing}); process.on('exit', () => {{ process.exitCode = 1 }})"
    ));
    app.fails(&["up", "--yes", "--skip-preview"]);
    assert_eq!(lab.calls(), ["create a"]);
}

#[test]
fn an_update_goes_on_with_the_plugin_of_its_preview() {
    let mut app = App::python("python");
    let lab = app.install_lab();
    app.lab_program("thing('a', name='a', value='old')");
    app.up();
    app.lab_program("thing('a', name='a', value='new')");
    app.ok(&["up", "--yes"]);
    assert_eq!(lab.calls(), ["create a", "update a"]);
    assert_eq!(app.read("../cloud/pids").lines().count(), 2);
}

#[test]
fn providers_start_before_the_key_is_there_and_serve_the_run() {
    let mut app = App::python("python");
    let lab = app.install_lab();
    app.lab_program("thing('a', name='a', value=pulumi.Output.secret('hunter2hunter2'))");
    app.up();
    // What it says then may hold a secret of the state, which Plumb does not know yet.
    let plugin =
        app.read("../bin/pulumi-resource-lab").replacen("exec ", "echo token hunter2hunter2 >&2; exec ", 1);
    app.install_script("pulumi-resource-lab", &plugin);
    let pipe = app.pipe_passphrase();
    for (count, command) in (2..).zip([&["preview"][..], &["refresh", "--yes"], &["destroy", "--yes"]]) {
        let has_started = || app.read("../cloud/pids").lines().count() == count;
        let running = app.start(command);
        wait_until("the provider has started", has_started);
        // Time for it to print its port, after which it is heard.
        std::thread::sleep(std::time::Duration::from_millis(300));
        std::fs::write(&pipe, "correct horse").unwrap();
        assert!(!running.wait().succeeded().says("token [secret]").text().contains("hunter2"));
        assert!(has_started(), "{command:?} started another");
    }
    assert_eq!(lab.calls(), ["create a", "delete a"]);
}

#[test]
fn debug_messages_are_shown_on_request() {
    let (python, node) = (App::python("python"), App::node("node", "index.js"));
    python.write("__main__.py", "import pulumi; pulumi.log.debug('a detail')");
    node.write("index.js", "require('@pulumi/pulumi').log.debug('a detail').then(() => {})");
    for app in [python, node] {
        assert!(!app.ok(&["preview"]).text().contains("a detail"));
        app.ok(&["preview", "--debug"]).says("a detail");
    }
}

#[test]
fn a_python_output_that_fails_late_ends_the_run_though_another_never_resolves() {
    let mut app = App::python("python");
    app.install_lab();
    app.lab_program(
        r#"
        import asyncio
        never = pulumi.Output.from_input(asyncio.Future())
        late = pulumi.Output.from_input(asyncio.sleep(0.5))
        late.apply(lambda _: pulumi.Output.from_input(asyncio.sleep(0.1)).apply(lambda _: 1 / 0) and None)
        "#,
    );
    app.fails(&["preview"]).says("ZeroDivisionError");
}
