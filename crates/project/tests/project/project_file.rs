use std::path::Path;

use plumb_core::Diagnostic;
use plumb_project::{Config, Project, StackFile};
use serde_json::json;

fn parse(text: &str) -> Result<Project, Diagnostic> {
    Project::parse(Path::new("/app/Pulumi.yaml"), text)
}

fn stack_config(text: &str) -> Config {
    StackFile::parse(Path::new("/app/Pulumi.dev.yaml"), &format!("config: {text}"), "app").unwrap().config
}

#[test]
fn reads_the_fields_that_plumb_acts_on_and_passes_over_the_rest() {
    let project = parse(
        "name: app
runtime: {name: python, options: {virtualenv: venv}}
main: src/
author: somebody
stackConfigDir: stacks
backend: {url: 's3://bucket'}
options: {refresh: always}
packages:
  short: random@4.1.0
  long: {source: terraform-provider, parameters: [hashicorp/tls, 4.0.6]}
resources: {}
",
    )
    .unwrap();
    assert_eq!(project.runtime.as_ref().unwrap().options["virtualenv"], "venv");
    assert_eq!(project.stack_file("dev"), Path::new("/app/stacks/Pulumi.dev.yaml"));
    assert_eq!((project.backend_url.as_deref(), project.always_refresh), (Some("s3://bucket"), true));
    assert_eq!(project.packages["short"].version.as_deref(), Some("4.1.0"));
    assert_eq!(project.packages["long"].parameters, ["hashicorp/tls", "4.0.6"]);
}

#[test]
fn each_fault_is_told_with_its_line() {
    let deep = format!("name: app\nx: {}{}", "[".repeat(5000), "]".repeat(5000));
    for (text, line, cause) in [
        ("runtime: python\n", 1, "has no `name`"),
        ("runtime: python\nname: ../up\n", 2, "cannot be a project's name"),
        ("name: app\nname: again\n", 2, "appears twice"),
        ("name: app\nruntime:\n\tname: python\n", 3, "not valid YAML"),
        ("name: app\n\nruntime: [python, 1, 2]\n", 3, "`runtime` is not valid"),
        ("name: app\nbackend: s3://bucket\n", 2, "`backend` is not valid"),
        ("name: app\nconfig:\n  a: 1\n  b: {type: array}\n", 4, "no valid type"),
        ("name: app\nconfig:\n  a: {type: integer, default: x}\n", 3, "not of type integer"),
        ("name: app\nconfig:\n  aws:region: {default: x}\n", 3, "takes a value only"),
        ("- name\n", 1, "not a mapping"),
        ("name: app\nbackend: {URL: s3://bucket}\n", 2, "`backend.URL` has no meaning"),
        ("name: app\noptions:\n  refresh: allways\n", 3, "expected `always`"),
        ("name: app\nruntime: {name: go, option: {}}\n", 2, "unknown field `option`"),
        ("name: app\npackages:\n  a: {source: a, checksum: x}\n", 3, "unknown field `checksum`"),
        ("name: app\npackages:\n  a: {source: a, checksums: {linux-amd64: ab}}\n", 3, "no SHA-256"),
        ("name: app\nrequiredPulumiVersion: 3.10\n", 2, "expected a string"),
        (&deep, 2, "YAML"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.message.contains(cause) && error.remedy.is_some(), "{text:.60}: {error}");
        assert_eq!(error.source.as_ref().unwrap().line, line, "{text:.60}");
    }
}

const DECLARING: &str = "name: app
config:
  size: {type: integer, default: 2}
  token: {type: string, secret: true}
  aws:region: eu-west-1
";

#[test]
fn a_stack_overrides_the_projects_values() {
    let merged = parse(DECLARING).unwrap().with_defaults(&stack_config("{size: 5}")).unwrap();
    assert_eq!(merged, stack_config("{size: 5, aws:region: eu-west-1}"));
}

#[test]
fn a_stack_must_meet_the_declarations() {
    let project = parse(DECLARING).unwrap();
    let check = |text: &str| {
        let stored = project.with_defaults(&stack_config(text)).unwrap();
        let revealed = stored.map_secrets(|ciphertext| Ok(json!(ciphertext))).unwrap();
        project.check_config("dev", &stored, &revealed).map_err(|error| error.message.clone())
    };
    assert_eq!(check("{token: {secure: x}, size: '3'}"), Ok(()));
    assert_eq!(check("{}").unwrap_err(), "stack 'dev' is missing configuration 'token'");
    assert!(check("{token: plain}").unwrap_err().contains("must be encrypted"));
    assert!(check("{token: {secure: x}, size: big}").unwrap_err().contains("of type 'integer'"));
}

#[test]
fn the_project_is_found_from_a_folder_below_and_can_be_edited() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Pulumi.yml");
    std::fs::write(&path, "name: app # mine\n").unwrap();
    let project = Project::find(&folder.path().join("src/deep")).unwrap().unwrap();
    assert_eq!(project.stack_file("dev"), folder.path().join("Pulumi.dev.yml"));
    project.save_field(&["packages", "tls"], json!({"source": "tls"})).unwrap();
    let saved = std::fs::read_to_string(path).unwrap();
    assert_eq!(saved, "name: app # mine\npackages:\n  tls:\n    source: tls\n");
}

#[test]
fn a_yaml_program_keeps_its_expressions_and_may_repeat_an_anchor() {
    let resources: String = (0..500).map(|index| format!("  r{index}: *same\n")).collect();
    let config = "{a: {type: string, default: '${pulumi.stack}'}, b: {type: List<String>, default: [x]}}";
    let text =
        format!("name: app\nruntime: yaml\nconfig: {config}\nresources:\n  r: &same {{}}\n{resources}");
    assert_eq!(parse(&text).unwrap().with_defaults(&Config::default()).unwrap(), stack_config("{b: [x]}"));
}

#[test]
fn a_no_break_space_is_named_as_the_cause() {
    let text = "name: app\nruntime:\u{a0}yaml\nmain: here\n";
    let error = plumb_project::Project::parse("/app/Pulumi.yaml".as_ref(), text).unwrap_err();
    assert!(error.remedy.as_ref().unwrap().contains("U+00A0"), "{error:?}");
}
