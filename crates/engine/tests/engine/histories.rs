//! Random histories of programs, with faults and crashes. `PLUMB_TEST_SEEDS` is a count, or a range such as `7..8`.

use std::collections::BTreeMap;

use plumb_core::{Value, codes, props};
use plumb_engine::deployment::{RunStatus, Settlement};
use plumb_engine::monitor::{Alias, AliasSpec};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::cloud::Fault;
use crate::program::{Listing, Spec, group, named, provider, thing};
use crate::stack::{Crash, Stack};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// Somebody else's object, under a name that programs ask for.
const FOREIGN: &str = "taken";

pub fn seeds(default: u64) -> std::ops::Range<u64> {
    let given = std::env::var("PLUMB_TEST_SEEDS").unwrap_or(default.to_string());
    let (first, end) = given.split_once("..").unwrap_or(("0", &given));
    first.parse().unwrap()..end.parse().unwrap()
}

fn random_program(rng: &mut StdRng) -> Listing {
    let token = ["1", "2"][rng.random_range(0..2)];
    let mut specs = vec![provider("p").set("token", token), group("g")];
    let mut names = NAMES.to_vec();
    // Now and then dependencies turn round.
    if rng.random_bool(0.2) {
        names.reverse();
    }
    names.retain(|_| rng.random_bool(0.75));
    for (position, name) in names.iter().enumerate() {
        let mut spec: Spec = if *name >= "e" { named(name).delete_first() } else { thing(name) };
        spec = spec
            .set("value", ["1", "2"][rng.random_range(0..2)])
            .set("zone", if rng.random_bool(0.25) { "west" } else { "east" });
        if rng.random_bool(0.2) {
            spec = spec.delete_first();
        }
        if rng.random_bool(0.3) {
            spec = spec.provider("p");
        }
        if *name == "c" {
            let inside = rng.random_bool(0.5);
            let parent = plumb_engine::monitor::AliasParent::Urn(crate::program::urn("app:index:Group", "g"));
            let former = AliasSpec {
                parent: if inside { plumb_engine::monitor::AliasParent::None } else { parent },
                ..Default::default()
            };
            spec = if inside { spec.parent("g") } else { spec }
                .with(|options| options.aliases.push(Alias::Spec(former)));
        }
        for _ in 0..rng.random_range(0..=position.min(2)) {
            let other = names[rng.random_range(0..position)];
            spec = match rng.random_range(0..5) {
                0 | 1 => spec.id_of("needs", other),
                2 => spec.id_of("pin", other),
                3 => spec.depends_on(other),
                _ => spec.replace_with(other),
            };
        }
        specs.push(spec);
    }
    if rng.random_bool(0.1) {
        specs.push(named(FOREIGN));
    }
    Listing { specs, throws: rng.random_bool(0.05), prelude: None }
}

fn sound(mut program: Listing) -> Listing {
    program.specs.retain(|spec| spec.registration.name != FOREIGN);
    Listing { throws: false, ..program }
}

fn new_stack() -> Stack {
    let mut stack = Stack::default();
    // All tokens here are one account's.
    stack.configure("plumb:changedSettings", "off");
    stack.cloud.0.lock().lax = true;
    stack.tamper(FOREIGN, props! { "value": "theirs" });
    stack
}

fn plan_faults(stack: &mut Stack, rng: &mut StdRng) {
    for _ in 0..rng.random_range(0..3) {
        let verb = ["create", "update", "delete"][rng.random_range(0..3)];
        let fault = [Fault::Refuse("no"), Fault::Lost, Fault::Stall, Fault::Partial][rng.random_range(0..4)];
        stack.fault(&format!("{verb} {}", NAMES[rng.random_range(0..NAMES.len())]), [fault]);
    }
}

/// True at every moment: the state knows of each object, as an entry or as a pending create.
#[track_caller]
fn assert_nothing_is_lost(stack: &Stack, context: &str) {
    let pending =
        stack.snapshot.pending.iter().filter_map(|pending| pending.resource.inputs.get("name")?.as_str());
    let known: Vec<String> = stack.managed_ids().into_iter().chain(pending.map(str::to_owned)).collect();
    let orphans: Vec<_> =
        stack.objects().into_iter().filter(|id| id != FOREIGN && !known.contains(id)).collect();
    assert_eq!(orphans, [""; 0], "orphans in {context}");
    assert!(!stack.managed_ids().contains(&FOREIGN.into()), "a foreign object was adopted in {context}");
    assert_eq!(stack.cloud.0.lock().objects[FOREIGN]["value"], "theirs".into(), "{context}");
}

/// Does what the errors ask of a user, which they may only for fixed names while another `up` can still heal.
fn settle_fixed_names(stack: &mut Stack, context: &str) {
    while let Some(pending) = stack
        .snapshot
        .pending
        .iter()
        .map(|pending| pending.resource.clone())
        .find(|resource| resource.id.is_none() && resource.notes.generated.is_empty())
    {
        let name = pending.urn.name().to_owned();
        let id = Some(name).filter(|name| name != FOREIGN && stack.objects().contains(name));
        let report = stack
            .flags(|flags| flags.settlements = vec![Settlement { urn: pending.urn.clone(), id }])
            .refresh();
        assert_eq!(report.status, RunStatus::Succeeded, "{context}: {:#?}", report.diagnostics);
    }
}

/// One `up` must bring the cloud to the program, a second must change nothing, and a destroy must leave nothing.
fn assert_heals(stack: &mut Stack, program: Listing, context: &str) {
    stack.cloud.0.lock().faults.clear();
    settle_fixed_names(stack, context);
    let report = stack.up(program.clone());
    assert_eq!(report.status, RunStatus::Succeeded, "{context}: {:#?}", report.diagnostics);
    // Where the program has no resource left, nothing shows what the type's ids are.
    stack.snapshot.pending.retain(|_| program.specs.len() > 2);
    let own: Vec<_> = stack.objects().into_iter().filter(|id| id != FOREIGN).collect();
    assert_eq!(
        (stack.managed_ids(), own.len(), stack.snapshot.pending.len()),
        (own.clone(), program.specs.len() - 2, 0),
        "{context}"
    );
    for spec in &program.specs[2..] {
        let name = &spec.registration.name;
        let (object, entry) = (stack.object(name), stack.entry(name));
        assert_eq!(object, entry.inputs, "{name} in {context}");
        let asked: BTreeMap<_, _> =
            spec.registration.inputs.iter().filter(|(key, value)| object.get(key) != Some(value)).collect();
        assert_eq!(asked, BTreeMap::<&String, &Value>::new(), "{name} in {context}");
    }
    assert_eq!(stack.up(program).succeeded().calls, [""; 0], "{context}");
    stack.destroy().succeeded();
    assert_eq!((stack.objects(), &stack.snapshot), (vec![FOREIGN.into()], &Default::default()), "{context}");
}

#[test]
fn state_and_cloud_agree_after_any_history() {
    for seed in seeds(150) {
        let (rng, mut stack) = (&mut StdRng::seed_from_u64(seed), new_stack());
        for turn in 0..6 {
            let context = format!("seed {seed}, turn {turn}");
            plan_faults(&mut stack, rng);
            if rng.random_bool(0.5) {
                settle_fixed_names(&mut stack, &context);
            }
            stack.next.crash = rng
                .random_bool(0.4)
                .then(|| Crash { at_record: rng.random_range(0..20), loses_unsynced: rng.random() });
            stack.next.parallel = Some(rng.random_range(1..5));
            stack.next.options.continue_on_error = rng.random_bool(0.3);
            stack.next.options.refresh = rng.random_bool(0.1);
            if rng.random_bool(0.15) {
                stack.next.options.targets = vec![format!("**::{}", NAMES[rng.random_range(0..NAMES.len())])];
                stack.next.options.target_dependents = rng.random();
            }
            let report = match rng.random_range(0..10) {
                0 => stack.destroy(),
                1 => stack.refresh(),
                _ => stack.up(random_program(rng)),
            };
            let internal = report
                .diagnostics
                .iter()
                .find(|said| [codes::INTERNAL, codes::BROKEN_JOURNAL].contains(&said.code));
            assert_eq!(internal, None, "{context}");
            assert_nothing_is_lost(&stack, &context);
        }
        assert_heals(&mut stack, sound(random_program(rng)), &format!("seed {seed}"));
    }
}

#[test]
fn a_crash_at_any_record_and_again_in_the_recovery_heals() {
    for seed in seeds(3) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (first, second) = (sound(random_program(rng)), sound(random_program(rng)));
        for (destroys, loses_unsynced) in [(false, false), (false, true), (true, true)] {
            for at_record in 0.. {
                let context =
                    format!("seed {seed}, record {at_record}, destroys {destroys}, loses {loses_unsynced}");
                let mut stack = new_stack();
                stack.up(first.clone()).succeeded();
                stack.next.crash = Some(Crash { at_record, loses_unsynced });
                let report = if destroys { stack.destroy() } else { stack.up(second.clone()) };
                if !report.crashed {
                    assert_eq!(report.records, at_record);
                    break;
                }
                assert_nothing_is_lost(&stack, &context);
                stack.next.crash = Some(Crash { at_record: rng.random_range(0..12), loses_unsynced });
                stack.up(second.clone());
                assert_nothing_is_lost(&stack, &context);
                assert_heals(&mut stack, second.clone(), &context);
            }
        }
    }
}

/// Here the cloud refuses to delete what is in use, so a wrong order fails.
#[test]
fn deletes_keep_their_order_after_two_crashes() {
    let program = |zone: &str| {
        [
            thing("a").set("zone", zone),
            thing("b").id_of("needs", "a"),
            thing("c").id_of("pin", "a"),
            thing("d").id_of("pin", "c"),
        ]
    };
    for (first, second) in (0..20).flat_map(|first| (0..24).map(move |second| (first, second))).step_by(7) {
        let mut stack = Stack::with(program("east"));
        for (at_record, zone) in [(first, "west"), (second, "north")] {
            stack.next.crash = Some(Crash { at_record, loses_unsynced: false });
            stack.up(program(zone));
        }
        let report = stack.destroy();
        assert_eq!(
            (report.status, stack.objects()),
            (RunStatus::Succeeded, vec![]),
            "{first}, {second}: {:#?}",
            report.diagnostics
        );
    }
}
