//! What makes a run quick changes nothing that a program or its user can see.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use plumb_core::codes::{LOG, PROVIDER_FAILED};
use serde_json::{Value as Json, json};

use crate::harness::{App, assert_says};

const NODE_SETS: [&str; 3] = ["node-old", "node", "node-new"];

/// It imports no SDK, whose types take seconds to check.
const TYPESCRIPT: &str = r#"
    import { Size, word } from "./parts";
    declare const require: any;
    const own: string = word;
    export const facts = [own, Size.Small];
    export const line = /index\.ts:(\d+)/.exec(new Error().stack!)![1];
    export const compiled = Object.keys(require.cache).some((file) => /typescript\.js$/.test(file));
    const pulumi = require("@pulumi/pulumi");
    function Thing() { return new pulumi.CustomResource("probe:index:Thing", "a", { fault: require("process").env.FAULT }); }
    function declare() { return Thing(); }
    declare();"#;

fn parts(word: &str, size: u8) -> String {
    format!("export const word = {word};\nexport const enum Size {{ Small = {size} }}")
}

fn typescript(set: &str) -> App {
    let app = App::node(set, "index.ts", TYPESCRIPT);
    app.write("tsconfig.json", r#"{"extends": "./base.json"}"#);
    app.write("base.json", r#"{"compilerOptions": {"types": [], "lib": ["es5"]}}"#);
    app.write("parts/index.ts", &parts("'a'", 1));
    app
}

async fn outputs(app: &mut App) -> Json {
    app.up().await.ok();
    app.outputs()
}

#[tokio::test]
async fn unchanged_typescript_runs_without_the_compiler() {
    for set in NODE_SETS {
        let mut app = typescript(set);
        for compiled in [true, false] {
            let wanted = json!({ "facts": ["a", 1], "line": "5", "compiled": compiled });
            assert_eq!(outputs(&mut app).await, wanted, "{set}");
        }
        // The line that each SDK names without patches. The oldest names none.
        let Some((_, line)) = [("node", 9), ("node-new", 8)].into_iter().find(|(own, _)| *own == set) else {
            continue;
        };
        app.snapshot = Default::default();
        app.set("FAULT", "refuse");
        let source = app.up().await.error(PROVIDER_FAILED).source.clone().unwrap().to_string();
        assert!(source.contains(&format!("index.ts:{line}:")), "{set}: {source}");
    }
}

#[tokio::test]
async fn typescript_is_compiled_again_after_any_change_that_could_matter() {
    let mut app = typescript("node");
    app.up().await.ok();
    // The value of a `const enum` is written into the output of the file that uses it.
    app.write("parts/index.ts", &parts("'a'", 2));
    assert_eq!(outputs(&mut app).await["facts"], json!(["a", 2]));
    // No file that the compiler read has changed, but it now finds another first.
    app.write("parts.ts", &parts("'b'", 3));
    assert_eq!(outputs(&mut app).await["facts"], json!(["b", 3]));

    let cache = app.path("../home/plumb/node");
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for file in cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let damaged = std::fs::read_to_string(&file).unwrap().replace("'b'", "'x'");
        std::fs::write(file, damaged).unwrap();
    }
    assert_eq!(outputs(&mut app).await, json!({ "facts": ["b", 3], "line": "5", "compiled": true }));

    app.write("parts.ts", &parts("7", 3));
    assert_says(app.up().await.error(LOG), "TS2322");
    app.write("parts.ts", &parts("'b'", 3));
    app.write("base.json", r#"{"compilerOptions": {"types": ["missing"], "lib": ["es5"]}}"#);
    assert_says(app.up().await.error(LOG), "TS2688");
}

#[tokio::test]
async fn the_patches_for_node_fit_each_tested_sdk_and_change_no_result() {
    let source = r#"
        const pulumi = require("@pulumi/pulumi");
        const sdk = (file) => require(`@pulumi/pulumi/${file}`);
        const loaded = (name) => Object.keys(require.cache).some((file) => file.includes(name));
        const promise = Promise.resolve();
        for (const one of [Promise.resolve(), promise]) sdk("runtime/debuggable").debuggablePromise(one, "");
        exports.spared = [
            !loaded("/normalize-package-data/"), !loaded("/typescript.js"), !loaded("/exporter-zipkin/"),
            !process.moduleLoadList.includes("NativeModule inspector"), !promise._debugStackTrace,
            !loaded("/execa/"), !loaded("/tail-file/"),
            String(new (sdk("proto/resource_pb").RegisterResourceResponse)()) === "an answer",
            !String(pulumi.Resource.stackTrace).includes("callsites"),
        ];
        class Thing extends pulumi.CustomResource { constructor(name) { super("probe:index:Thing", name, {}); } }
        const native = Math.abs.bind(null);
        exports.same = Promise.all([
            pulumi.runtime.serializeFunction(() => loaded.name + Thing.name.length, { serialize: (o) => o !== loaded && o !== Thing }).then(({ text }) => text),
            pulumi.runtime.serializeFunction(() => native()).catch(({ message }) => /index\.js\(\d+,\d+\)/.exec(message)[0]),
            pulumi.automation.PulumiCommand.get({ root: "nowhere" }).catch(({ message }) => /ENOENT/.exec(message)[0]),
            pulumi.runtime.computeCodePaths().then((paths) => [...paths.keys()]),
        ]);"#;
    for set in NODE_SETS {
        let mut app = App::node(set, "index.js", source);
        app.project.runtime.options.insert("typescript".into(), false.into());
        let patched = outputs(&mut app).await;
        assert_eq!(patched["spared"], json!([true; 9].to_vec()), "{set}");
        app.set("PLUMB_NO_SDK_PATCHES", "true");
        let plain = outputs(&mut app).await;
        assert_eq!(plain["spared"].as_array().unwrap()[..8], [false; 8], "{set}");
        assert_eq!(plain["same"], patched["same"], "{set}");
    }
}

#[tokio::test]
async fn node_sends_registrations_in_order_and_lets_the_first_leave_before_the_last_is_encoded() {
    let source = r#"
        const pulumi = require("@pulumi/pulumi");
        const { RegisterResourceRequest: { prototype } } = require("@pulumi/pulumi/proto/resource_pb");
        const [encode, names] = [prototype.serializeBinary, []];
        let inFirstTurn;
        prototype.serializeBinary = function () {
            if (names.push(this.getName()) === 1) setImmediate(() => (inFirstTurn = names.length));
            return encode.call(this);
        };
        const parts = Array.from({ length: 200 }, (_, at) => new pulumi.ComponentResource("app:index:Part", `${at}`));
        exports.facts = pulumi.all(parts.map(({ urn }) => urn)).apply(() => [inFirstTurn < 100, names.every((name, at) => name === `${at}`)]);"#;
    for set in NODE_SETS {
        let mut app = App::node(set, "index.js", source);
        // V8 would print a line for a flag that it does not have.
        assert_eq!(app.up().await.ok().printed(), [""; 0], "{set}");
        assert_eq!(app.outputs()["facts"], json!([true, true]), "{set}");
        app.set("PLUMB_NO_SDK_PATCHES", "true");
        assert_eq!(outputs(&mut app).await["facts"], json!([false, true]), "{set}");
    }
}

#[tokio::test]
async fn the_node_sdk_still_fails_a_program_that_ends_before_one_of_its_promises() {
    let source = r#"
        const { debuggablePromise: track } = require("@pulumi/pulumi/runtime/debuggable");
        exports.settled = Promise.all([track(Promise.resolve(1)), track(Promise.reject(2)).catch((error) => error)]);
        if (process.env.LEAK) track(require("node:events").once(process, "never"));"#;
    for set in NODE_SETS {
        let mut app = App::node(set, "index.js", source);
        assert_eq!(outputs(&mut app).await["settled"], json!([1, 2]), "{set}");
        app.set("LEAK", "1");
        let run = app.up().await;
        assert!(
            !run.succeeded && format!("{:?}", run.events).contains("1 promise was still active"),
            "{set}"
        );
    }
}

/// Waits until so many runtimes have been started, and gives the process id of the last.
async fn started(app: &App, count: usize) -> String {
    for _ in 0..6000 {
        if let Some(id) = app.read("started").lines().nth(count - 1) {
            return id.to_owned();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("runtime {count} was not started");
}

#[tokio::test]
async fn a_runtime_that_is_started_early_runs_the_program_as_it_is_at_its_turn() {
    let node = "const pulumi = require('@pulumi/pulumi');
console.log(process.pid, pulumi.runtime.isDryRun() ? 'preview' : 'update', new pulumi.Config().get('size'), 'WORD');";
    let python = "import os
print(os.getpid(), 'preview' if pulumi.runtime.is_dry_run() else 'update', pulumi.Config().get('size'), 'WORD')";
    for (tool, mut app) in [("node", App::node("node", "index.js", "")), ("python3", App::python(""))] {
        let write = |app: &App, word| match tool {
            "node" => app.write("index.js", &node.replace("WORD", word)),
            _ => app.program(&python.replace("WORD", word)),
        };
        let real = app.environment.find(tool).unwrap();
        let script = format!("#!/bin/sh\necho $$ >> started\nexec '{}' \"$@\"", real.display());
        app.script(&format!("../bin/{tool}"), &script);
        app.configure("app:size", "1", false);
        app.kept_host = Some(app.host());
        app.host().expect_runs(3, &app.config).await;
        for (count, word) in [(1, "preview"), (2, "update")] {
            let id = started(&app, count).await;
            write(&app, word);
            let run = if word == "preview" { app.preview().await } else { app.up().await };
            assert_eq!(run.ok().printed(), [format!("{id} {word} 1 {word}")]);
        }
        // The third was started for another config.
        started(&app, 3).await;
        app.configure("app:size", "2", false);
        let run = app.up().await.ok();
        assert_eq!(run.printed(), [format!("{} update 2 update", started(&app, 4).await)]);
        assert_eq!(app.read("started").lines().count(), 4);
    }
}
