//! The cases that need a network to go wrong, or a lease.

use std::time::Duration;

use plumb_state::codes;
use plumb_teststores::{Fault, Kind};
use rustix::process::Signal;

use super::child::Updater;
use crate::support::*;

pub async fn lost_replies_lose_nothing(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let (create, replace) = match kind {
        Kind::Postgres => ("INSERT", "UPDATE"),
        Kind::Gcs => ("POST", "POST"),
        _ => ("PUT", "PUT"),
    };
    site.proxy().set(Fault::LoseReply(create, "plumb.json"));
    let mut run = Run::start(&stack).await;
    run.create("a").await.unwrap();
    assert!(site.proxy().is_sound());
    site.proxy().set(Fault::LoseReply(create, ".journal"));
    run.create("b").await.unwrap();
    assert!(site.proxy().is_sound());
    assert_eq!(load(&stack).await, run.snapshot());
    site.proxy().set(Fault::LoseReply(replace, "dev.json"));
    run.finish().await.unwrap();
    assert!(site.proxy().is_sound());
    assert_eq!(names(&stack).await, ["a", "b"]);
    assert!(!stack.is_locked().await.unwrap());
}

pub async fn a_lost_read_is_asked_again(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let lose = |key| Fault::LoseReply(if kind == Kind::Postgres { "SELECT" } else { "GET" }, key);
    site.proxy().set(lose("stacks"));
    let session = stack.lock(NOW).await.unwrap();
    assert!(site.proxy().is_sound());
    // The lock is read once the journal's header is written.
    site.proxy().set(lose("locks"));
    let mut run = Run::within(session).await;
    run.create("a").await.unwrap();
    assert!(site.proxy().is_sound());
    run.finish().await.unwrap();
    let session = stack.lock(NOW).await.unwrap();
    site.proxy().set(Fault::LoseReply("DELETE", "locks"));
    session.release().await.unwrap();
    assert!(site.proxy().is_sound() && !stack.is_locked().await.unwrap());
}

pub async fn an_outage_stops_the_run_and_keeps_its_results(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let mut run =
        Run::start(&site.stack(&[("PLUMB_STORE_PATIENCE", "1"), ("PLUMB_LOCK_LEASE", "1")]).await).await;
    run.create("a").await.unwrap();
    let results = [run.begin("b"), run.begin("c")];
    run.journal.sync().await.unwrap();
    site.proxy().set(Fault::Outage);
    for result in results {
        run.record(result);
        failure(run.journal.sync().await, codes::STORE_FAILED);
    }
    let error = failure(run.finish().await, codes::STORE_FAILED);
    let kept = error.notes[0].strip_prefix("nothing is lost: this run's results are kept in ").unwrap();
    assert!(!std::fs::read_to_string(kept).unwrap().contains("swordfish"));

    site.proxy().set(Fault::None);
    assert_eq!(load(&stack).await.pending.len(), 2);
    stack.lock(LONG).await.unwrap().release().await.unwrap();
    assert_eq!(load(&stack).await, snapshot_of(["a", "b", "c"].map(thing)));
    assert!(!std::path::Path::new(kept).exists());
}

pub async fn a_short_outage_is_outlasted(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let mut run = Run::start(&stack).await;
    site.proxy().set(Fault::Outage);
    let mend = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        site.proxy().set(Fault::None);
    };
    tokio::join!(run.create("a"), mend).0.unwrap();
    run.finish().await.unwrap();
    assert_eq!(names(&stack).await, ["a"]);
}

/// To the store, a paused holder is the same as a runner that is lost.
pub async fn a_paused_holder_expires_and_can_write_nothing(kind: Kind) {
    let (site, _) = Site::new(kind).await;
    let mut paused = Updater::start(&site, "old", &[("PLUMB_LOCK_LEASE", "1")]).await;
    paused.signal(Signal::STOP);
    let elsewhere = tempfile::tempdir().unwrap();
    let stack = dev(&open(&site.place.url, &site.variables(&[]), elsewhere.path().into()).await.unwrap());
    let mut run = Run::within(stack.lock(LONG).await.unwrap()).await;
    run.create("new").await.unwrap();
    let expected = run.snapshot();
    run.finish().await.unwrap();

    paused.signal(Signal::CONT);
    let said = paused.rest().await;
    assert!(said.contains("step failed: lock-lost") && said.contains("finish failed: lock-lost"), "{said}");
    assert_eq!(load(&stack).await, expected);
    let found = names(&stack).await;
    assert!((0..paused.created).all(|number| found.contains(&format!("old{number}"))), "{found:?}");
    assert!(!stack.is_locked().await.unwrap());
}

pub async fn a_live_holder_outlasts_its_lease(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let holder = site.stack(&[("PLUMB_LOCK_LEASE", "3")]).await.lock(NOW).await.unwrap();
    failure(stack.lock(Duration::from_secs(5)).await, codes::STACK_LOCKED);
    holder.release().await.unwrap();
    assert!(!stack.is_locked().await.unwrap());
}

pub async fn bytes_per_step_do_not_grow_with_the_stack(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    save(&stack, snapshot_of((0..300).map(|number| thing(&number.to_string())))).await;
    let mut run = Run::start(&stack).await;
    run.create("first").await.unwrap();
    let before = site.proxy().sent();
    run.create("second").await.unwrap();
    let sent = site.proxy().sent() - before;
    assert!(sent < 8_000, "one step sent {sent} bytes, where the checkpoint has about 150,000");
    run.finish().await.unwrap();
}
