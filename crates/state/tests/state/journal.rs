//! The journal in a folder: torn, damaged, mismatched, half folded, and on a full disk.

use std::fs;
use std::path::PathBuf;

use plumb_core::Status;
use plumb_core::codes::BROKEN_JOURNAL;
use plumb_core::snapshot::OperationKind;
use plumb_state::{Stack, State, codes};
use plumb_teststores::Kind;

use crate::conformance::child::Updater;
use crate::support::*;

pub const JOURNAL_V1: &[u8] = include_bytes!("fixtures/version-1.journal");
const CHECKPOINT_V1: &str = include_str!("fixtures/version-1.json");
pub const SEGMENT: &str = "journals/app/dev/run.00000000.journal";

/// A stack whose run died, with no lock left.
pub async fn fixture() -> (Site, Stack) {
    let (site, stack) = Site::new(Kind::File).await;
    site.write("stacks/app/dev.json", CHECKPOINT_V1);
    site.write(SEGMENT, JOURNAL_V1);
    (site, stack)
}

/// Creates `a` and `b`, crashes, and has its lock deleted. Gives the journal's file.
async fn crashed(site: &Site, stack: &Stack) -> PathBuf {
    let mut run = Run::start(stack).await;
    run.create("a").await.unwrap();
    run.create("b").await.unwrap();
    fs::remove_dir_all(site.path("locks")).unwrap();
    site.files("journals/app/dev").remove(0)
}

fn exported(notice: &plumb_core::Diagnostic) -> State {
    let path = notice.notes[1].strip_prefix("the state as that run knew it is in ").unwrap();
    State::parse(fs::read(path).unwrap(), path).unwrap()
}

/// The fixture is never to be changed: every later release must open it.
#[tokio::test]
async fn a_journal_of_version_1_opens() {
    let (_site, stack) = fixture().await;
    let snapshot = load(&stack).await;
    let found: Vec<_> =
        snapshot.resources.iter().map(|resource| (resource.id_str(), resource.status)).collect();
    assert_eq!(
        found,
        [("kept", Status::Live), ("new", Status::Live), ("old", Status::Condemned), ("edited", Status::Live)]
    );
    assert_eq!(snapshot.resources[1].outputs["password"], plumb_core::Value::secret("née"));
    assert_eq!(snapshot.pending[0].kind, OperationKind::Deleting);
    stack.cancel().await.unwrap();
    assert_eq!(load(&stack).await, snapshot);
}

#[tokio::test]
async fn a_journal_of_a_later_version_is_refused() {
    let (site, stack) = fixture().await;
    let line = br#"0 {"plumbJournal":2}"#;
    let mut checksum = flate2::Crc::new();
    checksum.update(line);
    site.write(SEGMENT, [format!("{:08x} ", checksum.sum()).as_bytes(), line, b"\n"].concat());
    failure(stack.read().await, codes::UNSUPPORTED_STATE);
    failure(stack.lock(NOW).await, codes::UNSUPPORTED_STATE);
}

#[tokio::test]
async fn a_torn_last_record_is_dropped() {
    for filling in [&[][..], &[0; 4096]] {
        let (site, stack) = Site::new(Kind::File).await;
        let journal = crashed(&site, &stack).await;
        let text = fs::read(&journal).unwrap();
        assert!(!String::from_utf8_lossy(&text).contains("swordfish"));
        fs::write(&journal, [&text[..text.len() - 20], filling].concat()).unwrap();
        stack.lock(NOW).await.unwrap().release().await.unwrap();
        let snapshot = load(&stack).await;
        assert_eq!((snapshot.resources.len(), snapshot.pending[0].resource.urn.name()), (1, "b"));
    }
}

#[tokio::test]
async fn damage_in_the_middle_is_an_error_that_loses_nothing() {
    let (site, stack) = Site::new(Kind::File).await;
    let journal = crashed(&site, &stack).await;
    let damaged = fs::read_to_string(&journal).unwrap().replacen("Thing::b", "Thing::c", 1);
    fs::write(&journal, &damaged).unwrap();
    assert!(failure(stack.read().await, BROKEN_JOURNAL).message.ends_with("line 4"));
    failure(stack.lock(NOW).await, BROKEN_JOURNAL);
    failure(stack.cancel().await, BROKEN_JOURNAL);
    assert_eq!(fs::read_to_string(&journal).unwrap(), damaged);

    let notices = stack.set_journal_aside().await.unwrap();
    assert_eq!(exported(&notices[0]).resource_count().unwrap(), 1);
    assert_eq!(fs::read_to_string(&site.files("backups/app/dev")[0]).unwrap(), damaged);
    assert!(names(&stack).await.is_empty());
}

#[tokio::test]
async fn a_journal_of_another_checkpoint_is_reported_and_both_are_kept() {
    let (site, stack) = Site::new(Kind::File).await;
    save(&stack, snapshot_of([thing("old")])).await;
    crashed(&site, &stack).await;
    site.write("stacks/app/dev.json", CHECKPOINT_V1);
    failure(stack.read().await, codes::JOURNAL_MISMATCH);
    failure(stack.lock(NOW).await, codes::JOURNAL_MISMATCH);
    assert!(!stack.is_locked().await.unwrap(), "Pulumi, which was not locked out, can go on");

    let notices = stack.set_journal_aside().await.unwrap();
    let theirs = exported(&notices[0]).snapshot(Some(keyring().await)).await.unwrap();
    assert_eq!(theirs, snapshot_of(["a", "b", "old"].map(thing)));
    assert_eq!(fs::read_to_string(site.checkpoint()).unwrap(), CHECKPOINT_V1);
    Run::start(&stack).await.finish().await.unwrap();
}

#[tokio::test]
async fn a_journal_that_was_folded_but_not_removed_is_no_mismatch() {
    for by_recovery in [false, true] {
        let (site, stack) = Site::new(Kind::File).await;
        let mut run = Run::start(&stack).await;
        run.create("a").await.unwrap();
        let journal = site.files("journals/app/dev").remove(0);
        let text = fs::read(&journal).unwrap();
        if by_recovery {
            stack.cancel().await.map(drop).unwrap()
        } else {
            run.finish().await.unwrap()
        }
        fs::write(&journal, text).unwrap();
        assert_eq!(names(&stack).await, ["a"]);
        assert_eq!(stack.cancel().await.unwrap(), []);
        assert!(!journal.exists() && names(&stack).await == ["a"]);
    }
}

#[tokio::test]
async fn a_release_after_changes_keeps_pulumi_out_until_they_are_folded() {
    let (_site, stack) = Site::new(Kind::File).await;
    let mut run = Run::start(&stack).await;
    run.begin("a");
    run.session.release().await.unwrap();
    assert!(stack.is_locked().await.unwrap());
    stack.lock(NOW).await.unwrap().release().await.unwrap();
    assert_eq!(load(&stack).await.pending.len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reader_never_fails_or_goes_back_while_updates_come_and_go() {
    let (_site, stack) = Site::new(Kind::File).await;
    let writing = stack.clone();
    let writer = tokio::spawn(async move {
        for number in 0..15 {
            let mut run = Run::start(&writing).await;
            run.create(&number.to_string()).await.unwrap();
            run.finish().await.unwrap();
        }
    });
    let mut seen = 0;
    while !writer.is_finished() {
        let count = stack.read().await.unwrap().resource_count().unwrap();
        assert!(count >= std::mem::replace(&mut seen, count));
    }
    writer.await.unwrap();
}

/// A limit on the size of files fails writes half way, as a full disk does, and in every folder at once.
#[tokio::test]
async fn a_full_disk_loses_nothing() {
    let (site, stack) = Site::new(Kind::File).await;
    let mut limited = tokio::process::Command::new("sh");
    limited
        .args(["-c", r#"trap "" XFSZ; ulimit -f 16; exec "$0" "$@""#])
        .arg(std::env::current_exe().unwrap());
    let mut updater = Updater::start_by(limited, &site, "a", &[]).await;
    let said = updater.rest().await;
    assert!(said.contains("step failed: store-failed"), "{said}");
    stack.lock(LONG).await.unwrap().release().await.unwrap();
    let found = names(&stack).await;
    assert!((0..updater.created).all(|number| found.contains(&format!("a{number}"))), "{found:?}");
}

#[tokio::test]
async fn results_that_can_be_kept_nowhere_are_listed() {
    let (site, stack) = Site::new(Kind::File).await;
    fs::write(site.home.path().join("rescue"), "not a folder").unwrap();
    let mut run = Run::start(&stack).await;
    let result = run.begin("a");
    run.journal.sync().await.unwrap();
    stack.cancel().await.unwrap();
    run.record(result);
    let error = failure(run.finish().await, codes::LOCK_LOST);
    assert!(error.notes.last().unwrap().ends_with("Thing::a has the id \"id-a\""), "{error:?}");
}
