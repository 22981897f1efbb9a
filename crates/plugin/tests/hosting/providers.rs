//! Provider plugins: what they are sent, and what their failures mean.

use std::process::Stdio;

use plumb_core::Package;
use plumb_core::codes::{LOG, PROVIDER_FAILED};
use plumb_engine::Operation;
use plumb_plugin::codes;
use plumb_process::Process;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::{App, assert_says, recorder};

#[tokio::test]
async fn a_provider_that_takes_no_secrets_gets_plain_values_and_loses_no_marks() {
    let mut app = App::python(
        "
        own = pulumi.ProviderResource('probe', 'own', {'key': pulumi.Output.secret('hunter2'), 'zones': ['a']})
        thing('a', value={'open': 1, 'hidden': pulumi.Output.secret('x')})
        pulumi.export('settings', pulumi.runtime.invoke('probe:index:echo', {}, pulumi.InvokeOptions(provider=own)).value)",
    );
    app.up().await.ok();
    let outputs = &app.resource("a").outputs;
    assert!(outputs["seen"].as_str().unwrap().contains(r#""hidden": "x""#));
    assert_eq!(outputs["value"].to_masked_json(), json!({ "open": 1, "hidden": "[secret]" }));
    assert_eq!(app.outputs()["settings"]["probe:config:key"], "hunter2");
    assert_eq!(app.outputs()["settings"]["probe:config:zones"], r#"["a"]"#);
}

#[tokio::test]
async fn a_provider_sees_the_variables_that_are_mapped_for_it() {
    let mut app = App::python(
        "
        own = pulumi.ProviderResource('probe', 'own', {}, Opts(env_var_mappings={'OWN_TOKEN': 'PROBE_TOKEN', 'UNSET': 'HOME'}))
        ask = lambda options: pulumi.runtime.invoke('probe:index:echo', {}, options).value['token']
        pulumi.export('tokens', [ask(pulumi.InvokeOptions(provider=own)), ask(None)])",
    );
    app.set("PROBE_TOKEN", "shared");
    app.set("OWN_TOKEN", "own");
    app.up().await.ok();
    assert_eq!(app.outputs()["tokens"], json!(["own", "shared"]));
}

#[tokio::test]
async fn a_provider_with_unknown_settings_is_not_called_in_a_preview() {
    let mut app = App::python(
        "
        late = pulumi.ProviderResource('probe', 'late', {'endpoint': thing('a').id})
        thing('b', Opts(provider=late), value=1).value.apply(lambda value: print('known'))",
    );
    assert!(app.preview().await.ok().printed().is_empty());
    assert_eq!(app.up().await.ok().printed(), ["known"]);
}

#[tokio::test]
async fn a_refusal_leaves_nothing_and_a_lost_answer_leaves_a_pending_create() {
    for (fault, code, pending) in [
        ("refuse", PROVIDER_FAILED, 0),
        ("vague", PROVIDER_FAILED, 1),
        ("deadline", PROVIDER_FAILED, 1),
        ("die", codes::PLUGIN_DIED, 1),
    ] {
        let mut app = App::python(&format!("thing('a', fault='{fault}')"));
        let run = app.up().await;
        assert_says(
            run.error(code),
            if fault == "die" { "panic: out of cheese" } else { "the cloud says no" },
        );
        assert_eq!((app.find("a").is_some(), app.snapshot.pending.len()), (false, pending), "{fault}");
    }
}

#[tokio::test]
async fn a_partly_made_object_is_recorded_however_large_and_keeps_its_secrets() {
    let mut app =
        App::python("thing('a', fault='partial', value=pulumi.Output.secret(str(list(range(20_000)))))");
    assert_says(app.up().await.error(PROVIDER_FAILED), "not ready");
    let half = app.resource("a");
    assert_eq!((half.id_str(), &half.init_errors), ("half", &vec!["not ready".to_owned()]));
    assert!(half.outputs["value"].is_secret());
}

#[tokio::test]
async fn messages_past_the_usual_limit_of_grpc_get_through() {
    let mut app = App::python("pulumi.export('size', thing('a', value='x y' * 2_000_000).value.apply(len))");
    app.up().await.ok();
    assert_eq!(app.outputs()["size"], 6_000_000);
}

#[tokio::test]
async fn a_refresh_keeps_the_contents_of_assets() {
    let mut app = App::python("thing('a', value=pulumi.StringAsset('contents'))");
    app.up().await.ok();
    app.run(Operation::Refresh, false).await.ok();
    assert_eq!(app.resource("a").inputs["value"].to_masked_json()["text"], "contents");
}

#[tokio::test]
async fn a_failed_invoke_can_be_caught_and_is_told_once_if_not() {
    let invoke = "pulumi.runtime.invoke('probe:index:broken', {})";
    let mut app = App::python(&format!("try: {invoke}\nexcept Exception: print('caught')"));
    assert_eq!(app.up().await.ok().printed(), ["caught"]);
    app.program(invoke);
    assert_says(app.up().await.error(LOG), "too large");
}

#[tokio::test]
async fn the_schema_is_fetched_once_for_each_build_of_a_plugin() {
    let mut app = App::python("thing('a', valeu=1)");
    for _ in 0..2 {
        assert!(!app.preview().await.succeeded, "the schema was not used");
    }
    assert_eq!(app.read("calls"), "schema\n");
    app.script("../bin/pulumi-resource-probe", &(app.read("../bin/pulumi-resource-probe") + "# rebuilt"));
    app.preview().await;
    assert_eq!(app.read("calls"), "schema\nschema\n");
}

#[tokio::test]
async fn a_parameterized_package_is_served_again_from_the_state() {
    let mut app = App::python(
        "
        from pulumi.runtime import proto, settings
        made = proto.Parameterization(name='made', version='2.0.0', value=b'recipe')
        request = proto.RegisterPackageRequest(name='probe', version='1.0.0', parameterization=made)
        async def package(): return settings.get_monitor().RegisterPackage(request).ref
        pulumi.CustomResource('made:index:Thing', 'a', {}, package_ref=package())",
    );
    app.up().await.ok();
    assert_eq!(app.resource("default_2_0_0").urn.type_token(), "pulumi:providers:made");
    app.write("calls", "");
    app.run(Operation::Destroy, false).await.ok();
    assert!(
        app.read("calls").starts_with("parameterize recipe\n") && app.read("calls").ends_with("delete a\n")
    );
    let schema =
        app.host().schema_json(&Package::named("probe"), &["x".into()], &recorder().0).await.unwrap();
    assert!(schema.contains(r#""name": "made""#));
}

#[tokio::test]
async fn a_plugin_that_does_not_start_gives_one_error() {
    let mut app = App::python("for name in 'abc': pulumi.CustomResource('odd:index:Thing', name)");
    assert_says(app.up().await.error(codes::PLUGIN_MISSING), "plumb plugin install resource odd");
    for (script, cause) in
        [("echo broken >&2; exit 3", "broken"), ("echo Welcome", "`Welcome`"), ("sleep 600", "within 1 s")]
    {
        app.script("../bin/pulumi-resource-odd", &format!("#!/bin/sh\n{script}"));
        app.set("PLUMB_PLUGIN_START_TIMEOUT", if script.starts_with("sleep") { "1" } else { "60" });
        let run = app.up().await;
        assert_says(run.error(codes::PLUGIN_START_FAILED), cause);
        assert!(run.printed().is_empty());
    }
}

#[tokio::test]
async fn a_provider_that_the_user_started_is_attached_to() {
    let mut app = App::python("thing('a')");
    let mut command = tokio::process::Command::new(app.path("../bin/pulumi-resource-probe"));
    let mut plugin = Process::spawn(command.current_dir(app.path("")).stdout(Stdio::piped())).unwrap();
    let port = BufReader::new(plugin.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    app.set("PULUMI_DEBUG_PROVIDERS", format!("other:1,probe:{port}"));
    app.up().await.ok();
    assert!(app.read("calls").starts_with("attach\n") && app.read("calls").ends_with("create a\n"));
}
