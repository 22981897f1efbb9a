//! The built-in providers behind the published Python SDKs.

use rustix::process::Signal;
use serde_json::json;

use super::programs::yaml;
use crate::harness::{App, unindent, wait_until};

#[test]
fn every_type_of_the_published_sdks_works() {
    let app = App::python("python");
    let program = r#"
        import pulumi, pulumi_random as r
        from pulumi_command import local

        made = [
            r.RandomBytes("bytes", length=4).hex,
            r.RandomId("id", byte_length=4, prefix="p").b64_url,
            r.RandomInteger("integer", min=1, max=3, seed="12345").result,
            r.RandomPet("pet", keepers={"a": "b"}).id,
            r.RandomShuffle("shuffle", inputs=["a", "b", "c"], seed="-").results,
            r.RandomString("string", length=5, special=False).result,
            r.RandomUuid("uuid").result, r.RandomUuid4("uuid4").result, r.RandomUuid7("uuid7").result,
        ]
        pulumi.export("sizes", pulumi.Output.all(*made).apply(lambda all: [len(all[i]) for i in (0, 1, 4, 5, 6, 7, 8)]))
        pulumi.export("seeded", made[2])
        kept = r.RandomPassword("kept", length=7, opts=pulumi.ResourceOptions(import_="hunter2"))
        pulumi.export("kept", kept.result)
        built = local.Command("built", create="echo x > a.txt", asset_paths=["*.txt"], archive_paths=["*.txt"])
        local.Command("user", create="true", triggers=[built.archive])
        pulumi.export("assets", built.assets.apply(list))
        pulumi.export("ran", local.run(command="cat", stdin="fed").stdout)
    "#;
    app.write("__main__.py", &unindent(program));
    app.ok(&["up", "--yes"]);
    let expected = json!({ "sizes": [8, 7, 3, 5, 36, 36, 36], "seeded": 3, "kept": "hunter2", "assets": ["a.txt"], "ran": "fed" });
    assert_eq!(app.outputs(), expected);
    app.ok(&["up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes"]);
}

#[test]
fn a_remote_command_asks_for_the_plugin() {
    let app = yaml("resources: {far: {type: 'command:remote:Command'}}");
    app.fails(&["preview"]).says("the plugin is needed").says("command:remote:Command");
}

#[test]
fn the_first_interrupt_lets_a_command_finish() {
    let app = yaml(
        "
        resources:
          slow:
            type: command:local:Command
            properties: {create: 'touch started; until test -e released; do sleep 0.05; done; echo done'}
        ",
    );
    let running = app.start(&["up", "--yes", "--skip-preview"]);
    wait_until("the command runs", || app.dir().join("started").exists());
    running.signal(Signal::INT);
    app.write("released", "");
    running.wait();
    assert_eq!(app.resource("slow")["outputs"]["stdout"], "done");
}

#[test]
fn a_command_that_a_crash_cut_short_is_not_run_again_unasked() {
    let app = yaml(
        "resources: {once: {type: 'command:local:Command', properties: {create: 'echo >> runs; sleep 600'}}}",
    );
    let running = app.start(&["up", "--yes", "--skip-preview"]);
    wait_until("the command runs", || {
        std::fs::read(app.dir().join("runs")).is_ok_and(|runs| !runs.is_empty())
    });
    running.signal(Signal::KILL);
    running.wait();
    app.fails(&["up", "--yes", "--skip-preview"]).says("plumb recover once --not-created");
    assert_eq!(app.read("runs"), "\n");
}
