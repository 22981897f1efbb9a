//! `--all`.

use plumb_testkit::checkout;
use serde_json::json;

use super::{Repository, exits, results};
use crate::harness::{App, PLUMB};

#[test]
fn creates_go_down_the_graph_and_deletes_come_back_up() {
    let repo = Repository::new();
    repo.platform("vpc-1");
    repo.app.write(".gitignore", "old/\n");
    repo.app.write("old/Pulumi.yaml", "not a project");
    let preview = exits(
        repo.all("preview --detailed-exitcode --markdown pr.md --html pr.html --save-plan plan.json"),
        2,
    );
    preview.says("3 stacks: 7 to create");
    assert!(["pr.md", "pr.html", "plan.json"].iter().all(|file| repo.app.read(file).contains("shop")));
    exits(repo.one("apps", "stack export"), 6);

    repo.all("up --yes --plan plan.json").succeeded();
    assert_eq!(repo.lab.calls().split_off(2), ["create nodes", "create shop"]);
    exits(repo.all("up --yes --plan plan.json"), 1).says("stale-plan");

    // A failure below keeps the old object, and the next run finishes the job.
    repo.platform("vpc-2");
    repo.lab.fault("update", "nodes", "error");
    let failed = exits(repo.all("up --yes --json"), 1);
    assert_eq!(results(&failed), ["network/dev incomplete", "cluster/dev failed", "apps/dev skipped"]);
    assert_eq!(repo.lab.calls(), ["create vpc-2"]);
    repo.all("up --yes").succeeded();
    assert_eq!(repo.lab.calls(), ["update nodes", "delete vpc-1"]);
    // A program runs in each update that reaches it, even with nothing to change.
    assert_eq!(
        repo.app.json(&["-C", "apps", "-s", "dev", "stack", "history", "--json"]).as_array().unwrap().len(),
        2
    );

    repo.lab.tamper("zone", json!({ "value": "by hand" }));
    exits(repo.all("refresh --preview-only --expect-no-changes"), 7).says("by hand");
    repo.all("destroy --yes --remove").succeeded();
    assert_eq!(repo.lab.calls()[..2], ["delete shop", "delete nodes"]);
    assert!(repo.lab.objects().is_empty());
}

/// A YAML project with one built-in command, which needs no plugin.
fn command(repo: &Repository, name: &str, script: &str, rest: &str) {
    let resource =
        format!("resources:\n  it: {{type: 'command:local:Command', properties: {{create: \"{script}\"}}}}");
    repo.project(name, "yaml", &format!("{resource}\noutputs: {{said: '${{it.stdout}}'}}\n{rest}"));
}

fn reads(other: &str) -> String {
    format!("variables: {{theirs: {{fn::stackReference: [organization/{other}/dev, said]}}}}")
}

#[test]
fn a_cycle_is_named_before_anything_changes() {
    let repo = Repository::new();
    command(&repo, "hen", "touch ../ran", &reads("egg"));
    command(&repo, "egg", "touch ../ran", "config: {'plumb:dependsOn': {value: [hen]}}");
    command(&repo, "bystander", "touch ../ran", "");
    exits(repo.all("up --yes --continue-on-error"), 1).says("hen/dev → egg/dev → hen/dev");
    assert!(!repo.app.dir().join("ran").exists());
}

#[test]
fn independent_stacks_run_side_by_side_and_a_failure_stops_only_its_dependents() {
    let repo = Repository::new();
    for (me, other) in [("east", "west"), ("west", "east")] {
        let meet = format!(
            "touch ../{me}.here; for _ in `seq 600`; do test -e ../{other}.here && exit; sleep 0.1; done; false"
        );
        command(&repo, me, &meet, "");
    }
    command(&repo, "broken", "false", "");
    command(&repo, "below", "true", &reads("broken"));
    let run = exits(repo.all("up --yes --continue-on-error --json"), 1);
    assert_eq!(
        results(&run),
        ["broken/dev failed", "below/dev skipped", "east/dev succeeded", "west/dev succeeded"]
    );
}

#[test]
fn filters_follow_references_on_a_first_run_and_refuse_a_slip() {
    let repo = Repository::new();
    command(&repo, "base", "echo one", "");
    command(&repo, "middle", "echo two", &reads("base"));
    command(&repo, "top", "echo three", &reads("middle"));
    let chosen = |flags: &str| {
        results(&repo.all(&format!("preview --json {flags}")).succeeded())
            .join(", ")
            .replace("/dev succeeded", "")
    };
    assert_eq!(chosen("--only middle --with-dependencies"), "base, middle");
    assert_eq!(chosen("--only ./b* --with-dependents"), "base, middle, top");
    assert_eq!(chosen("--except top/dev"), "base, middle");
    exits(repo.all("destroy --yes --except tpo"), 2).says("--except tpo matches no");
    exits(repo.run("preview --all --stack dve"), 6);
    exits(repo.all("preview --target vpc"), 2);

    repo.app.write("base/Pulumi.shared.yaml", &repo.app.read("base/Pulumi.dev.yaml"));
    let both = repo.run("preview --json --all --stack d*,shared").succeeded();
    assert_eq!(results(&both), ["base/dev succeeded", "base/shared succeeded"]);
    repo.app.write("copy/Pulumi.yaml", "name: base\nruntime: yaml\n");
    exits(repo.all("preview"), 2).says("are both the stack base/dev");
}

#[test]
fn a_stack_whose_environment_reads_another_waits_for_it() {
    let repo = Repository::new();
    command(&repo, "source", "printf first", "");
    repo.project("reader", "yaml", "config: {given: {type: string}}\noutputs: {got: '${given}'}");
    let environment = "
environment:
  values:
    stacks: {'fn::open::pulumi-stacks': {stacks: {up: {stack: source/dev}}}}
    pulumiConfig: {given: '${stacks.up.said}'}
";
    repo.app.write("reader/Pulumi.dev.yaml", &(repo.app.read("reader/Pulumi.dev.yaml") + environment));
    assert_eq!(
        results(&repo.all("preview --json").succeeded()),
        ["source/dev succeeded", "reader/dev deferred"]
    );
    repo.all("up --yes").succeeded();
    assert_eq!(repo.one("reader", "stack output got").succeeded().stdout, "first\n");
}

#[test]
fn the_example_deploys_and_keeps_its_secret_under_each_key() {
    let app = App::empty();
    for project in ["network", "cluster", "apps"] {
        for file in ["Pulumi.yaml", "Pulumi.dev.yaml"].map(|file| format!("{project}/{file}")) {
            app.write(
                &file,
                &std::fs::read_to_string(checkout().join("examples/platform").join(&file)).unwrap(),
            );
        }
    }
    let first = app.ok(&["up", "--all", "--stack", "dev", "--yes"]);
    let token = app.ok(&["-C", "cluster", "-s", "dev", "stack", "output", "token", "--show-secrets"]).stdout;
    let state = app.ok(&["-C", "apps", "-s", "dev", "stack", "export"]).stdout;
    assert!(
        state.contains("ciphertext") && !state.contains(token.trim()) && !first.text().contains(token.trim())
    );

    app.ok(&["-C", "network", "-s", "dev", "config", "set", "range", "10.1.0.0/16"]);
    app.ok(&["up", "--all", "--stack", "dev", "--yes"]).says("to replace");
    app.ok(&["destroy", "--all", "--stack", "dev", "--yes"]);
    assert_eq!(app.dir().join("cloud").read_dir().unwrap().count(), 0);
}

#[test]
fn a_change_that_only_the_update_makes_still_waits_for_the_key() {
    let mut repo = Repository::new();
    repo.app.add_to_path(&plumb_testkit::tools("python").join("bin"));
    repo.project("late", "python", "");
    let program = "import os, pulumi\nif os.environ.get('LATE') and not pulumi.runtime.is_dry_run():\n    \
        pulumi.CustomResource('lab:index:Thing', 'late', {'name': 'late', 'value': pulumi.Output.secret('hunter2')})";
    repo.app.write("late/__main__.py", program);
    repo.all("up --yes").succeeded();

    repo.app.set_env("LATE", "true");
    repo.app.set_env("PULUMI_CONFIG_PASSPHRASE", "wrong");
    let refused = repo.all("up --yes");
    assert!(refused.code != Some(0) && repo.lab.objects().is_empty(), "{refused}");
    refused.says("incorrect passphrase");

    repo.app.set_env("PULUMI_CONFIG_PASSPHRASE", "correct horse");
    repo.all("up --yes").succeeded();
    let state = repo.one("late", "stack export").stdout;
    assert!(repo.lab.objects().len() == 1 && state.contains("ciphertext") && !state.contains("hunter2"));
}

#[test]
fn a_passphrase_file_serves_every_stack_though_it_is_a_pipe_or_a_relative_path() {
    let variables = ["PULUMI_CONFIG_PASSPHRASE_FILE", "PLUMB_ENV_PASSPHRASE_FILE"];
    for (variable, file) in variables.into_iter().flat_map(|name| [(name, "/dev/stdin"), (name, "pass.txt")])
    {
        let mut app = App::empty();
        app.write(".git", "");
        app.write("pass.txt", "correct horse\n");
        app.feed(
            &["env", "init", "team", "--file", "-"],
            "values: {pulumiConfig: {token: {fn::secret: hunter2}}}",
        )
        .succeeded();
        for name in ["one", "two"] {
            let rest =
                "runtime: yaml\nconfig: {token: {type: string, secret: true}}\noutputs: {token: '${token}'}";
            app.write(&format!("{name}/Pulumi.yaml"), &format!("name: {name}\n{rest}"));
            app.write(&format!("{name}/Pulumi.dev.yaml"), "environment: [team]");
        }
        let mut up = app.command("sh", &["-c", "cat pass.txt | \"$0\" up --all --stack dev --yes", PLUMB]);
        up.env(variable, file);
        if variable == variables[0] {
            up.env_remove("PULUMI_CONFIG_PASSPHRASE").env("PLUMB_ENV_PASSPHRASE", "correct horse");
        }
        app.spawn(up).wait().succeeded();
        app.set_env("PLUMB_ENV_PASSPHRASE", "correct horse");
        for name in ["one", "two"] {
            app.ok(&["-C", name, "-s", "dev", "stack", "output", "--show-secrets"]).says("hunter2");
        }
    }
}
