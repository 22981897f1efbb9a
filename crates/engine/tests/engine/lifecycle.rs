//! Steps, their order, and the resource options.

use std::time::Duration;

use plumb_core::step::{Op, ReplaceCause};
use plumb_core::{Role, Status, Value, codes, props};
use plumb_engine::deployment::RunStatus;
use plumb_engine::monitor::{Alias, AliasParent, AliasSpec, Kind};

use crate::cloud::Fault;
use crate::program::{Listing, Spec, group, named, provider, resource, thing, thing_urn, urn};
use crate::stack::{Crash, Stack};

#[test]
fn creates_follow_dependencies_and_deletes_go_against_them() {
    let program = |value| [named("a"), named("b").id_of("needs", "a").set("value", value)];
    let mut stack = Stack::default();
    assert_eq!(stack.preview(program("1")).succeeded().changes, [(Op::Create, 3)].into());
    stack.up(program("1")).did(["create a", "create b"]);
    stack.up(program("1")).was_idle();
    stack.up(program("2")).did(["update b"]);
    stack.destroy().did(["delete b", "delete a"]);
    assert_eq!(stack.snapshot, Default::default());
}

#[test]
fn a_run_that_changes_nothing_leaves_every_entry_as_it_was() {
    let program = || [group("g"), named("a").parent("g")];
    let mut stack = Stack::with(program());
    let before = stack.snapshot.clone();
    stack.up(program()).was_idle();
    stack.refresh().was_idle();
    assert!(before.resources.iter().all(|entry| stack.snapshot.resources.contains(entry)));
}

#[test]
fn parallel_bounds_the_calls_in_flight() {
    for parallel in [1, 5] {
        let mut stack = Stack::default();
        stack.next.parallel = Some(parallel);
        stack
            .up(Listing { specs: (0..20).map(|i| thing(&format!("t{i}"))).collect(), ..Default::default() })
            .succeeded();
        assert_eq!(std::mem::take(&mut stack.cloud.0.lock().most_in_flight), parallel);
        stack.next.parallel = Some(parallel);
        stack.destroy().succeeded();
        assert_eq!(stack.cloud.0.lock().most_in_flight, parallel);
    }
}

#[test]
fn a_replacement_creates_then_repoints_then_deletes() {
    let program = |zone| [thing("a").set("zone", zone), thing("b").id_of("needs", "a")];
    let mut stack = Stack::with(program("east"));
    let report = stack.up(program("west")).did(["create a", "update b", "delete a"]);
    assert_eq!(report.ops_of("a"), [Op::CreateReplacement, Op::Replace, Op::DeleteReplaced]);
    assert_eq!(report.changes, [(Op::Same, 1), (Op::Update, 1), (Op::Replace, 1)].into());
}

fn pinned(zone: &str) -> [Spec; 5] {
    [
        named("a").set("zone", zone).delete_first(),
        thing("pinned").id_of("pin", "a"),
        thing("twice").id_of("pin", "pinned"),
        thing("loose").id_of("value", "a"),
        thing("after").depends_on("a"),
    ]
}

#[test]
fn delete_before_replace_takes_down_only_what_would_be_replaced() {
    let mut stack = Stack::with(pinned("east"));
    let preview = stack.preview(pinned("west")).succeeded();
    let cause = &preview
        .steps
        .iter()
        .find(|step| step.op == Op::Replace && step.urn.name() == "pinned")
        .unwrap()
        .replacement;
    assert_eq!(cause.as_ref().unwrap().cause, ReplaceCause::Upstream(urn("lab:index:Thing", "a")));
    stack.up(pinned("west")).did([
        "delete twice",
        "delete pinned",
        "delete a",
        "create a",
        "create pinned",
        "create twice",
    ]);
}

#[test]
fn an_interrupted_delete_before_replace_deletes_nothing_twice() {
    let mut stack = Stack::with(pinned("east"));
    stack.fault("create a", [Fault::Refuse("quota")]);
    stack.up(pinned("west")).failed_with(codes::PROVIDER_FAILED);
    assert_eq!(stack.entry("pinned").status, Status::AwaitingReplacement);
    let [a, pinned, ..] = pinned("west");
    let mut report = stack.up([a, pinned]).succeeded();
    report.calls.sort();
    assert_eq!(report.calls, ["create a", "create pinned", "delete after", "delete loose"]);
    assert_eq!(report.ops_of("twice"), [Op::RemovePendingReplace]);
}

#[test]
fn a_protected_dependent_stops_a_replacement_before_any_delete() {
    let program = |zone| {
        let [a, pinned, twice, ..] = pinned(zone);
        [a, pinned.with(|options| options.protect = Some(true)), twice]
    };
    let report = Stack::with(program("east")).up(program("west"));
    assert!(report.failed_with(codes::PROTECTED).contains("state unprotect") && report.calls.is_empty());
}

#[test]
fn protection_is_inherited_and_stops_all_deletes() {
    let program = |zone| {
        [
            group("g").with(|options| options.protect = Some(true)),
            thing("a").parent("g").set("zone", zone),
            thing("b"),
        ]
    };
    let mut stack = Stack::with(program("east"));
    stack.up(program("west")).failed_with(codes::PROTECTED);
    let report = stack.destroy();
    assert_eq!((report.status, report.calls.len()), (RunStatus::Failed, 0));
    stack.flags(|flags| flags.exclude_protected = true).destroy().did(["delete b"]);
}

#[test]
fn a_failed_delete_of_a_replaced_resource_is_finished_later() {
    let mut stack = Stack::with([thing("a").set("zone", "east")]);
    stack.fault("delete a", [Fault::Refuse("busy")]);
    stack.up([thing("a").set("zone", "west")]).failed_with(codes::PROVIDER_FAILED);
    assert_eq!(stack.up([thing("a").set("zone", "west")]).did(["delete a"]).changes[&Op::Delete], 1);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn retained_and_deleted_with_get_no_call() {
    let retained = named("kept").with(|options| options.retain_on_delete = Some(true));
    let program = [named("a"), named("inner").deleted_with("a"), named("alone").deleted_with("a"), retained];
    let mut stack = Stack::with(program.clone());
    let [a, inner, ..] = program;
    stack.up([a, inner]).did(["delete alone"]);
    stack.destroy().did(["delete a"]);
}

#[test]
fn replace_with_taint_trigger_and_request_each_replace() {
    let program = |zone, trigger: &str| {
        let triggered = thing("c").with(|options| options.replacement_trigger = trigger.into());
        [thing("a").set("zone", zone), thing("b").replace_with("a"), triggered]
    };
    let mut stack = Stack::with(program("east", "1"));
    stack.up(program("west", "1")).did(["create a", "create b", "delete b", "delete a"]);
    stack.up(program("west", "2")).did(["create c", "delete c"]);
    stack
        .flags(|flags| flags.replace = vec![thing_urn("b")])
        .up(program("west", "2"))
        .did(["create b", "delete b"]);
    let c = stack.snapshot.resources.iter_mut().find(|entry| entry.urn.name() == "c").unwrap();
    std::sync::Arc::make_mut(c).taint = true;
    stack.up(program("west", "2")).did(["create c", "delete c"]);
    stack.up(program("west", "2")).was_idle();
}

#[test]
fn ignore_changes_and_replace_on_changes() {
    let program = |value: &str| {
        [
            thing("a")
                .set("tags", props! { "owner": value })
                .with(|options| options.ignore_changes = vec!["tags.owner".into()]),
            thing("b")
                .set("tags", props! { "owner": value })
                .with(|options| options.replace_on_changes = vec!["tags.*".into()]),
        ]
    };
    Stack::with(program("x")).up(program("y")).did(["create b", "delete b"]);
}

#[test]
fn aliases_rename_and_reparent_even_across_a_crash() {
    let before = [
        group("old"),
        group("old-inner").parent("old"),
        thing("old-inner-db").parent("old-inner"),
        thing("top"),
    ];
    let moved = Alias::Spec(AliasSpec { parent: AliasParent::None, ..Default::default() });
    let after = [
        group("new").was_called("old"),
        group("new-inner").parent("new"),
        thing("new-inner-db").parent("new-inner"),
        thing("top").parent("new").with(|options| options.aliases.push(moved)),
    ];
    for at_record in 0..8 {
        let mut stack = Stack::with(before.clone());
        stack.next.crash = Some(Crash { at_record, loses_unsynced: false });
        stack.up(after.clone());
        stack.up(after.clone()).was_idle();
        assert_eq!(stack.entry("top").parent, Some(urn("app:index:Group", "new")));
    }
}

#[test]
fn a_name_or_an_alias_can_be_taken_once() {
    Stack::default().up([thing("a"), thing("a")]).failed_with(codes::DUPLICATE_URN);
    let mut stack = Stack::with([thing("a")]);
    stack.up([thing("a"), thing("b").was_called("a")]).failed_with(codes::DUPLICATE_URN);
    stack.up([thing("b").was_called("a"), thing("c").was_called("a")]).failed_with(codes::DUPLICATE_URN);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn only_a_provider_that_reaches_elsewhere_replaces_its_resources() {
    let program = |name, region, token| {
        [
            provider(name).set("region", region).set("token", token),
            group("g").providers(name),
            named("a").parent("g"),
        ]
    };
    let mut stack = Stack::with(program("p", "east", "1"));
    stack.up(program("p", "east", "2")).did([]);
    stack.up(program("q", "east", "2")).did([]);
    stack.up(program("q", "west", "2")).did(["create west:a", "delete east:a"]);
    assert_eq!(stack.snapshot.resources.iter().filter(|entry| entry.urn.is_provider()).count(), 1);
}

#[test]
fn a_default_provider_takes_its_config_and_follows_the_version() {
    let program = |version: &str| [named("a").with(|options| options.plugin.version = version.parse().ok())];
    let mut stack = Stack::default();
    stack.configure("lab:region", "home");
    stack.up(program("1.2.3")).did(["create home:a"]);
    stack.up(program("1.3.0")).was_idle();
    assert_eq!(stack.entry("a").provider.as_ref().unwrap().urn.name(), "default_1_3_0");
    stack.configure("pulumi:disable-default-providers", r#"["lab"]"#);
    stack.up(program("1.3.0")).failed_with(codes::DEFAULT_PROVIDER_DISABLED);
}

#[test]
fn a_fixed_naming_pattern_deletes_first() {
    let mut stack = Stack::default();
    stack.configure("pulumi:autonaming", r#"{"pattern": "${stack}.${name}"}"#);
    stack.up([thing("a").set("zone", "east")]).did(["create dev.a"]);
    stack.up([thing("a").set("zone", "west")]).did(["delete dev.a", "create dev.a"]);
}

#[test]
fn a_partly_created_resource_is_recorded_and_then_updated() {
    let mut stack = Stack::default();
    stack.fault("create a", [Fault::Partial]);
    stack.up([named("a")]).failed_with(codes::PROVIDER_FAILED);
    assert_eq!(stack.entry("a").init_errors, ["not ready"]);
    stack.up([named("a")]).did(["update a"]);
    stack.up([named("a")]).was_idle();
}

#[test]
fn a_program_that_fails_deletes_nothing_and_keeps_the_outputs() {
    let mut stack = Stack::with([named("a"), named("b")]);
    stack.up(Listing { throws: true, ..[named("a")].into() }).failed_with(codes::LOG);
    assert_eq!(
        (stack.objects().len(), stack.entry("app-dev").outputs.clone()),
        (2, props! { "a": "a", "b": "b" })
    );
}

#[test]
fn continue_on_error_skips_only_the_dependents_of_a_failure() {
    let mut stack = Stack::with([named("gone")]);
    stack.fault("create a", [Fault::Refuse("quota")]);
    let program = [named("a"), named("b").id_of("needs", "a"), named("c"), named("d").id_of("needs", "c")];
    let report = stack.flags(|flags| flags.continue_on_error = true).up(program.clone());
    report.failed_with(codes::PROVIDER_FAILED);
    assert_eq!(report.calls, ["create c", "create d"]);
    stack.up(program).did(["create a", "create b", "delete gone"]);

    stack.fault("delete b", [Fault::Refuse("busy")]);
    stack.flags(|flags| flags.continue_on_error = true).destroy().failed_with(codes::PROVIDER_FAILED);
    assert_eq!(stack.objects(), ["a", "b"]);
}

#[test]
fn after_a_failed_update_what_the_program_did_not_reach_is_not_deleted() {
    let mut stack = Stack::with([named("a"), named("made-in-an-apply")]);
    stack.fault("update a", [Fault::Refuse("busy")]);
    let report = stack.flags(|flags| flags.continue_on_error = true).up([named("a").set("value", "2")]);
    assert!(report.calls.is_empty() && report.said(codes::DELETES_HELD).contains("not deleted"));
}

#[test]
fn an_interrupt_records_the_calls_in_flight_and_starts_no_others() {
    let mut stack = Stack::with([named("gone")]);
    stack.next.interrupt_after = Some(Duration::from_millis(5));
    let report = stack.up([named("a"), named("b").id_of("needs", "a")]);
    assert_eq!(
        (report.status, report.calls, report.diagnostics),
        (RunStatus::Interrupted, vec!["create a".into()], vec![])
    );
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn no_call_is_made_whose_intent_is_not_durable() {
    let mut stack = Stack::default();
    stack.next.failing_sync = Some(3);
    let report = stack.up([named("a"), named("b").id_of("needs", "a"), named("c").id_of("needs", "b")]);
    assert!(report.failed_with(codes::LOG).contains("disk is full"));
    assert_eq!(report.calls, ["create a"]);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn refresh_finds_drift_and_up_repairs_it() {
    let program = || [named("a").set("value", "1"), named("b"), named("c").depends_on("b")];
    let mut stack = Stack::with(program());
    stack.tamper("a", props! { "value": "drifted" });
    stack.cloud.0.lock().objects.remove("b");
    assert_eq!(stack.refresh().did([]).changes, [(Op::Same, 2), (Op::Update, 1), (Op::Delete, 1)].into());
    assert_eq!(stack.entry("c").dependencies, []);
    let drifted = stack.entry("a");
    assert_eq!((&drifted.inputs["value"], &drifted.notes), (&"drifted".into(), &Default::default()));
    let mut calls = stack.up(program()).succeeded().calls;
    calls.sort();
    assert_eq!(calls, ["create b", "update a"]);
}

#[test]
fn an_import_takes_an_object_over_and_never_replaces_it() {
    let import = |zone| {
        named("a").set("zone", zone).set("value", "2").with(|options| options.import_id = Some("a".into()))
    };
    let mut stack = Stack::default();
    assert!(stack.up([import("east")]).failed_with(codes::IMPORT).contains("does not exist"));
    stack.tamper("a", props! { "zone": "east", "value": "1" });
    assert_eq!(stack.up([import("east")]).did(["update a"]).ops_of("a"), [Op::Import, Op::Update]);
    stack.up([import("east")]).was_idle();
    stack.up([import("west")]).failed_with(codes::IMPORT);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn the_import_command_adds_to_a_stack_and_changes_nothing() {
    let import = || [thing("b").with(|options| options.import_id = Some("theirs".into()))];
    let mut stack = Stack::with([named("a")]);
    stack.tamper("theirs", props! { "value": "1" });
    stack.flags(|flags| flags.keep_unregistered = true).up(import()).did([]);
    assert_eq!(stack.entry("b").inputs, props! { "name": "theirs", "value": "1" });
    assert_eq!(stack.entry("app-dev").outputs, props! { "a": "a" });
    stack.flags(|flags| flags.keep_unregistered = true).up(import()).failed_with(codes::IMPORT);
    stack.assert_agrees_with_the_cloud();
}

#[test]
fn a_read_of_the_same_object_gives_it_up_and_of_another_replaces_it() {
    let mut stack = Stack::with([named("a"), named("b")]);
    stack.tamper("theirs", props! {});
    stack.up([thing("a").get("a"), thing("b").get("theirs")]).did(["delete b"]);
    assert_eq!(stack.entry("a").role, Role::External);
    stack.up([thing("a").get("a"), thing("b").get("theirs")]).was_idle();
    stack.up([thing("b")]).did(["create b"]);
    stack.destroy().did(["delete b"]);
    assert_eq!(stack.objects(), ["a", "theirs"]);
}

#[test]
fn secrets_stay_secret_in_outputs_and_in_messages() {
    let secret = named("a")
        .set("value", "plain")
        .with(|options| options.additional_secret_outputs = vec!["value".into()]);
    let reference =
        resource(Kind::Custom, "pulumi:pulumi:StackReference", "other").set("name", "other").get("other");
    let mut stack = Stack::with([secret.clone(), reference]);
    stack.refresh().succeeded();
    assert_eq!(stack.entry("a").outputs["value"], Value::secret("plain"));
    assert_eq!(stack.entry("other").outputs["secretOutputNames"], Value::Array(vec!["password".into()]));
    stack.fault("update a", [Fault::Refuse("hunter2 is too short")]);
    assert!(
        stack
            .up([secret.set("value", "2")])
            .failed_with(codes::PROVIDER_FAILED)
            .starts_with("[secret] is too short")
    );
}

#[test]
fn a_previewed_delete_is_uncertain_only_after_an_unknown_value() {
    let mut stack = Stack::with([thing("a"), thing("b")]);
    let mut is_uncertain =
        |a| stack.preview([a]).steps.iter().find(|step| step.op == Op::Delete).unwrap().uncertain;
    assert_eq!((is_uncertain(thing("a")), is_uncertain(thing("a").set("zone", "west"))), (false, true));
}
