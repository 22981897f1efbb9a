use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use plumb_codegen::Language;
use plumb_testkit::tools;
use serde_json::{Value, json};

use crate::{AWKWARD, generate, program, succeed};

#[test]
fn a_program_passes_strict_checks_and_runs_on_the_oldest_and_the_newest_pulumi() {
    let folder = tempfile::tempdir().unwrap();
    let (project, modules) = (folder.path(), folder.path().join("node_modules"));
    generate(AWKWARD, Language::Nodejs).files.regenerate(&project.join("awkward")).unwrap();
    fs::copy(program("nodejs/behaviour.ts"), project.join("behaviour.ts")).unwrap();
    symlink(tools("node").join("node_modules"), &modules).unwrap();
    let options = ["--strict", "--target", "es2020", "--module", "nodenext", "behaviour.ts"];
    succeed(Command::new(modules.join(".bin/tsc")).args(options).current_dir(project));

    for set in ["node-old", "node"] {
        fs::remove_file(&modules).unwrap();
        symlink(tools(set).join("node_modules"), &modules).unwrap();
        let seen: Value =
            serde_json::from_str(&succeed(Command::new("node").arg("behaviour.js").current_dir(project)))
                .unwrap();
        let first =
            json!({ "name": "a", "size": "t2.micro", "port": "http", "zone": "north", "kind": "Server" });
        assert_eq!(seen["first"], first);
        assert_eq!(seen["second"]["health"], json!({ "retries": 3 }));
        assert_eq!(seen["second"]["password"]["value"], "hunter2");
        assert_eq!(seen["result"], json!({ "class": "c", "foo-bar": "f", "choice": { "level": -1 } }));
        assert_eq!(seen["misspelt"], "Server \"wrong\" has no argument `pasword`: did you mean `password`?");
        assert_eq!(seen["missing"], "Server \"wrong\" needs the argument `name`");
        assert_eq!(seen["misspeltInCall"], "getImage has no argument `osname`: did you mean `osName`?");
        let read = ["image", "count", "isInstance", "read"].map(|key| &seen[key]);
        assert_eq!(json!(read), json!(["debian", 7, [true, false], [2, "a", "10.0.0.1", "f"]]));
    }

    let import =
        "import { net, Result } from './awkward/index.js'; console.log(net.Server.name, Result.name)";
    let printed =
        succeed(Command::new("node").args(["--input-type=module", "-e", import]).current_dir(project));
    assert_eq!(printed, "Server Result\n");
}
