//! Passphrases, and when a key is needed.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plumb_base::Environment;
use plumb_core::value::json::Cipher;
use plumb_core::{Resource, Role, Urn, Value, props};
use plumb_state::{Keyring, SecretsProvider, Update, codes};
use plumb_teststores::Kind;

use crate::support::*;

fn ciphertexts(site: &Site) -> HashSet<String> {
    let text = std::fs::read_to_string(site.checkpoint()).unwrap();
    text.split("\"ciphertext\":\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_key_is_derived_only_when_needed_and_then_once() {
    let (_site, stack) = Site::new(Kind::File).await;
    let root = Resource {
        outputs: props! { "url": "x" },
        ..Resource::new(Urn::root_stack("dev", "app"), Role::Component)
    };
    save(&stack, snapshot_of([root.clone(), thing("a")])).await;
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let keyring = Keyring::new(Environment::empty("/"), move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        Ok(Some(PASSPHRASE.into()))
    });
    let state = stack.read().await.unwrap();
    assert_eq!(state.outputs(Some(&keyring)).await.unwrap(), root.outputs);
    assert_eq!(
        state.snapshot(None).await.unwrap().resources[1].inputs["password"],
        Value::secret(Value::Unknown)
    );
    assert_eq!(asked.load(Ordering::SeqCst), 0);
    let (snapshot, export) = tokio::join!(state.snapshot(Some(&keyring)), state.export(Some(&keyring)));
    assert_eq!(*snapshot.unwrap().resources[1], thing("a"));
    assert!(String::from_utf8(export.unwrap()).unwrap().contains("swordfish-a"));
    assert_eq!(asked.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_wrong_passphrase_a_bad_salt_and_a_damaged_secret_are_told_apart() {
    let (_site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([thing("a")])).await;
    let wrong = keyring_with(Environment::empty("/"), "wrong");
    failure(stack.read().await.unwrap().snapshot(Some(&wrong)).await, codes::WRONG_PASSPHRASE);
    failure(
        wrong.unlock(&SecretsProvider::Passphrase { salt: "v1:x".into() }).await,
        codes::SECRETS_PROVIDER_FAILED,
    );
    let (key, mut damaged) = (key().await, key().await.encrypt("abcde").unwrap());
    damaged.truncate(damaged.len() - 4);
    for ciphertext in [&damaged, "", "v1::", "v2:a:b"] {
        failure(key.decrypt(ciphertext), codes::BAD_SECRET);
    }
}

#[tokio::test]
async fn only_a_changed_secret_gets_a_new_ciphertext_and_equal_ones_look_different() {
    let (site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([thing("a"), Resource { urn: thing("b").urn, ..thing("a") }])).await;
    let before = ciphertexts(&site);
    assert_eq!(before.len(), 4);
    let mut session = stack.lock(NOW).await.unwrap();
    let mut snapshot = session.load(keyring().await).await.unwrap();
    Arc::make_mut(&mut snapshot.resources[1]).outputs.insert("password".into(), Value::secret("new"));
    session.finish(snapshot, Update::new("edit", "")).await.unwrap();
    assert_eq!(ciphertexts(&site).intersection(&before).count(), 3);
}

#[tokio::test]
async fn a_change_of_passphrase_that_was_cut_short_can_be_run_again() {
    let (_site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([thing("a")])).await;
    // The second time, the state has the new passphrase and the config file still has the old one.
    for _ in 0..2 {
        let keyring = keyring_with(Environment::empty("/"), PASSPHRASE);
        let new = keyring.new_passphrase_key("new".into()).await.unwrap();
        let mut session = stack.lock(NOW).await.unwrap();
        let snapshot = session.load(&keyring).await.unwrap();
        keyring.unlock(&provider()).await.unwrap();
        session.set_key(new);
        session.finish(snapshot, Update::new("edit", "")).await.unwrap();
    }
    let state = stack.read().await.unwrap();
    assert_eq!(
        state.snapshot(Some(&keyring_with(Environment::empty("/"), "new"))).await.unwrap(),
        snapshot_of([thing("a")])
    );
}

#[tokio::test]
async fn a_run_under_another_key_is_recovered_without_any() {
    let (_site, stack) = Site::new(Kind::File).await;
    let mut session = stack.lock(NOW).await.unwrap();
    session.set_key(keyring().await.new_passphrase_key(PASSPHRASE.into()).await.unwrap());
    session.finish(snapshot_of([thing("a")]), Update::new("update", "")).await.unwrap();
    Run::start(&stack).await.create("b").await.unwrap();
    stack.cancel().await.unwrap();
    assert_eq!(stack.read().await.unwrap().secrets_provider(), Some(&provider()));
    assert_eq!(load(&stack).await, snapshot_of([thing("b"), thing("a")]));
}
