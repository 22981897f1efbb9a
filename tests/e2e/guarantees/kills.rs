//! SIGKILL at random moments of creates, replacements, destroys and recoveries.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use crate::harness::{App, Lab};

const CHAINS: usize = 4;
const UP: &[&str] = &["up", "--yes", "--skip-preview"];
const DESTROY: &[&str] = &["destroy", "--yes", "--skip-preview"];

/// Chains of three with generated names: a root that the zone replaces, a dependent that is updated
/// with it and one that is replaced with it. Every other root is deleted first.
fn write_program(app: &App, zone: usize) {
    let mut text = "name: app\nruntime: yaml\nresources:\n".to_owned();
    for chain in 0..CHAINS {
        let delete_first = chain % 2 == 1;
        let link = if delete_first { "value" } else { "needs" };
        let thing = |name, properties| {
            format!("  {name}{chain}:\n    type: lab:index:Thing\n    properties: {{{properties}}}\n")
        };
        text += &thing("root", format!("zone: z{zone}"));
        text += &format!("    options: {{deleteBeforeReplace: {delete_first}}}\n");
        text += &thing("user", format!("{link}: '${{root{chain}.id}}'"));
        text += &thing("pinned", format!("pin: '${{root{chain}.id}}'"));
    }
    app.write("Pulumi.yaml", &text);
}

/// Kills the command soon after the cloud has seen some changes. Returns false if it ended first.
fn kill_during(app: &App, lab: &Lab, arguments: &[&str], rng: &mut StdRng) -> bool {
    let (changes, linger) = (rng.random_range(0..10), Duration::from_micros(rng.random_range(0..4000)));
    lab.calls();
    let mut running = app.start(arguments);
    // With no change to wait for, the kill falls in the start-up, the lock's take-over or the fold of a journal.
    let earliest =
        Instant::now() + Duration::from_millis(if changes == 0 { rng.random_range(0..600) } else { 0 });
    let log = app.root().join("cloud/calls.log");
    while !running.has_ended() {
        if Instant::now() >= earliest && std::fs::read_to_string(&log).unwrap().lines().count() >= changes {
            std::thread::sleep(linger);
            running.signal(Signal::KILL);
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let run = running.wait();
    assert!(matches!(run.code, None | Some(0)), "{run}");
    run.code.is_none()
}

/// The objects that the state knows nothing of, and how many it holds.
fn orphans_and_held(app: &App, lab: &Lab) -> (Vec<String>, usize) {
    // The cloud first: an intent is durable before its object exists.
    let objects = lab.objects();
    let state = &app.json(&["stack", "export"])["deployment"];
    let list = |key: &str| state[key].as_array().cloned().unwrap_or_default();
    let things = list("resources").into_iter().filter(|entry| entry["type"] == "lab:index:Thing");
    let pending = list("pending_operations").into_iter().map(|pending| pending["resource"].clone());
    let known: BTreeSet<String> =
        things.chain(pending).map(|entry| entry["inputs"]["name"].as_str().unwrap().to_owned()).collect();
    (objects.into_keys().filter(|id| !known.contains(id)).collect(), known.len())
}

#[allow(clippy::print_stdout, reason = "the count is the evidence")]
fn survive(kills: usize, seed: u64) {
    let mut app = App::new("name: app\nruntime: yaml\n");
    let lab = app.install_lab();
    let rng = &mut StdRng::seed_from_u64(seed);
    let (mut killed, mut zone, mut is_empty) = (0, 0, true);
    while killed < kills {
        let destroys = !is_empty && rng.random_bool(0.35);
        zone += 1;
        write_program(&app, zone);
        let arguments = if destroys { DESTROY } else { UP };
        // All but the first of these is a recovery.
        for _ in 0..rng.random_range(1..=4) {
            if killed == kills || !kill_during(&app, &lab, arguments, rng) {
                break;
            }
            killed += 1;
            assert_eq!(orphans_and_held(&app, &lab).0, [""; 0], "orphans after kill {killed}");
        }
        // Now and then what a killed `up` has left is for a destroy to heal.
        is_empty = destroys || rng.random_bool(0.2);
        app.ok(if is_empty { DESTROY } else { UP });
        let wanted = if is_empty { 0 } else { 3 * CHAINS };
        assert_eq!(orphans_and_held(&app, &lab), (vec![], wanted), "after kill {killed}");
        assert_eq!(lab.objects().len(), wanted, "duplicates after kill {killed}");
    }
    println!("{killed} kills in {zone} rounds: no orphan, no duplicate");
}

#[test]
fn a_few_kills_leave_no_orphan_and_no_duplicate() {
    survive(6, 1);
}

#[test]
#[ignore = "takes minutes: see docs/guarantees.md"]
fn two_hundred_kills_leave_no_orphan_and_no_duplicate() {
    survive(200, 2);
}
