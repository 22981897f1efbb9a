//! Guarantees two to five, each with the cases in which it must not step in.

use std::sync::Arc;

use plumb_core::{Value, codes, props};
use plumb_engine::monitor::Kind;
use serde_json::json;

use crate::program::{Listing, Spec, named, provider, resource, thing, thing_urn};
use crate::stack::Stack;

const OUTPUT_TEXT: &str = "https://Calling __str__ on an Output[T] is not supported.\n\nTo get the value";

#[test]
fn a_stray_field_stops_the_preview_and_says_where_it_belongs() {
    let misplaced = thing("a").set("containers", json!([{ "image": "x" }])).set("limits", "1");
    let said = Stack::default().preview([misplaced]).failed_with(codes::UNKNOWN_FIELD);
    assert!(said.contains("containers[*].limits") && said.contains("plumb:unknownFields warn"), "{said}");
    let report = Stack::default().up([provider("p").set("regoin", "east")]);
    assert!(report.failed_with(codes::UNKNOWN_FIELD).contains("`region`"));
}

#[test]
fn a_stray_field_that_the_state_has_already_is_a_warning() {
    let program = |value| [named("a").set("valeu", "1").set("value", value)];
    let mut stack = Stack::default();
    stack.configure("plumb:unknownFields", "off");
    stack.up(program("1")).succeeded();
    stack.configure("plumb:unknownFields", "on");
    assert!(stack.up(program("2")).did(["update a"]).said(codes::UNKNOWN_FIELD).contains("valeu"));
    stack.up([named("a").set("valeu", "2")]).failed_with(codes::UNKNOWN_FIELD);
    stack.configure("plumb:unknownFields", "maybe");
    stack.up(program("2")).failed_with(codes::INVALID_SETTING);
}

#[test]
fn a_new_stray_field_is_an_error_even_if_the_provider_sees_no_change() {
    let mut stack = Stack::with([named("a")]);
    stack.cloud.0.lock().overlooks = Some("valeu");
    stack.up([named("a").set("valeu", "1")]).failed_with(codes::UNKNOWN_FIELD);
}

fn elements(names: &[&str]) -> Value {
    Value::Array(names.iter().map(|name| props! { "name": name }.into()).collect())
}

fn network(inline: Option<&[&str]>) -> Spec {
    let net = resource(Kind::Custom, "lab:index:Network", "net").set("name", "net");
    inline.map_or(net.clone(), |names| net.set("subnets", elements(names)))
}

fn subnet() -> Spec {
    resource(Kind::Custom, "lab:index:Subnet", "own").set("name", "own").id_of("networkName", "net")
}

#[test]
fn an_inline_list_never_deletes_a_standalone_child() {
    let mut stack = Stack::with([network(None), subnet()]);
    let report = stack.up([network(Some(&["inline"])), subnet()]).did(["update net"]);
    assert!(report.said(codes::TWO_OWNERS).contains("net/subnets/own"));
    assert_eq!(stack.objects(), ["net", "net/subnets/inline", "net/subnets/own"]);
    stack.up([network(Some(&["inline"])), subnet()]).was_idle();
    stack.flags(|flags| flags.refresh = true).up([network(Some(&["inline"])), subnet()]).was_idle();
    stack.up([network(Some(&[])), subnet()]).did(["delete net/subnets/inline", "update net"]);
}

#[test]
fn a_child_that_moves_inline_is_not_deleted() {
    let mut stack = Stack::with([network(None), subnet()]);
    stack.up([network(Some(&["own"]))]).did(["update net"]);
    assert_eq!(stack.objects(), ["net", "net/subnets/own"]);
}

#[test]
fn a_reference_to_another_resource_can_be_taken_out_of_a_list() {
    let program = |links: Value| {
        [named("disk"), named("vm").set("links", links).depends_on("disk"), named("dns").depends_on("vm")]
    };
    let mut stack = Stack::with(program(json!([{ "id": "disk" }]).into()));
    stack.up(program(Value::Array(vec![]))).did(["update vm"]);
    assert_eq!(stack.object("vm")["links"], Value::Array(vec![]));
}

fn firewall(inline: &[&str], value: &str) -> [Spec; 2] {
    let group = resource(Kind::Custom, "aws:ec2/securityGroup:SecurityGroup", "sg").set("name", "sg");
    let rule =
        resource(Kind::Custom, "aws:ec2/securityGroupRule:SecurityGroupRule", "web").set("name", "443");
    [
        group.set("ingress", elements(inline)).set("value", value),
        rule.set("type", "ingress").id_of("securityGroupId", "sg"),
    ]
}

#[test]
fn a_mix_without_ids_is_told_never_flips_and_refuses_a_change_of_the_list() {
    let mut stack = Stack::default();
    assert!(
        stack
            .up(firewall(&["22"], "1"))
            .succeeded()
            .said(codes::TWO_OWNERS)
            .contains("`ingress` is set inline")
    );
    stack.refresh().did([]);
    stack.up(firewall(&["22"], "1")).did([]);
    stack.up(firewall(&["22"], "2")).did(["update sg"]);
    assert!(
        stack
            .up(firewall(&["22", "23"], "2"))
            .failed_with(codes::TWO_OWNERS)
            .contains("would delete the standalone `web`")
    );
    assert_eq!(stack.objects(), ["sg", "sg/subnets/22", "sg/subnets/443"]);
}

#[test]
fn ignore_changes_and_rules_of_the_other_direction_are_no_mix() {
    let [group, rule] = firewall(&["22"], "1");
    let ignoring = group.clone().with(|options| options.ignore_changes = vec!["ingress".into()]);
    for program in [[ignoring, rule.clone()], [group, rule.set("type", "egress")]] {
        assert_eq!(Stack::default().up(program).succeeded().diagnostics, []);
    }
}

#[test]
fn a_project_can_add_pairs_and_iam_siblings_are_known() {
    let mut stack = Stack::default();
    let pair = json!([{ "parents": ["lab:index:Thing"], "property": "links", "children": ["lab:index:Thing"], "pointer": "needs" }]);
    stack.configure("plumb:ownership", &pair.to_string());
    let report =
        stack.up([named("a").set("links", elements(&[])), named("b").id_of("needs", "a")]).succeeded();
    assert!(report.said(codes::TWO_OWNERS).contains("`links`"));

    let grant = |kind: &str, name, role| {
        resource(Kind::Custom, &format!("gcp:projects/iAM{kind}:IAM{kind}"), name)
            .set("project", "p")
            .set("role", role)
            .set("name", "x")
    };
    let said = |program: [Spec; 2]| Stack::default().preview(program).succeeded().said(codes::TWO_OWNERS);
    assert!(said([grant("Binding", "all", "viewer"), grant("Member", "one", "viewer")]).contains("undo"));
    assert_eq!(said([grant("Binding", "all", "viewer"), grant("Member", "one", "editor")]), "");
    assert_eq!(said([grant("Member", "one", "viewer"), grant("Member", "two", "viewer")]), "");
}

fn cluster(value: &str, account: &str) -> [Spec; 1] {
    [thing("gke")
        .set("removeDefaultNodePool", true)
        .set("value", value)
        .set("nodeConfig", props! { "account": account })]
}

#[test]
fn a_dropped_input_is_told_and_replaces_nothing_with_or_without_a_refresh() {
    let mut stack = Stack::default();
    assert!(stack.up(cluster("1", "svc")).succeeded().said(codes::UNKEPT_INPUT).contains("`nodeConfig`"));
    assert!(stack.up(cluster("1", "svc")).did([]).said(codes::UNKEPT_INPUT).contains("does not replace"));
    stack.up(cluster("2", "svc")).did(["update gke"]);
    stack.refresh().did([]);
    stack.up(cluster("2", "svc")).did([]);
    // The cloud now shows another pool's settings there.
    stack.tamper(&stack.objects()[0], props! { "nodeConfig": { "account": "pool" } });
    stack.flags(|flags| flags.refresh = true).up(cluster("2", "svc")).did([]);
}

#[test]
fn a_dropped_input_is_seen_in_a_state_that_pulumi_wrote() {
    let mut stack = Stack::with(cluster("1", "svc"));
    stack.snapshot.resources.iter_mut().for_each(|entry| Arc::make_mut(entry).notes = Default::default());
    stack.up(cluster("1", "svc")).did([]);
    stack.flags(|flags| flags.refresh = true).up(cluster("1", "svc")).did([]);
}

#[test]
fn a_changed_input_a_request_drift_a_renewal_and_a_lowered_guard_still_replace() {
    let replaced = ["create gke", "delete gke"];
    let mut stack = Stack::with(cluster("1", "svc"));
    stack.up(cluster("1", "other")).did(replaced);
    stack.flags(|flags| flags.replace = vec![thing_urn("gke")]).up(cluster("1", "other")).did(replaced);
    stack.tamper(&stack.objects()[0], props! { "zone": "west" });
    stack.flags(|flags| flags.refresh = true).up(cluster("1", "other")).did(replaced);
    stack.tamper(&stack.objects()[0], props! { "expired": true });
    stack.flags(|flags| flags.refresh = true).up(cluster("1", "other")).did(replaced);
    stack.configure("plumb:unkeptInputs", "warn");
    stack.up(cluster("1", "other")).did(replaced);

    let mut stack = Stack::with([thing("gke").set("zone", "east")]);
    stack.cloud.0.lock().objects.values_mut().for_each(|object| drop(object.remove("zone")));
    stack.refresh().did([]);
    stack.up([thing("gke").set("zone", "east")]).did(replaced);
}

#[test]
fn a_stringified_output_reaches_no_provider_and_shows_no_secret_key() {
    let hidden = Value::secret(props! { "private-key-name": OUTPUT_TEXT });
    for spec in
        [thing("a").set("tags", hidden), provider("p").set("endpoint", OUTPUT_TEXT), thing(OUTPUT_TEXT)]
    {
        let report = Stack::default().up([spec]);
        let said = report.failed_with(codes::STRINGIFIED_OUTPUT);
        assert!(report.calls.is_empty() && !said.contains("private-key-name"), "{said}");
    }
}

#[test]
fn a_stringified_output_that_is_deployed_already_is_a_warning() {
    let mut stack = Stack::default();
    stack.configure("plumb:stringifiedOutputs", "warn");
    stack.up([named("a").set("value", OUTPUT_TEXT)]).succeeded();
    stack.configure("plumb:stringifiedOutputs", "on");
    assert!(
        stack
            .up([named("a").set("value", OUTPUT_TEXT)])
            .did([])
            .said(codes::STRINGIFIED_OUTPUT)
            .contains("Output.format")
    );
}

#[test]
fn a_broken_provider_is_one_error_with_a_count_and_none_if_unused() {
    let broken = provider("p").set("endpoint", "broken");
    let mut stack = Stack::with([broken.clone(), named("kept")]);
    let mut specs = vec![broken, thing("t0").provider("p")];
    specs
        .extend((1..9).map(|i| thing(&format!("t{i}")).provider("p").id_of("needs", &format!("t{}", i / 2))));
    let report = stack.up(Listing { specs, ..Default::default() });
    assert!(
        report.failed_with(codes::PROVIDER_SETTINGS).contains("blocks 9 resources")
            && report.calls.is_empty()
    );
}
