//! Go, with the published SDK.

use std::path::Path;
use std::process::Command;

use plumb_codegen::{Language, import};
use plumb_core::{Resource, Role, Urn, props};
use serde_json::{Value, json};

use crate::{AWKWARD, generate, large_schema, program, succeed};

/// The code for two servers, of which the second has an input that the schema lacks.
fn imported() -> String {
    let server = |name, inputs| Resource {
        inputs,
        ..Resource::new(Urn::from_parts("dev", "app", "awkward:net/server:Server", name), Role::Managed)
    };
    let mut typed = server(
        "awkwardnet",
        props! {
            "name": "a", "size": "t2.micro", "port": 80, "labels": { "a": "b" }, "rules": [{ "fromPort": 1, "otherwise": { "fromPort": 2 } }],
        },
    );
    typed.inputs.insert("password".into(), plumb_core::Value::secret("hunter2"));
    let untyped = Resource { parent: Some(typed.urn.clone()), ..server("odd", props! { "unheardOf": 1 }) };
    let schemas =
        import::Schemas { texts: [("awkward".into(), AWKWARD.into())].into(), ..Default::default() };
    import::declare(&[typed.into(), untyped.into()], &schemas, import::Language::Go)
}

#[test]
fn imported_resources_have_the_types_of_their_sdk_where_those_fit() {
    let code = imported();
    for part in [
        r#"awkwardnet "example.com/pulumi-awkward/sdk/go/awkward/net""#,
        r#"awkwardnet2, err := awkwardnet.NewServer(ctx, "awkwardnet", &awkwardnet.ServerArgs{"#,
        "Rules: awkwardnet.RuleArray{\n\t\t&awkwardnet.RuleArgs{\n\t\t\tFromPort: pulumi.Int(1),",
        r#"Password: config.RequireSecret(ctx, "awkwardnet2Password"),"#,
        r#"Size: awkwardnet.Size("t2.micro"),"#,
        "&odd, pulumi.Parent(awkwardnet2))",
    ] {
        assert!(code.contains(part), "no {part} in {code}");
    }
}

#[test]
#[ignore = "needs Go on the PATH, and minutes to compile Pulumi's SDK"]
fn a_program_uses_an_awkward_package() {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("codegen-go");
    let mut manifest = "module app\ngo 1.24\n".to_owned();
    for (name, schema) in [("awkward", AWKWARD), ("large", &large_schema())] {
        generate(schema, Language::Go).files.regenerate(&project.join(name)).unwrap();
        // With these required, Go takes the version of Pulumi's SDK that they name, and not the newest.
        manifest += &format!("require {0} v0.0.0\nreplace {0} => ./{name}\n", Language::Go.dependency(name));
    }
    std::fs::write(project.join("go.mod"), manifest).unwrap();
    std::fs::copy(program("go/behaviour.go"), project.join("main.go")).unwrap();
    let code = imported();
    let (imports, body) = code.split_once("\n\n").unwrap();
    let sdk = "import \"github.com/pulumi/pulumi/sdk/v3/go/pulumi";
    let source = format!(
        "package main\n{sdk}\"\n{sdk}/config\"\n{imports}\nfunc _(ctx *pulumi.Context) error {{\n{body}return nil\n}}"
    );
    std::fs::write(project.join("imported.go"), source).unwrap();
    let go = |arguments: &[&str]| {
        succeed(Command::new("go").args(arguments).current_dir(&project).env("AWKWARD_ZONE", "south"))
    };
    go(&["mod", "tidy"]);
    let lines: Vec<Value> =
        go(&["run", "."]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let inputs = json!({
        "name": "bsd", "size": "t2.micro", "port": 443, "rules": [{ "fromPort": 80 }], "zone": "south", "kind": "Server",
        "health": { "urlPath": "/", "retries": 3 }, "password": { "Element": { "V": "hunter2" } },
    });
    let expected = [
        json!("awkward:net/server:Server: Rules: the required field FromPort is not set"),
        json!(["linux", 22, 3]),
        json!(["awkward:net/server:Server", "1.2.3-beta.1", inputs]),
        json!([80, null, 3, "/"]),
        json!(true),
    ];
    assert_eq!(lines, expected);
}
