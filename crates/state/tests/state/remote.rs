//! What is particular to each remote store: its URL, its credentials and its layout.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_state::codes;
use plumb_teststores::{Fault, Kind, azure_sas, free_port, psql};
use rustix::process::Signal;
use serde_json::json;

use crate::conformance::child::Updater;
use crate::stand_in::serve;
use crate::support::*;

#[tokio::test]
async fn a_store_that_ignores_conditions_is_read_but_not_changed() {
    for (condition, ignored) in
        [("ifGenerationMatch=0", "ifGenerationMatcX=0"), ("ifGenerationMatch=1", "ifGenerationMatcX=1")]
    {
        let (site, stack) = Site::new(Kind::Gcs).await;
        site.proxy().set(Fault::Rewrite(condition, ignored));
        failure(stack.lock(NOW).await, codes::STORE_CANNOT_FENCE);
        assert!(names(&stack).await.is_empty() && !stack.is_locked().await.unwrap());
    }
}

#[tokio::test]
async fn wrong_credentials_and_missing_buckets_are_named_without_a_password() {
    let wrong_key = BASE64_STANDARD.encode("hunter2-wrong");
    for (kind, from, to, variables) in [
        (Kind::S3, "", "", &[("AWS_SECRET_ACCESS_KEY", "hunter2-wrong")][..]),
        (Kind::S3, "://state", "://absent", &[]),
        (Kind::Gcs, "://state", "://absent", &[]),
        (Kind::Azure, "://state", "://absent", &[]),
        (Kind::Azure, "", "", &[("AZURE_STORAGE_KEY", &wrong_key)]),
        (
            Kind::Azure,
            "",
            "",
            &[("AZURE_STORAGE_KEY", ""), ("AZURE_STORAGE_SAS_TOKEN", "sv=2019-12-12&sig=hunter2")],
        ),
        (Kind::Postgres, "hunter2@", "hunter2-wrong@", &[]),
        (Kind::Postgres, "/postgres?", "/absent?", &[]),
    ] {
        let site = Site::empty(kind);
        let error = site.open(&site.place.url.replacen(from, to, 1), variables).await.err().unwrap();
        assert_eq!(error.code, codes::STORE_REFUSED, "{kind:?}: {error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_url_is_refused_by_name_and_without_a_password() {
    let site = Site::empty(Kind::S3);
    let closed = format!("postgres://me:hunter2@127.0.0.1:{}/db", free_port());
    for (url, reason) in [
        (format!("{}&colour=red", site.place.url), "\"colour\" is not supported"),
        (format!("{}&anonymous=perhaps", site.place.url), "neither true nor false"),
        (format!("{closed}?table=a;b"), "only letters"),
        (format!("{closed}?colour=red"), "colour"),
        (closed.replace("hunter2", "hun/hunter2"), "not a URL"),
        (closed.replace("hunter2", "hunter2#x"), "not a URL"),
        (closed.replace("postgres", "mysql"), "not a kind of backend"),
        (closed.replace("postgres", "https"), "Pulumi Cloud"),
        (closed, "refused"),
        ("azblob://state".into(), "AZURE_STORAGE_ACCOUNT"),
        ("file:///no/such/folder".into(), "No such file"),
    ] {
        let error = site.open(&url, &[]).await.err().unwrap();
        assert!(
            error.message.contains(reason) && !format!("{error:?}").contains("hunter2"),
            "{url}: {error}"
        );
    }
}

/// AWS's SDK reads the environment of its process, so these run in one of their own.
#[tokio::test]
async fn s3_takes_a_profile_and_a_credential_process() {
    let (mut site, stack) = Site::new(Kind::S3).await;
    let [id, secret] =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| site.place.variables[name].clone());
    let (config, answer) = (site.home.path().join("config"), site.home.path().join("answer"));
    std::fs::write(
        &answer,
        json!({ "Version": 1, "AccessKeyId": id, "SecretAccessKey": secret }).to_string(),
    )
    .unwrap();
    let profiles = format!(
        "[profile keys]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n\
         [profile tool]\ncredential_process = cat {}\n",
        answer.display()
    );
    std::fs::write(&config, profiles).unwrap();
    let config = ("AWS_CONFIG_FILE", config.to_str().unwrap());

    let by_variable =
        [config, ("AWS_PROFILE", "tool"), ("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
    Updater::start(&site, "a", &by_variable).await.signal(Signal::KILL);
    site.place.url += "&profile=keys";
    Updater::start(&site, "b", &[config, ("AWS_SECRET_ACCESS_KEY", "outranked")]).await.signal(Signal::KILL);
    let found = names(&stack).await;
    assert!(found.contains(&"a0".into()) && found.contains(&"b0".into()));
}

#[tokio::test]
async fn s3_takes_a_web_identity() {
    let (mut site, _) = Site::new(Kind::S3).await;
    let [id, secret] =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| site.place.variables.remove(name).unwrap());
    let sts = serve(move |request| {
        let credentials = format!(
            "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
             <SessionToken></SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>"
        );
        let wrapped =
            |inner, tag| format!("<AssumeRoleWithWebIdentity{tag}>{inner}</AssumeRoleWithWebIdentity{tag}>");
        request
            .has("WebIdentityToken", "oidc")
            .then(|| wrapped(wrapped(credentials, "Result"), "Response").into())
    });
    let token = site.home.path().join("token");
    std::fs::write(&token, "oidc").unwrap();
    let variables = [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap()),
        ("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/deploy"),
        ("AWS_ENDPOINT_URL_STS", &sts),
        ("HOME", site.home.path().to_str().unwrap()),
    ];
    assert_eq!(Updater::start(&site, "a", &variables).await.created, 1);
}

#[tokio::test]
async fn azure_takes_a_signature_and_a_connection_string() {
    let (site, stack) = Site::new(Kind::Azure).await;
    let (account, key) =
        (&site.place.variables["AZURE_STORAGE_ACCOUNT"], &site.place.variables["AZURE_STORAGE_KEY"]);
    let connection = format!(
        "AccountName={account};AccountKey={key};BlobEndpoint=http://127.0.0.1:{}/{account};",
        site.proxy().port
    );
    let no_key = ("AZURE_STORAGE_KEY", "");
    let signed = site.stack(&[no_key, ("AZURE_STORAGE_SAS_TOKEN", &azure_sas())]).await;
    let bare_url = site.place.url.split('?').next().unwrap();
    let connected = site
        .open(
            bare_url,
            &[no_key, ("AZURE_STORAGE_ACCOUNT", ""), ("AZURE_STORAGE_CONNECTION_STRING", &connection)],
        )
        .await;
    for (name, stack) in [("a", signed), ("b", dev(&connected.unwrap()))] {
        let mut run = Run::start(&stack).await;
        run.create(name).await.unwrap();
        run.finish().await.unwrap();
    }
    assert_eq!(names(&stack).await, ["a", "b"]);
}

/// Pulumi 3.125 has no such backend. The statements are those that its later releases send.
#[tokio::test]
async fn the_postgres_table_is_pulumis() {
    let (site, stack) = Site::new(Kind::Postgres).await;
    let table = &site.place.name;
    let columns = psql(&format!(
        "SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE table_name = '{table}' ORDER BY ordinal_position"
    ));
    assert_eq!(columns, "key|text|NO\ndata|json|NO\nupdated_at|timestamp with time zone|NO");
    let keys = psql(&format!("SELECT key FROM {table} WHERE key LIKE 'postgres/%' ORDER BY key"));
    assert_eq!(keys, "postgres/.pulumi/meta.yaml\npostgres/.pulumi/stacks/app/dev.json");
    let meta = psql(&format!("SELECT data FROM {table} WHERE key = 'postgres/.pulumi/meta.yaml'"));
    assert_eq!(meta, json!({ "data": BASE64_STANDARD.encode("version: 1\n") }).to_string());

    let lock =
        json!({ "pid": 1, "username": "ci", "hostname": "runner", "timestamp": "2024-01-01T00:00:00Z" });
    let data = json!({ "data": BASE64_STANDARD.encode(lock.to_string()) });
    psql(&format!(
        "INSERT INTO {table} (key, data) VALUES ('postgres/.pulumi/locks/organization/app/dev/1.json', '{data}')"
    ));
    assert!(failure(stack.lock(NOW).await, codes::STACK_LOCKED).notes[0].contains("ci@runner"));
}

#[tokio::test]
async fn postgres_checks_as_much_of_a_certificate_as_it_is_asked_to() {
    let site = Site::empty(Kind::Postgres);
    let authority = format!("&sslrootcert={}", psql("SHOW ssl_ca_file"));
    for (host, mode, root, works) in [
        ("127.0.0.1", "", "", true),
        ("127.0.0.1", "verify-ca", "", false),
        ("127.0.0.1", "verify-ca", &*authority, true),
        ("127.0.0.1", "verify-full", &authority, false),
        ("localhost", "verify-full", &authority, true),
    ] {
        let url = site
            .place
            .url
            .replace("127.0.0.1", host)
            .replace("sslmode=disable", &format!("sslmode={mode}{root}"));
        let outcome = site.open(&url, &[]).await;
        assert_eq!(outcome.is_ok(), works, "{host} {mode} {root}: {:?}", outcome.err());
    }
    let url = site.place.url.replace("tester:hunter2hunter2@", "");
    site.open(&url, &[("PGUSER", "tester"), ("PGPASSWORD", "hunter2hunter2")]).await.unwrap();
}

#[tokio::test]
async fn steps_that_wait_together_share_one_write() {
    let (site, stack) = Site::new(Kind::Postgres).await;
    let mut run = Run::start(&stack).await;
    let journal = run.journal.clone();
    let steps = (0..100).map(|number| {
        run.begin(&number.to_string());
        journal.sync()
    });
    futures::future::try_join_all(steps).await.unwrap();
    let segments = psql(&format!("SELECT count(*) FROM {} WHERE key LIKE '%.journal'", site.place.name));
    assert_eq!(segments, "2", "the header, and one batch");
    assert_eq!(load(&stack).await.pending.len(), 100);
}
