//! The newer parts of the protocol: views, byte strings, extension packages, and dependencies of function calls.

use plumb_core::Value;
use plumb_core::codes::{INVALID_VALUE, PROVIDER_FAILED};
use plumb_core::step::Op;
use plumb_engine::{Event, Operation};
use plumb_testkit::tools;

use crate::harness::{App, Run, assert_says};

/// A project with the provider of `modern.py`, as the package `new`.
fn modern() -> App {
    let (app, python) = (App::python(""), tools("python").join("bin/python"));
    app.script(
        "../bin/pulumi-resource-new",
        &format!("#!{}\n{}", python.display(), include_str!("modern.py")),
    );
    app
}

fn module(app: &App, inputs: &str) {
    app.program(&format!(
        "pulumi.CustomResource('new:index:Module', 'm', {inputs}, Opts(replace_on_changes=['zone']))"
    ));
}

fn view_steps(run: &Run) -> Vec<(Op, &str)> {
    let steps = run.events.iter().filter_map(|event| match event {
        Event::StepFinished(step) if step.urn.type_token() == "new:tf:Part" => {
            Some((step.op, step.urn.name()))
        }
        _ => None,
    });
    steps.collect()
}

fn views(app: &App) -> Vec<(&str, f64)> {
    app.snapshot.verify().unwrap();
    let views = app.snapshot.resources.iter().filter(|resource| resource.view_of.is_some());
    views.map(|view| (view.urn.name(), view.outputs["value"].as_number().unwrap())).collect()
}

#[tokio::test]
async fn views_follow_their_owner_through_its_life() {
    let mut app = modern();
    module(&app, "{'parts': {'a': 1, 'b': 1}}");
    assert_eq!(view_steps(&app.up().await.ok()), [(Op::Create, "a"), (Op::Create, "b")]);
    assert_eq!(app.resource("a").urn.qualified_type(), "new:index:Module$new:tf:Part");
    assert_eq!(view_steps(&app.up().await.ok()), [(Op::Same, "a"), (Op::Same, "b")]);

    module(&app, "{'parts': {'a': 2, 'c': 2}}");
    let expected = [(Op::Update, "a"), (Op::Delete, "b"), (Op::Create, "c")];
    assert_eq!(view_steps(&app.preview().await.ok()), expected);
    assert_eq!(view_steps(&app.up().await.ok()), expected);
    assert_eq!(views(&app), [("a", 2.0), ("c", 2.0)]);

    // The old object is deleted with its own views, and those of the new one stay.
    module(&app, "{'parts': {'a': 3}, 'zone': 'b'}");
    app.up().await.ok();
    assert_eq!((views(&app), app.read("calls")), (vec![("a", 3.0)], "delete m a c\n".to_owned()));

    app.run(Operation::Refresh, false).await.ok();
    assert_eq!(views(&app), [("found", 0.0)]);
    app.run(Operation::Destroy, false).await.ok();
    assert!(app.snapshot.resources.is_empty() && app.read("calls").ends_with("delete m found\n"));
}

#[tokio::test]
async fn the_views_of_an_object_that_cannot_be_deleted_stay() {
    let mut app = modern();
    module(&app, "{'parts': {'a': 1}, 'stuck': True}");
    app.up().await.ok();
    assert_says(app.run(Operation::Destroy, false).await.error(PROVIDER_FAILED), "in use");
    assert_eq!(views(&app), [("a", 1.0)]);
}

#[tokio::test]
async fn a_byte_string_is_stored_whole_and_kept_from_an_sdk_that_cannot_take_it() {
    let mut app = modern();
    module(&app, "{'raw': True}");
    assert_says(app.up().await.error(INVALID_VALUE), "`bytes` holds a string that is not UTF-8");
    assert_eq!(app.resource("m").outputs["bytes"], Value::Bytes(vec![0xff, 0]));
}

#[tokio::test]
async fn an_extension_is_served_by_its_base_provider_also_from_the_state() {
    let mut app = modern();
    app.program(
        "
        from pulumi.runtime.settings import register_package
        package = lambda: register_package('new', '1.0.0', '', 'more', '2.0.0', 'cmVjaXBl', extension=True)
        for name in 'ab': pulumi.CustomResource('more:index:Thing', name, {'name': name}, package_ref=package())",
    );
    app.up().await.ok();
    let (provider, thing) = (app.resource("default_1_0_0"), app.resource("a"));
    assert_eq!(
        (provider.urn.type_token(), &thing.provider),
        ("pulumi:providers:new", &provider.as_provider_ref())
    );
    assert_eq!(provider.extensions[thing.extension_ref.as_ref().unwrap()].value, b"recipe");
    app.run(Operation::Destroy, false).await.ok();
    assert!(app.read("calls").starts_with("extend recipe\nextend recipe\ndelete "), "{}", app.read("calls"));
}

#[tokio::test]
async fn a_function_waits_for_all_inside_a_remote_component() {
    let mut app = App::python(
        "
        box = pulumi.ComponentResource('kit:index:Box', 'box', {}, remote=True)
        echo = pulumi.runtime.invoke_output('probe:index:echo', {}, pulumi.InvokeOutputOptions(depends_on=[box]))
        echo.apply(lambda _: print('called') or thing('late'))",
    );
    app.source_plugin("kit", "yaml");
    let kit = |name: &str| format!("components: {{Box: {{resources: {{{name}: {{type: probe:Thing}}}}}}}}");
    app.write("kit/box.yaml", &kit("first"));
    assert!(app.preview().await.ok().printed().is_empty());
    assert_eq!(app.up().await.ok().printed(), ["called"]);

    // What the call would have led to is not taken for unwanted.
    app.write("kit/box.yaml", &kit("second"));
    app.options.excludes = vec!["**::box-second".to_owned()];
    assert!(app.up().await.ok().printed().is_empty() && app.find("late").is_some());
}
