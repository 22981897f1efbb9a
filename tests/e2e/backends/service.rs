//! The binary on the stand-in for Pulumi Cloud, beside Pulumi itself, and migrations to and from it.

use std::os::unix::fs::symlink;

use plumb_testkit::tools;
use plumb_teststores::Cloud;
use rustix::process::Signal;
use serde_json::json;

use super::{UP, pulumi};
use crate::harness::App;

/// A machine whose backend is the stand-in.
fn hosted(cloud: &Cloud, project_file: &str) -> App {
    let mut app = App::empty();
    app.set_env("PULUMI_BACKEND_URL", &cloud.url);
    app.set_env("PULUMI_API", &cloud.url);
    app.set_env("PULUMI_ACCESS_TOKEN", Cloud::TOKENS[0]);
    app.write("Pulumi.yaml", project_file);
    app
}

#[test]
fn both_tools_take_turns_and_a_killed_run_is_healed() {
    let environments = json!({ "acme/team/dev": { "pulumiConfig": { "app:size": "large" } } });
    let cloud = Cloud::start(json!({ "journal": true, "environments": environments }));
    let mut app = hosted(&cloud, "name: app\nruntime: python\n");
    app.add_to_path(&tools("python").join("bin"));
    let lab = app.install_lab();
    let program = r#"
        password = pulumi.Config().require_secret("password")
        a = thing("a", pulumi.ResourceOptions(additional_secret_outputs=["tags"]), name="a", tags={"key": password})
        pulumi.export("password", password); pulumi.export("where", pulumi.get_organization())"#;
    app.lab_program(program);
    app.ok(&["org", "set-default", "acme"]);
    app.ok(&["stack", "init", "dev"]);
    app.ok(&["config", "set", "--secret", "password", "swordfish-1"]);
    app.ok(&["up", "--yes", "--message", "first"]);
    assert_eq!(app.outputs(), json!({ "password": "swordfish-1", "where": "acme" }));
    pulumi(&app, &["preview", "--expect-no-changes"]).succeeded();
    pulumi(&app, &["config", "set", "--secret", "password", "swordfish-2"]).succeeded();
    pulumi(&app, &UP).succeeded();
    assert_eq!(lab.calls(), ["create a", "update a"]);

    app.lab_program(&format!("{program}; thing('b', needs=a.id)"));
    lab.fault("create", "b", "hang");
    let killed = app.start(&UP);
    lab.wait_until_stuck();
    app.fails(&UP).says("[409] Conflict: Another update is currently in progress.");
    killed.signal(Signal::KILL);
    killed.wait();
    app.up().says("cancelled the update of a run that did not finish");
    assert_eq!((lab.objects().len(), app.outputs()["password"].as_str()), (2, Some("swordfish-2")));

    let history = app.json(&["stack", "history", "--json"]);
    assert_eq!(
        (&history[3]["message"], &history[3]["resourceChanges"]),
        (&json!("first"), &json!({ "create": 2 }))
    );
    app.write("Pulumi.dev.yaml", &format!("environment: [team/dev]\n{}", app.read("Pulumi.dev.yaml")));
    pulumi(&app, &["config"]).succeeded().says("large");
    pulumi(&app, &["destroy", "--yes", "--skip-preview"]).succeeded();
    assert!(lab.objects().is_empty());
}

#[test]
fn a_secret_id_reaches_the_service_encrypted_and_pulumi_keeps_off() {
    for journal in [true, false] {
        let cloud = Cloud::start(json!({ "journal": journal }));
        let mut app = hosted(&cloud, "name: app\nruntime: python\n");
        app.add_to_path(&tools("python").join("bin"));
        let lab = app.install_lab();
        app.lab_program(r#"thing("b", needs=thing("a", name=pulumi.Output.secret("orchid" + "-4417")).id)"#);
        app.ok(&["stack", "init", "acme/dev"]);
        app.up();
        assert!(!app.ok(&["stack", "export"]).stdout.contains("orchid-4417"));
        app.ok(&["up", "--yes", "--expect-no-changes"]);
        assert_ne!(pulumi(&app, &["refresh", "--yes"]).says("plumb explain secret-id").code, Some(0));
        app.ok(&["destroy", "--yes"]);
        assert!(lab.objects().is_empty());
    }
}

#[test]
fn a_login_leads_to_the_services_environments() {
    let cloud =
        Cloud::start(json!({ "environments": { "acme/team/a": {}, "acme/team/b": {}, "ben/team/c": {} } }));
    let mut app =
        hosted(&cloud, "name: app\nruntime: yaml\nenvironment: [dev]\noutputs: {it: '${size} ${key}'}\n");
    app.unset_env("PULUMI_BACKEND_URL");
    app.ok(&["login"]).says("as ada");
    app.unset_env("PULUMI_ACCESS_TOKEN");
    app.feed(&["env", "init", "dev", "--file", "-"], "imports: [none]").says("none was not found");
    app.feed(&["env", "init", "dev", "--file", "-"], "\u{feff}values: {old: 1} # kept\r\n").succeeded();
    app.fails(&["env", "init", "dev"]).says("already exists");
    app.ok(&["env", "set", "dev", "pulumiConfig.key", "swordfish$${", "--secret"]);
    app.ok(&["env", "set", "dev", "pulumiConfig.size", "large"]);
    app.ok(&["env", "rm", "dev", "old"]);
    app.fails(&["env", "set", "dev@1", "a", "1"]).says("cannot be changed");
    assert_eq!(app.json(&["env", "open", "dev@2"]), json!({ "old": 1 }));
    for shown in [&["env", "get", "dev"][..], &["env", "get", "dev", "--definition"]] {
        assert!(!app.ok(shown).says("large").text().contains("swordfish"));
        app.ok(&[shown, &["--show-secrets"]].concat()).says("swordfish");
    }
    app.ok(&["stack", "init", "dev"]);
    app.up();
    assert_eq!(app.outputs(), json!({ "it": "large swordfish$${" }));

    app.ok(&["env", "rm", "acme/team/a", "--yes"]);
    app.ok(&["env", "init", "acme/team/d"]);
    let names = ["acme/team/b", "acme/team/d", "ada/default/dev"];
    assert_eq!(
        app.json(&["env", "ls", "--json"]),
        json!(names.map(|name| json!({ "name": name, "file": null })))
    );
    assert!(!app.dir().join("environments").exists());

    let definition = app.ok(&["env", "get", "dev", "--definition", "--show-secrets"]).stdout;
    app.ok(&["login", "--local"]);
    app.feed(&["env", "init", "dev", "--file", "-"], &definition).succeeded();
    assert_eq!(app.json(&["env", "open", "dev", "pulumiConfig.key"]), "swordfish$${");
}

#[test]
fn a_required_policy_pack_is_run_or_the_update_is_refused() {
    let cloud = Cloud::start(json!({}));
    let mut app = hosted(
        &cloud,
        "name: app\nruntime: yaml\nresources:\n  cat: {type: 'random:RandomPet', properties: {length: 3}}",
    );
    app.set_env("npm_config_offline", "true");
    let policy = r#"{ name: "short", description: "Names are short.", enforcementLevel: "mandatory",
        configSchema: { properties: { most: { type: "integer" } } },
        validateResource: (args, report) => args.props.length > args.getConfig().most ? report("too long") : undefined }"#;
    app.write(
        "../package/index.js",
        &format!(r#"new (require("@pulumi/policy").PolicyPack)("pets", {{ policies: [{policy}] }});"#),
    );
    app.write("../package/PulumiPolicy.yaml", "runtime: nodejs\n");
    app.write("../package/package.json", r#"{"name": "pets", "version": "1.0.0"}"#);
    symlink(tools("policy-node").join("node_modules"), app.root().join("home/node_modules")).unwrap();
    app.spawn(app.command("tar", &["-czf", "../pets.tgz", "-C", "..", "package"])).wait().succeeded();
    let require = |most: u32| {
        let pack = json!({ "name": "pets", "file": app.root().join("pets.tgz"), "config": { "short": { "most": most } } });
        cloud.set(json!({ "policies": [pack] }));
    };
    app.ok(&["stack", "init", "acme/dev"]);
    require(2);
    cloud.fail("/packs/", 404, 1);
    app.fails(&UP).says("requires the policy pack `pets`");
    assert_eq!(app.json(&["stack", "history", "--json"]), json!([]));
    app.fails(&["preview"]).says("too long");
    require(3);
    app.up();
}

#[test]
fn stacks_migrate_out_of_the_service_and_back_with_their_references() {
    let cloud = Cloud::start(json!({}));
    let mut app = hosted(
        &cloud,
        "name: app\nruntime: yaml\nresources:\n  net: {type: 'pulumi:pulumi:StackReference', properties: {name: acme/net/dev}}\noutputs:\n  key: ${net.outputs.key}\n",
    );
    app.write(
        "net/Pulumi.yaml",
        "name: net\nruntime: yaml\nconfig:\n  key: {type: string, secret: true}\noutputs:\n  key: ${key}\n",
    );
    app.ok(&["-C", "net", "stack", "init", "acme/dev"]);
    app.ok(&["-C", "net", "stack", "tag", "set", "team", "blue"]);
    for key in ["swordfish-1", "swordfish-2"] {
        app.ok(&["-C", "net", "config", "set", "--secret", "key", key]);
        app.ok(&["-C", "net", "up", "--yes", "--skip-preview", "--message", "rotated"]);
    }
    app.ok(&["stack", "init", "acme/dev"]);
    app.up();
    let (source, folder) =
        (app.json(&["stack", "export"]), format!("file://{}/backend", app.root().display()));

    app.set_env("PULUMI_BACKEND_URL", &folder);
    let migrate = ["stack", "migrate", &cloud.url, "--all", "--yes"];
    cloud.fail("net/dev/export/2", 500, 9999);
    app.set_env("PLUMB_STORE_PATIENCE", "1");
    app.fails(&migrate);
    app.fails(&[
        "-C",
        "net",
        "up",
        "--yes",
        "--skip-preview",
        "-s",
        "dev",
        "--config-file",
        "/dev/null",
        "--skip-config-validation",
    ])
    .says("did not finish");
    cloud.set(json!({ "faults": [] }));
    let said = app.ok(&migrate).stdout;
    assert!(said.find("acme/net/dev") < said.find("acme/app/dev"), "{said}");
    app.ok(&migrate).says("copied already");
    app.ok(&["stack", "select", "dev"]);
    app.ok(&["up", "--yes", "--expect-no-changes"]);
    assert_eq!(app.outputs(), json!({ "key": "swordfish-2" }));
    let net = |arguments: &[&str]| app.ok(&[&["-C", "net", "-s", "dev"], arguments].concat());
    net(&["preview", "--expect-no-changes"]);
    net(&["stack", "tag", "get", "team"]).says("blue");
    net(&["stack", "export", "--version", "1", "--show-secrets"]).says("swordfish-1");
    net(&["stack", "history", "--json", "--show-secrets"]).says("rotated").says("swordfish-1");
    let search = app.command("grep", &["-r", "swordfish", app.root().to_str().unwrap()]);
    assert_eq!(app.spawn(search).wait().code, Some(1), "no secret is on the disk");

    app.set_env("PULUMI_BACKEND_URL", &cloud.url);
    assert_eq!(app.json(&["stack", "export", "-s", "acme/dev"]), source);
    app.fails(&["-C", "net", "stack", "migrate", &folder, "dev", "--target", "acme/dev", "--yes"])
        .says("already exists");
    app.ok(&["-C", "net", "stack", "migrate", &folder, "dev", "--target", "prod", "--yes"]);
    app.ok(&["-C", "net", "up", "--yes", "--expect-no-changes"]);
    pulumi(&app, &["-C", "net", "config", "get", "key"]).succeeded().says("swordfish-2");
}
