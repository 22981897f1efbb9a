//! The clouds' logins and secrets, on stand-ins that check each request. AWS is also met on moto.

use std::time::Duration;

use plumb_process::Process;
use plumb_teststores::{Request, free_port, http, serve};
use serde_json::{Value as Json, json};

use crate::repository::Repository;

/// As a job of GitHub Actions, whose tokens here read `for AUDIENCE`.
fn in_ci(repository: Repository) -> Repository {
    let issuer = serve(|request| {
        let audience =
            request.field("audience").filter(|_| request.header("authorization") == "Bearer job")?;
        Some(json!({ "value": format!("for {audience}") }))
    });
    repository
        .with("ACTIONS_ID_TOKEN_REQUEST_URL", &format!("{issuer}/?v=1"))
        .with("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")
}

fn aws(server: &str) -> Repository {
    let role =
        json!({"roleArn": "arn:aws:iam::123456789012:role/deploy", "sessionName": "ci", "duration": "1h"});
    let reading = |get: Json| json!({"region": "eu-west-1", "login": "${login}", "get": get});
    Repository::of_values(json!({
        "login": {"fn::open::aws-login": {"oidc": role}},
        "secrets": {"fn::open::aws-secrets": reading(json!({"db": {"secretId": "db"}}))},
        "parameters": {"fn::open::aws-parameter-store": reading(json!({"zones": {"name": "zones"}, "key": {"name": "key", "decrypt": true}}))},
    }))
    .with("AWS_ENDPOINT_URL", server)
    .with("AWS_EC2_METADATA_DISABLED", "true")
    .with("AWS_ACCESS_KEY_ID", "AT-HAND")
    .with("AWS_SECRET_ACCESS_KEY", "at-hand")
}

async fn check_aws(server: &str) {
    let (revealed, masked) = in_ci(aws(server)).json().await;
    assert_eq!([&revealed["secrets"]["db"], &revealed["parameters"]["key"]], ["hunter2", "k-1"]);
    assert_eq!(masked["parameters"], json!({"zones": ["a", "b"], "key": "[secret]"}));
    assert_eq!([&masked["secrets"]["db"], &masked["login"]["sessionToken"]], ["[secret]"; 2]);
    assert!(aws(server).error().await.message.contains("no other credentials are tried"));
}

#[tokio::test]
async fn aws_is_reached_with_the_assumed_role_only() {
    let server = serve(|request| {
        if request.has("WebIdentityToken", "for sts.amazonaws.com") && request.has("DurationSeconds", "3600")
        {
            return Some(json!(
                "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
                 <SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>"
            ));
        }
        let body = request.json();
        let answer =
            match (body["SecretId"].as_str().or(body["Name"].as_str())?, body["WithDecryption"] == true) {
                ("db", _) => json!({"SecretString": "hunter2"}),
                ("zones", false) => json!({"Parameter": {"Type": "StringList", "Value": "a,b"}}),
                ("key", true) => json!({"Parameter": {"Type": "SecureString", "Value": "k-1"}}),
                _ => return None,
            };
        request.header("authorization").contains("Credential=ROLE/").then_some(answer)
    });
    check_aws(&server).await;
}

#[tokio::test]
#[ignore = "installs moto"]
async fn aws_on_moto() {
    let (port, home) = (free_port(), Repository::new(&[]));
    let mut command = home.environment.command(plumb_testkit::tools("moto").join("bin/moto_server"));
    let _moto = Process::spawn(command.args(["-H", "127.0.0.1", "-p", &port.to_string()])).unwrap();
    let mut attempts = (0..600).inspect(|_| std::thread::sleep(Duration::from_millis(200)));
    assert!(attempts.any(|_| http(port, "GET /moto-api/", "", "")), "moto did not start");
    for (service, target, body) in [
        ("secretsmanager", "secretsmanager.CreateSecret", json!({"Name": "db", "SecretString": "hunter2"})),
        ("ssm", "AmazonSSM.PutParameter", json!({"Name": "zones", "Type": "StringList", "Value": "a,b"})),
        ("ssm", "AmazonSSM.PutParameter", json!({"Name": "key", "Type": "SecureString", "Value": "k-1"})),
    ] {
        let headers = format!(
            "Authorization: AWS4-HMAC-SHA256 Credential=A/20240101/eu-west-1/{service}/aws4_request, SignedHeaders=host, Signature=0\r\n\
             X-Amz-Target: {target}\r\nContent-Type: application/x-amz-json-1.1\r\n"
        );
        assert!(http(port, "POST /", &headers, &body.to_string()), "{target}");
    }
    check_aws(&format!("http://127.0.0.1:{port}")).await;
}

fn bears(request: &Request, token: &str) -> bool {
    request.header("authorization") == format!("Bearer {token}")
}

#[tokio::test]
async fn google_trades_the_jobs_token_for_a_service_accounts() {
    const POOL: &str =
        "//iam.googleapis.com/projects/42/locations/global/workloadIdentityPools/ci/providers/github";
    let server = serve(|request| match request.path.as_str() {
        "/v1/token"
            if request.has("audience", POOL)
                && request.has("subject_token", &format!("for https:{POOL}")) =>
        {
            Some(json!({"access_token": "federated", "expires_in": 3600}))
        }
        "/v1/projects/-/serviceAccounts/deploy%40shop:generateAccessToken" if bears(request, "federated") => {
            (request.json()["lifetime"] == "600s")
                .then(|| json!({"accessToken": "account", "expireTime": "2100-01-01T00:00:00Z"}))
        }
        "/v1/projects/42/secrets/db/versions/latest:access" if bears(request, "account") => {
            Some(json!({"payload": {"data": "aHVudGVyMg=="}}))
        }
        _ => None,
    });
    let oidc = json!({"workloadPoolId": "ci", "providerId": "github", "serviceAccount": "deploy@shop", "tokenLifetime": "10m"});
    let repository = Repository::of_values(json!({
        "login": {"fn::open::gcp-login": {"project": 42, "oidc": oidc}},
        "got": {"fn::open::gcp-secrets": {"login": "${login}", "access": {"db": {"name": "db"}}}},
    }));
    let moved = |repository: Repository, name| {
        repository.with(&format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{name}"), &server)
    };
    let (revealed, masked) =
        in_ci(["STS", "IAMCREDENTIALS", "SECRETMANAGER"].into_iter().fold(repository, moved)).json().await;
    assert_eq!(revealed["got"]["db"], "hunter2");
    let login = json!({"project": 42, "accessToken": "[secret]", "tokenType": "Bearer", "expiry": "2100-01-01T00:00:00Z"});
    assert_eq!(masked, json!({"login": login, "got": {"db": "[secret]"}}));
}

#[tokio::test]
async fn azure_takes_the_jobs_token_as_an_assertion() {
    let server = serve(|request| match request.path.as_str() {
        "/tenant/oauth2/v2.0/token" if request.has("client_assertion", "for api://AzureADTokenExchange") => {
            request
                .has("scope", "https://vault.azure.net/.default")
                .then(|| json!({"access_token": "entra", "expires_in": 3600}))
        }
        "/secrets/db/7?api-version=7.4" if bears(request, "entra") => Some(json!({"value": "hunter2"})),
        _ => None,
    });
    let repository = Repository::of_values(json!({
        "login": {"fn::open::azure-login": {"clientId": "client", "tenantId": "tenant", "subscriptionId": "s", "oidc": true}},
        "got": {"fn::open::azure-secrets": {"login": "${login}", "vault": "shop", "get": {"db": {"name": "db", "version": "7"}}}},
    }));
    let repository =
        repository.with("AZURE_AUTHORITY_HOST", &server).with("PLUMB_AZURE_KEY_VAULT_ENDPOINT", &server);
    let (revealed, masked) = in_ci(repository.with("AZURE_CLIENT_SECRET", "at-hand")).json().await;
    assert_eq!(revealed["got"]["db"], "hunter2");
    assert_eq!([&masked["got"]["db"], &masked["login"]["oidc"]["token"]], ["[secret]"; 2]);
}

#[tokio::test]
async fn vault_takes_the_jobs_token_and_is_sent_no_other() {
    let server = serve(|request| {
        let is_login = request.path == "/v1/auth/ci/login"
            && request.json() == json!({"role": "deploy", "jwt": "for vault"});
        let headers = ["x-vault-token", "x-vault-namespace"].map(|name| request.header(name));
        (is_login && headers == ["", "team"]).then(|| json!({"auth": {"client_token": "fresh"}}))
    });
    let jwt = json!({"role": "deploy", "mount": "ci", "audience": "vault"});
    let repository = Repository::of_values(
        json!({"login": {"fn::open::vault-login": {"address": server, "namespace": "team", "jwt": jwt}}}),
    );
    assert_eq!(in_ci(repository.with("VAULT_TOKEN", "at-hand")).json().await.0["login"]["token"], "fresh");
}
