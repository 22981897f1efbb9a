//! Key services: a real Vault, and stand-ins for the clouds that accept only the documented requests.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use plumb_core::value::json::Cipher;
use plumb_state::{SecretsProvider, codes};
use plumb_teststores::{Request, VAULT_TOKEN, serve, vault};
use serde_json::{Value as Json, json};

use crate::support::*;

const GOOGLE_KEY: &str = "projects/p/locations/global/keyRings/r/cryptoKeys/k";

/// A stand-in's whole cipher, which is its own inverse.
fn flipped(engine: &impl Engine, text: &Json) -> Option<String> {
    Some(engine.encode(engine.decode(text.as_str()?).ok()?.iter().map(|byte| !byte).collect::<Vec<_>>()))
}

/// Makes a key, and unlocks it again as another process would. Gives what is stored of it.
async fn round_trip(url: &str, variables: &[(&str, &str)]) -> String {
    let keyring =
        || keyring_with(plumb_base::Environment::empty("/").with_all(variables.iter().copied()), "");
    let key = keyring().new_cloud_key(url).await.unwrap();
    let again = keyring().unlock(key.provider()).await.unwrap();
    assert_eq!(again.decrypt(&key.encrypt("née").unwrap()).unwrap(), "née");
    let SecretsProvider::Cloud { encrypted_key, .. } = key.provider() else { panic!("not a cloud key") };
    encrypted_key.clone()
}

async fn refusal(url: &str, variables: &[(&str, &str)]) -> String {
    let attempt = keyring_with(plumb_base::Environment::empty("/").with_all(variables.iter().copied()), "")
        .new_cloud_key(url)
        .await;
    failure(attempt, codes::SECRETS_PROVIDER_FAILED).message.clone()
}

#[tokio::test]
async fn vault_wraps_a_key_and_refuses_a_wrong_token() {
    let address = vault();
    let stored =
        round_trip("hashivault://app", &[("VAULT_ADDR", &address), ("VAULT_TOKEN", VAULT_TOKEN)]).await;
    assert!(BASE64_STANDARD.decode(stored).unwrap().starts_with(b"vault:v1:"));
    let message =
        refusal("hashivault://app", &[("VAULT_SERVER_URL", &address), ("VAULT_SERVER_TOKEN", "stale")]).await;
    assert!(message.contains("403") && !message.contains("stale"), "{message}");
    assert!(refusal("hashivault://app", &[]).await.contains("VAULT_ADDR"));
}

pub const AWS_KEYS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "AKID"),
    ("AWS_SECRET_ACCESS_KEY", "secret"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];

/// The URL of a key at a stand-in for AWS KMS.
pub fn aws_key() -> String {
    let server = serve(|request| {
        let (body, signature) = (request.json(), request.header("authorization"));
        if !signature.contains("Credential=AKID/") || !signature.contains("/eu-west-1/kms/aws4_request") {
            return None;
        }
        match request.header("x-amz-target") {
            "TrentService.Encrypt" if body["KeyId"] == "alias/app" => {
                Some(json!({ "CiphertextBlob": flipped(&BASE64_STANDARD, &body["Plaintext"])? }))
            }
            "TrentService.Decrypt" => {
                Some(json!({ "Plaintext": flipped(&BASE64_STANDARD, &body["CiphertextBlob"])? }))
            }
            _ => None,
        }
    });
    format!("awskms://alias/app?region=eu-west-1&endpoint={server}")
}

#[tokio::test]
async fn aws_wraps_a_key() {
    round_trip(&aws_key(), &AWS_KEYS).await;
    assert!(
        refusal(&aws_key().replace("alias/app", "alias/other"), &AWS_KEYS).await.contains("access denied")
    );
}

#[tokio::test]
async fn an_aws_key_may_be_an_arn_with_a_context() {
    const ARN: &str = "arn:aws:kms:ap-south-1:111122223333:key/1234";
    let server = serve(|request| {
        let body = request.json();
        let fits = body["EncryptionContext"] == json!({ "team": "a b" })
            && body.get("KeyId").is_none_or(|id| id == ARN)
            && request.header("authorization").contains("/ap-south-1/");
        fits.then(|| json!({ "CiphertextBlob": body["Plaintext"], "Plaintext": body["CiphertextBlob"] }))
    });
    round_trip(&format!("awskms:///{ARN}?context_team=a+b&awssdk=v2&endpoint={server}"), &AWS_KEYS).await;
}

fn google(request: &Request) -> Option<Json> {
    let token = |fits: bool, token| {
        fits.then(|| json!({ "access_token": token, "token_type": "Bearer", "issued_token_type": "token", "expires_in": 3600 }))
    };
    let (bearer, body) = (request.header("authorization"), request.json());
    match request.path.split('?').next()? {
        "/computeMetadata/v1/instance/service-accounts/default/token" => {
            token(request.header("metadata-flavor") == "Google", "good")
        }
        "/token" => {
            token(request.has("refresh_token", "refresh") && request.has("client_secret", "s"), "good")
        }
        "/identity" => (bearer == "Bearer runner").then(|| json!({ "value": "oidc" })),
        "/sts" => token(request.has("subject_token", "oidc") && request.has("audience", "pool"), "federated"),
        "/impersonate" => (bearer == "Bearer federated")
            .then(|| json!({ "accessToken": "good", "expireTime": "2100-01-01T00:00:00Z" })),
        _ if bearer != "Bearer good" => None,
        path => match path.strip_prefix("/v1/")?.strip_prefix(GOOGLE_KEY)? {
            ":encrypt" => Some(json!({ "ciphertext": flipped(&BASE64_STANDARD, &body["plaintext"])? })),
            ":decrypt" => Some(json!({ "plaintext": flipped(&BASE64_STANDARD, &body["ciphertext"])? })),
            _ => None,
        },
    }
}

#[tokio::test]
async fn google_wraps_a_key_with_each_kind_of_credentials() {
    let (server, home) = (serve(google), tempfile::tempdir().unwrap());
    let user = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "refresh",
        "token_uri": format!("{server}/token"),
    });
    let federated = json!({
        "type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": format!("{server}/sts"),
        "service_account_impersonation_url": format!("{server}/impersonate"),
        "credential_source": {
            "url": format!("{server}/identity"), "headers": { "Authorization": "Bearer runner" },
            "format": { "type": "json", "subject_token_field_name": "value" },
        },
    });
    std::fs::write(home.path().join("application_default_credentials.json"), format!("\u{feff}{user}\r\n"))
        .unwrap();
    let url = format!("gcpkms://{GOOGLE_KEY}");
    let stand_ins = [
        ("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS", &*server),
        ("GCE_METADATA_HOST", &server["http://".len()..]),
    ];
    for credentials in [
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "good"),
        ("GOOGLE_CREDENTIALS", &federated.to_string()),
        ("CLOUDSDK_CONFIG", home.path().to_str().unwrap()),
        ("NOTHING_BUT_THE_METADATA_SERVER", "1"),
    ] {
        round_trip(&url, &[stand_ins[0], stand_ins[1], credentials]).await;
    }
    let message = refusal(
        &url,
        &[stand_ins[0], stand_ins[1], ("GOOGLE_CREDENTIALS", r#"{"type":"odd","key":"hunter2"}"#)],
    )
    .await;
    assert!(message.contains("odd") && !message.contains("hunter2"), "{message}");
}

#[tokio::test]
async fn a_google_service_account_signs_its_own_token() {
    let openssl = plumb_testkit::tools("postgres").join("bin/openssl");
    let key =
        std::process::Command::new(openssl).args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
    let account = json!({
        "type": "service_account", "project_id": "p", "private_key_id": "1", "client_email": "deploy@example.test",
        "private_key": String::from_utf8(key).unwrap(),
    });
    let server = serve(|request| {
        let claims =
            BASE64_URL_SAFE_NO_PAD.decode(request.header("authorization").split('.').nth(1)?).ok()?;
        let (claims, body): (Json, _) = (serde_json::from_slice(&claims).ok()?, request.json());
        let fits =
            claims["iss"] == "deploy@example.test" && claims["scope"].as_str()?.ends_with("/cloud-platform");
        fits.then(|| json!({ "ciphertext": body["plaintext"], "plaintext": body["ciphertext"] }))
    });
    let variables = [
        ("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS", &*server),
        ("GOOGLE_CREDENTIALS", &account.to_string()),
    ];
    round_trip(&format!("gcpkms://{GOOGLE_KEY}"), &variables).await;
}

#[tokio::test]
async fn a_wrong_url_is_refused_by_name() {
    let server = serve(|_| None);
    for (url, reason) in [
        ("keepass://app", "Plumb knows"),
        ("default", "Plumb knows"),
        ("azurekeyvault://team.vault.example.test/keys/app", "does not read"),
        ("hashivault://app?colour=red", "\"colour\" is not supported"),
        ("hashivault://app?engine=../sys", "not the name of a key"),
    ] {
        let message = refusal(url, &[("VAULT_ADDR", &server)]).await;
        assert!(message.contains(reason), "{message}");
    }
}
