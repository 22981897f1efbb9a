//! `--policy-pack`, with packs on the published policy SDKs.

use std::os::unix::fs::symlink;

use plumb_testkit::tools;

use super::{bare_project, names};
use crate::harness::{App, unindent};

const NODE_PACK: &str = r#"
    const { PolicyPack } = require("@pulumi/policy");
    const isPet = (args) => args.type.endsWith("RandomPet");
    new PolicyPack("pets", { policies: [
        { name: "short", description: "Names are short.", enforcementLevel: "mandatory",
          configSchema: { properties: { most: { type: "integer", default: 2 } } },
          validateResource: (args, report) => isPet(args) && args.props.length > args.getConfig().most ? report("too long") : undefined },
        { name: "prefixed", description: "Names have the prefix.", enforcementLevel: "remediate",
          remediateResource: (args) => isPet(args) ? { ...args.props, prefix: "acme" } : undefined },
        { name: "company", description: "Pets come in pairs.", enforcementLevel: "advisory",
          validateStack: (args, report) => report("a lonely pet") },
    ]});
"#;

const PYTHON_PACK: &str = r#"
    from pulumi_policy import *
    def short(args, report):
        if args.resource_type.endswith("RandomPet") and args.props["length"] > args.get_config()["most"]:
            report("too long", None)
    def prefixed(args):
        return {**args.props, "prefix": "acme"} if args.resource_type.endswith("RandomPet") else None
    most = PolicyConfigSchema(properties={"most": {"type": "integer", "default": 2}})
    PolicyPack("pets", policies=[
        ResourceValidationPolicy("short", "Names are short.", short, EnforcementLevel.MANDATORY, most),
        ResourceValidationPolicy("prefixed", "Names have the prefix.", remediate=prefixed,
                                 enforcement_level=EnforcementLevel.REMEDIATE),
        StackValidationPolicy("company", "Pets come in pairs.", lambda args, report: report("a lonely pet", None),
                              EnforcementLevel.ADVISORY),
    ])
"#;

fn blocks_advises_and_remediates(app: App) {
    let resources = "resources:\n  cat: {type: 'random:RandomPet', properties: {length: 3}}";
    app.write(
        "Pulumi.yaml",
        &format!("name: app\nruntime: yaml\n{resources}\noutputs:\n  name: ${{cat.id}}\n"),
    );
    app.fails(&["up", "--yes", "--policy-pack", "../pack"]).says("too long");
    assert_eq!(names(&app), [""; 0]);
    app.write("lenient.json", r#"{"short": {"most": 3}}"#);
    let flags = ["--policy-pack", "../pack", "--policy-pack-config", "lenient.json"];
    app.ok(&[&["up", "--yes", "--skip-preview"], &flags[..]].concat()).says("a lonely pet");
    assert!(app.outputs()["name"].as_str().unwrap().starts_with("acme-"));
}

#[test]
fn a_node_pack() {
    let app = bare_project();
    app.write("../pack/PulumiPolicy.yaml", "runtime: nodejs\n");
    app.write("../pack/package.json", r#"{"name": "pets", "version": "1.0.0"}"#);
    app.write("../pack/index.js", NODE_PACK);
    symlink(tools("policy-node").join("node_modules"), app.root().join("pack/node_modules")).unwrap();
    blocks_advises_and_remediates(app);
}

#[test]
fn a_mandatory_rule_sees_the_stacks_tags_with_those_of_the_config_on_top() {
    let app = bare_project();
    let pack = r#"new (require("@pulumi/policy").PolicyPack)("tags", { policies: [{
        name: "frozen", description: "No changes.", enforcementLevel: "mandatory",
        validateResource: (args, report) => report(`${args.stackTags.get("stage")} of ${args.stackTags.get("team")}`) }]});"#;
    app.write("../pack/PulumiPolicy.yaml", "runtime: {name: nodejs, options: {typescript: false}}");
    app.write("../pack/package.json", r#"{"name": "tags", "version": "1.0.0"}"#);
    app.write("../pack/index.js", pack);
    symlink(tools("policy-node").join("node_modules"), app.root().join("pack/node_modules")).unwrap();
    app.ok(&["stack", "tag", "set", "stage", "production"]);
    app.ok(&["stack", "tag", "set", "team", "old"]);
    app.ok(&["config", "set", "--path", "pulumi:tags.team", "web"]);
    app.fails(&["up", "--yes", "--policy-pack", "../pack"]).says("production of web");
}

#[test]
fn a_python_pack() {
    let mut app = bare_project();
    app.write("../pack/PulumiPolicy.yaml", "runtime: python\nversion: 1.0.0\n");
    app.write("../pack/__main__.py", &unindent(PYTHON_PACK));
    app.add_to_path(&tools("policy-python").join("bin"));
    blocks_advises_and_remediates(app);
}
