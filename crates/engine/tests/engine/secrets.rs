//! An output, note or event that holds a known secret is secret too.

use plumb_core::{Properties, Value, props};

use crate::stack::Stack;
use crate::wild::wild;

fn tags(value: Value) -> Properties {
    [("key".into(), value), ("stage".into(), "1".into())].into()
}

#[test]
fn an_output_that_holds_a_secret_is_one_and_causes_no_diff() {
    let program = || {
        [wild("Plain", "a")
            .set("password", Value::secret("hunter22"))
            .set("tags", tags(Value::secret("abc")))]
    };
    let mut stack = Stack::with(program());
    stack.refresh().was_idle();
    let outputs = &stack.entry("a").outputs;
    assert!(outputs["log"].is_secret() && outputs["header"].is_secret() && !outputs["name"].is_secret());
    assert_eq!(outputs["tagsAll"], tags(Value::secret("abc")).into());
    stack.up(program()).was_idle();
}

#[test]
fn a_common_value_makes_only_its_own_copy_secret() {
    let stack = Stack::with([
        wild("Plain", "a").set("tags", tags(Value::secret("1"))),
        wild("Plain", "b").set("password", "true 1"),
    ]);
    assert!(
        stack.entry("a").outputs["tags"].contains_secret() && !stack.entry("a").outputs["name"].is_secret()
    );
    assert!(!stack.entry("b").outputs.values().any(Value::contains_secret));
}

#[test]
fn a_value_that_becomes_a_secret_leaves_the_outputs_and_the_notes() {
    let mut stack = Stack::with([wild("Plain", "a").set("password", "hunter22")]);
    let entry = std::sync::Arc::make_mut(stack.snapshot.resources.last_mut().unwrap());
    entry.notes.unkept = props! { "password": "hunter22" };
    let report = stack.up([wild("Plain", "a").set("password", Value::secret("hunter22"))]).did([]);
    assert!(!format!("{:?} {:?}", stack.snapshot, report.steps).contains("hunter22"));
}
