//! What the engine is told when a provider fails, hangs or dies.

use std::time::Duration;

use plumb_core::props;
use plumb_engine::Events;
use plumb_engine::provider::Effect;
use plumb_terraform::{Host, codes};
use tempfile::TempDir;

use crate::session::{Session, UNCHANGED, open};

async fn until_written(session: &Session, name: &str, content: &str) {
    let written = async {
        while session.file(name).as_deref() != Some(content) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), written).await.unwrap();
}

#[tokio::test]
async fn a_failed_apply_is_no_proof_of_a_refusal_and_shows_no_secret() {
    let session = Session::lab().await;
    let error = session.create(&props! { "fault": "refuse", "tokenWo": "hunter2" }).await.unwrap_err();
    assert_eq!(error.effect, Effect::Unstated);
    session.events.report(error.diagnostic);
    let reported = &session.reported.lock()[0];
    assert_eq!(reported.message, "Bad token: [secret] has expired");
    assert_eq!(reported.path.as_ref().unwrap().to_string(), "tokenWo");
}

#[tokio::test]
async fn an_object_that_came_with_an_error_can_be_deleted() {
    let session = Session::lab().await;
    let error = session.create(&props! { "name": "a", "fault": "partial" }).await.unwrap_err();
    let Effect::Partial(partial) = error.effect else { panic!("{error:?}") };
    assert_eq!(partial.state.id, "a");
    session.delete(&partial.state).await.unwrap();
    assert_eq!(session.file("a"), None);
    assert_eq!(session.delete(&partial.state).await.unwrap_err().effect, Effect::Unstated);
}

#[tokio::test]
async fn a_crash_leaves_the_outcome_unknown_and_shows_the_panic() {
    let session = Session::lab().await;
    let error = session.create(&props! { "fault": "crash" }).await.unwrap_err();
    assert_eq!(error.effect, Effect::Unknown);
    assert!(error.diagnostic.notes[0].starts_with("panic: the lab is on fire"), "{error:?}");
}

#[tokio::test]
async fn a_create_that_outlasts_its_timeout_is_unknown() {
    let mut session = Session::lab().await;
    session.timeout = Some(Duration::from_millis(200));
    assert_eq!(session.create(&props! { "fault": "hang" }).await.unwrap_err().effect, Effect::Unknown);
}

#[tokio::test]
async fn a_custom_timeout_is_handed_to_a_type_that_has_one_and_is_no_change() {
    let mut session = Session::lab().await;
    let thing = session.create(&props! { "name": "a" }).await.unwrap();
    session.timeout = Some(Duration::from_secs(90));
    let inputs = props! { "name": "a", "size": 1 };
    let updated = session.update(&thing, &inputs).await.unwrap();
    assert_eq!(session.file("a").unwrap(), "90000ms");
    assert_eq!(session.changes(&updated, &inputs).await, UNCHANGED);
}

#[tokio::test]
async fn an_interrupt_lets_a_create_finish() {
    let session = Session::lab().await;
    let interrupt = async {
        until_written(&session, "a", "").await;
        session.provider.cancel().await;
        std::fs::write(session.folder.path().join("a.go"), "").unwrap();
    };
    let inputs = props! { "name": "a", "fault": "hang" };
    assert_eq!(tokio::join!(session.create(&inputs), interrupt).0.unwrap().id, "a");
}

#[tokio::test]
async fn an_interrupt_stops_a_read() {
    let session = Session::lab().await;
    let thing = session.create(&props! { "name": "a", "fault": "slow-read" }).await.unwrap();
    let interrupt = async {
        until_written(&session, "a", "reading").await;
        session.provider.cancel().await;
    };
    assert_eq!(
        tokio::join!(session.read(&thing), interrupt).0.unwrap_err().diagnostic.message,
        "Cancelled: context canceled"
    );
}

#[tokio::test]
async fn a_provider_may_print_and_warn_freely() {
    let session = Session::lab().await;
    for _ in 0..2 {
        session.create(&props! { "fault": "noisy" }).await.unwrap();
    }
    let reported = session.reported.lock();
    assert_eq!(
        reported.iter().map(|warning| (&*warning.message, warning.urn.as_ref())).collect::<Vec<_>>(),
        [("Noisy", Some(&session.urn))]
    );
}

#[tokio::test]
async fn what_is_no_provider_is_refused() {
    let folder = TempDir::new().unwrap();
    for (path, cause) in [
        ("./missing", "No such file"),
        ("/usr/bin/true", "ended without a handshake"),
        ("/bin/pwd", "in place of a handshake"),
    ] {
        let error = open(&Host::new(crate::session::environment(folder.path())), &[path], &Events::new(drop))
            .await
            .err()
            .unwrap();
        assert_eq!(error.code, codes::TERRAFORM_PROVIDER_DID_NOT_START);
        assert!(error.message.contains(cause), "{error}");
    }
}
