//! A program that has not surely run to its end deletes nothing, and is told no null in place of an unknown.

use plumb_core::Severity;
use serde_json::json;

use crate::harness::{App, Run};

/// Deletes start early in a program that has hooks.
const NODE: &str = r#"
    const { CustomResource, ResourceHook } = pulumi;
    const thing = (name, inputs, options) => new CustomResource("probe:index:Thing", name, { ...inputs }, options);
    const never = new Promise(() => {});
    if (ResourceHook) new ResourceHook("hook", () => {});"#;

fn node_program(app: &App, body: &str) {
    app.write("index.js", &format!("const pulumi = require('@pulumi/pulumi');{NODE}\n{body}"));
}

/// All that the run has said.
fn said(run: &Run) -> String {
    let errors = run.diagnostics(Severity::Error).into_iter().map(|error| error.message.as_str());
    errors.chain(run.printed()).collect::<Vec<_>>().join("\n")
}

async fn keeps_last(app: &mut App, cause: &str) {
    let run = app.up().await;
    assert!(
        !run.succeeded && app.find("last").is_some() && said(&run).contains(cause),
        "{cause}: {}",
        said(&run)
    );
}

#[tokio::test]
async fn a_node_program_that_stops_half_way_deletes_nothing() {
    let mut app = App::node("node", "index.js", "");
    app.project.runtime.options.insert("typescript".into(), false.into());
    let race = "(async () => { await Promise.race([1, never.then(() => {})]); await 1; thing('last'); })()";
    node_program(&app, race);
    app.up().await.ok();
    for (body, cause) in [
        ("module.exports = async () => { await never; thing('last'); }", "its end"),
        (
            "(async () => { await 1; await never; thing('last'); })().catch(console.error)",
            "app/index.js never settled",
        ),
        ("pulumi.output(1).apply(() => never).apply(() => thing('last'))", "an `apply` never settled"),
        ("thing('last', { value: never })", "still active"),
        ("setTimeout(() => process.exit(0), 500); setTimeout(() => thing('last'), 9000)", "process.exit"),
        ("pulumi.log.error('no size')", "no size"),
    ] {
        node_program(&app, body);
        keeps_last(&mut app, cause).await;
    }
    app.write("package.json", r#"{"type": "module", "main": "index.js"}"#);
    app.write("index.js", "await new Promise(() => {});");
    app.set("PLUMB_NO_SDK_PATCHES", "true");
    keeps_last(&mut app, "before it had run to its end").await;
}

#[tokio::test]
async fn a_python_program_that_stops_half_way_deletes_nothing() {
    let start = "import asyncio, os, sys; pulumi.ResourceHook('hook', print)\n";
    let mut app = App::python("import asyncio\nasync def size(): return 1\nthing('last', value=size())");
    app.up().await.ok();
    for (body, cause) in [
        ("pulumi.log.error('no size')", "no size"),
        ("sys.exit(0)", "before it had run to its end"),
        ("thing('a').id.apply(lambda _: os._exit(0))", "before it had run to its end"),
        ("async def main(): await asyncio.sleep(600)\nasyncio.ensure_future(main())", "its task `main`"),
        ("async def main(): raise KeyError('size')\nasyncio.ensure_future(main())", "KeyError"),
    ] {
        app.program(&format!("{start}{body}"));
        keeps_last(&mut app, cause).await;
    }
    app.program("import asyncio; thing('last', value=asyncio.Future())");
    keeps_last(&mut app, "nothing will complete").await;
}

#[tokio::test]
async fn an_error_that_a_component_logs_fails_the_run() {
    let mut app = App::node("node", "index.js", "");
    node_program(&app, "new pulumi.ComponentResource('kit:index:Box', 'box', {}, {}, true)");
    let construct = |body: &str| {
        let construct = format!(
            "async (name, type, _, options) => {{ {body}; return new pulumi.ComponentResource(type, name, {{}}, options); }}"
        );
        format!("const pulumi = require('@pulumi/pulumi'); const build = {construct};
            pulumi.provider.main({{ construct: async (...given) => ({{ urn: (await build(...given)).urn, state: {{}} }}) }}, process.argv.slice(2));")
    };
    app.source_plugin("kit", "nodejs");
    app.write("kit/package.json", "{}");
    app.write("kit/index.js", &construct("new pulumi.CustomResource('probe:index:Thing', 'last', {})"));
    app.up().await.ok();
    app.write("kit/index.js", &construct("await pulumi.log.error('no size')"));
    keeps_last(&mut app, "no size").await;
}

#[tokio::test]
async fn what_a_skipped_read_would_give_is_unknown_or_stops_the_program() {
    let python = "seen = pulumi.CustomResource('probe:index:Thing', 'seen', {'value': 'precious'}, Opts(id='x', depends_on=[WAITS]))
pulumi.export('value', seen.value.apply(lambda value: print('got', value) or value))";
    let node = "const seen = thing('seen', { value: 'precious' }, { id: 'x', dependsOn: [WAITS] });
exports.value = seen.value.apply((value) => console.log('got', value) ?? value);";
    for set in ["python", "python-old", "node", "node-old", "node-new"] {
        let is_node = set.starts_with("node");
        let mut app = if is_node { App::node(set, "index.js", "") } else { App::new(json!("python"), set) };
        let write = |app: &App, waits| match is_node {
            true => node_program(app, &node.replace("WAITS", waits)),
            false => app.program(&python.replace("WAITS", waits)),
        };
        write(&app, "");
        app.up().await.ok();
        write(&app, "thing('base')");
        app.options.excludes = vec!["**::base".into()];
        assert_eq!(app.up().await.ok().printed(), [""; 0], "{set}");
        assert_eq!(app.outputs()["value"], "precious", "{set}");
        if set == "python" {
            app.set("PLUMB_NO_SDK_PATCHES", "true");
            let run = app.up().await;
            assert_eq!(
                (run.succeeded, said(&run).contains("does not create"), run.printed().len()),
                (false, true, 0)
            );
            assert_eq!(app.outputs()["value"], "precious");
        }
    }
}
