use plumb_cloud::aws::{Aws, Options, Service};
use plumb_cloud::vault::Vault;
use plumb_teststores::{Authority, Reply, serve};
use serde_json::json;

use crate::Machine;

const KEYS: [(&str, &str); 3] =
    [("AWS_ACCESS_KEY_ID", "ID"), ("AWS_SECRET_ACCESS_KEY", "s"), ("AWS_REGION", "r")];

async fn decrypt(
    environment: plumb_base::Environment,
    server: &str,
) -> plumb_cloud::Attempt<serde_json::Value> {
    let options = Options { endpoint: Some(server.into()), ..Options::default() };
    Aws::new(&environment, options)?.call(Service::KMS, "TrentService.Decrypt", &json!({})).await
}

#[tokio::test]
async fn throttling_is_outlasted_and_a_refusal_is_final_and_shows_no_token() {
    let throttled = || Reply::new(400, r#"{"__type": "ThrottlingException"}"#);
    let refusal =
        "<Error><Code>InvalidToken</Code><Message>It is bad.</Message><Token-0>hunter2</Token-0></Error>";
    let mut replies = [
        throttled(),
        Reply::new(500, ""),
        Reply::new(429, ""),
        throttled(),
        Reply::new(200, "1"),
        Reply::new(400, refusal),
        Reply::new(302, "").with("location", "/elsewhere"),
    ]
    .into_iter();
    let (server, machine) = (serve(move |_| replies.next().unwrap()), Machine::new());
    assert_eq!(decrypt(machine.with(&KEYS), &server).await.unwrap(), 1);
    let said = decrypt(machine.with(&KEYS), &server).await.unwrap_err();
    assert_eq!(said, "the server answered 400 Bad Request: InvalidToken It is bad.");
    assert_eq!(decrypt(machine.with(&KEYS), &server).await.unwrap_err(), "the server answered 302 Found");
}

#[tokio::test]
async fn aws_trusts_its_bundle() {
    let (authority, machine) = (Authority::create(), Machine::new());
    let server = authority.serve(false, |_| Some(json!(1)));
    assert!(decrypt(machine.with(&KEYS), &server).await.unwrap_err().contains("certificate"));
    decrypt(machine.with(&KEYS).with("AWS_CA_BUNDLE", authority.file("ca.crt")), &server).await.unwrap();
    machine.write(".aws/config", format!("[default]\nca_bundle = {}", authority.file("ca.crt")));
    decrypt(machine.with(&KEYS), &server).await.unwrap();
}

#[tokio::test]
async fn vault_takes_the_tls_and_proxy_variables_of_its_client() {
    let (authority, machine) = (Authority::create(), Machine::new());
    machine.write(".vault-token", "saved\n");
    let answer =
        |request: &plumb_teststores::Request| (request.header("x-vault-token") == "saved").then(|| json!(1));
    let (open, mutual) = (authority.serve(false, answer), authority.serve(true, answer));
    let [root, leaf, key] = ["ca.crt", "leaf.crt", "leaf.key"].map(|name| authority.file(name));
    let (pem, by_name, folder) =
        (std::fs::read_to_string(&root).unwrap(), open.replace("127.0.0.1", "localhost"), authority.file(""));
    let (trust, proxy) = (("VAULT_CACERT", root.as_str()), serve(answer));
    let closed = format!("http://127.0.0.1:{}", plumb_teststores::free_port());
    for (server, variables, works) in [
        (&open, &[][..], false),
        (&open, &[("VAULT_CACERT_BYTES", pem.as_str())], true),
        (&open, &[("VAULT_CAPATH", &folder)], true),
        (&open, &[("VAULT_SKIP_VERIFY", "true")], true),
        (&by_name, &[trust], false),
        (&by_name, &[trust, ("VAULT_TLS_SERVER_NAME", "cloud.test")], true),
        (&mutual, &[trust], false),
        (&mutual, &[trust, ("VAULT_CLIENT_CERT", &leaf), ("VAULT_CLIENT_KEY", &key)], true),
        (&closed, &[("VAULT_PROXY_ADDR", &proxy)], true),
    ] {
        let outcome =
            Vault::new(&machine.with(variables).with("VAULT_ADDR", server)).unwrap().read("kv/a").await;
        assert_eq!(outcome.is_ok(), works, "{variables:?}: {outcome:?}");
    }
}
