//! All programs are binaries of one crate, so that the SDKs are compiled once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use plumb_codegen::{Language, RUNTIME_CRATE, runtime_crate};

use crate::{AWKWARD, attempt, generate, large_schema, program, succeed};

const MANIFEST: &str = r#"
[package]
name = "programs"
edition = "2024"

[dependencies]
plumb-sdk = { path = "plumb-sdk" }
plumb-awkward = { path = "awkward" }
plumb-large = { path = "large", features = ["s3", "apps-v1"] }

[profile.dev]
debug = false

[workspace]
"#;

static PROJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("codegen-programs");
    runtime_crate().regenerate(&project.join(RUNTIME_CRATE)).unwrap();
    generate(AWKWARD, Language::Rust).files.regenerate(&project.join("awkward")).unwrap();
    generate(&large_schema(), Language::Rust).files.regenerate(&project.join("large")).unwrap();
    fs::create_dir_all(project.join("src/bin")).unwrap();
    fs::write(project.join("Cargo.toml"), MANIFEST).unwrap();
    fs::copy(plumb_testkit::checkout().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    project
});

fn cargo(verb: &str, name: &str, source: &str) -> Command {
    fs::write(PROJECT.join(format!("src/bin/{name}.rs")), source).unwrap();
    let mut cargo = Command::new("cargo");
    cargo.args([verb, "--quiet", "--offline", "--bin", name]).current_dir(&*PROJECT);
    cargo.env("CARGO_TARGET_DIR", PROJECT.with_file_name("rust-programs"));
    cargo
}

#[test]
fn a_program_uses_an_awkward_package_with_no_warning() {
    let source = fs::read_to_string(program("rust/behaviour.rs")).unwrap();
    assert_eq!(succeed(&mut cargo("run", "behaviour", &source)), "");
}

#[test]
fn a_feature_brings_the_modules_that_it_needs() {
    let source = "use plumb_large::{IamRuleArgs, S3BucketArgs, apps, meta};
        fn main() {
            let _ = S3BucketArgs::new().rule(IamRuleArgs::new());
            let _ = apps::v1::WidgetArgs::new().rule(meta::v1::RuleArgs::new());
        }";
    assert_eq!(succeed(&mut cargo("build", "features", source)), "");
}

/// Each of these must not compile, and the compiler must say these things.
macro_rules! mistakes {
    ($($name:ident: $code:literal => $($expected:literal),+;)+) => {$(
        #[test]
        fn $name() {
            let start = "use plumb_awkward::net::*;\nfn main() {\nlet server = Server::new(\"a\", ServerArgs::new().name(\"a\"));";
            let (compiled, said) = attempt(&mut cargo("build", stringify!($name), &format!("{start}\n{};\n}}", $code)));
            assert!(!compiled);
            $(assert!(said.contains($expected), "expected {:?} in\n{said}", $expected);)+
        }
    )+};
}

mistakes! {
    a_missing_field: r#"Server::new("b", ServerArgs::new().port(80))"# => "the required field `name` is not set", "add `.name(..)`";
    a_missing_nested_field: "ServerArgs::new().rules([RuleArgs::new().to_port(1)])" => "the required field `from_port` is not set";
    a_misspelt_field: r#"ServerArgs::new().pasword("x")"# => "no method named `pasword`", "`password` with a similar name";
    a_misplaced_field: "ServerArgs::new().from_port(1)" => "no method named `from_port` found for struct";
    a_misspelt_output: "server.health().url_pth()" => "no method named `url_pth`";
    a_value_of_the_wrong_type: r#"RuleArgs::new().from_port("80")"# => "`&str` cannot be given where `i64` is wanted";
    an_output_of_the_wrong_type: "RuleArgs::new().from_port(server.name())" => "cannot be given where `i64` is wanted";
    a_string_for_an_enum: r#"ServerArgs::new().size("t2.mikro")"# => "cannot be given where";
    an_output_in_format: r#"format!("http://{}", server.name())"# => "an `Output` cannot be formatted", "plumb::format!";
    an_output_in_debug_format: r#"format!("{:?}", server.health())"# => "an `Output` cannot be formatted";
    an_output_captured_by_name: r#"let host = server.name(); plumb::format!("{host}")"# => "pass it as an argument";
    an_output_to_string: "server.name().to_string()" => "an `Output` cannot be formatted";
    an_output_in_plain_json: r#"plumb::testing::json!({ "host": server.name() })"# => "Serialize";
    an_object_in_text: r#"plumb::format!("{}", server.health())"# => "cannot be put into text";
    a_resource_as_a_provider: "plumb::Options::new().provider(server)" => "ProviderResource";
    a_module_whose_feature_is_off: "plumb_large::batch::v1::JobArgs::new()" => "gated behind the `batch-v1` feature";
    a_group_whose_feature_is_off: "plumb_large::QueueKind1Args::new()" => "gated behind the `queue` feature";
}
