use std::fs;
use std::path::Path;
use std::process::Command;

use plumb_codegen::Language;
use plumb_testkit::tools;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{AWKWARD, attempt, generate, large_schema, program, succeed};

fn sdk(schema: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    generate(schema, Language::Python).files.regenerate(folder.path()).unwrap();
    folder
}

fn python(set: &str, sdk: &Path) -> Command {
    let mut python = Command::new(tools(set).join("bin/python"));
    python.env("PYTHONPATH", sdk).args(["-B", "-W", "error:invalid escape"]);
    python
}

#[test]
fn a_program_uses_an_awkward_package_on_the_oldest_and_the_newest_pulumi() {
    let sdk = sdk(AWKWARD);
    for set in ["python-old", "python"] {
        let printed = succeed(python(set, sdk.path()).arg(program("python/behaviour.py")));
        let seen: Value =
            serde_json::from_str(printed.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
        let first =
            json!({ "name": "a", "size": "t2.micro", "port": "http", "zone": "north", "kind": "Server" });
        assert_eq!(seen["first"], first);
        let rules = json!([{ "fromPort": 1.0, "otherwise": { "fromPort": 2.0 } }, { "fromPort": 3.0, "anyOf": [{ "fromPort": 4.0 }] }]);
        assert_eq!(seen["second"]["rules"], rules);
        assert_eq!(seen["second"]["health"], json!({ "urlPath": "/", "retries": 3.0 }));
        assert_eq!(seen["second"]["labels"], json!({ "snake_key": "kept" }));
        assert_eq!(seen["second"]["password"]["value"], "hunter2");
        let text = json!({ "type": "t", "self": "s", "items": "i" });
        assert_eq!(seen["result"], json!({ "lambda": "l", "opts": "o", "args": "a", "text": text }));
        assert_eq!(seen["misspelt"], "Server 'wrong' has no argument `pasword`: did you mean `password`?");
        assert_eq!(seen["beside_args"], "Server 'wrong' cannot take `port` beside an id or a ServerInitArgs");
        let read = ["missing", "image", "count", "nested", "items", "later", "found"].map(|key| &seen[key]);
        assert_eq!(json!(read), json!([true, "debian", 7.0, 2, "i", "a", "10.0.0.1"]));
    }
}

#[test]
fn mypy_passes_the_package_and_finds_a_programs_mistakes() {
    let sdk = sdk(AWKWARD);
    fs::copy(program("python/behaviour.py"), sdk.path().join("behaviour.py")).unwrap();
    let mistakes =
        "import pulumi_awkward as awkward\nawkward.net.Servre\nawkward.net.RuleArgs(from_port='80')\n";
    fs::write(sdk.path().join("mistakes.py"), mistakes).unwrap();
    let mut mypy = Command::new(tools("lint").join("bin/mypy"));
    let (_, said) = attempt(mypy.args(["--strict", "--cache-dir=/dev/null", "."]).current_dir(sdk.path()));
    let places: Vec<_> = said.lines().filter_map(|line| Some(line.split_once(": error")?.0)).collect();
    assert_eq!(places, ["mistakes.py:2", "mistakes.py:3"], "{said}");
}

#[test]
fn mypy_passes_types_that_would_spell_out_to_billions_of_objects() {
    let refer = |level: usize| json!({ "$ref": format!("#/types/deep:index:Level{level}") });
    let level = |level: usize| {
        let next = if level < 16 { refer(level + 1) } else { json!({ "type": "string" }) };
        let properties = json!({ "all": next, "any": next, "none": next, "one": next });
        (format!("deep:index:Level{level}"), json!({ "type": "object", "properties": properties }))
    };
    let resources = json!({ "deep:index:Rule": { "inputProperties": { "when": refer(0) } } });
    let types = Value::Object((0..=16).map(level).collect());
    let sdk = sdk(&json!({ "name": "deep", "types": types, "resources": resources }).to_string());
    let mistake =
        "import pulumi_deep as deep\ndeep.Level0Args(all={'any': {}})\ndeep.Level15Args(all={'any': 1})\n";
    fs::write(sdk.path().join("mistake.py"), mistake).unwrap();
    let mut mypy = Command::new(tools("lint").join("bin/mypy"));
    let (_, said) = attempt(mypy.args(["--strict", "--cache-dir=/dev/null", "."]).current_dir(sdk.path()));
    assert!(said.starts_with("mistake.py:3: error") && said.contains("Found 1 error"), "{said}");
    let keys = "import pulumi_deep as d; print(*(getattr(d, f'Level{n}ArgsDict').__annotations__ and 1 for n in range(17)))";
    assert_eq!(succeed(python("python", sdk.path()).args(["-c", keys])).matches('1').count(), 17);
}

#[test]
fn only_the_files_that_a_program_uses_are_loaded() {
    let sdk = sdk(&large_schema());
    let program = "import sys, pulumi_large\npulumi_large.S3Bucket\nprint(*sorted(name for name in sys.modules if 'large.' in name))";
    let loaded = succeed(python("python", sdk.path()).args(["-c", program]));
    assert_eq!(loaded, "pulumi_large._utilities pulumi_large.s3_bucket\n");
}
