//! Planned outputs in each SDK: one that is unknown leaves the others known, and to await it defers the stack.

use plumb_testkit::tools;

use super::{Repository, exits, results};

/// `reader` must pin a thing to the output `zone`, and have another that needs `vpc`: a lazy value, or if told an
/// awaited one.
fn sees_planned_outputs(repo: &Repository, reader: impl Fn(bool)) {
    let network =
        |vpc: &str| repo.things("network", &[], &[&format!("vpc: name: {vpc}"), "zone: name: zone"]);
    network("vpc-1");
    reader(false);
    repo.all("up --yes").succeeded();
    repo.lab.calls();

    network("vpc-2");
    let preview = repo.app.json(&["preview", "--all", "--stack", "dev", "--json"]);
    let changes = &preview["stacks"][1]["changeSummary"];
    assert_eq!((changes["update"].as_u64(), changes["replace"].as_u64()), (Some(1), None), "{preview:#}");

    reader(true);
    assert_eq!(
        results(&repo.all("preview --json").succeeded()),
        ["network/dev succeeded", "reader/dev deferred"]
    );
    repo.all("up --yes").succeeded();
    assert_eq!(repo.lab.calls(), ["create vpc-2", "update nodes", "delete vpc-1"]);
}

#[test]
fn python() {
    let mut repo = Repository::new();
    repo.app.add_to_path(&tools("python").join("bin"));
    let write = |body: &str| {
        repo.project("reader", "python", "");
        repo.app.write("reader/lab.py", &repo.app.read("lab.py"));
        let start =
            "import pulumi\nfrom lab import thing\nnet = pulumi.StackReference('organization/network/dev')\n";
        repo.app.write(
            "reader/__main__.py",
            &format!("{start}thing('entry', pin=net.require_output('zone'))\n{body}\n"),
        );
    };
    let awaiting = |input: &str| {
        format!(
            "async def main():\n    thing('nodes', name='nodes', {input}=(await net.get_output_details('vpc')).value)\npulumi.export('done', main())"
        )
    };
    let lazy = "thing('nodes', name='nodes', needs=net.get_output('vpc'))";
    sees_planned_outputs(&repo, |awaits| if awaits { write(&awaiting("needs")) } else { write(lazy) });

    // The replacement was not shown, and nobody is there to be asked.
    repo.things("network", &[], &["vpc: name: vpc-3", "zone: name: zone"]);
    write(&awaiting("pin"));
    exits(repo.all("up --yes"), 1).says("not-previewed");
    assert_eq!(repo.lab.calls(), ["create vpc-3"]);
    // An output that is gone is a failure, though another one is unknown.
    repo.things("network", &[], &["vpc: name: vpc-4"]);
    write("");
    assert_eq!(
        results(&exits(repo.all("preview --json"), 1)),
        ["network/dev incomplete", "reader/dev failed"]
    );
}

#[test]
fn typescript() {
    let mut repo = Repository::new();
    repo.app.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    std::os::unix::fs::symlink(tools("node").join("node_modules"), repo.app.dir().join("node_modules"))
        .unwrap();
    sees_planned_outputs(&repo, |awaits| {
        repo.project("reader", "nodejs", "");
        repo.app.write("reader/package.json", r#"{"name": "reader", "main": "index.ts"}"#);
        let vpc = if awaits { "await net.getOutputValue('vpc')" } else { "net.getOutput('vpc')" };
        let program = format!(
            "import * as pulumi from '@pulumi/pulumi';
            class Thing extends pulumi.CustomResource {{
              constructor(name: string, inputs: pulumi.Inputs) {{ super('lab:index:Thing', name, inputs); }}
            }}
            export = async () => {{
              const net = new pulumi.StackReference('organization/network/dev');
              new Thing('entry', {{ pin: net.requireOutput('zone') }});
              new Thing('nodes', {{ name: 'nodes', needs: {vpc} }});
            }};"
        );
        repo.app.write("reader/index.ts", &program);
    });
}

#[test]
#[ignore = "needs Go, which takes minutes to compile the SDK"]
fn go() {
    let repo = Repository::new();
    sees_planned_outputs(&repo, |awaits| {
        repo.project("reader", "{name: go, options: {binary: ./reader}}", "");
        repo.app.write(
            "reader/go.mod",
            "module reader\ngo 1.25\nrequire github.com/pulumi/pulumi/sdk/v3 v3.248.0\n",
        );
        repo.app
            .write("reader/main.go", &format!("{}\nconst awaits = {awaits}\n", include_str!("reader.go")));
        // With the user's own caches and proxy.
        let build = std::process::Command::new("go")
            .args(["build", "-mod=mod"])
            .current_dir(repo.app.dir().join("reader"))
            .status();
        assert!(build.unwrap().success());
    });
}
