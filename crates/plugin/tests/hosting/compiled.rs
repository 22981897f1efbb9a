//! Go and Rust programs.

use plumb_core::codes::{LOG, PROVIDER_FAILED};
use plumb_engine::Operation;
use plumb_plugin::codes;
use serde_json::json;

use crate::harness::{App, assert_says, recorder};

#[tokio::test]
async fn a_prebuilt_binary_is_told_of_the_run() {
    let mut app = App::new(json!({ "name": "go", "options": { "binary": "built" } }), "python");
    assert_says(app.preview().await.error(codes::PROGRAM_MISSING), "`built`");
    app.script("built", "#!/bin/sh\necho $PULUMI_PROJECT $PULUMI_STACK $PULUMI_DRY_RUN $PULUMI_CONFIG");
    app.configure("app:size", "3", false);
    assert_eq!(app.preview().await.printed(), [r#"app dev true {"app:size":"3"}"#]);
}

#[tokio::test]
async fn an_option_that_the_runtime_lacks_is_named() {
    let mut app =
        App::new(json!({ "name": "go", "options": { "binary": "true", "buildtarget": "x" } }), "python");
    assert_says(app.preview().await.diagnostics(plumb_core::Severity::Warning)[0], "no option `buildtarget`");
}

#[tokio::test]
async fn a_rust_program_is_built_and_its_errors_are_the_compilers() {
    let mut app = App::new(json!("rust"), "python");
    app.set("CARGO_TARGET_DIR", app.path("target"));
    app.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'");
    app.write("src/main.rs", "fn main() { missing() }");
    assert_says(app.up().await.error(codes::BUILD_FAILED), "cannot find function `missing`");
    app.write("src/main.rs", r#"fn main() { println!("{}", std::env::var("PULUMI_STACK").unwrap()) }"#);
    assert_eq!(app.up().await.printed(), ["dev"]);
}

fn go_program(app: &App, body: &str) {
    let source = format!(
        r#"package main
        import ("fmt"; "os"; "time"; "github.com/pulumi/pulumi/sdk/v3/go/pulumi")
        type Thing struct {{ pulumi.CustomResourceState; Value pulumi.StringOutput `pulumi:"value"` }}
        func exit(string) int {{ time.Sleep(time.Second); os.Exit(0); return 0 }}
        func main() {{ pulumi.Run(func(ctx *pulumi.Context) error {{
            thing := func(name string, inputs pulumi.Map) *Thing {{
                var made Thing
                if err := ctx.RegisterResource("probe:index:Thing", name, inputs, &made); err != nil {{ panic(fmt.Sprint(err)) }}
                return &made
            }}
            {body}
            return nil
        }}) }}"#
    );
    app.write("main.go", &source);
}

#[tokio::test]
#[ignore = "needs Go on the PATH, and minutes to compile its SDK"]
async fn a_go_program_goes_through_its_life() {
    let mut app = App::new(json!("go"), "python");
    app.write("go.mod", "module app\ngo 1.25\nrequire github.com/pulumi/pulumi/sdk/v3 v3.248.0");
    go_program(&app, r#"ctx.Export("value", thing("a", pulumi.Map{"value": pulumi.String("one")}).Value)"#);
    app.host().install_dependencies(&recorder().0).await.unwrap();
    for operation in [Operation::Update, Operation::Update, Operation::Refresh] {
        app.run(operation, false).await.ok();
    }
    assert_eq!(
        (app.outputs(), app.read("calls")),
        (json!({ "value": "one" }), "schema\ncreate a\n".to_owned())
    );

    go_program(&app, r#"ctx.Export("value", thing("a", pulumi.Map{"value": pulumi.String("two")}).Value)"#);
    app.up().await.ok();
    assert_eq!(app.outputs()["value"], "two");

    go_program(&app, r#"thing("other", nil).Value.ApplyT(exit)"#);
    assert_says(app.up().await.error(codes::PROGRAM_FAILED), "before it had run to its end");
    assert!(app.find("a").is_some());

    app.configure("app:bundle", &"x".repeat(10_000_000), false);
    go_program(
        &app,
        r#"size, _ := ctx.GetConfig("app:bundle"); ctx.Export("size", pulumi.Int(len(size))); thing("a", nil)"#,
    );
    app.up().await.ok();
    assert_eq!(app.outputs()["size"], 10_000_000);
    app.config.clear();

    go_program(&app, r#"ctx.Export("id", thing("b", pulumi.Map{"fault": pulumi.String("refuse")}).ID())"#);
    app.options.continue_on_error = true;
    let run = app.up().await;
    assert!(
        run.error(PROVIDER_FAILED).source.as_ref().unwrap().file.ends_with("app/main.go")
            && run.printed().is_empty()
    );

    for verb in ["%s", "%v"] {
        go_program(
            &app,
            &format!(
                r#"thing("c", pulumi.Map{{"value": pulumi.String(fmt.Sprintf("x{verb}", thing("a", nil).ID()))}})"#
            ),
        );
        app.preview().await.error(plumb_core::codes::STRINGIFIED_OUTPUT);
    }

    go_program(&app, r#"if thing != nil { return fmt.Errorf("no good") }"#);
    assert_says(app.up().await.error(LOG), "no good");
    go_program(&app, "missing()");
    assert_says(app.up().await.error(codes::BUILD_FAILED), "undefined: missing");
    app.run(Operation::Destroy, false).await.ok();
    assert!(app.snapshot.resources.is_empty());
}
