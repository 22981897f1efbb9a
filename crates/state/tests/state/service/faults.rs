//! Outages, lost answers, leases and races.

use std::time::Duration;

use plumb_state::{Update, codes};
use serde_json::json;

use super::{Hosted, Machine, count};
use crate::support::*;

#[tokio::test]
async fn an_outage_loses_no_result_and_leaves_no_secret_on_disk() {
    for journal in [false, true] {
        let (cloud, machine, hosted) = Hosted::new(json!({ "journal": journal })).await;
        let mut run = hosted.run().await;
        cloud.fail("PATCH", "lost", 1);
        run.create("a").await.unwrap();
        let result = run.begin("b");
        run.journal.sync().await.unwrap();
        cloud.fail("", 503, 9999);
        run.record(result);
        failure(run.journal.sync().await, codes::SERVICE_FAILED);
        assert!(machine.kept()[0].contains("id-b"), "it is kept at once, in case of a kill");
        assert!(failure(run.finish().await, codes::SERVICE_FAILED).notes[1].starts_with("nothing is lost"));
        assert!(!machine.kept()[0].contains("swordfish"));

        cloud.set(json!({ "faults": [] }));
        assert_eq!(hosted.load().await.pending.len(), 1);
        hosted.lock().await.release().await.unwrap();
        assert_eq!(hosted.load().await, snapshot_of(["a", "b"].map(thing)));
        assert!(machine.kept().is_empty() && !hosted.stack.is_locked().await.unwrap());
    }
}

#[tokio::test]
async fn a_service_that_is_back_by_the_end_gets_all() {
    for journal in [false, true] {
        let (cloud, machine, hosted) = Hosted::new(json!({ "journal": journal })).await;
        let mut run = hosted.run().await;
        let result = run.begin("a");
        run.journal.sync().await.unwrap();
        cloud.fail("PATCH", 400, 1);
        run.record(result);
        failure(run.journal.sync().await, codes::SERVICE_REFUSED);
        run.finish().await.unwrap();
        assert_eq!((hosted.load().await, machine.kept()), (snapshot_of([thing("a")]), Vec::new()));
    }
}

#[tokio::test]
async fn a_cancelled_run_starts_nothing_and_never_overwrites_its_successor() {
    let (cloud, _machine, hosted) = Hosted::new(json!({ "journal": true })).await;
    let mut run = hosted.run().await;
    let result = run.begin("late");
    run.journal.sync().await.unwrap();
    let other = Machine::new(&cloud, 1);
    let colleague = other.stack().await;
    colleague.stack.cancel().await.unwrap();
    let mut successor = colleague.run().await;
    run.record(result);
    failure(run.create("never").await, codes::LOCK_LOST);
    failure(run.finish().await, codes::LOCK_LOST);
    successor.create("other").await.unwrap();
    let expected = successor.snapshot();
    successor.finish().await.unwrap();

    let notice = &hosted.stack.cancel().await.unwrap()[0];
    assert_eq!(hosted.load().await, expected);
    let export = std::fs::read(notice.notes[0].strip_prefix("the state as that run knew it is in ").unwrap());
    let state = plumb_state::State::parse(export.unwrap(), "the export").unwrap();
    assert_eq!(*state.snapshot(Some(&hosted.keyring)).await.unwrap().resources[0], thing("late"));
}

#[tokio::test]
async fn a_short_lease_is_renewed() {
    let (cloud, _machine, hosted) = Hosted::new(json!({ "lease_seconds": 4 })).await;
    let mut run = hosted.run().await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    run.create("a").await.unwrap();
    run.finish().await.unwrap();
    assert!((2..9).contains(&count(&cloud.set(json!({})), "renew_lease")));
}

#[tokio::test]
async fn nothing_is_written_over_a_state_that_has_changed_since_it_was_read() {
    let (cloud, _machine, hosted) = Hosted::new(json!({})).await;
    let [mut updater, editor, importer, remover] =
        futures::future::join_all([0; 4].map(|_| hosted.lock())).await.try_into().ok().unwrap();
    hosted.save(snapshot_of([thing("a")]), Update::new("edit", "")).await;
    failure(updater.journal(hosted.stack.backend_key().unwrap()).await, codes::STATE_CHANGED);
    failure(editor.finish(snapshot_of([]), Update::new("edit", "")).await, codes::STATE_CHANGED);
    failure(importer.finish(snapshot_of([]), Update::new("import", "")).await, codes::STATE_CHANGED);
    failure(remover.remove(false).await, codes::STATE_CHANGED);
    assert_eq!(hosted.load().await, snapshot_of([thing("a")]));

    cloud.fail("POST .*/update/[^/]+$", "lost", 1);
    failure(
        hosted.lock().await.finish(snapshot_of([]), Update::new("edit", "")).await,
        codes::SERVICE_FAILED,
    );
    assert!(!hosted.stack.is_locked().await.unwrap(), "a start whose answer is lost is cancelled");
}
