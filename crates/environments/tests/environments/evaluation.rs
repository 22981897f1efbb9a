//! Imports, references, functions and secrets.

use plumb_environments::{Library, Mode, Name};
use serde_json::json;

use crate::repository::Repository;

#[tokio::test]
async fn imports_merge_in_layers_and_bind_early() {
    let base = "values:\n  host: base\n  url: https://${host}\n  tags: {a: 1, b: 2}\n  list: [1]\n  hidden: {x: 1}\n  \
        from: ${context.currentEnvironment.name} in ${context.rootEnvironment.name}\n  owner: {fn::final: ops}";
    let main = "imports: [base, team/middle, {aside: {merge: false}}]\nvalues:\n  host: main\n  tags: {b: null, c: '${tags.a}'}\n  \
        list: {fn::concat: ['${imports.base.list}', [2]]}\n  hidden: {y: 2}\n  owner: me\n  \
        picked: ${imports.aside.z}${environments.default.aside.z}";
    let files =
        [("base", base), ("team/middle", "values: {hidden: 0}"), ("aside", "values: {z: 9}"), ("main", main)];
    let opened = Repository::new(&files).open(Mode::Check).await.unwrap();
    let expected = json!({
        "host": "main", "url": "https://base", "tags": {"a": 1, "b": null, "c": 1}, "list": [1, 2], "hidden": {"y": 2},
        "from": "default/base in default/main", "owner": "ops", "picked": "99",
    });
    assert_eq!(opened.value.to_json(), expected);
    assert_eq!(opened.warnings.iter().map(|own| own.code.name).collect::<Vec<_>>(), ["final-value"]);

    let place = |origin: &plumb_environments::Origin| {
        format!("{}:{}", origin.file.rsplit('/').next().unwrap(), origin.at.line)
    };
    let (host, url) = (opened.value.get("host").unwrap(), opened.value.get("url").unwrap());
    assert_eq!(
        [host.origin(), host.covered(), url.origin()].map(|own| place(own.unwrap())),
        ["main.yaml:3", "base.yaml:2", "base.yaml:3"]
    );
}

#[tokio::test]
async fn each_function_gives_what_pulumis_does() {
    for (call, result) in [
        (json!({"fn::join": ["-", {"fn::split": [",", "a,,b"]}]}), json!("a--b")),
        (json!({"fn::split": ["", "né"]}), json!(["n", "é"])),
        (
            json!({"fn::toJSON": {"b": "<&>", "a": {"fn::fromJSON": "[1.10, 1e400]"}}}),
            json!(r#"{"a":[1.10,1e400],"b":"\u003c\u0026\u003e"}"#),
        ),
        (json!({"fn::fromJSON": "[0.50, 108234567890123456789]"}), json!([0.5, "108234567890123456789"])),
        (json!({"fn::toString": {"k": [1, null], "j": true}}), json!(r#""j"="true","k"="\"1\",\"\"""#)),
        (json!({"fn::toYAML": {"a": "007", "b": "no"}}), json!("a: \"007\"\nb: \"no\"\n")),
        (json!({"fn::toBase64": {"fn::fromBase64": "/wA=\n"}}), json!("/wA=")),
        (json!({"fn::validate": {"schema": {"minimum": 1}, "value": 2}}), json!(2)),
        (
            json!({"fn::rotate::aws-iam": {"inputs": "${nowhere}", "state": {"current": "c"}}}),
            json!({"current": "c"}),
        ),
        (json!("$$5 and $ and $${x}"), json!("$5 and $ and ${x}")),
    ] {
        assert_eq!(Repository::of_values(json!({ "it": call })).json().await.0["it"], result);
    }
}

const SECRETS: &str = "encryptionsalt: right
values:
  db: {user: app, password: {fn::secret: {ciphertext: '~2retnuh'}}}
  url: ${db.user}:${db.password}
  parts: {fn::split: [':', '${url}']}
  parsed: {fn::fromJSON: {fn::toJSON: '${db}'}}
  picked: ['${parts[0]}', '${parsed.user}', '${db.user}']
";

#[tokio::test]
async fn what_is_made_from_a_secret_is_secret() {
    let repository = Repository::new(&[("main", SECRETS)]);
    let (revealed, masked) = repository.json().await;
    assert_eq!(revealed["url"], "app:hunter2");
    let hidden = "[secret]";
    let expected = json!({
        "db": {"user": "app", "password": hidden}, "url": hidden, "parts": hidden, "parsed": hidden, "picked": [hidden, hidden, "app"],
    });
    assert_eq!(masked, expected);

    let locked = Repository::new(&[("main", &SECRETS.replace("right", "wrong"))]);
    assert_eq!(locked.open(Mode::Check).await.unwrap().value.to_json()["url"], "[unknown]");
    let error = locked.error().await;
    assert_eq!((error.message.as_str(), error.source.as_ref().unwrap().line), ("incorrect passphrase", 3));
}

#[tokio::test]
async fn each_fault_is_told_with_its_line_and_no_secret() {
    for (values, cause) in [
        ("a: ${db.pasword}", "no value `db.pasword`"),
        ("a: ${db.user[0]}", "no value `db.user[0]`"),
        ("a: ${a}", "refers to itself"),
        ("a: ${db.user", "not closed"),
        ("a: 012345671234", "would be read as the number"),
        ("a: {fn::join: [',', [1]]}", "must be text, and is a number"),
        ("a: {fn::toJson: 1}", "no function"),
        ("a: {fn::toJSON: 1, b: 2}", "only key"),
        ("a: {fn::fromJSON: '${db.password}'}", "not JSON"),
        ("a: {fn::toJSON: {fn::fromBase64: /wA=}}", "binary data"),
        ("a: {fn::validate: {schema: {pattern: '^x'}, value: '${db.password}'}}", "see its `pattern`"),
        ("a: {fn::validate: {schema: {$ref: 'file:///nowhere.json'}, value: 1}}", "no JSON Schema"),
        ("a: {fn::secret: '${url}'}", "must be plain text"),
        ("a: {fn::secret: {ciphertext: ZXNjeAAAAAE=}}", "only Pulumi Cloud"),
        ("a: {fn::secret: {ciphertext: other}}", "cannot decrypt"),
        ("a: {fn::open::aws-logn: {}}", "no provider `aws-logn`"),
        ("a: ${environments.default.main.url}", "imports itself"),
        ("a: ${environments.team.none.url}", "no environment `team/none`"),
        ("context: 1", "cannot stand directly under"),
    ] {
        let error = Repository::new(&[("main", &format!("{SECRETS}  {values}\n"))]).error().await;
        assert!(error.message.contains(cause) && error.remedy.is_some(), "{values}: {error:?}");
        assert_eq!(error.source.as_ref().unwrap().line, 8, "{values}");
        assert!(!format!("{error:?}").contains("hunter2"), "{values}");
    }
    let error = Repository::new(&[("main", "imports: [base@3]\nvalue: {}\nvalues: {a: '${'}")]).error().await;
    assert_eq!((error.remedy.as_deref(), error.notes.len()), (Some("did you mean `values`?"), 2));
}

#[tokio::test]
async fn growth_and_depth_have_limits() {
    let chain = |length: usize, link: &str| {
        let links: String = (0..length)
            .map(|at| format!("  v{at}: {}\n", link.replace('#', &format!("v{}", at + 1))))
            .collect();
        Repository::new(&[("main", &format!("values:\n{links}  v{length}: {}", "x".repeat(100_000)))])
    };
    assert_eq!(chain(100, "${#}").json().await.0["v0"].as_str().unwrap().len(), 100_000);
    assert!(chain(5000, "${#}").error().await.message.contains("levels deep"));
    assert!(chain(60, "['${#}', '${#}']").error().await.message.contains("grow to more than"));
}

#[tokio::test]
async fn a_file_as_windows_saves_it_reads_the_same() {
    let text = "# Café.\nvalues:\n  pem: |\n    one\n    two\n  é: ${pem}\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        Repository::new(&[("main", &windows)]).json().await,
        Repository::new(&[("main", text)]).json().await
    );
}

#[tokio::test]
async fn environments_are_found_up_to_the_repositorys_root_and_never_hide_each_other() {
    let repository = Repository::new(&[("main", "imports: [own]"), ("team/a", "")]);
    repository.write("infra/app/environments/own.yml", "values: {a: 1}");
    assert_eq!(repository.json().await.0, json!({"a": 1}));
    let names: Vec<_> =
        Library::around(&repository.path("infra/app")).list().iter().map(|own| own.0.to_string()).collect();
    assert_eq!(names, ["main", "own", "team/a"]);

    repository.write("environments/default/own.yaml", "");
    assert!(repository.error().await.message.starts_with("both "));
    repository.write("infra/.git", "");
    assert_eq!(repository.error().await.code.name, "no-such-environment");
    assert!(["../up", "a/../b", "/etc/a", "", "a b"].iter().all(|name| Name::parse(name).is_err()));
}
