use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use plumb_base::Environment;
use plumb_cloud::Attempt;
use plumb_cloud::aws::{Aws, Credentials, Options, Service, sign};
use plumb_teststores::{Request, openssl, serve};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde_json::{Value as Json, json};

use crate::{Machine, parts_of};

async fn key_id(environment: Environment, profile: Option<&str>) -> Attempt<String> {
    let options = Options { profile: profile.map(Into::into), ..Options::default() };
    Ok(Aws::new(&environment, options)?.credentials().await?.id)
}

fn keys(id: &str, seconds: i64) -> Json {
    let end = Timestamp::now() + SignedDuration::from_secs(seconds);
    json!({ "Version": 1, "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": end })
}

/// The id of the keys that it gives tells who asked for which role.
fn sts(request: &Request) -> Option<Json> {
    let signer = request.header("authorization").split(['=', '/']).nth(1).map(str::to_owned);
    let (action, caller) = (request.field("Action")?, signer.or(request.field("WebIdentityToken"))?);
    let id =
        format!("{caller}-{}{}", request.field("RoleArn")?, request.field("ExternalId").unwrap_or_default());
    let keys = format!(
        "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
         <SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>"
    );
    Some(format!("<{action}Response><{action}Result>{keys}</{action}Result></{action}Response>").into())
}

/// The example of a listing in S3's manual.
#[test]
fn a_signature_is_the_documented_one() {
    let url = "https://examplebucket.s3.amazonaws.com/?prefix=J&max-keys=2".parse().unwrap();
    let mut request = reqwest::Request::new(reqwest::Method::GET, url);
    let (id, secret) = ("EXAMPLE".into(), "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into());
    let time = "2013-05-24T00:00:00Z".parse().unwrap();
    sign(&mut request, &Credentials { id, secret, token: None }, "s3", "us-east-1", time).unwrap();
    let header = request.headers()["authorization"].to_str().unwrap();
    assert!(
        header.ends_with("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"),
        "{header}"
    );
}

#[tokio::test]
async fn profiles_give_keys_processes_and_chains_of_roles() {
    let machine = Machine::new();
    let config = "\u{feff}# Équipe\n[default]\nregion = eu-west-1 ; near\n\
        [profile tool]\ncredential_process = cat \"$HOME/keys\"\n\
        [profile \"first one\"]\nrole_arn = first\nsource_profile = default\nexternal_id = X\n\
        [profile second]\nrole_arn=second\nsource_profile=first one\n\
        [profile runner]\nrole_arn = deploy\nweb_identity_token_file = token\n\
        [profile inherits]\nrole_arn = deploy\ncredential_source = Environment\n\
        [profile a]\nrole_arn = a\nsource_profile = b\n[profile b]\nrole_arn = b\nsource_profile = a\n\
        [profile guarded]\nrole_arn = a\nsource_profile = default\nmfa_serial = 1\n";
    machine.write(".aws/config", config.replace('\n', "\r\n"));
    machine.write(".aws/credentials", "[default]\nAWS_ACCESS_KEY_ID = FILE\naws_secret_access_key = s#1\n");
    machine.write("keys", keys("TOOL", 3600));
    machine.write("token", "OIDC\n");
    let bare = machine.with(&[("AWS_ENDPOINT_URL_STS", &serve(sts))]);
    let with_keys = bare.clone().with("AWS_ACCESS_KEY_ID", "VARIABLE").with("AWS_SECRET_ACCESS_KEY", "s");

    assert_eq!(key_id(bare.clone(), None).await.unwrap(), "FILE");
    assert_eq!(key_id(bare.clone().with("AWS_PROFILE", "tool"), None).await.unwrap(), "TOOL");
    assert_eq!(key_id(with_keys.clone().with("AWS_PROFILE", "tool"), None).await.unwrap(), "VARIABLE");
    let web = bare.with("AWS_WEB_IDENTITY_TOKEN_FILE", "token").with("AWS_ROLE_ARN", "ci");
    assert_eq!(key_id(web, None).await.unwrap(), "OIDC-ci");
    for (profile, id) in [
        ("tool", "TOOL"),
        ("second", "FILE-firstX-second"),
        ("runner", "OIDC-deploy"),
        ("inherits", "VARIABLE-deploy"),
    ] {
        assert_eq!(key_id(with_keys.clone(), Some(profile)).await.unwrap(), id);
    }
    for (profile, reason) in
        [("a", "its own source"), ("guarded", "MFA"), ("absent", "`absent` is in neither")]
    {
        assert!(key_id(with_keys.clone(), Some(profile)).await.unwrap_err().contains(reason), "{profile}");
    }
}

#[tokio::test]
#[cfg(unix)]
async fn a_drained_pipe_does_not_give_way_to_other_credentials() {
    let profile = |id| format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = s\n");
    let machine = Machine::new();
    machine.write(".aws/config", profile("OTHER"));
    let (path, _pipe) = plumb_testkit::piped(&profile("PIPED"));
    let environment = machine.with(&[("AWS_SHARED_CREDENTIALS_FILE", &path)]);
    assert_eq!(key_id(environment.clone(), None).await.unwrap(), "PIPED");
    assert!(key_id(environment, None).await.unwrap_err().contains("a pipe with nothing left in it"));

    machine.write("empty", "");
    for empty in ["empty", "/dev/null"] {
        let environment = machine.with(&[("AWS_SHARED_CREDENTIALS_FILE", empty)]);
        assert_eq!(key_id(environment, None).await.unwrap(), "OTHER");
    }
}

#[test]
fn endpoints_come_from_the_variables_the_profile_or_the_region() {
    let machine = Machine::new();
    let config = "[default]\nservices = local\n[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:1\n";
    machine.write(".aws/config", config);
    let aws = |variables: &[_]| Aws::new(&machine.with(variables), Options::default()).unwrap();
    assert_eq!(aws(&[]).custom_endpoint(Service::S3), Some("http://127.0.0.1:1"));
    assert_eq!(aws(&[]).custom_endpoint(Service::KMS), None);
    assert_eq!(
        aws(&[("AWS_ENDPOINT_URL", "http://127.0.0.1:2")]).custom_endpoint(Service::S3),
        Some("http://127.0.0.1:2")
    );
    assert_eq!(aws(&[("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")]).custom_endpoint(Service::S3), None);
    let fips = aws(&[("AWS_USE_FIPS_ENDPOINT", "true")]);
    assert_eq!(
        fips.own_endpoint(Service::KMS, "us-east-2").unwrap(),
        "https://kms-fips.us-east-2.amazonaws.com"
    );
    assert_eq!(
        aws(&[]).own_endpoint(Service::S3, "cn-north-1").unwrap(),
        "https://s3.cn-north-1.amazonaws.com.cn"
    );
    assert!(aws(&[]).own_endpoint(Service::KMS, "example.test/").is_err());
}

#[tokio::test]
async fn containers_and_instances_give_their_roles() {
    let server = serve(|request| match request.path.as_str() {
        "/pod" => (request.header("authorization") == "mine").then(|| keys("POD", 3600)),
        "/latest/api/token" => (request.method == "PUT").then(|| "session".into()),
        _ if request.header("x-aws-ec2-metadata-token") != "session" => None,
        "/latest/meta-data/placement/region" => Some("ap-south-1".into()),
        "/latest/meta-data/iam/security-credentials/" => Some("web".into()),
        "/latest/meta-data/iam/security-credentials/web" => Some(keys("INSTANCE", 3600)),
        _ => None,
    });
    let machine = Machine::new();
    machine.write("token", "mine");
    let instance = machine.with(&[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &server)]);
    assert_eq!(key_id(instance.clone(), None).await.unwrap(), "INSTANCE");
    assert_eq!(Aws::new(&instance, Options::default()).unwrap().region().await.unwrap(), "ap-south-1");
    assert!(key_id(instance.clone().with("AWS_EC2_METADATA_DISABLED", "true"), None).await.is_err());
    let pod = instance.with("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{server}/pod"));
    assert_eq!(
        key_id(pod.with("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token"), None).await.unwrap(),
        "POD"
    );
}

fn is_proved(request: &Request) -> Option<bool> {
    let (message, (header, claims, signature)) =
        (request.header("dpop").rsplit_once('.')?.0, parts_of(request.header("dpop")));
    let coordinate = |name| BASE64_URL_SAFE_NO_PAD.decode(header["jwk"][name].as_str()?).ok();
    let key = UnparsedPublicKey::new(
        &ECDSA_P256_SHA256_FIXED,
        [vec![4], coordinate("x")?, coordinate("y")?].concat(),
    );
    Some(key.verify(message.as_bytes(), &signature).is_ok() && claims["htu"].as_str()?.ends_with("/v1/token"))
}

#[tokio::test]
async fn expired_sessions_are_refreshed_once_and_saved() {
    let mut spent = Vec::new();
    let server = serve(move |request| {
        let keys = |id| json!({ "accessKeyId": id, "secretAccessKey": "s", "sessionToken": "t" });
        let mut refreshed = |token: Json| {
            let given = request.json()["refreshToken"].clone();
            let answer = json!({ "accessToken": token, "expiresIn": 900, "refreshToken": "next" });
            (!spent.contains(&given)).then(|| spent.push(given)).map(|()| answer)
        };
        match request.path.as_str() {
            "/v1/token" if is_proved(request)? => refreshed(keys("LOGIN")),
            "/token" if request.json()["clientSecret"] == "hush" => refreshed("fresh".into()),
            _ if request.header("x-amz-sso_bearer_token") == "fresh"
                && request.has("role_name", "deploy") =>
            {
                Some(json!({ "roleCredentials": keys("SSO") }))
            }
            _ => None,
        }
    });
    let machine = Machine::new();
    let config = "[profile console]\nlogin_session = arn:me\nregion = eu-west-1\n\
        [profile team]\nsso_session = work\nsso_account_id = 1\nsso_role_name = deploy\n\
        [sso-session work]\nsso_region = eu-west-1\n";
    machine.write(".aws/config", config);
    let environment = machine.with(&[("AWS_ENDPOINT_URL", &server)]);
    assert!(
        key_id(environment.clone(), Some("console"))
            .await
            .unwrap_err()
            .contains("run `aws login --profile console`")
    );

    let (past, key) =
        ("2020-01-01T00:00:00Z", openssl(machine.home.path(), "ecparam -name prime256v1 -genkey -noout"));
    let login =
        json!({ "accessToken": { "expiresAt": past }, "refreshToken": "a", "clientId": "c", "dpopKey": key });
    machine.write(&format!(".aws/login/cache/{}.json", hex::encode(digest(&SHA256, b"arn:me"))), login);
    let session =
        json!({ "accessToken": "old", "expiresAt": past, "refreshToken": "b", "clientSecret": "hush" });
    machine.write(
        &format!(".aws/sso/cache/{}.json", hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, b"work"))),
        session,
    );
    for (profile, id) in [("console", "LOGIN"), ("team", "SSO")].repeat(2) {
        assert_eq!(key_id(environment.clone(), Some(profile)).await.unwrap(), id);
    }
}

#[tokio::test]
async fn a_failed_renewal_counts_only_once_the_credentials_have_expired() {
    let machine = Machine::new();
    machine.write(".aws/config", "[default]\ncredential_process = echo >> asked; cat keys\n");
    let aws = || Aws::new(&machine.environment, Options::default()).unwrap();
    let (valid, expired) = (aws(), aws());
    for (aws, seconds) in [(&valid, 240), (&expired, 5)] {
        machine.write("keys", keys("FIRST", seconds));
        aws.credentials().await.unwrap();
    }
    machine.write("keys", "down");
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    for _ in 0..3 {
        assert_eq!(valid.credentials().await.unwrap().id, "FIRST");
    }
    assert_eq!(std::fs::read(machine.home.path().join("asked")).unwrap().len(), 3);
    assert!(expired.credentials().await.is_err());
}
