//! HashiCorp's small providers, which speak protocol 5.

use std::os::unix::fs::PermissionsExt;

use plumb_core::schema::{Schema, SchemaIndex};
use plumb_core::{Value, props};
use plumb_engine::Events;
use plumb_engine::provider::Effect;
use plumb_terraform::{Host, codes};
use tempfile::TempDir;

use crate::session::{Session, UNCHANGED, open, published};

#[tokio::test]
async fn a_file_is_created_refreshed_replaced_and_deleted() {
    let session = Session::of("local", "local:index/file:File").await;
    let inputs = props! { "filename": "a.txt", "content": "é" };
    let file = session.create(&inputs).await.unwrap();
    assert_eq!(session.file("a.txt").unwrap(), "é");
    assert_eq!(session.changes(&file, &inputs).await, UNCHANGED);
    assert_eq!(session.read(&file).await.unwrap().unwrap().outputs, file.outputs);

    let rewritten = props! { "filename": "a.txt", "content": "b" };
    assert_eq!(session.changes(&file, &rewritten).await, ["content!"]);
    assert!(session.diff(&file, &rewritten).await.unwrap().delete_before_replace);
    let moved = props! { "filename": "b.txt", "content": "é" };
    assert!(!session.diff(&file, &moved).await.unwrap().delete_before_replace);

    session.delete(&file).await.unwrap();
    assert_eq!(session.file("a.txt"), None);
    assert_eq!(session.read(&file).await.unwrap(), None);
}

#[tokio::test]
async fn an_update_never_carries_out_a_replacement() {
    let session = Session::of("random", "random:index/pet:Pet").await;
    let pet = session.create(&props! { "length": 2 }).await.unwrap();
    let error = session.update(&pet, &props! { "length": 3 }).await.unwrap_err();
    assert_eq!(error.diagnostic.message, "this was to be an update, but `length` now needs a replacement");
}

#[tokio::test]
async fn a_preview_knows_defaults_and_leaves_the_rest_unknown() {
    let mut session = Session::of("random", "random:index/password:Password").await;
    session.preview = true;
    let planned = session.create(&[("length".into(), Value::Unknown)].into()).await.unwrap();
    assert_eq!(planned.id, "");
    assert_eq!(planned.outputs["special"], true.into());
    assert_eq!(planned.outputs["result"], Value::secret(Value::Unknown));
}

#[tokio::test]
async fn nested_blocks_and_secrets_make_a_certificate() {
    let keys = Session::of("tls", "tls:index/privateKey:PrivateKey").await;
    let key = keys.create(&props! { "algorithm": "ED25519" }).await.unwrap();
    assert!(key.outputs["privateKeyPem"].is_secret() && !key.outputs["publicKeyPem"].is_secret());

    let session = Session::of("tls", "tls:index/selfSignedCert:SelfSignedCert").await;
    let mut inputs = props! { "validityPeriodHours": 2, "allowedUses": ["server_auth"], "subjects": [{ "commonName": "a" }] };
    inputs.insert("privateKeyPem".into(), key.outputs["privateKeyPem"].clone());
    let certificate = session.create(&inputs).await.unwrap();
    assert_eq!(session.changes(&certificate, &inputs).await, UNCHANGED);

    // The provider itself asks for a new certificate once the old one is due.
    inputs.extend(props! { "earlyRenewalHours": 3 });
    assert!(session.diff(&certificate, &inputs).await.unwrap().replaces());
}

#[tokio::test]
async fn a_refused_input_is_named_as_the_program_wrote_it() {
    let session = Session::of("tls", "tls:index/privateKey:PrivateKey").await;
    let failures =
        session.check(&props! {}, &props! { "algorithm": "ECDSA", "ecdsaCurve": "P1" }).await.failures;
    assert_eq!(
        failures.iter().map(|failure| failure.path.as_ref().unwrap().to_string()).collect::<Vec<_>>(),
        ["ecdsaCurve"]
    );
}

#[tokio::test]
async fn an_import_gives_inputs_that_plan_no_change() {
    let session = Session::of("random", "random:index/integer:Integer").await;
    let imported = session.import("3,0,9").await.unwrap().unwrap();
    assert_eq!(imported.inputs, Some(props! { "min": 0, "max": 9 }));
    assert_eq!(session.changes(&imported, imported.inputs.as_ref().unwrap()).await, UNCHANGED);

    let pets = Session::of("random", "random:index/pet:Pet").await;
    assert_eq!(pets.import("any").await.unwrap_err().effect, Effect::Unsupported);
}

#[tokio::test]
async fn a_data_source_is_a_function() {
    let session = Session::of("local", "local:index/file:File").await;
    std::fs::write(session.folder.path().join("a.txt"), "hello").unwrap();
    let (provider, token) = (&session.provider, "local:index/getSensitiveFile:getSensitiveFile");
    let results = provider.invoke(token, &props! { "filename": "a.txt" }).await.unwrap().unwrap();
    assert_eq!(results["content"], Value::secret("hello"));
    assert_eq!(provider.invoke(token, &[("filename".into(), Value::Unknown)].into()).await, Ok(None));

    let error = provider.invoke("local:index/getFiles:getFiles", &props! {}).await.unwrap_err().diagnostic;
    assert_eq!(
        (error.code, &*error.notes[0]),
        (codes::UNKNOWN_TERRAFORM_TYPE, "the nearest spelling is `local:index/getFile:getFile`")
    );
}

#[tokio::test]
async fn the_pulumi_schema_agrees_with_the_index() {
    let session = Session::of("tls", "").await;
    let json = session.provider.schema_json().await.unwrap();
    let (from_json, own) = (SchemaIndex::build(&json).unwrap(), session.provider.schema().await.unwrap());
    assert_eq!(own.resource_tokens().len(), 4);
    for token in own.resource_tokens() {
        assert!(
            from_json.resource(&token).unwrap().inputs.keys().eq(own.resource(&token).unwrap().inputs.keys()),
            "{token}"
        );
    }
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let subject = &json["types"]["tls:index/CertRequestSubject:CertRequestSubject"]["properties"];
    assert!(subject["streetAddresses"]["description"].as_str().unwrap().contains("STREET"));
}

#[tokio::test]
async fn schemas_are_asked_for_once_per_binary() {
    let folder = TempDir::new().unwrap();
    let (wrapper, starts) = (folder.path().join("terraform-provider-time"), folder.path().join("starts"));
    // Counts the starts of the real provider.
    let install = |comment: &str| {
        std::fs::write(
            &wrapper,
            format!("#!/bin/sh\n{comment}\nprintf . >>starts\nexec '{}'\n", published("time").display()),
        )
        .unwrap();
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    };
    let starts_after_a_run = async || {
        let provider = open(
            &Host::new(crate::session::environment(folder.path())),
            &["./terraform-provider-time"],
            &Events::new(drop),
        )
        .await
        .unwrap();
        assert!(provider.schema().await.unwrap().resource("time:index/sleep:Sleep").is_some());
        provider.close().await;
        std::fs::read(&starts).unwrap().len()
    };
    install("");
    assert_eq!([starts_after_a_run().await, starts_after_a_run().await], [1, 1]);
    install("# another version");
    assert_eq!(starts_after_a_run().await, 2);
    for index in folder.path().join(".home/plumb/terraform/schemas").read_dir().unwrap() {
        std::fs::write(index.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(starts_after_a_run().await, 3);
}
