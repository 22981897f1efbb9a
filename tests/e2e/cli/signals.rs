//! Interrupts, crashes and locks.

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::json;

use super::{lab_app, names};
use crate::harness::{App, Lab, Running, wait_until};

/// The program notes its own process, and one that it starts.
const PROGRAM: &str = r#"
    import os, subprocess
    helper = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with open("../cloud/pids", "a") as pids:
        print(os.getpid(), helper.pid, file=pids)
    a = thing("a", name="a")
    thing("b", name="b", needs=a.id)
"#;

fn stuck_in_create(fault: &str) -> (App, Lab, Running) {
    let (app, lab) = lab_app(PROGRAM);
    lab.fault("create", "a", fault);
    let running = app.start(&["up", "--yes", "--skip-preview"]);
    lab.wait_until_stuck();
    (app, lab, running)
}

fn assert_children_end(app: &App) {
    let pids = app.read("../cloud/pids");
    assert_eq!(pids.split_whitespace().count(), 3, "the provider, the program and its helper");
    for pid in pids.split_whitespace() {
        // In a container with no init, an orphan that has ended stays a zombie.
        let is_zombie =
            || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        let process = Pid::from_raw(pid.parse().unwrap()).unwrap();
        wait_until("each child has ended", || test_kill_process(process).is_err() || is_zombie());
    }
}

fn interrupt(running: &Running, signal: Signal) {
    running.signal(signal);
    running.wait_to_hear("Stopping.");
}

#[test]
fn the_first_signal_lets_the_call_in_flight_finish_and_starts_no_other() {
    let (app, lab, running) = stuck_in_create("held");
    running.signal(Signal::INT);
    interrupt(&running, Signal::TERM);
    lab.release();
    assert_eq!(running.wait().code, Some(8));
    assert_eq!((names(&app), lab.calls()), (vec!["a".to_owned()], vec!["create a".to_owned()]));
    assert_eq!(app.json(&["stack", "ls", "--json"])[0]["updateInProgress"], false);
    assert_children_end(&app);
}

#[test]
fn the_second_signal_stops_at_once_and_the_user_can_say_that_nothing_was_made() {
    let (app, lab, running) = stuck_in_create("stall");
    interrupt(&running, Signal::INT);
    // One that follows within half a second counts as the same.
    std::thread::sleep(std::time::Duration::from_millis(600));
    running.signal(Signal::INT);
    assert_eq!(running.wait().says("Stopped at once").code, Some(8));
    assert_children_end(&app);
    app.fails(&["recover", "a", "--not-created"]).says("--yes");
    app.ok(&["recover", "a", "--not-created", "--yes"]);
    app.ok(&["recover"]).says("No operation is pending");
    app.up();
    assert_eq!(lab.calls(), ["create a", "create b"]);
}

#[test]
fn after_sigkill_no_child_survives_and_the_lost_create_can_be_claimed() {
    let (app, lab, running) = stuck_in_create("hang");
    running.signal(Signal::KILL);
    assert_eq!(running.wait().code, None);
    assert_children_end(&app);
    let pending = app.json(&["recover", "--json"]);
    assert_eq!(
        [&pending[0]["operation"], &pending[0]["name"], &pending[1]],
        [&json!("creating"), &json!("a"), &json!(null)]
    );
    app.fails(&["stack", "rm", "--yes"]).says("still has resources");
    app.fails(&["recover", "a", "--id", "wrong", "--yes"]);
    app.ok(&["recover", "a", "--id", "a", "--yes"]);
    app.up();
    assert_eq!(lab.calls(), ["create a", "create b"]);
}

#[test]
fn a_live_lock_refuses_others_or_makes_them_wait() {
    let (app, lab, first) = stuck_in_create("held");
    app.fails(&["destroy", "--yes"]).says("the stack is currently locked by");
    app.fails(&["state", "protect", "--all", "--lock-timeout", "200ms"]).says("locked");
    let second = app.start(&["state", "protect", "b", "--lock-timeout", "5m"]);
    lab.release();
    first.wait().succeeded();
    second.wait().succeeded();
    assert_eq!(app.resource("b")["protect"], true);
}

#[test]
fn cancel_breaks_a_live_lock_and_keeps_what_was_recorded() {
    let (app, lab, running) = stuck_in_create("held");
    app.ok(&["cancel", "--yes"]);
    lab.release();
    assert_ne!(running.wait().code, Some(0));
    assert_eq!(app.json(&["recover", "--json"])[0]["name"], "a");
    assert_eq!(lab.calls(), ["create a"]);
}
