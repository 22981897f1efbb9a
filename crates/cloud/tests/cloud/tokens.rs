use percent_encoding::percent_decode_str;
use plumb_cloud::azure::Entra;
use plumb_cloud::google::Google;
use plumb_teststores::{openssl, serve};
use serde_json::{Value as Json, json};

use crate::{Machine, parts_of};

#[tokio::test]
async fn azure_takes_a_certificate_and_a_virtual_machines_identity() {
    let server = serve(|request| {
        let token = match request.path.split('?').next()? {
            "/metadata/identity/oauth2/token" if request.header("metadata") == "true" => {
                request.field("client_id")?
            }
            "/tenant/oauth2/v2.0/token" => {
                let (header, claims, _) = parts_of(&request.field("client_assertion")?);
                format!("{} by {}", claims["sub"].as_str()?, header["x5t"].as_str()?.len())
            }
            _ => return None,
        };
        Some(json!({ "access_token": token, "expires_in": "3600" }))
    });
    let machine = Machine::new();
    let pem = openssl(
        machine.home.path(),
        "req -config /dev/null -x509 -newkey rsa:2048 -noenc -subj /CN=app -keyout -",
    );
    machine.write("app.pem", pem);
    let environment = machine.with(&[
        ("AZURE_POD_IDENTITY_AUTHORITY_HOST", &server),
        ("AZURE_AUTHORITY_HOST", &server),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "app"),
    ]);
    assert_eq!(Entra::new(&environment, "vault").token().await.unwrap(), "app");
    let environment = environment.with("AZURE_CLIENT_CERTIFICATE_PATH", "app.pem");
    assert_eq!(Entra::new(&environment, "vault").token().await.unwrap(), "app by 27");
    machine.write("app.pem", "other");
    assert!(Entra::new(&environment, "vault").token().await.unwrap_err().contains("in PEM"));
}

#[tokio::test]
async fn google_federates_a_file_a_program_and_an_aws_identity() {
    let server = serve(|request| Some(json!({ "access_token": request.field("subject_token")? })));
    let machine = Machine::new();
    machine.write("token", "from a file\n");
    machine.write("answer", json!({ "success": true, "id_token": "from a program" }));
    let token = async |source: Json, variables: &[(&str, &str)]| {
        let file = json!({
            "type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": server,
            "credential_source": source,
        });
        Google::new(&machine.with(variables).with("GOOGLE_CREDENTIALS", file.to_string())).token().await
    };
    assert_eq!(token(json!({ "file": "token" }), &[]).await.unwrap(), "from a file");

    let (program, consent) =
        (json!({ "executable": { "command": "cat answer" } }), "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES");
    assert!(token(program.clone(), &[]).await.unwrap_err().contains(consent));
    assert_eq!(token(program, &[(consent, "1")]).await.unwrap(), "from a program");

    let aws = json!({ "environment_id": "aws1", "regional_cred_verification_url": "https://sts.{region}.test?Action=Who" });
    let keys = [("AWS_ACCESS_KEY_ID", "ID"), ("AWS_SECRET_ACCESS_KEY", "s"), ("AWS_REGION", "eu-west-1")];
    let signed = percent_decode_str(&token(aws, &keys).await.unwrap()).decode_utf8_lossy().into_owned();
    assert!(signed.contains("https://sts.eu-west-1.test?Action=Who"), "{signed}");
    assert!(signed.contains("SignedHeaders=host;x-amz-date;x-goog-cloud-target-resource"), "{signed}");
}
