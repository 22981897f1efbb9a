//! Nothing is pulled from under another stack, and a caller can hold deletes back.

use std::sync::Arc;

use plumb_core::guard::unreadable;
use plumb_core::guard::users::OtherStack;
use plumb_core::{Diagnostic, Properties, Resource, Role, Snapshot, Urn, Value, codes, props};
use plumb_engine::Deletes;
use plumb_engine::monitor::Kind;

use crate::program::{named, resource, thing};
use crate::stack::Stack;

/// A stack that has read `outputs` from this one, and has a resource with `inputs`, all of which came from there.
fn reader(outputs: Properties, inputs: Properties) -> Vec<OtherStack> {
    let entry = |kind, name, role| Resource::new(Urn::new("dev", "apps", None, kind, name), role);
    let mut reference = entry("pulumi:pulumi:StackReference", "upstream", Role::External);
    reference.outputs.insert("outputs".into(), outputs.into());
    let property_dependencies = inputs.keys().map(|key| (key.clone(), vec![reference.urn.clone()])).collect();
    let user = Resource {
        id: Some("net/subnets/pods".into()),
        inputs,
        property_dependencies,
        ..entry("lab:index:Subnet", "user", Role::Managed)
    };
    let references = vec![reference.urn.clone()];
    let snapshot = Snapshot { resources: vec![Arc::new(reference), Arc::new(user)], pending: Vec::new() };
    vec![OtherStack {
        name: "apps/dev".into(),
        snapshot: Ok(Arc::new(snapshot)),
        references,
        declared: false,
    }]
}

#[test]
fn an_object_stays_until_its_last_user_has_left() {
    let vpc = |name: &str| [thing("vpc").set("name", name), named("zone")];
    let mut stack = Stack::with(vpc("vpc-1"));
    stack.others =
        reader(props! { "vpc": "vpc-1", "zone": "zone" }, props! { "policy": "{\"vpc\": \"vpc-1\"}" });
    assert!(stack.destroy().failed_with(codes::IN_USE).contains("apps/dev"));
    let [first, zone] = vpc("vpc-2");
    stack.up([first.delete_first(), zone]).failed_with(codes::IN_USE);
    assert!(stack.up(vpc("vpc-2")).did(["create vpc-2"]).said(codes::IN_USE).contains("apps/dev"));
    stack.up([thing("vpc").set("name", "vpc-2")]).did(["delete zone"]);
    stack.others = reader(props! { "vpc": "vpc-2" }, props! { "needs": "vpc-2" });
    stack.up([thing("vpc").set("name", "vpc-2")]).did(["delete vpc-1"]);
    stack.configure("plumb:otherStacks", "warn");
    stack.destroy().did(["delete vpc-2"]);
}

#[test]
fn a_use_that_cannot_be_told_keeps_what_was_exported() {
    let unreadable = vec![OtherStack {
        snapshot: Err(Diagnostic::error(codes::LOG, "damaged")),
        ..reader(props! {}, props! {}).remove(0)
    }];
    let transformed = reader(props! { "vpc": "vpc" }, props! { "needs": "VPC" });
    for (others, left) in [(transformed, vec!["vpc"]), (unreadable, vec!["private", "vpc"])] {
        let mut stack = Stack::with([named("vpc"), named("private")]);
        stack.others = others;
        assert!(stack.up([]).succeeded().said(codes::IN_USE).contains("may still use"));
        assert_eq!(stack.objects(), left);
    }
}

#[test]
fn an_inline_list_spares_the_child_of_another_stack() {
    let network = || resource(Kind::Custom, "lab:index:Network", "net").set("name", "net");
    let mut stack = Stack::with([network()]);
    stack.tamper("net/subnets/pods", props! { "name": "pods" });
    stack.others = reader(props! { "name": "net" }, props! { "networkName": "net" });
    let program = || [network().set("subnets", serde_json::json!([{ "name": "inline" }]))];
    stack.up(program()).did(["update net"]);
    assert_eq!(stack.objects(), ["net", "net/subnets/inline", "net/subnets/pods"]);
    stack.up(program()).did([]);
}

#[test]
fn an_object_that_another_stack_has_imported_is_dropped_and_not_deleted() {
    let mut stack = Stack::with([named("moved")]);
    let mut theirs = stack.snapshot.clone();
    Arc::make_mut(theirs.resources.last_mut().unwrap()).import_id = Some("moved".into());
    let twin = |snapshot| {
        vec![OtherStack {
            name: "app/prod".into(),
            snapshot: Ok(Arc::new(snapshot)),
            references: Vec::new(),
            declared: false,
        }]
    };
    let namesake = twin(stack.snapshot.clone());
    stack.others = twin(theirs);
    assert!(stack.up([]).did([]).said(codes::SHARED_ID).contains("app/prod"));

    let mut stack = Stack::with([named("moved")]);
    stack.others = namesake;
    stack.up([]).did(["delete moved"]);
}

#[test]
fn a_run_that_deletes_and_overwrites_nothing_reads_no_other_stack() {
    let mut stack = Stack::with([named("a")]);
    assert_eq!(stack.up([named("a").set("value", "2"), named("b")]).succeeded().readings_of_others, 0);
    assert_eq!(stack.up([named("a").set("value", "2")]).succeeded().readings_of_others, 1);
}

#[test]
fn deletes_that_are_held_back_are_made_by_the_next_run() {
    let mut stack = Stack::with([thing("a"), named("b")]);
    stack.next.deletes = Some(Deletes::Keep);
    stack.up([thing("a").set("zone", "west")]).did(["create a"]);
    assert_eq!(stack.up([thing("a").set("zone", "west")]).succeeded().calls.len(), 2);
}

#[test]
fn a_secret_that_cannot_be_decrypted_is_an_error_where_it_is_used() {
    let pasted = Value::secret(format!("password={}", unreadable::placeholder("db/prod").as_str().unwrap()));
    assert!(
        Stack::default()
            .up([thing("a").set("value", pasted)])
            .failed_with(codes::UNREADABLE_SECRET)
            .contains("db/prod")
    );
}
