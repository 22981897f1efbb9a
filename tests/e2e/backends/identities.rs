//! The ways to sign in that the clouds' own libraries take from the process's environment.

use plumb_testkit::checkout;

use crate::harness::{App, Running, wait_until};

/// A machine whose clouds are `identities.py`, with the URL of that.
fn machine() -> (App, Running, String) {
    let mut app = App::empty();
    app.write("Pulumi.yaml", "name: app\nruntime: yaml\n");
    let certify = "req -x509 -newkey rsa:2048 -nodes -out cert.pem -keyout key.pem -subj /CN=cloud \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    app.spawn(app.command("openssl", &certify.split(' ').collect::<Vec<_>>())).wait().succeeded();
    let script = checkout().join("tests/e2e/backends/identities.py");
    let server = app.spawn(app.command("python3", &[script.to_str().unwrap(), "cert.pem", "key.pem"]));
    wait_until("the stand-in listens", || app.dir().join("ports").exists());
    let ports = app.read("ports");
    let (plain, secure) = ports.split_once(' ').unwrap();
    let url = format!("http://127.0.0.1:{plain}");
    app.set_env("SSL_CERT_FILE", app.dir().join("cert.pem"));
    app.set_env("AZURE_AUTHORITY_HOST", format!("https://127.0.0.1:{secure}"));
    app.set_env("PLUMB_AZURE_KEY_VAULT_ENDPOINT", &url);
    app.set_env("IDENTITY_ENDPOINT", format!("{url}/identity"));
    app.set_env("IDENTITY_HEADER", "refused");
    app.set_env("AWS_ENDPOINT_URL", &url);
    app.set_env("AWS_EC2_METADATA_DISABLED", "true");
    (app, server, url)
}

#[track_caller]
fn keeps_a_secret(app: &App, provider: &str) {
    app.ok(&["stack", "init", "dev", "--secrets-provider", provider]);
    app.ok(&["config", "set", "--secret", "word", "née"]);
    assert_eq!(app.ok(&["config", "get", "word"]).stdout, "née\n");
    app.ok(&["stack", "rm", "--yes"]);
}

#[test]
fn azure_takes_a_secret_a_federated_token_a_machine_and_its_command_line() {
    const KEY: &str = "azurekeyvault://team.vault.azure.net/keys/app";
    let (mut app, _server, _) = machine();
    app.set_env("AZURE_TENANT_ID", "tenant");
    app.set_env("AZURE_CLIENT_ID", "c");
    app.write("token", "oidc");
    for (name, value) in [("AZURE_CLIENT_SECRET", "s"), ("AZURE_FEDERATED_TOKEN_FILE", "token")] {
        app.set_env(name, value);
        keeps_a_secret(&app, KEY);
        app.unset_env(name);
    }
    let answer = r#"{"accessToken": "good", "tokenType": "Bearer", "expires_on": 4102444800}"#;
    app.install_script("az", &format!("echo '{answer}'"));
    keeps_a_secret(&app, KEY);

    app.install_script("az", "echo 'please log in' >&2; exit 1");
    app.fails(&["stack", "init", "dev", "--secrets-provider", KEY]).says("please log in");
    app.set_env("IDENTITY_HEADER", "h");
    keeps_a_secret(&app, KEY);
    app.ok(&["stack", "init", "dev", "--secrets-provider", KEY]);
    // Pulumi encodes the 32 bytes twice.
    let file = app.read("Pulumi.dev.yaml");
    assert_eq!(file.lines().find_map(|line| line.strip_prefix("encryptedkey: ")).unwrap().len(), 60);
}

#[test]
fn aws_takes_single_sign_on_a_container_and_a_role() {
    const KEY: &str = "awskms://alias/state?region=eu-west-1";
    let (mut app, _server, url) = machine();
    let profile = "[profile team]\nsso_start_url = https://team.example.test\nsso_region = eu-west-1\n\
                   sso_account_id = 1\nsso_role_name = deploy\n";
    app.write("../home/.aws/config", profile);
    // The file is named by the SHA-1 of the start URL.
    let session = r#"{"accessToken": "session", "expiresAt": "2100-01-01T00:00:00Z"}"#;
    app.write("../home/.aws/sso/cache/387464b2f107b4b935cbc6e82a834eef10c74945.json", session);
    keeps_a_secret(&app, &format!("{KEY}&profile=team"));

    app.set_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{url}/container"));
    keeps_a_secret(&app, KEY);

    app.set_env("AWS_ACCESS_KEY_ID", "PERSON");
    app.set_env("AWS_SECRET_ACCESS_KEY", "s");
    app.fails(&["stack", "init", "dev", "--secrets-provider", KEY]).says("403");
    keeps_a_secret(&app, &format!("{KEY}&role=arn:aws:iam::1:role/deploy"));
}
