//! Tokens, and the files that Pulumi keeps them in.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use plumb_state::{Logins, Proof, Service, Settings, codes};
use plumb_teststores::Cloud;
use serde_json::{Value as Json, json};

use super::Machine;
use crate::support::*;

#[tokio::test]
async fn a_login_is_checked_stored_and_renewed() {
    let cloud = Cloud::start(json!({}));
    let (mut machine, url) = (Machine::new(&cloud, 0), &cloud.url);
    machine.variables.remove("PULUMI_ACCESS_TOKEN");
    let (path, logins) =
        (machine.home.path().join("credentials.json"), Logins::new(&machine.environment()).unwrap());
    let stored = || serde_json::from_slice::<Json>(&std::fs::read(&path).unwrap()).unwrap();
    let user = async || machine.open().await.unwrap().service().unwrap().user().name.clone();
    let log_in = |proof| {
        Service::log_in(url, proof, false, Settings::new(machine.environment(), "none".into()).unwrap())
    };
    failure(machine.open().await, codes::NOT_LOGGED_IN);
    failure(log_in(Proof::AccessToken("wrong".into())).await, codes::NOT_LOGGED_IN);
    assert!(!path.exists());

    log_in(Proof::AccessToken(Cloud::TOKENS[1].into())).await.unwrap();
    assert_eq!((user().await.as_str(), logins.current().unwrap().as_ref()), ("ben", Some(url)));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    let (token, organization) = ("grant-of-ada".into(), "acme".into());
    log_in(Proof::Oidc { token, organization, scope: String::new(), lifetime: Duration::from_secs(60) })
        .await
        .unwrap();
    assert_eq!(user().await, "ada");
    logins.set_default_organization(url, "acme").unwrap();
    assert_eq!(
        machine.open().await.unwrap().parse_name("dev", Some("app")).unwrap().to_string(),
        "acme/app/dev"
    );

    let account = json!({ "accessToken": "expired", "refreshToken": "grant-of-ben", "other": 1 });
    std::fs::write(
        &path,
        format!("\u{feff}{:#}\r\n", json!({ "accounts": { url: account, "s3://other": {} } })),
    )
    .unwrap();
    assert_eq!(user().await, "ben");
    let account = &stored()["accounts"][url];
    assert!(account["accessToken"] != "expired" && account["other"] == 1);
    logins.log_out(Some(url)).unwrap();
    assert_eq!(stored()["accounts"], json!({ "s3://other": {} }));

    let envelope = json!({ "$pulumiSecureStore": 1 });
    std::fs::write(&path, envelope.to_string()).unwrap();
    for result in [logins.current().map(drop), logins.log_in("file://~"), logins.log_out(None)] {
        failure(result, codes::NOT_LOGGED_IN);
    }
    assert_eq!(stored(), envelope);
}
