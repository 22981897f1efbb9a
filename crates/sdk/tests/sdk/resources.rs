use std::time::Duration;

use plumb::testing::json;
use plumb::{Options, Resource, component, component_with_options};

use crate::{THING, host, mocks, thing, thing_with};

#[test]
fn what_a_component_declares_is_its_child_also_in_a_closure() {
    let run = mocks().run(|| {
        let site = component("acme:web:Site", "site", |site| {
            host(thing("direct", 1)).map(|_| thing("late", 1).id());
            component("acme:web:Pool", "pool", |_| thing("deep", 1));
            site
        });
        thing_with("after", Options::new().depends_on(site));
        plumb::export("urn", site.urn());
        Ok(())
    });
    let run = run.unwrap();
    let parents = ["direct", "late", "deep", "after"].map(|name| run.resource(name).parent.as_deref());
    assert_eq!(parents, [Some("site"), Some("site"), Some("pool"), None]);
    assert_eq!(Vec::from_iter(&run.resource("after").dependencies), ["deep", "direct"]);
    assert_eq!(run.exports["urn"], "urn:pulumi:test::project::acme:web:Site::site");
}

#[test]
fn a_child_may_depend_on_its_own_component() {
    let run = mocks().run(|| {
        component("acme:web:Site", "site", |site| {
            [thing("first", 1), thing_with("second", Options::new().depends_on(site))]
        });
        Ok(())
    });
    assert_eq!(Vec::from_iter(&run.unwrap().resource("second").dependencies), ["first"]);
}

#[test]
fn options_reach_the_engine() {
    let run = mocks().run(|| {
        let [a, b] = ["a", "b"].map(|name| thing(name, 1));
        let options =
            Options::new().parent(a).depends_on_output(host(b)).protect(false).retain_on_delete(true);
        let options =
            options.delete_before_replace(false).deleted_with(a).replace_with(b).ignore_changes(["x"]);
        let options = options.hide_diffs(["y"]).create_timeout(Duration::from_millis(1500)).import("i-1");
        plumb::export(
            "host",
            host(thing_with("c", options.additional_secret_outputs(["host"]).version("1.0.0"))),
        );
        Ok(())
    });
    let run = run.unwrap();
    let expected = json!({
        "protect": false, "retain_on_delete": true, "delete_before_replace": false, "deleted_with": "a", "replace_with": ["b"],
        "ignore_changes": ["x"], "hide_diffs": ["y"], "create_timeout": "1.5s", "additional_secret_outputs": ["host"], "version": "1.0.0",
    });
    let c = run.resource("c");
    assert_eq!((&c.options, c.parent.as_deref(), c.id.as_deref()), (&expected, Some("a"), Some("i-1")));
    assert_eq!((Vec::from_iter(&c.dependencies), run.secret_exports.len()), (vec![&"b".to_owned()], 1));
}

#[test]
fn transforms_change_later_resources_and_keep_what_they_do_not_touch() {
    let run = mocks().run(|| {
        let source = thing("source", 1);
        plumb::transform_all(move |resource| {
            if resource.type_token() == THING && resource.name() != "source" {
                resource.set(["value", "team"], "web");
                resource.set(["peer"], host(source));
            }
            Ok(())
        });
        let protect = Options::new().transform(|resource| {
            resource.protect(true);
            Ok(())
        });
        let value = plumb::secret(plumb::json!({ "of": thing("other", ()).id() }));
        component_with_options("acme:web:Site", "site", protect, |_| thing("child", value));
        Ok(())
    });
    let child = run.unwrap().resource("child").clone();
    assert_eq!(
        child.inputs,
        json!({ "value": { "of": "other-id", "team": "web" }, "peer": "source.example" })
    );
    assert_eq!(Vec::from_iter(child.secret_inputs), ["value"]);
    assert_eq!(Vec::from_iter(child.dependencies), ["other", "source"]);
    assert_eq!(child.options, json!({ "protect": true }));
}
