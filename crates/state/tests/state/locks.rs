//! When a lock in a folder is taken over.

use plumb_state::codes;
use plumb_teststores::Kind;
use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::conformance::child::Updater;
use crate::support::*;

const LOCKS: &str = "locks/organization/app/dev";
/// Where the first release kept its lock.
const LOCK: &str = "locks/organization/app/dev/plumb.json";

/// Removes the only lock, and gives its content.
fn take_lock(site: &Site) -> Json {
    let [path] = &site.files(LOCKS)[..] else { panic!("there is not one lock") };
    let lock = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    std::fs::remove_file(path).unwrap();
    lock
}

#[tokio::test]
async fn no_two_runs_share_a_lock_file_so_that_a_late_unlock_removes_only_its_own() {
    let (site, stack) = Site::new(Kind::File).await;
    let (first, first_files) = (stack.lock(NOW).await.unwrap(), site.files(LOCKS));
    stack.cancel().await.unwrap();
    let (second, second_files) = (stack.lock(NOW).await.unwrap(), site.files(LOCKS));
    assert_ne!(first_files, second_files);
    first.release().await.unwrap();
    assert_eq!(site.files(LOCKS), second_files);
    second.release().await.unwrap();
}

#[tokio::test]
async fn only_a_holder_that_is_provably_dead_is_replaced() {
    let (site, stack) = Site::new(Kind::File).await;
    let mut holder = Updater::start(&site, "a", &[]).await;
    failure(stack.lock(NOW).await, codes::STACK_LOCKED);
    holder.signal(Signal::STOP);
    failure(stack.lock(NOW).await, codes::STACK_LOCKED);
    holder.process.kill().await.unwrap();

    let dead: Json = take_lock(&site);
    for (pointer, value) in [
        ("/hostname", json!("another-host")),
        ("/plumb/pidSpace", json!("a boot that is not earlier/pid:[1]")),
        ("/plumb/pidSpace", Json::Null),
        ("/plumb", Json::Null),
        ("/pid", json!(std::process::id())),
        ("/pid", json!(-1)),
        ("", json!("not a lock")),
    ] {
        let mut doubtful = dead.clone();
        *doubtful.pointer_mut(pointer).unwrap() = value;
        site.write(LOCK, doubtful.to_string());
        assert!(
            failure(stack.lock(NOW).await, codes::STACK_LOCKED).notes[0].contains("plumb.json"),
            "{pointer}"
        );
    }
    site.write(LOCK, dead.to_string());
    let outcomes = futures::future::join_all((0..20).map(|_| stack.lock(NOW))).await;
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
    assert_eq!(site.files("journals/app/dev"), [] as [std::path::PathBuf; 0], "a dead writer needs no seal");
}

#[tokio::test]
async fn a_holder_from_before_this_boot_is_replaced() {
    let (site, stack) = Site::new(Kind::File).await;
    Updater::start(&site, "a", &[]).await.process.kill().await.unwrap();
    let mut lock: Json = take_lock(&site);
    (lock["pid"], lock["timestamp"]) = (json!(1), json!("2001-01-01T00:00:00Z"));
    let boot = lock["plumb"]["pidSpace"].as_str().unwrap().split_once('/').unwrap().0.to_owned();

    lock["plumb"]["pidSpace"] = json!(format!("{boot}/another container"));
    site.write(LOCK, lock.to_string());
    failure(stack.lock(NOW).await, codes::STACK_LOCKED);

    lock["plumb"]["pidSpace"] = json!("an earlier boot/pid:[1]");
    site.write(LOCK, lock.to_string());
    stack.lock(NOW).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn pulumis_lock_yields_only_to_cancel() {
    let (site, stack) = Site::new(Kind::File).await;
    let hostname = whoami::hostname().unwrap();
    let lock = json!({ "pid": i32::MAX, "username": "ci\u{1b}[2J", "hostname": hostname, "timestamp": "2020-01-01T00:00:00.5+01:00" });
    site.write("locks/organization/app/dev/1b4e28ba.json", lock.to_string());
    site.write("locks/organization/app/dev/1b4e28ba.json.attrs", "{}");
    let error = failure(stack.lock(std::time::Duration::from_millis(200)).await, codes::STACK_LOCKED);
    assert_eq!(error.message, "the stack is currently locked by 1 lock(s)");
    assert!(error.notes[0].contains("with Pulumi") && !error.notes[0].contains('\u{1b}'), "{error:?}");
    stack.cancel().await.unwrap();
    assert!(site.files(LOCKS).is_empty());
}
