//! Seeded histories over graphs of stacks whose edges come, go and turn round, with SIGKILL at random moments.
//!
//! The pretend cloud refuses to delete an object that another one needs, and logs the attempt.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::Repository;

const STACKS: [&str; 3] = ["red", "green", "blue"];
const UP: [&str; 6] = ["up", "--yes", "--skip-preview", "--all", "--stack", "dev"];

/// Gives each stack a base, which may be replaced, and users of the bases of others. Returns the number of objects.
fn write_programs(repo: &Repository, rng: &mut StdRng) -> usize {
    let (mut order, mut objects) = (STACKS, 0);
    order.shuffle(rng);
    for (position, name) in order.iter().enumerate() {
        let reads: Vec<_> = order[..position].iter().copied().filter(|_| rng.random_bool(0.7)).collect();
        let mut things = vec![format!("{name}Base: zone: z{}", rng.random_range(0..3))];
        for other in &reads {
            let link = ["needs", "pin"].choose(rng).unwrap();
            things.push(format!("{name}On{other}: {link}: '${{{other}.outputs.{other}Base}}'"));
        }
        objects += things.len();
        repo.things(name, &reads, &things.iter().map(String::as_str).collect::<Vec<_>>());
    }
    objects
}

/// Kills the run soon after the cloud has seen some changes. Returns false if it ended first.
fn kill_during_up(repo: &Repository, rng: &mut StdRng) -> bool {
    let (changes, linger) = (rng.random_range(1..7), Duration::from_micros(rng.random_range(0..4000)));
    repo.lab.calls();
    let (mut running, log) = (repo.app.start(&UP), repo.app.root().join("cloud/calls.log"));
    while !running.has_ended() {
        if std::fs::read_to_string(&log).unwrap().lines().count() >= changes {
            std::thread::sleep(linger);
            running.signal(Signal::KILL);
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let run = running.wait();
    assert!(matches!(run.code, None | Some(0)), "{run}");
    run.code.is_none()
}

#[allow(clippy::print_stdout, reason = "the count is the evidence")]
fn survive(rounds: usize, seed: u64) {
    let (repo, rng, mut kills) = (Repository::new(), &mut StdRng::seed_from_u64(seed), 0);
    for round in 0..rounds {
        let objects = write_programs(&repo, rng);
        if round > 0 {
            kills += usize::from(kill_during_up(&repo, rng));
            // Each state must be valid alone, and what it keeps must be safe from a run that knows of no other.
            repo.one(STACKS.choose(rng).unwrap(), "up --yes --skip-preview").succeeded();
        }
        let run = repo.app.ok(&UP);
        let refusals = std::fs::read_to_string(repo.app.root().join("cloud/refused.log")).unwrap_or_default();
        assert_eq!(refusals, "", "in round {round} of seed {seed}");
        let left = repo.lab.objects();
        assert_eq!(left.len(), objects, "in round {round} of seed {seed}: {left:?}\n{run}");
    }
    repo.all("destroy --yes --skip-preview").succeeded();
    assert!(repo.lab.objects().is_empty());
    println!("{kills} kills in {rounds} rounds: nothing was deleted while in use, and nothing was left");
}

#[test]
fn a_few_kills_pull_nothing_from_under_another_stack() {
    survive(4, 1);
}

#[test]
#[ignore = "takes minutes: see docs/many-stacks.md"]
fn a_hundred_rounds_pull_nothing_from_under_another_stack() {
    (0..5).for_each(|seed| survive(20, seed));
}
