//! What every backend must do. Each case runs on all five, or on the four that lie across a network.

pub mod child;
mod faults;

use std::time::Duration;

use futures::future::join_all;
use plumb_state::{Tags, Update, codes};
use plumb_teststores::Kind;
use rustix::process::Signal;

use self::child::Updater;
use self::faults::*;
use crate::support::*;

macro_rules! cases {
    ($kind:ident: $($case:ident),*) => {
        $(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(plumb_teststores::Kind::$kind).await;
            }
        )*
    };
}

macro_rules! suite {
    ($module:ident, $kind:ident) => {
        mod $module {
            suite!($kind);
            cases!($kind: lost_replies_lose_nothing, an_outage_stops_the_run_and_keeps_its_results,
                a_lost_read_is_asked_again, a_short_outage_is_outlasted,
                a_paused_holder_expires_and_can_write_nothing,
                a_live_holder_outlasts_its_lease, bytes_per_step_do_not_grow_with_the_stack);
        }
    };
    ($kind:ident) => {
        cases!($kind: a_stack_lives_and_goes, twenty_racing_updates_have_one_winner,
            waiting_updates_all_take_their_turn, racing_creations_have_one_winner, kills_lose_nothing,
            a_cancelled_holder_can_write_nothing);
    };
}

mod file {
    suite!(File);
}
suite!(s3, S3);
suite!(gcs, Gcs);
suite!(azure, Azure);
suite!(postgres, Postgres);

async fn a_stack_lives_and_goes(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let backend = stack.backend();
    let neighbour = backend.stack(backend.parse_name("organization/app/dev2", None).unwrap());
    neighbour.create(None).await.unwrap();
    save(&neighbour, snapshot_of([thing("other")])).await;
    failure(stack.create(None).await, codes::STACK_EXISTS);
    for name in ["a", "b"] {
        let mut run = Run::start(&stack).await;
        run.create(name).await.unwrap();
        assert_eq!(load(&site.stack(&[]).await).await, run.snapshot(), "a reader sees the journal");
        run.finish().await.unwrap();
    }
    assert_eq!(load(&stack).await, snapshot_of([thing("b"), thing("a")]));
    let tags = Tags::from([("team".into(), "née".into())]);
    stack.set_tags(&tags).await.unwrap();

    let renamed = backend.stack(backend.parse_name("organization/shop/prod", None).unwrap());
    failure(stack.lock(NOW).await.unwrap().rename(neighbour.name().clone()).await, codes::STACK_EXISTS);
    stack.lock(NOW).await.unwrap().rename(renamed.name().clone()).await.unwrap();
    assert_eq!(backend.list(None).await.unwrap(), [neighbour.name().clone(), renamed.name().clone()]);
    assert_eq!(backend.list(Some("shop")).await.unwrap(), [renamed.name().clone()]);
    let moved = &load(&renamed).await.resources[0];
    assert_eq!(
        (moved.urn.as_str(), &moved.inputs),
        ("urn:pulumi:prod::shop::lab:index:Thing::b", &thing("b").inputs)
    );
    assert_eq!(renamed.tags().await.unwrap(), tags);
    let history = renamed.history(0..usize::MAX).await.unwrap();
    let entries: Vec<_> = history.iter().map(|entry| (entry.version, entry.kind.as_str())).collect();
    assert_eq!(entries, [(3, "rename"), (2, "update"), (1, "update")]);
    assert_eq!(renamed.read_version(1).await.unwrap().resource_count().unwrap(), 1);
    failure(renamed.read_version(4).await, codes::VERSION_NOT_FOUND);

    renamed.lock(NOW).await.unwrap().remove(true).await.unwrap();
    for gone in [stack, renamed] {
        failure(gone.read().await, codes::STACK_NOT_FOUND);
        failure(gone.lock(NOW).await, codes::STACK_NOT_FOUND);
        assert!(gone.history(0..9).await.unwrap().is_empty() && !gone.is_locked().await.unwrap());
    }
    assert_eq!(neighbour.history(0..9).await.unwrap().len(), 1);
}

async fn twenty_racing_updates_have_one_winner(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let racers = join_all((0..20).map(|_| site.stack(&[]))).await;
    let outcomes = join_all(racers.iter().map(|racer| racer.lock(NOW))).await;
    let (mut winners, losers): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    let refusals: Vec<_> = losers.into_iter().map(|loser| failure(loser, codes::STACK_LOCKED)).collect();
    assert!(refusals.iter().all(|error| error.message.starts_with("the stack is currently locked by")));
    assert_eq!(winners.len(), 1, "{refusals:#?}");
    let mut run = Run::within(winners.remove(0).unwrap()).await;
    run.create("winner").await.unwrap();
    run.finish().await.unwrap();
    assert_eq!(names(&stack).await, ["winner"]);
}

async fn waiting_updates_all_take_their_turn(kind: Kind) {
    let (_site, stack) = Site::new(kind).await;
    let update = async |name| {
        let mut run = Run::within(stack.lock(LONG).await.unwrap()).await;
        run.create(name).await.unwrap();
        run.finish().await.unwrap();
    };
    join_all(["a", "b", "c", "d"].map(update)).await;
    assert_eq!(names(&stack).await, ["a", "b", "c", "d"]);
}

async fn racing_creations_have_one_winner(kind: Kind) {
    let site = Site::empty(kind);
    let racers = join_all((0..8).map(|_| site.stack(&[]))).await;
    let outcomes = join_all(racers.iter().map(|racer| racer.create(None))).await;
    let refusals = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    assert_eq!(refusals.map(|error| error.code).collect::<Vec<_>>(), [codes::STACK_EXISTS; 7]);
}

/// Each updater takes over from the zombie of the one before.
async fn kills_lose_nothing(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let (mut expected, mut zombies) = (Vec::new(), Vec::new());
    for (prefix, pause) in [("a", 7), ("b", 40)] {
        let mut updater = Updater::start(&site, prefix, &[]).await;
        tokio::time::sleep(Duration::from_millis(pause)).await;
        updater.signal(Signal::KILL);
        updater.rest().await;
        expected.extend((0..updater.created).map(|number| format!("{prefix}{number}")));
        zombies.push(updater);
        let found = names(&stack).await;
        assert!(expected.iter().all(|name| found.contains(name)), "{expected:?} {found:?}");
    }
    let session = stack.lock(Duration::from_secs(20)).await.unwrap();
    assert_eq!(session.notices()[0].code, codes::RUN_RECOVERED);
    session.release().await.unwrap();
    let found = names(&stack).await;
    assert!(expected.iter().all(|name| found.contains(name)), "{expected:?} {found:?}");
    assert!(!stack.is_locked().await.unwrap());
}

async fn a_cancelled_holder_can_write_nothing(kind: Kind) {
    let (site, stack) = Site::new(kind).await;
    let mut run = Run::start(&stack).await;
    run.create("kept").await.unwrap();
    let result = run.begin("late");
    run.journal.sync().await.unwrap();
    assert_eq!(stack.cancel().await.unwrap()[0].code, codes::RUN_RECOVERED);
    let cancelled = load(&stack).await;
    assert_eq!((cancelled.resources.len(), cancelled.pending.len()), (1, 1));

    let successor = stack.lock(NOW).await.unwrap();
    run.record(result);
    failure(run.journal.sync().await, codes::LOCK_LOST);
    failure(run.finish().await, codes::LOCK_LOST);
    assert_eq!(load(&stack).await, cancelled);
    assert!(stack.is_locked().await.unwrap(), "the successor keeps its lock");
    successor.release().await.unwrap();

    // The result that came too late is not applied, but is there to be had.
    let notice = &stack.cancel().await.unwrap()[0];
    let export = notice.notes[1].strip_prefix("the state as that run knew it is in ").unwrap();
    assert!(export.starts_with(site.home.path().to_str().unwrap()));
    assert!(std::fs::read_to_string(export).unwrap().contains("id-late"));

    let editor = stack.lock(NOW).await.unwrap();
    assert_eq!(stack.cancel().await.unwrap(), []);
    failure(editor.finish(snapshot_of([]), Update::new("edit", "")).await, codes::LOCK_LOST);
    assert_eq!(load(&stack).await, cancelled);
}
