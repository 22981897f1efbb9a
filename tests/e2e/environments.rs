//! Environments in files, from `env init` to a deployment.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::App;

const PROJECT: &str = r#"name: app
runtime: yaml
environment: [base]
config:
  size: {type: string, default: project}
  zone: {type: string}
  db: {type: object}
  password: {type: string, secret: true}
resources:
  seen:
    type: command:local:Command
    properties:
      create: 'printf "%s %s" "$$COLOUR" "$$(wc -l < "$$KEY_FILE")"'
outputs:
  values: ["${size}", "${zone}", "${db}", "${seen.stdout}"]
  password: ${password}
"#;

fn leftovers(app: &App) -> usize {
    let names = app.root().join("tmp").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with("plumb-environment-")).count()
}

#[test]
fn a_stack_takes_config_variables_and_files_from_its_environments() {
    let mut app = App::new(PROJECT);
    app.set_env("PLUMB_ENV_PASSPHRASE", "shared by the team");
    app.set_env("COLOUR", "the caller's");
    app.write("../.git", "");
    app.write(
        "../environments/base.yaml",
        "values:\n  pulumiConfig:\n    size: base\n    zone: base\n    db: {port: 1}\n",
    );
    let definition =
        "imports: [base]\nvalues:\n  pulumiConfig: {size: dev, password: {fn::secret: hunter2}}\n";
    app.feed(&["env", "init", "team/dev", "--file", "-"], definition).succeeded();
    app.ok(&["env", "set", "team/dev", "environmentVariables.COLOUR", "it's $red"]);
    app.feed(
        &["env", "set", "team/dev", "--secret", "files.KEY_FILE", "--file", "-"],
        "line-one\nline-two\n",
    )
    .succeeded();
    let saved = app.read("../environments/team/dev.yaml");
    assert!(!saved.contains("hunter2") && !saved.contains("line-one"), "{saved}");

    app.fails(&["config", "env", "add", "team/dve"]).says("did you mean `team/dev`?");
    app.ok(&["config", "env", "add", "team/dev", "--yes"]);
    assert_eq!(app.json(&["config", "env", "ls", "--json"]), json!(["team/dev"]));
    app.ok(&["config", "set-all", "--path", "--plaintext", "zone=own", "--plaintext", "db.host=own"]);
    assert!(!app.up().text().contains("hunter2"));
    let values = json!(["dev", "own", {"host": "own", "port": 1}, "it's $red 2"]);
    assert_eq!(app.json(&["stack", "output", "--json"]), json!({"values": values, "password": "[secret]"}));
    assert_eq!(app.ok(&["config", "get", "password"]).stdout, "hunter2\n");

    let script = r#"cat "$KEY_FILE"; echo ${pulumiConfig.password} ${pulumiConfig.size} >&2; exit 7"#;
    let run = app.run(&["env", "run", "team/dev", "--", "sh", "-c", script]);
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(7), "[secret]\n[secret]\n", "[secret] dev\n"));
    let killed = app.start(&[
        "env",
        "run",
        "team/dev",
        "--",
        "sh",
        "-c",
        "echo started >&2; while echo; do sleep 0.1; done",
    ]);
    killed.wait_to_hear("started");
    assert_eq!(leftovers(&app), 1);
    killed.signal(Signal::KILL);
    killed.wait();
    crate::harness::wait_until("the files are gone", || leftovers(&app) == 0);

    let exports = app.ok(&["env", "open", "team/dev", "--format", "shell"]).stdout;
    let shell = app.command("sh", &["-c", &format!(r#"{exports}echo "$COLOUR"; cat "$KEY_FILE""#)]).output();
    assert_eq!(String::from_utf8(shell.unwrap().stdout).unwrap(), "it's $red\nline-one\nline-two\n");

    // Listing needs no key.
    app.unset_env("PLUMB_ENV_PASSPHRASE");
    app.ok(&["env", "get", "team/dev", "pulumiConfig"])
        .says("../environments/team/dev.yaml:3, over ../environments/base.yaml:3");
    assert_eq!(app.json(&["config", "--json"])["app:password"], json!({"secret": true}));
    app.fails(&["preview"]).says("set PLUMB_ENV_PASSPHRASE").says("team/dev.yaml:8");

    app.ok(&["config", "env", "rm", "team/dev"]);
    app.fails(&["env", "rm", "team/dev"]).says("--yes");
    app.ok(&["env", "rm", "team/dev", "--yes"]);
    assert_eq!(
        app.json(&["env", "ls", "--json"]),
        json!([{"name": "base", "file": "../environments/base.yaml"}])
    );
}

#[test]
fn an_environment_reads_another_stack_and_is_encrypted_to_age_recipients() {
    let mut app = App::new("name: app\nruntime: yaml\noutputs: {zone: east}\n");
    app.up();
    app.add_to_path(&plumb_testkit::tools("age").join("bin"));
    let identity = || {
        let made = app.command(plumb_testkit::tools("age").join("bin/age-keygen"), &[]).output().unwrap();
        let identity = String::from_utf8(made.stdout).unwrap();
        (identity.split_whitespace().find(|word| word.starts_with("age1")).unwrap().to_owned(), identity)
    };
    let ((first, first_identity), (second, second_identity)) = (identity(), identity());
    app.set_env("PLUMB_AGE_IDENTITY", &first_identity);
    app.ok(&["env", "init", "shared", "--secrets-provider", &format!("age://{first},{second}")]);
    app.ok(&["env", "set", "shared", "token", "hunter2", "--secret"]);
    app.ok(&["env", "set", "shared", "other", "{fn::open::pulumi-stacks: {stacks: {it: {stack: app/dev}}}}"]);
    app.unset_env("PLUMB_AGE_IDENTITY");
    app.write("identity.txt", &second_identity);
    app.set_env("PLUMB_AGE_IDENTITY_FILE", "identity.txt");
    assert_eq!(
        app.json(&["env", "open", "shared"]),
        json!({"token": "hunter2", "other": {"it": {"zone": "east"}}})
    );

    // To strike a recipient from the list must not seem to lock them out.
    let intact = app.read("environments/shared.yaml");
    app.write("environments/shared.yaml", &intact.replace(&format!("{first},"), ""));
    app.fails(&["env", "open", "shared"]).says("change-secrets-provider");
    app.write("environments/shared.yaml", &intact);
    app.ok(&["env", "change-secrets-provider", "shared", &format!("age://{second}")]);
    assert_eq!(app.ok(&["env", "open", "shared", "token", "--format", "string"]).stdout, "hunter2\n");
    app.write("identity.txt", &first_identity);
    app.fails(&["env", "open", "shared"]).says("no identity matched");
}

#[test]
fn an_unquoted_number_that_would_lose_digits_stops_a_run_until_it_is_set_again() {
    let app = App::new("name: app\nruntime: yaml\noutputs: {it: '${account}'}\n");
    app.write(
        "Pulumi.dev.yaml",
        &(app.read("Pulumi.dev.yaml") + "config:\n  app:account: 012345671234\nenviroment: []\n"),
    );
    app.fails(&["up", "--yes"]).says(r#"quote it to keep its digits: "012345671234""#);
    app.ok(&["config", "set", "account", "012345671234"]);
    app.up().says("did you mean `environment`?");
    assert_eq!(app.outputs(), json!({"it": "012345671234"}));
}
