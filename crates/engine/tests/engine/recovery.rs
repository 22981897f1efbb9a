//! Nothing is orphaned.

use std::sync::Arc;

use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::Op;
use plumb_core::{Resource, Value, codes, props};
use plumb_engine::Operation;
use plumb_engine::deployment::Settlement;
use plumb_engine::monitor::Kind;

use crate::cloud::Fault;
use crate::program::{Listing, Spec, named, provider, resource, thing, urn};
use crate::stack::{Report, Stack};

/// Runs `program`, whose create of `a` gets no answer.
fn lose(stack: &mut Stack, fault: Fault, program: impl Into<Listing>) {
    stack.fault("create a", [fault]);
    assert!(stack.up(program).failed_with(codes::PROVIDER_FAILED).contains("pending"));
    assert_eq!(stack.snapshot.pending.len(), 1);
}

fn lost(fault: Fault, program: impl Into<Listing>) -> Stack {
    let mut stack = Stack::default();
    lose(&mut stack, fault, program);
    stack
}

fn recover(stack: &mut Stack, id: Option<&str>) -> Report {
    let settlement = Settlement { urn: urn("lab:index:Thing", "a"), id: id.map(str::to_owned) };
    stack.flags(|flags| flags.settlements = vec![settlement]).refresh()
}

#[test]
fn an_object_with_a_generated_name_is_adopted_by_up_refresh_and_destroy() {
    let mut stack = lost(Fault::Lost, [thing("a")]);
    assert!(stack.preview([thing("a")]).succeeded().said(codes::RECOVERED).contains("did make its object"));
    assert_eq!(stack.up([thing("a")]).did([]).ops_of("a"), [Op::Import]);
    stack.assert_agrees_with_the_cloud();

    let mut stack = lost(Fault::Lost, [thing("a")]);
    stack.refresh().did([]);
    stack.assert_agrees_with_the_cloud();
    lost(Fault::Lost, [thing("a")]).destroy().did(["delete a"]);
    lost(Fault::Lost, [thing("a")]).up([]).did(["delete a"]);
}

#[test]
fn a_create_that_left_nothing_is_made_again_under_the_same_name_or_forgotten() {
    let mut stack = lost(Fault::Stall, [thing("a")]);
    let name = stack.snapshot.pending[0].resource.inputs["name"].clone();
    stack.up([thing("a").set("value", "new")]).did(["create a"]);
    assert_eq!(stack.object("a")["name"], name);
    stack.assert_agrees_with_the_cloud();

    // Only another resource of the type shows that its ids are names.
    lost(Fault::Stall, [thing("a")]).destroy().failed_with(codes::PENDING_CREATE);
    let mut stack = lost(Fault::Stall, [thing("b"), thing("a").depends_on("b")]);
    stack.destroy().did(["delete b"]);
    assert_eq!(stack.snapshot, Default::default());
}

#[test]
fn an_id_that_is_not_the_name_is_found_from_the_parent_a_sibling_or_the_refusal() {
    let subnet = resource(Kind::Custom, "lab:index:Subnet", "a").id_of("networkName", "net");
    lost(Fault::Lost, [named("net"), subnet]).destroy().did(["delete net/subnets/a", "delete net"]);

    let regional = || {
        [
            provider("p").set("region", "east"),
            thing("b").provider("p"),
            thing("a").provider("p").depends_on("b"),
        ]
    };
    lost(Fault::Lost, regional()).destroy().did(["delete east:a", "delete east:b"]);

    let alone = || [provider("p").set("region", "east"), thing("a").provider("p")];
    let mut stack = lost(Fault::Lost, alone());
    stack.up(alone()).did([]);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn not_found_is_no_proof_where_the_id_cannot_be_told() {
    let program = || [resource(Kind::Custom, "lab:index:Rule", "a").set("networkName", "net")];
    let mut stack = lost(Fault::Lost, program());
    assert!(stack.destroy().failed_with(codes::PENDING_CREATE).contains("plumb recover a --id ID"));
    assert!(stack.refresh().succeeded().said(codes::PENDING_CREATE).contains("cannot be told"));
    stack.up(program()).did([]);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn a_fixed_name_waits_for_the_users_word() {
    let mut stack = lost(Fault::Lost, [named("a")]);
    let said = stack.up([named("a")]).failed_with(codes::PENDING_CREATE);
    assert!(said.contains("plumb recover a --id ID") && said.contains("plumb recover a --not-created"));
    assert!(recover(&mut stack, Some("typo")).failed_with(codes::IMPORT).contains("no object"));
    recover(&mut stack, Some("a")).did([]);
    stack.up([named("a")]).did([]);
    stack.assert_agrees_with_the_cloud();

    let mut stack = lost(Fault::Stall, [named("a")]);
    recover(&mut stack, None).did([]);
    stack.up([named("a")]).did(["create a"]);
}

#[test]
fn somebody_elses_object_is_never_adopted_or_deleted() {
    let mut stack = Stack::default();
    stack.tamper("a", props! {});
    assert!(
        stack.up([named("a")]).failed_with(codes::ALREADY_EXISTS).contains("plumb import lab:index:Thing a")
    );
    lose(&mut stack, Fault::Stall, [named("a")]);
    stack.up([named("a")]).failed_with(codes::PENDING_CREATE);
    stack.destroy().failed_with(codes::PENDING_CREATE);
    assert_eq!((stack.objects(), stack.managed_ids()), (vec!["a".into()], vec![]));
}

#[test]
fn a_default_name_that_is_not_random_is_no_proof() {
    let mut stack = Stack::default();
    stack.configure("pulumi:autonaming", r#"{"mode": "verbatim"}"#);
    stack.tamper("a", props! {});
    lose(&mut stack, Fault::Stall, [thing("a")]);
    stack.up([thing("a")]).failed_with(codes::PENDING_CREATE);
    stack.configure("pulumi:autonaming", "");
    stack.up([thing("a")]).failed_with(codes::PENDING_CREATE);
}

#[test]
fn a_read_that_echoes_any_id_is_no_proof() {
    let mut stack = lost(Fault::Stall, [thing("a")]);
    stack.cloud.0.lock().echoes = true;
    assert!(stack.up([thing("a")]).failed_with(codes::PENDING_CREATE).contains("any id"));
    stack.configure("plumb:pendingCreates", "warn");
    stack.up([thing("a")]).did(["create a"]);
}

#[test]
fn a_lost_replacement_is_used_if_it_is_still_wanted_and_deleted_if_not() {
    let zone = |zone| [thing("a").set("zone", zone), thing("b").id_of("needs", "a")];
    for refresh_first in [false, true] {
        let mut stack = Stack::with(zone("east"));
        lose(&mut stack, Fault::Lost, zone("west"));
        if refresh_first {
            stack.refresh().did([]);
        }
        stack.up(zone("west")).did(["update b", "delete a"]);
        assert_eq!(stack.object("a")["zone"], "west".into());
        stack.assert_agrees_with_the_cloud();
    }
    let mut stack = Stack::with(zone("east"));
    let original = stack.entry("a").id.clone();
    lose(&mut stack, Fault::Lost, zone("west"));
    stack.up(zone("east")).did(["delete a"]);
    assert_eq!(stack.entry("a").id, original);
}

/// Pulumi's pending operations have none of Plumb's notes.
fn left_by_pulumi(stack: &mut Stack, kind: OperationKind, resource: Resource) {
    let resource = Arc::new(Resource { notes: Default::default(), ..resource });
    stack.snapshot.pending = vec![PendingOperation { kind, resource }];
}

#[test]
fn a_pending_create_that_pulumi_left_heals_or_is_a_warning() {
    let mut stack = lost(Fault::Lost, [thing("a")]);
    let pending = (*stack.snapshot.pending[0].resource).clone();
    left_by_pulumi(&mut stack, OperationKind::Creating, pending);
    stack.up([thing("a")]).did([]);
    stack.assert_agrees_with_the_cloud();

    let mut stack = Stack::with([named("a")]);
    let stale = Resource { id: None, ..stack.entry("a").clone() };
    left_by_pulumi(&mut stack, OperationKind::Creating, stale);
    assert!(
        stack
            .up([named("a").set("value", "2")])
            .did(["update a"])
            .said(codes::PENDING_CREATE)
            .contains("recover")
    );
}

#[test]
fn interrupted_updates_and_deletes_are_read_before_they_are_trusted() {
    let value = |value| [named("a").set("value", value)];
    let mut stack = Stack::with(value("1"));
    stack.fault("update a", [Fault::Lost]);
    stack.up(value("2")).failed_with(codes::PROVIDER_FAILED);
    stack.up(value("1")).did(["update a"]);

    let entry = stack.entry("a").clone();
    left_by_pulumi(&mut stack, OperationKind::Deleting, entry);
    stack.cloud.0.lock().objects.clear();
    stack.up(value("1")).did(["create a"]);

    stack.fault("delete a", [Fault::Lost]);
    stack.destroy().failed_with(codes::PROVIDER_FAILED);
    stack.destroy().did([]);
    assert_eq!(stack.snapshot, Default::default());
}

#[test]
fn a_refused_update_that_returns_the_new_inputs_is_tried_again() {
    for (echoes, refresh) in [(false, false), (true, false), (true, true)] {
        let mut stack = Stack::with([named("a").set("value", "1")]);
        stack.cloud.0.lock().echoes = echoes;
        stack.fault("update a", [Fault::FalsePartial]);
        stack.up([named("a").set("value", "2")]).failed_with(codes::PROVIDER_FAILED);
        stack.flags(|flags| flags.refresh = refresh).up([named("a").set("value", "2")]).did(["update a"]);
    }
}

#[test]
fn an_upsert_under_a_new_name_keeps_its_object() {
    let mut stack = Stack::with([thing("old").set("name", "shared")]);
    stack.cloud.0.lock().upserts = true;
    let report = stack.up([thing("new").set("name", "shared")]).did(["create shared"]);
    assert!(report.said(codes::SHARED_ID).contains("`new` now holds"));
    stack.up([thing("new").set("name", "shared").set("zone", "west")]).did(["create shared"]);
    stack
        .up([provider("p").set("token", "x"), thing("third").set("name", "shared").provider("p")])
        .did(["create shared"]);
    stack.assert_agrees_with_the_cloud();
    stack.destroy().did(["delete shared"]);
}

#[test]
fn the_same_id_is_another_object_under_another_type_and_may_be_under_other_credentials() {
    let other_type = || resource(Kind::Custom, "lab:index:Rule", "b").set("name", "a");
    let other_account = || named("c").set("name", "a").provider("p");
    let mut stack = Stack::default();
    stack.cloud.0.lock().upserts = true;
    stack
        .up([provider("p").set("token", "x"), named("default"), named("a"), other_type(), other_account()])
        .succeeded();
    stack
        .up([provider("p").set("token", "x"), named("default"), other_type(), other_account()])
        .failed_with(codes::SHARED_ID);
    let mut stack = Stack::default();
    stack.cloud.0.lock().upserts = true;
    stack.up([named("a"), other_type()]).succeeded();
    stack.up([other_type()]).did(["delete a"]);
}

#[test]
fn only_a_known_lag_is_waited_for_and_not_for_ever() {
    let lag = Fault::Refuse("Code=\"ServicePrincipalNotFound\"");
    let program = || [thing("principal"), thing("a").id_of("needs", "principal")];
    let mut stack = Stack::default();
    stack.fault("create a", [lag; 6]);
    stack.up(program()).did(["create principal", "create a"]);

    for faults in [vec![lag; 100], vec![Fault::Refuse("quota exceeded")]] {
        let mut stack = Stack::default();
        stack.fault("create a", faults);
        stack.up(program()).failed_with(codes::PROVIDER_FAILED);
        stack.assert_agrees_with_the_cloud();
    }
}

fn with_token(token: &str) -> [Spec; 4] {
    [
        provider("p").set("token", Value::secret(token)),
        named("a").provider("p"),
        named("b").depends_on("a").provider("p"),
        named("c").id_of("needs", "b").provider("p"),
    ]
}

#[test]
fn expired_stored_credentials_are_one_error_with_a_way_through() {
    let mut stack = Stack::with(with_token("stale"));
    stack.cloud.0.lock().token = Some("fresh");
    let said = stack.up([]).failed_with(codes::STORED_CREDENTIALS);
    assert!(said.contains("expired") && said.contains("plumb:providerSettings.p.SETTING"), "{said}");

    stack.configure("plumb:providerSettings", r#"{"p": {"token": "fresh", "region": "west"}}"#);
    assert!(stack.up([]).failed_with(codes::INVALID_SETTING).contains("other objects"));
    stack.configure("plumb:providerSettings", r#"{"p": {"token": "fresh"}}"#);
    assert_eq!(stack.up([]).succeeded().calls.len(), 3);
}

#[test]
fn a_destroy_that_runs_the_program_takes_its_fresh_credentials() {
    let mut stack = Stack::with(with_token("stale"));
    stack.cloud.0.lock().token = Some("fresh");
    stack.destroy().failed_with(codes::STORED_CREDENTIALS);
    stack.run(Operation::Destroy, Some(Arc::new(Listing::from(with_token("fresh")))), false).succeeded();
    assert_eq!((stack.objects(), &stack.snapshot), (vec![], &Default::default()));
}
