use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::value::{Asset, AssetSource};
use plumb_core::{Snapshot, Value, props};
use plumb_plan::{Origin, Plan, codes};

use super::*;

/// A plan as the first release wrote it. Every later one must read it, and find its state unchanged.
const FIRST_FORMAT: &str = include_str!("version-1.json");

fn state() -> Snapshot {
    Snapshot { resources: vec![thing("a", props! {"size": 1}), thing("b", props! {})], pending: Vec::new() }
}

fn origin(snapshot: &Snapshot) -> Origin {
    Origin::new("app", "dev", snapshot)
}

fn plan(steps: impl IntoIterator<Item = Step>) -> Plan {
    let inputs = |step: &Step| Value::Object(step.new.as_ref().unwrap().inputs.clone()).to_masked_json();
    Plan::new(origin(&state()), [7; 32], &shared(steps), inputs)
}

fn example() -> Plan {
    plan([
        replacing(step(Op::DeleteReplaced, "a", props! {}), true),
        replacing(step(Op::Replace, "a", props! {"zone": "west"}), true),
        step(Op::Delete, "b", props! {}),
        step(Op::Create, "c", [("password".into(), Value::secret("hush"))].into()),
    ])
}

#[test]
fn the_file_is_that_of_the_first_format() {
    assert_eq!(example().to_json(), FIRST_FORMAT);
    for text in [FIRST_FORMAT.to_owned(), format!("\u{feff}{}", FIRST_FORMAT.replace('\n', "\r\n"))] {
        assert_eq!(Plan::from_json("plan.json", text.as_bytes()).unwrap(), example());
    }
}

#[test]
fn what_is_no_plan_is_refused_with_the_reason() {
    for (text, reason) in [
        (String::new(), "EOF"),
        (FIRST_FORMAT[..200].to_owned(), "EOF"),
        ("{}".into(), "no `plumbPlan` field"),
        (r#"{"manifest": {}, "resourcePlans": {}}"#.into(), "Pulumi's plan files"),
        (r#"{"plumbPlan": 2, "changes": 0}"#.into(), "format version 2"),
        (FIRST_FORMAT.replace("0707", "x"), "seed"),
        (FIRST_FORMAT.replace("\"delete\"", "\"shred\""), "shred"),
        ("[".repeat(100_000), "nested"),
    ] {
        let error = Plan::from_json("plan.json", text.as_bytes()).unwrap_err();
        assert!(error.code == codes::INVALID_PLAN && error.message.contains(reason), "{error}");
    }
}

#[test]
fn a_plan_holds_for_one_state_of_one_stack() {
    let holds = |edit: fn(&mut Snapshot)| {
        let mut snapshot = state();
        edit(&mut snapshot);
        example().check_origin(&origin(&snapshot)).is_ok()
    };
    assert!(holds(|state| state.resources.reverse()));
    assert!(!holds(|state| drop(state.resources.pop())));
    assert!(!holds(|state| state.resources[0] = thing("a", props! {"size": 2})));
    assert!(!holds(|state| Arc::make_mut(&mut state.resources[0]).id = Some("other".into())));
    assert!(!holds(
        |state| Arc::make_mut(&mut state.resources[0]).modified = Some("2030-01-01T00:00:00Z".into())
    ));
    assert!(!holds(|state| {
        state
            .pending
            .push(PendingOperation { kind: OperationKind::Creating, resource: thing("c", props! {}) });
    }));
    let elsewhere = example().check_origin(&Origin::new("app", "prod", &state())).unwrap_err();
    assert_eq!(elsewhere.message, "the plan was made for app/dev, not for app/prod");
}

#[test]
fn a_guess_at_a_secret_cannot_be_tested_against_the_fingerprint() {
    let with_pin = |pin: &str| {
        let outputs = [("pin".into(), Value::secret(pin))].into();
        let resource =
            Resource { id: Some(pin.into()), outputs, ..(*thing("a", props! {"pin": pin})).clone() };
        origin(&Snapshot { resources: vec![Arc::new(resource)], pending: Vec::new() })
    };
    assert_eq!(with_pin("1234"), with_pin("4321"));
}

#[test]
fn a_later_preview_may_do_less_but_nothing_else() {
    let sized = |op, name, size| step(op, name, props! {"disks": [{"size": size}]});
    let saved = plan([sized(Op::Update, "a", 2), sized(Op::Create, "c", 1), sized(Op::Update, "d", 1)]);
    assert!(saved.check_changes(&plan([sized(Op::Update, "a", 2)])).is_ok());

    let mut drifted = sized(Op::Update, "d", 1);
    Arc::make_mut(&mut drifted.diff).keys.push("password".into());
    let later =
        plan([sized(Op::Update, "a", 200), sized(Op::Delete, "b", 0), sized(Op::Create, "c", 1), drifted]);
    assert_eq!(
        saved.check_changes(&later).unwrap_err().notes,
        [
            "it would delete `b`, which is not in the plan",
            "it would update `a` with `disks[0].size` as 200, and the plan has 2",
            "it would update `d` and change `password`, which the plan leaves alone",
        ]
    );
}

#[test]
fn an_unknown_may_become_anything_and_a_file_may_move() {
    let with = |value: Value| plan([step(Op::Create, "c", [("value".into(), value)].into())]);
    let file = |path: &str, hash: &str| {
        Value::Asset(Asset { hash: Some(hash.into()), source: AssetSource::Path(path.into()) }.into())
    };
    assert!(with(Value::Unknown).check_changes(&with("known".into())).is_ok());
    assert!(with(file("/a/x", "1")).check_changes(&with(file("/b/x", "1"))).is_ok());
    assert!(with(file("/a/x", "1")).check_changes(&with(file("/a/x", "2"))).is_err());
}
