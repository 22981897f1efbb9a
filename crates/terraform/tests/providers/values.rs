//! Every kind of value, through a provider of protocol 6.

use plumb_core::{PropertyPath, Value, props};

use crate::session::{LAB, Session, THING, UNCHANGED};

#[tokio::test]
async fn numbers_are_exact_and_dynamic_values_whole() {
    let session = Session::lab().await;
    for size in [
        Value::Number(0.1),
        Value::Number(1e40),
        "9007199254740993".into(),
        "0.12345678901234567890123".into(),
    ] {
        let mut inputs = props! { "name": "a", "extra": { "keepMe": [1, "two", null], "list": [0.1], "empty": [], "none": {} } };
        inputs.insert("size".into(), size.clone());
        let thing = session.create(&inputs).await.unwrap();
        assert_eq!((&thing.outputs["size"], &thing.outputs["extra"]), (&size, &inputs["extra"]));
        assert_eq!(session.changes(&thing, &inputs).await, UNCHANGED);
    }
}

#[tokio::test]
async fn a_set_is_the_same_in_any_order_and_keeps_its_secrets() {
    let session = Session::lab().await;
    let thing = session
        .create(&props! { "name": "a", "rules": [{ "port": 1, "key": "k" }, { "port": 2 }] })
        .await
        .unwrap();
    assert!(PropertyPath::parse_or_key("rules[0].key").crosses_secret(&thing.outputs));
    let reordered =
        props! { "name": "a", "rules": [{ "port": 2 }, { "port": 1, "key": "k" }, { "port": 2 }] };
    assert_eq!(session.changes(&thing, &reordered).await, UNCHANGED);
    let grown = props! { "name": "a", "rules": [{ "port": 1, "key": "k" }, { "port": 2 }, { "port": 3 }] };
    assert_eq!(session.changes(&thing, &grown).await, ["rules[2]"]);
}

#[tokio::test]
async fn a_write_only_value_reaches_the_provider_and_not_the_outputs() {
    let session = Session::lab().await;
    let inputs = props! { "name": "a", "tokenWo": "hunter2" };
    assert!(session.check(&props! {}, &inputs).await.inputs["tokenWo"].is_secret());
    let thing = session.create(&inputs).await.unwrap();
    assert_eq!(session.file("a").unwrap(), "hunter2");
    assert!(!Value::from(thing.outputs.clone()).to_revealed_json().to_string().contains("hunter2"));
    assert_eq!(session.changes(&thing, &inputs).await, UNCHANGED);
}

#[tokio::test]
async fn drift_is_seen_mended_or_ignored_and_stays_secret() {
    let mut session = Session::lab().await;
    let inputs = [("name".into(), "a".into()), ("content".into(), Value::secret("mine"))].into();
    let thing = session.create(&inputs).await.unwrap();
    std::fs::write(session.folder.path().join("a"), "theirs").unwrap();
    let drifted = session.read(&thing).await.unwrap().unwrap();
    assert_eq!(drifted.outputs["content"], Value::secret("theirs"));
    assert_eq!(session.changes(&drifted, &inputs).await, ["content"]);

    // The provider refuses an update that comes without the private state of its create.
    session.update(&drifted, &inputs).await.unwrap();
    assert_eq!(session.file("a").unwrap(), "mine");

    session.ignore_changes = vec!["content".into()];
    assert_eq!(session.changes(&drifted, &inputs).await, UNCHANGED);
}

#[tokio::test]
async fn a_name_is_drawn_from_the_seed_and_then_kept() {
    let session = Session::lab().await;
    let first = session.check(&props! {}, &props! {}).await.inputs;
    assert_eq!(first, props! { "name": "it-abababa", "__defaults": ["name"] });
    assert_eq!(
        session.check(&props! { "name": "it-1234567" }, &props! {}).await.inputs["name"],
        "it-1234567".into()
    );
}

#[tokio::test]
async fn an_import_can_say_that_there_is_no_such_object() {
    let session = Session::lab().await;
    assert_eq!(session.import("a").await, Ok(None));
    std::fs::write(session.folder.path().join("a"), "found").unwrap();
    assert_eq!(
        session.import("a").await.unwrap().unwrap().inputs,
        Some(props! { "name": "a", "content": "found" })
    );
}

#[tokio::test]
async fn state_is_upgraded_from_a_layout_that_the_provider_no_longer_has() {
    let old = Session::start(&LAB, THING, props! { "dir": "." }, &[("LAB_OLD_SCHEMA", "1")]).await;
    let thing = old.create(&props! { "name": "a", "tags": ["x", "y"] }).await.unwrap();

    let (new, inputs) = (Session::lab().await, props! { "name": "a", "label": "x,y" });
    assert_eq!(new.changes(&thing, &inputs).await, UNCHANGED);
    let upgraded = new.update(&thing, &inputs).await.unwrap();
    assert_eq!(
        old.delete(&upgraded).await.unwrap_err().diagnostic.code,
        plumb_terraform::codes::UNREADABLE_TERRAFORM_STATE
    );
}

#[tokio::test]
async fn unknown_settings_leave_a_preview_without_the_service() {
    let mut session = Session::start(&LAB, THING, [("dir".into(), Value::Unknown)].into(), &[]).await;
    session.preview = true;
    let thing = session.create(&props! { "name": "a" }).await.unwrap();
    assert_eq!(thing.outputs, props! { "name": "a" });
    assert_eq!(session.diff(&thing, &props! { "name": "b" }).await.unwrap().changed, None);
    assert_eq!(session.read(&thing).await, Ok(Some(thing)));
}
