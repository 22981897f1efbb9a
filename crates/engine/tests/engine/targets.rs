//! Runs that are limited to some resources.

use plumb_core::codes;

use crate::program::{Spec, group, named, provider, thing, thing_urn};
use crate::stack::Stack;

fn chain(value: &str) -> [Spec; 3] {
    [
        named("a").set("value", value),
        named("b").set("value", value).id_of("needs", "a"),
        named("c").set("value", value),
    ]
}

fn target(stack: &mut Stack, name: &str, dependents: bool) {
    stack.flags(|flags| (flags.targets, flags.target_dependents) = (vec![thing_urn(name)], dependents));
}

#[test]
fn a_target_limits_an_update_and_may_take_its_dependents_along() {
    let mut stack = Stack::with(chain("1"));
    target(&mut stack, "a", false);
    stack.up(chain("2")).did(["update a"]);
    target(&mut stack, "a", true);
    stack.up(chain("3")).did(["update a", "update b"]);
    stack.flags(|flags| flags.excludes = vec!["**::a".into()]).flags(|flags| flags.exclude_dependents = true);
    stack.up(chain("4")).did(["update c"]);
}

#[test]
fn what_is_not_a_target_is_neither_created_nor_deleted() {
    let mut stack = Stack::with([named("old")]);
    target(&mut stack, "c", false);
    stack.up(chain("1")).did(["create c"]);
    assert_eq!(stack.objects(), ["c", "old"]);
    target(&mut stack, "b", false);
    assert!(
        stack.up(chain("1")).failed_with(codes::TARGET).contains(&format!("--target {}", thing_urn("a")))
    );
}

#[test]
fn a_target_with_dependents_is_deleted_only_together_with_them() {
    let mut stack = Stack::with(chain("1"));
    target(&mut stack, "a", false);
    assert!(stack.destroy().failed_with(codes::TARGET).contains("--target-dependents"));
    target(&mut stack, "a", true);
    stack.destroy().did(["delete b", "delete a"]);
    assert_eq!(stack.managed_ids(), ["c"]);
}

#[test]
fn an_excluded_resource_keeps_all_that_it_needs() {
    let mut stack = Stack::with([
        provider("p"),
        group("g"),
        named("a").provider("p"),
        named("b").id_of("needs", "a").parent("g"),
        named("c"),
    ]);
    stack.flags(|flags| flags.excludes = vec!["**::b".into()]).destroy().did(["delete c"]);
    stack.destroy().did(["delete b", "delete a"]);
}

#[test]
fn a_delete_before_replace_does_not_reach_past_the_targets() {
    let program = |zone| [named("a").set("zone", zone).delete_first(), thing("b").id_of("pin", "a")];
    let mut stack = Stack::with(program("east"));
    target(&mut stack, "a", false);
    let report = stack.up(program("west"));
    assert!(report.failed_with(codes::TARGET).contains("not a target") && report.calls.is_empty());
}

#[test]
fn a_replaced_provider_stays_while_an_untargeted_resource_uses_it() {
    let program =
        |region| [provider("p").set("region", region), named("a").provider("p"), named("b").provider("p")];
    let mut stack = Stack::with(program("east"));
    target(&mut stack, "a", false);
    stack.up(program("west")).did(["create west:a", "delete east:a"]);
    stack.up(program("west")).did(["create west:b", "delete east:b"]);
}

#[test]
fn a_target_that_names_nothing_is_an_error() {
    let mut stack = Stack::with(chain("1"));
    target(&mut stack, "typo", false);
    stack.destroy().failed_with(codes::TARGET);
    target(&mut stack, "typo", false);
    stack.up(chain("2")).failed_with(codes::TARGET);
    assert_eq!(stack.objects().len(), 3);
}
