//! Other stacks, commands, a service of the user's own, and a real Vault.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use plumb_environments::{Exports, Mode};
use plumb_teststores::{VAULT_TOKEN, http, serve, vault};
use serde_json::json;

use crate::repository::Repository;

#[tokio::test]
async fn other_stacks_are_named_before_they_are_read() {
    let reading = |name: &str, output: &str| {
        Repository::of_values(json!({
            "stage": "prod",
            "other": {"fn::open::pulumi-stacks": {"stacks": {"net": {"stack": name}}}},
            "pulumiConfig": {"it": format!("${{other.net.{output}}}")},
        }))
    };
    let repository = reading("network/${stage}", "vpc");
    assert_eq!(Vec::from_iter(repository.open(Mode::Check).await.unwrap().stacks), ["network/prod"]);
    assert_eq!(
        repository.json().await.1["other"]["net"],
        json!({"vpc": {"zones": 2}, "key": "[secret]", "late": "[unknown]"})
    );
    let unknown = reading("network/prod", "late").open(Mode::Open).await.unwrap().value;
    assert_eq!(Exports::check_known(&unknown).unwrap_err().code.name, "unknown-environment-value");
}

#[tokio::test]
async fn a_command_runs_once_beside_its_file_and_never_for_a_faulty_environment() {
    let base = "values:\n  got: {fn::open::external: {command: [sh, -c, 'cat; echo; echo >> ran'], request: {a: 1}}}";
    let main = "imports: [base, default/base]\nvalues:\n  got: {own: 1}\n  all: {fn::toJSON: '${got}'}\n  \
        next: {fn::open::external: {command: [echo, '${got.response}'], secret: false}}";
    let repository = Repository::new(&[("base", base), ("main", &format!("{main}\n  bad: ${{none}}"))]);
    repository.error().await;
    repository.write("environments/main.yaml", main);
    repository.open(Mode::Reveal).await.unwrap();
    assert!(!repository.path("environments/ran").exists());

    let (revealed, masked) = repository.json().await;
    assert_eq!(revealed["all"], r#"{"own":1,"response":"{\"a\":1}"}"#);
    assert_eq!([&masked["got"]["response"], &masked["next"]["response"]], ["[secret]", r#"{"a":1}"#]);
    assert_eq!(std::fs::read_to_string(repository.path("environments/ran")).unwrap(), "\n");
}

#[tokio::test]
async fn a_service_gets_only_a_token_that_is_meant_for_it() {
    let url = serve(|request| {
        request.header("authorization").starts_with("Bearer h.").then(|| json!({"echo": request.json()}))
    });
    let calling = |audience: &str| {
        let token = format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(json!({ "aud": audience }).to_string()));
        Repository::of_values(json!({"it": {"fn::open::external": {"url": url, "request": {"a": 1}}}}))
            .with("PLUMB_OIDC_TOKEN", &token)
    };
    assert_eq!(
        calling(&url).json().await,
        (json!({"it": {"response": {"echo": {"a": 1}}}}), json!({"it": {"response": "[secret]"}}))
    );
    assert!(calling("sts.amazonaws.com").error().await.message.contains("is not sent"));
}

#[tokio::test]
async fn vault_gives_secrets_to_the_login_and_not_to_the_callers_token() {
    let address = vault();
    let (port, root) =
        (address.rsplit(':').next().unwrap().parse().unwrap(), format!("X-Vault-Token: {VAULT_TOKEN}\r\n"));
    assert!(http(port, "POST /v1/secret/data/shop/db", &root, r#"{"data": {"password": "hunter2"}}"#));
    let reading = |token: serde_json::Value| {
        let read = json!({"all": {"path": "secret/data/shop/db"}, "one": {"path": "secret/data/shop/db", "field": "password"}});
        Repository::of_values(json!({
            "login": {"fn::open::vault-login": {"address": address, "token": token}},
            "got": {"fn::open::vault-secrets": {"login": "${login}", "read": read}},
        }))
        .with("VAULT_TOKEN", VAULT_TOKEN)
    };
    let (revealed, masked) = reading(json!({"token": VAULT_TOKEN, "maxTtl": "5m"})).json().await;
    assert_eq!([&revealed["got"]["one"], &revealed["got"]["all"]["data"]["password"]], ["hunter2"; 2]);
    assert_eq!(
        [&masked["got"]["one"], &masked["got"]["all"]["data"], &masked["login"]["token"]],
        ["[secret]"; 3]
    );
    assert_ne!(revealed["login"]["token"], VAULT_TOKEN);

    let narrowed = reading(json!({"token": VAULT_TOKEN, "policies": ["default"]})).error().await;
    assert!(
        narrowed.message.starts_with("vault-secrets failed: for `all`, the server answered 403"),
        "{narrowed}"
    );
    assert!(reading(json!({"token": ""})).error().await.message.contains("not empty"));
}
