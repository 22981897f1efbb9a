//! Each habit of the big providers, by itself: what an id, an error or a read does not prove.

use plumb_core::step::Op;
use plumb_core::{codes, props};
use plumb_engine::deployment::RunStatus;
use plumb_engine::monitor::Kind;
use serde_json::json;

use crate::cloud::Fault;
use crate::program::{Listing, Spec, named, resource, thing};
use crate::stack::{Report, Stack};
use crate::wild::{Trouble, wild, wild_provider};

impl Stack {
    fn trouble(&self, call: &str, trouble: Trouble) {
        self.cloud.0.lock().wild.planned.entry(call.into()).or_default().push(trouble);
    }

    /// What picks each object out, after its account and region.
    fn wild_objects(&self) -> Vec<String> {
        self.cloud.0.lock().wild.all.keys().map(|(place, _, own)| format!("{place}{own}")).collect()
    }
}

#[test]
fn an_equal_id_in_another_parent_or_a_constant_one_is_another_object() {
    let page = |bucket: &str| wild("Scoped", bucket).set("name", "index").set("bucket", bucket);
    let mut stack = Stack::with([page("blue"), page("green")]);
    stack.up([page("green")]).did(["delete blue"]);
    stack.up([page("red")]).did(["create red", "delete green"]);

    let file = |path: &str| wild("Constant", path).set("path", path);
    let mut stack = Stack::with([file("a"), file("b")]);
    stack.up([file("b")]).did(["delete a"]);
    stack.up([file("b").set("path", "c")]).did(["create b", "delete b"]);
    assert_eq!(stack.wild_objects(), ["c"]);
}

#[test]
fn an_object_that_may_be_another_resources_is_kept_until_that_is_settled() {
    let mut stack = Stack::with([wild("Upsert", "old").set("name", "shared")]);
    let renamed = || [wild("Upsert", "new").set("name", "shared")];
    stack.trouble("read old", Trouble::Fail(""));
    assert!(stack.up(renamed()).failed_with(codes::SHARED_ID).contains("plumb state delete"));
    let report = stack.up(renamed()).did([]);
    assert!(report.steps.iter().any(|step| step.op == Op::Delete && step.retained));
    assert_eq!(stack.wild_objects(), ["shared"]);
}

#[test]
fn a_read_holds_nothing_and_another_version_of_a_type_holds_the_object() {
    let mut stack = Stack::with([named("a"), thing("view").get("a").depends_on("a")]);
    stack
        .up([named("a").set("zone", "west").delete_first(), thing("view").get("a").depends_on("a")])
        .did(["delete a", "create a"]);

    let newer = resource(Kind::Custom, "lab:v2:ThingV2", "a")
        .set("name", "a")
        .with(|options| options.import_id = Some("a".into()));
    let mut stack = Stack::with([named("a")]);
    assert!(stack.up([newer]).did([]).said(codes::SHARED_ID).contains("not deleted"));
}

#[test]
fn all_api_versions_of_a_kubernetes_kind_are_one_type() {
    let route =
        |version: &str| [resource(Kind::Custom, &format!("kubernetes:lab.test/{version}:Route"), "r")];
    let mut stack = Stack::with(route("v1beta1"));
    stack.up(route("v1")).did([]);
    assert_eq!(stack.entry("r").urn.type_token(), "kubernetes:lab.test/v1:Route");
}

fn served(settings: [(&str, &str); 1], names: &[&str]) -> Listing {
    let provider = wild_provider("p").set("lenient", true).set(settings[0].0, settings[0].1);
    let resources = names.iter().map(|name| wild("Plain", name).set("name", *name).provider("p"));
    Listing { specs: [provider].into_iter().chain(resources).collect(), ..Listing::default() }
}

#[test]
fn a_provider_that_now_looks_elsewhere_has_not_shown_that_anything_is_gone() {
    for (key, before, after) in [("region", "east", "west"), ("token", "ours.1", "theirs.1")] {
        let mut stack = Stack::with(served([(key, before)], &["a"]));
        stack.up(served([(key, after)], &["a"])).did([]);
        assert!(stack.refresh().failed_with(codes::OUT_OF_REACH).contains(key));
        stack.up(served([(key, after)], &[])).failed_with(codes::OUT_OF_REACH);
        stack.destroy().failed_with(codes::OUT_OF_REACH);
        stack.up(served([(key, before)], &[])).did(["delete a"]);
        assert_eq!(stack.wild_objects(), [""; 0]);
    }
}

#[test]
fn a_provider_that_a_variable_has_moved_has_not_shown_that_anything_is_gone() {
    let program = |names: &[&str]| served([("version", "1.0.0")], names);
    let log_in = |stack: &mut Stack, token: Option<&str>, account| {
        stack.variables = token.map(|token| ("WILD_TOKEN".into(), token.into())).into_iter().collect();
        stack.cloud.0.lock().wild.account = account;
    };
    let mut stack = Stack::with(program(&["a", "b"]));
    log_in(&mut stack, Some("theirs"), "theirs/");
    // Before an update has recorded the new variable, and after.
    for _ in 0..2 {
        assert!(stack.refresh().diagnostics.iter().any(|said| said.notes[0].contains("WILD_TOKEN")));
        assert_eq!((stack.destroy().status, stack.managed_ids().len()), (RunStatus::Failed, 2));
        stack.up(program(&["a"])).failed_with(codes::OUT_OF_REACH);
    }

    // Other credentials of the first account find one object, and so are believed about the other.
    log_in(&mut stack, Some("renewed"), "");
    stack.cloud.0.lock().wild.all.retain(|key, _| key.2 != "a");
    stack.refresh().succeeded();
    assert_eq!(stack.managed_ids(), ["b"]);
    stack.destroy().did(["delete b"]);
}

#[test]
fn a_provider_that_logs_in_and_finds_none_of_many_objects_forgets_nothing() {
    let mut stack = Stack::with(["a", "b", "c", "d"].map(named));
    stack.snapshot.resources.iter_mut().for_each(|entry| std::sync::Arc::make_mut(entry).created = None);
    let mut objects = std::mem::take(&mut stack.cloud.0.lock().objects);
    assert_eq!((stack.refresh().status, stack.managed_ids().len()), (RunStatus::Failed, 4));

    stack.cloud.0.lock().objects.extend(objects.pop_last());
    stack.refresh().succeeded();
    assert_eq!(stack.managed_ids(), ["d"]);
}

#[test]
fn credentials_from_outside_the_state_that_lead_to_another_account_change_nothing() {
    let role = |name: &str, account: &str| {
        wild("Plain", name)
            .set("name", name)
            .set("arn", format!("arn:aws:iam::{}:role/{name}", account.repeat(12)))
    };
    let switch = |stack: &Stack, account| stack.cloud.0.lock().wild.account = account;
    let mut stack = Stack::with(["a", "b", "c", "d"].map(|name| role(name, "1")));
    // A miss counts only once reads have had the time to show the object.
    stack.snapshot.resources.iter_mut().for_each(|entry| std::sync::Arc::make_mut(entry).created = None);
    switch(&stack, "theirs/");
    let stops_for = |report: Report, sign: &str| {
        let errors: Vec<_> = report.diagnostics.iter().filter(|said| said.is_error()).collect();
        assert!(
            !errors.is_empty() && errors.iter().all(|error| error.notes[0].contains(sign)),
            "{errors:#?}"
        );
        assert_eq!(report.calls, [""; 0]);
    };
    stops_for(stack.refresh(), "none of its 4 objects");
    stops_for(stack.destroy(), "none of its 4 objects");

    let mut theirs = Stack::default();
    theirs.cloud = stack.cloud.clone();
    theirs.up([role("c", "2")]).succeeded();
    stops_for(stack.destroy(), "222222222222");
    stops_for(stack.up(["a", "b", "c", "d"].map(|name| role(name, "1").set("value", "new"))), "222222222222");
    assert_eq!(stack.managed_ids().len(), 4);

    switch(&stack, "");
    stack.destroy().succeeded();
    assert_eq!(stack.wild_objects(), ["theirs/c"]);
}

#[test]
fn new_credentials_that_find_another_object_of_the_stack_show_what_is_gone() {
    let mut stack = Stack::with(served([("token", "ours.1")], &["a", "b"]));
    stack.up(served([("token", "ours.2")], &["a", "b"])).did([]);
    stack.cloud.0.lock().wild.all.retain(|key, _| key.2 != "a");
    stack.refresh().succeeded();
    assert_eq!((stack.managed_ids(), &stack.entry("b").notes), (vec!["b".into()], &Default::default()));
}

#[test]
fn a_failed_create_is_in_doubt_unless_it_is_known_to_be_refused() {
    let lost = [
        "read tcp: i/o timeout",
        "unexpected EOF",
        "504 Gateway Timeout",
        "context canceled",
        "the gremlins have it",
    ];
    for (kind, message) in
        lost.map(|message| ("Opaque", message)).into_iter().chain([("Plain", "quota exceeded")])
    {
        let mut stack = Stack::default();
        stack.trouble("create a", Trouble::Lose(message));
        assert!(
            stack.up([wild(kind, "a")]).failed_with(codes::PROVIDER_FAILED).contains("pending"),
            "{message}"
        );
    }
    for message in ["quota exceeded", "StatusCode: 400, no", "googleapi: Error 403: no"] {
        let mut stack = Stack::default();
        stack.trouble("create a", Trouble::Fail(message));
        stack.up([wild("Opaque", "a")]).failed_with(codes::PROVIDER_FAILED);
        assert_eq!(stack.snapshot.pending, [], "{message}");
    }
}

#[test]
fn an_unclear_failure_stops_no_later_create_and_its_doubt_goes_only_with_proof() {
    for (kind, doubts) in [("Plain", 0), ("Opaque", 1)] {
        let mut stack = Stack::default();
        let program = || [wild(kind, "a").set("name", "fixed")];
        stack.trouble("create a", Trouble::Fail("the gremlins have it"));
        stack.up(program()).failed_with(codes::PROVIDER_FAILED);
        stack.up(program()).did(["create a"]);
        assert_eq!(stack.snapshot.pending.len(), doubts);
    }
}

#[test]
fn a_name_that_may_exist_twice_settles_nothing() {
    let mut stack = Stack::default();
    stack.trouble("create a", Trouble::Lose("EOF"));
    stack.up([wild("Opaque", "a")]).failed_with(codes::PROVIDER_FAILED);
    stack.destroy().failed_with(codes::PENDING_CREATE);
    assert!(stack.up([wild("Opaque", "a")]).failed_with(codes::PENDING_CREATE).contains("may exist twice"));

    // Another resource of the type shows that in advance.
    let mut stack = Stack::with([wild("Opaque", "other")]);
    stack.trouble("create a", Trouble::Lose("EOF"));
    stack.up([wild("Opaque", "other"), wild("Opaque", "a")]).failed_with(codes::PROVIDER_FAILED);
    stack.up([wild("Opaque", "other"), wild("Opaque", "a")]).failed_with(codes::PENDING_CREATE);
    assert_eq!(stack.wild_objects().len(), 2);
}

#[test]
fn the_advice_for_a_taken_name_is_never_to_import_the_stacks_own_object() {
    let mut stack = Stack::with([wild("Plain", "a").set("name", "x")]);
    let replaced = stack
        .up([wild("Plain", "a").set("name", "x").set("zone", "west")])
        .failed_with(codes::ALREADY_EXISTS);
    let renamed = stack.up([wild("Plain", "b").set("name", "x")]).failed_with(codes::ALREADY_EXISTS);
    assert!(
        replaced.contains("deleteBeforeReplace")
            && renamed.contains("alias")
            && !(replaced + &renamed).contains("import")
    );
}

#[test]
fn a_refresh_frees_a_half_made_object_whose_update_fails() {
    let mut stack = Stack::default();
    stack.trouble("create a", Trouble::Partial);
    stack.up([wild("Plain", "a")]).failed_with(codes::PROVIDER_FAILED);
    stack.trouble("update a", Trouble::Fail("doesn't support update"));
    assert!(stack.up([wild("Plain", "a")]).failed_with(codes::PROVIDER_FAILED).contains("plumb refresh"));
    stack.refresh().succeeded();
    stack.up([wild("Plain", "a")]).did([]);
}

#[test]
fn the_users_own_code_is_not_run_again_for_what_its_error_says() {
    let mut stack = Stack::default();
    stack.fault("create a", [Fault::Refuse("not authorized to perform: sts:AssumeRole, PrincipalNotFound")]);
    stack.up([thing("a").set("__provider", "code")]).failed_with(codes::PROVIDER_FAILED);
    assert_eq!(stack.objects(), [""; 0]);
}

#[test]
fn a_set_in_another_order_has_lost_nothing() {
    let pool = |zones| [wild("Plain", "a").set("zones", zones)];
    let mut stack = Stack::with(pool(json!(["c", "a", "b"])));
    assert_eq!(stack.entry("a").notes, Default::default());
    // An earlier release noted such a set item by item.
    let entry = stack.snapshot.resources.last_mut().unwrap();
    std::sync::Arc::make_mut(entry).notes.unkept =
        props! { "zones[0]": "a", "zones[1]": "b", "zones[2]": "c" };
    stack.up(pool(json!(["c", "a"]))).did(["create a", "delete a"]);
}

#[test]
fn an_input_that_only_a_read_drops_replaces_once_and_breaks_no_layout() {
    let cluster =
        |value| [wild("Plain", "a").set("nodeConfig", props! { "account": "svc" }).set("value", value)];
    let mut stack = Stack::with(cluster("1"));
    stack.flags(|flags| flags.refresh = true).up(cluster("1")).did(["create a", "delete a"]);
    stack.flags(|flags| flags.refresh = true).up(cluster("1")).did([]);
    stack.flags(|flags| flags.refresh = true).up(cluster("2")).did(["update a"]);
}

#[test]
fn an_object_that_reads_do_not_show_yet_is_not_forgotten() {
    let mut stack = Stack::with([wild("Plain", "a")]);
    stack.cloud.0.lock().wild.all.values_mut().for_each(|object| object.lags = true);
    stack.refresh().was_idle();
}

#[test]
fn what_waits_for_a_resource_or_a_read_that_was_not_made_is_kept() {
    let inner = || named("inner").within("b");
    let reader = || [thing("seen").get("theirs").depends_on("b"), named("reader").output_of("value", "seen")];
    for excludes in [vec![], vec!["b".to_owned()]] {
        let mut stack = Stack::default();
        stack.tamper("theirs", props! { "value": "precious" });
        stack.up([named("inner"), named("reader").set("value", "precious")]).succeeded();
        stack.fault("create b", [Fault::Refuse("no"); 2]);
        for specs in [vec![named("b"), inner()], [&[named("b")], &reader()[..]].concat()] {
            stack.flags(|flags| (flags.continue_on_error, flags.excludes) = (true, excludes.clone()));
            let report = stack.up(Listing { specs, ..Listing::default() });
            assert!(
                report.calls.is_empty() && report.said(codes::DELETES_HELD).contains("`b`"),
                "{:#?}",
                report.diagnostics
            );
        }
    }
}

#[test]
fn an_option_that_comes_with_a_replacing_edit_saves_the_old_object() {
    let retained = |spec: Spec| spec.with(|options| options.retain_on_delete = Some(true));
    let moved = || thing("a").set("zone", "west");
    Stack::with([thing("a")]).up([retained(moved())]).did(["create a"]);
    Stack::with([thing("a")]).up([retained(moved().delete_first())]).did(["create a"]);
    let protected = || [moved().with(|options| options.protect = Some(true))];
    Stack::with([thing("a")]).up(protected()).failed_with(codes::PROTECTED);
    Stack::with([thing("a")])
        .flags(|flags| flags.ignore_protect = true)
        .up(protected())
        .did(["create a", "delete a"]);

    let mut stack = Stack::with([thing("a"), thing("b").id_of("pin", "a")]);
    let said = stack
        .preview([moved().delete_first(), retained(thing("b").id_of("pin", "a"))])
        .failed_with(codes::PROTECTED);
    assert!(said.contains("an update of its own"));
}

#[test]
fn deleted_with_counts_only_once_the_owner_has_gone() {
    let child = || named("child").deleted_with("owner").provider("p");
    let program = |owner: Spec| [owner, crate::program::provider("p").depends_on("owner"), child()];
    let mut stack = Stack::with(program(named("owner")));
    stack.fault("delete owner", [Fault::Refuse("busy")]);
    stack.destroy().failed_with(codes::PROVIDER_FAILED);
    stack.assert_agrees_with_the_cloud();
    stack.destroy().did(["delete owner"]);
    assert_eq!(stack.snapshot, Default::default());

    let retained = named("owner").with(|options| options.retain_on_delete = Some(true));
    Stack::with(program(retained)).destroy().did(["delete child"]);
}

#[test]
fn an_exclusion_that_matches_nothing_stops_only_a_run_that_would_delete() {
    let mut stack = Stack::with([named("database"), named("b")]);
    let mistype = |stack: &mut Stack| stack.next.options.excludes = vec!["**::databse".into()];
    for program in [vec![], vec![named("database").set("zone", "west").delete_first(), named("b")]] {
        mistype(&mut stack);
        let report = stack.up(Listing { specs: program, ..Listing::default() });
        assert!(report.failed_with(codes::TARGET).contains("nothing is deleted") && report.calls.is_empty());
    }
    mistype(&mut stack);
    assert!(
        stack
            .up([named("database"), named("b").set("value", "2")])
            .did(["update b"])
            .said(codes::TARGET)
            .contains("databse")
    );
}

#[test]
fn a_logged_error_rules_out_deletes_even_when_the_run_goes_on() {
    let mut stack = Stack::with([named("a")]);
    let log = |monitor: &dyn plumb_engine::Monitor| {
        monitor.events().report(plumb_core::Diagnostic::error(codes::LOG, "no"))
    };
    let report = stack
        .flags(|flags| flags.continue_on_error = true)
        .up(Listing { prelude: Some(std::sync::Arc::new(log)), ..Listing::default() });
    assert_eq!((report.status, report.calls.len()), (RunStatus::Failed, 0));
}

#[test]
fn a_flag_takes_a_name_that_only_one_resource_has() {
    let mut stack = Stack::with([thing("a"), thing("b"), resource(Kind::Custom, "lab:index:Rule", "b")]);
    stack.flags(|flags| flags.targets = vec!["a".into()]).destroy().did(["delete a"]);
    assert!(
        stack
            .flags(|flags| flags.targets = vec!["b".into()])
            .destroy()
            .failed_with(codes::TARGET)
            .contains("lab:index:Rule::b")
    );
}

#[test]
fn adopt_takes_over_what_has_the_name_and_never_replaces_it() {
    let mut stack = Stack::default();
    stack.tamper("a", props! { "value": "old" });
    let adopt = |stack: &mut Stack| stack.next.options.adopt = vec!["**Thing::*".into()];
    adopt(&mut stack);
    stack.preview([named("a").set("zone", "west")]).failed_with(codes::IMPORT);
    adopt(&mut stack);
    let mut report = stack.up([named("a").set("value", "new"), named("b")]).succeeded();
    report.calls.sort();
    assert_eq!(
        (report.ops_of("a"), report.calls),
        (vec![Op::Import, Op::Update], vec!["create b".into(), "update a".into()])
    );
    stack.up([named("a").set("value", "new"), named("b")]).did([]);
}

#[test]
fn a_path_that_names_no_field_is_told() {
    let ignoring = |path: &str| [thing("a").with(|options| options.ignore_changes = vec![path.into()])];
    let said = |path| Stack::default().preview(ignoring(path)).succeeded().said(codes::IGNORE_CHANGES);
    assert!(
        said("node_config.spot").contains("`nodeConfig`") && said("containers[*].imag").contains("`image`")
    );
    assert_eq!(["tags.any", "containers[0].limits.cpu", "*"].map(said), ["", "", ""]);
}
