//! Python programs.

use plumb_core::Severity;
use plumb_core::codes::{INVALID_VALUE, LOG, PROVIDER_FAILED};
use plumb_engine::Operation;
use plumb_plugin::codes;
use plumb_testkit::tools;
use serde_json::json;

use crate::harness::{App, assert_says, recorder};

#[tokio::test]
async fn new_and_old_sdks_get_their_config_and_are_heard() {
    for set in ["python", "python-old"] {
        let mut app = App::new(json!("python"), set);
        app.configure("app:size", "café", false);
        app.configure("app:key", "hunter2", true);
        app.write("logging.py", "raise Exception('the standard module is hidden')");
        app.program(
            "
            print('hello')
            pulumi.log.warn('not fatal')
            made = thing('a', value=pulumi.Config().require_secret('key'))
            pulumi.export('facts', [pulumi.get_stack(), pulumi.Config().get('size'), made.id, made.value])",
        );
        let run = app.up().await.ok();
        assert_eq!(app.outputs()["facts"], json!(["dev", "café", "a", "[secret]"]));
        assert_eq!(run.printed(), ["hello"]);
        assert_eq!(run.diagnostics(Severity::Warning)[0].message, "not fatal");
    }
}

#[tokio::test]
async fn a_crash_is_told_once_from_the_users_own_frame() {
    let run = App::python("def broken(): raise ValueError('no good')\nbroken()").up().await;
    let trace = &run.error(LOG).message;
    assert!(trace.contains("__main__.py\", line 3") && trace.ends_with("ValueError: no good"), "{trace}");
    assert!(
        !trace.contains("runpy") && !trace.contains("site-packages") && run.printed().is_empty(),
        "{trace}"
    );
}

#[tokio::test]
async fn a_failed_resource_is_not_buried_by_the_crash_that_follows() {
    for (set, continue_on_error) in [("python", false), ("python-old", false), ("python", true)] {
        let mut app = App::new(json!("python"), set);
        app.options.continue_on_error = continue_on_error;
        app.program(
            "
            bad = pulumi.CustomResource('probe:index:Thing', 'bad', {'fault': 'refuse'})
            for index in range(9): pulumi.export(f'o{index}', thing(f'user{index}', value=bad.id).id)",
        );
        let run = app.up().await;
        let error = run.error(PROVIDER_FAILED);
        assert!(set == "python-old" || error.source.as_ref().unwrap().to_string().ends_with("__main__.py:2"));
        assert!(run.printed().is_empty(), "{:?}", run.printed());
    }
}

#[tokio::test]
async fn a_program_that_dies_without_a_word_deletes_nothing() {
    let mut app = App::python("thing('a')");
    app.up().await.ok();
    app.program("import os; os.kill(os.getpid(), 9)");
    assert_says(app.up().await.error(codes::PROGRAM_FAILED), "killed by signal 9");
    assert!(app.find("a").is_some());
}

#[tokio::test]
async fn an_interrupt_ends_the_program_quietly_and_deletes_nothing() {
    let mut app = App::python("thing('a')");
    app.up().await.ok();
    app.program("import signal, sys, time\nsignal.signal(2, lambda *_: sys.exit(print('stopped', file=sys.stderr)))\nprint('waiting')\ntime.sleep(600)");
    app.interrupt_at = Some("waiting");
    let run = app.up().await;
    assert!(!run.succeeded && app.find("a").is_some());
    assert_eq!(run.printed(), ["waiting"]);
}

#[tokio::test]
async fn what_is_missing_is_named_with_the_next_step() {
    let mut app = App::new(json!("python"), "rattler");
    assert_says(app.up().await.error(codes::PROGRAM_MISSING), "no __main__.py");
    app.program("");
    assert_says(app.up().await.error(codes::SDK_MISSING), "plumb install");
    app.set("PATH", "");
    assert_says(app.up().await.error(codes::RUNTIME_MISSING), "`python3` is not on the PATH");
    app.project.runtime.options.insert("toolchain".into(), "conda".into());
    assert_says(app.up().await.error(codes::INVALID_RUNTIME_OPTION), "one of pip, uv, poetry");
    app.project.main = Some("gone".into());
    assert_says(app.up().await.error(codes::PROGRAM_MISSING), "gone does not exist");
}

#[tokio::test]
async fn main_and_a_virtualenv_are_relative_to_the_project() {
    let mut app = App::new(json!({ "name": "python", "options": { "virtualenv": "env" } }), "rattler");
    app.link("env", &tools("python"));
    app.write("infra/stack.py", "import os, pulumi\npulumi.export('folder', os.path.basename(os.getcwd()))");
    app.project.main = Some("infra/stack.py".into());
    app.up().await.ok();
    assert_eq!(app.outputs()["folder"], "infra");
    let packages = app.host().required_packages(&recorder().0).await.unwrap();
    assert_eq!(packages.iter().map(|package| package.name()).collect::<Vec<_>>(), ["command", "random"]);
    assert!(packages.iter().all(|package| package.version.is_some()));
}

#[tokio::test]
async fn the_type_checker_stops_a_run() {
    let mut app = App::new(json!({ "name": "python", "options": { "typechecker": "mypy" } }), "lint");
    app.write("__main__.py", "size: int = 'large'");
    assert_says(app.up().await.error(codes::BUILD_FAILED), "__main__.py:1: error");
}

#[tokio::test]
async fn a_dynamic_provider_creates_and_deletes() {
    let mut app = App::python(
        "
        import os
        from pulumi import dynamic
        class Files(dynamic.ResourceProvider):
            def create(self, inputs):
                open(inputs['path'], 'w').write('made')
                return dynamic.CreateResult(inputs['path'], inputs)
            def delete(self, id, outputs):
                os.remove(id)
        class File(dynamic.Resource): pass
        File(Files(), 'file', {'path': 'made.txt'})",
    );
    app.up().await.ok();
    assert_eq!(app.read("made.txt"), "made");
    app.run(Operation::Destroy, false).await.ok();
    assert!(!app.path("made.txt").exists());
}

#[tokio::test]
async fn transforms_change_resources_and_invokes() {
    let mut app = App::python(
        "
        def guard(args):
            opts = Opts.merge(args.opts, Opts(protect=True, custom_timeouts=pulumi.CustomTimeouts(create='1m30s')))
            return pulumi.ResourceTransformResult({'value': [args.props['value'], 'added']}, opts)
        pulumi.runtime.register_invoke_transform(lambda args: pulumi.InvokeTransformResult({'size': 2}, args.opts))
        thing('b', Opts(transforms=[guard]), value=thing('a').id)
        pulumi.export('sent', pulumi.runtime.invoke('probe:index:echo', {'size': 1}).value['arguments'])",
    );
    app.up().await.ok();
    let changed = app.resource("b");
    assert_eq!(changed.inputs["value"].to_masked_json(), json!(["a", "added"]));
    assert_eq!((changed.protect, changed.custom_timeouts.create), (true, 90.0));
    assert_eq!(changed.dependencies, [app.resource("a").urn.clone()]);
    assert_eq!(app.outputs()["sent"], json!({ "size": 2 }));
}

#[tokio::test]
async fn hooks_run_and_delete_hooks_outlast_the_last_registration() {
    let hooks = "
        made = pulumi.ResourceHook('made', lambda args: print('made', args.id, args.new_outputs['value']))
        gone = pulumi.ResourceHook('gone', lambda args: print('gone', args.name))
        retry = pulumi.ErrorHook('retry', lambda args: print(args.failed_operation) or len(args.errors) < 2)
        ";
    let binding =
        "Opts(hooks=pulumi.ResourceHookBinding(after_create=[made], after_delete=[gone], on_error=[retry]))";
    let mut app = App::python(&format!("{hooks}thing('a', {binding}, value='v')"));
    assert_eq!(app.up().await.ok().printed(), ["made a v"]);
    app.program(hooks);
    assert_eq!(app.up().await.ok().printed(), ["gone a"]);
    app.program(&format!("{hooks}thing('b', {binding}, fault='partial')"));
    assert_eq!(app.up().await.printed().len(), 2);
}

#[tokio::test]
async fn a_value_past_the_depth_limit_fails_the_run_even_if_the_program_goes_on() {
    let mut app = App::python(
        "
        from pulumi.runtime import proto, settings
        request = proto.RegisterResourceRequest(type='app:index:Deep', name='deep')
        value = request.object.fields['value']
        for _ in range(201): value = value.list_value.values.add()
        try: settings.get_monitor().RegisterResource(request)
        except Exception: pass",
    );
    assert_says(app.up().await.error(INVALID_VALUE), "more than 200 levels");
}
