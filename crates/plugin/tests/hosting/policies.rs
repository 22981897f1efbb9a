//! Policy packs of the published Node and Python policy SDKs.

use plumb_engine::Event;
use plumb_engine::event::Enforcement::{self, Advisory, Mandatory, Remediated};
use plumb_plugin::codes;
use plumb_testkit::tools;

use crate::harness::{App, Run, assert_says};

const NODE_PACK: &str = r#"
    const { PolicyPack } = require("@pulumi/policy");
    new PolicyPack("house", { policies: [{
        name: "small", description: "Things are small.", enforcementLevel: "advisory",
        configSchema: { properties: { limit: { type: "integer", default: 3 } } },
        validateResource: (args, report) => { if (args.props.value > args.getConfig().limit) report("too large"); },
        remediateResource: (args) => args.props.value ? { value: args.getConfig().limit } : undefined,
    }, {
        name: "lonely", description: "Counts things.", enforcementLevel: "advisory",
        validateStack: (args, report) => { if (args.resources.some((found) => found.props.seen)) report("one thing"); },
    }]});"#;

const PYTHON_PACK: &str = "
    from pulumi_policy import *
    def small(args, report):
        if args.props.get('value', 0) > args.get_config()['limit']: report('too large')
    def shrink(args):
        return {'value': args.get_config()['limit']} if 'value' in args.props else None
    def lonely(args, report):
        if any('seen' in found.props for found in args.resources): report('one thing')
    schema = PolicyConfigSchema({'limit': {'type': 'integer', 'default': 3}})
    PolicyPack('house', enforcement_level=EnforcementLevel.ADVISORY, policies=[
        ResourceValidationPolicy('small', 'Things are small.', small, config_schema=schema, remediate=shrink),
        StackValidationPolicy('lonely', 'Counts things.', lonely),
    ])";

fn violations(run: &Run) -> Vec<(&str, Enforcement)> {
    let all = run
        .events
        .iter()
        .filter_map(|event| if let Event::Violation(found) = event { Some(found) } else { None });
    all.map(|violation| (violation.policy.as_str(), violation.enforcement)).collect()
}

async fn enforces_each_level(mut app: App) {
    app.policy_pack = Some(("pack", Some("config.json")));
    app.write("config.json", r#"{"small": {"limit": "many"}}"#);
    assert_says(app.up().await.error(codes::POLICY_PACK_FAILED), "/limit");

    app.write("config.json", "\u{feff}{\"all\": \"mandatory\",\r\n\"lonely\": \"disabled\"}");
    let run = app.up().await;
    assert_eq!(violations(&run), [("small", Mandatory)]);
    assert!(!run.succeeded && app.find("a").is_none());

    app.write("config.json", r#"{"small": {"enforcementLevel": "remediate", "limit": 4}}"#);
    assert_eq!(violations(&app.up().await.ok()), [("small", Remediated), ("lonely", Advisory)]);
    assert_eq!(app.resource("a").outputs["value"], 4.0.into());
}

#[tokio::test]
async fn a_node_pack() {
    let app = App::python("thing('a', value=5)");
    app.write("pack/PulumiPolicy.yaml", "runtime: nodejs");
    app.write("pack/package.json", r#"{"version": "1.0.0"}"#);
    app.write("pack/index.js", NODE_PACK);
    app.link("pack/node_modules", &tools("policy-node").join("node_modules"));
    enforces_each_level(app).await;
}

#[tokio::test]
async fn a_python_pack() {
    let app = App::python("thing('a', value=5)");
    app.write(
        "pack/PulumiPolicy.yaml",
        "version: 1.0.0\nruntime: {name: python, options: {virtualenv: venv}}",
    );
    app.write("pack/__main__.py", PYTHON_PACK);
    app.link("pack/venv", &tools("policy-python"));
    enforces_each_level(app).await;
}

#[tokio::test]
async fn a_pack_is_told_the_stacks_tags_and_each_option() {
    let mut app =
        App::python("thing('a', Opts(aliases=[pulumi.Alias(name='z')], delete_before_replace=True))");
    app.write("pack/PulumiPolicy.yaml", "runtime: {name: python, options: {virtualenv: venv}}");
    app.write(
        "pack/__main__.py",
        "
        from pulumi_policy import *
        def tell(it, tags, report):
            if it.name == 'a': report(f'{tags[\"team\"]} {it.opts.delete_before_replace} {it.opts.aliases[0]}')
        PolicyPack('house', policies=[
            ResourceValidationPolicy('one', 'One.', lambda args, report: tell(args, args.stack_tags, report)),
            StackValidationPolicy('each', 'Each.', lambda args, report: [tell(it, args.stack_tags, report) for it in args.resources] and None),
        ])",
    );
    app.link("pack/venv", &tools("policy-python"));
    app.policy_pack = Some(("pack", None));
    let run = app.up().await.ok();
    let expected = "web True urn:pulumi:dev::app::probe:index:Thing::z";
    let told = |event: &&Event| matches!(event, Event::Violation(found) if found.message.ends_with(expected));
    assert_eq!(run.events.iter().filter(told).count(), 2, "{:?}", run.events);
}

#[tokio::test]
async fn a_folder_that_is_no_pack_is_named() {
    let mut app = App::python("");
    app.policy_pack = Some(("nowhere", None));
    assert_says(app.up().await.error(codes::POLICY_PACK_FAILED), "nowhere/PulumiPolicy.yaml");
}
