//! Programs that another process runs: Pulumi's own language plugin, and the Automation API.

use std::process::Stdio;

use plumb_core::codes::{LOG, PROVIDER_FAILED};
use plumb_plugin::{EventStream, LocalPlugin, PluginKind, codes};
use plumb_process::Process;
use plumb_testkit::tools;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};

use crate::harness::{App, PRELUDE, assert_says, recorder};

#[tokio::test]
async fn pulumis_python_plugin_runs_a_program() {
    let mut app =
        App::python("print('hello'); pulumi.export('id', thing(pulumi.Config().require('name')).id)");
    let path = tools("pulumi").join("bin");
    app.project.plugins.push(LocalPlugin {
        kind: PluginKind::Language,
        name: "python".into(),
        version: None,
        path,
    });
    app.configure("app:name", "a", false);
    assert_eq!(app.up().await.ok().printed(), ["hello"]);
    assert_eq!(app.outputs()["id"], "a");
    let packages = app.host().required_packages(&recorder().0).await.unwrap();
    assert!(packages.iter().any(|package| package.plugin == "random" && package.version.is_some()));

    app.program("raise ValueError('no good')");
    assert_says(app.up().await.error(LOG), "ValueError: no good");
    app.program("thing('b', fault='refuse')");
    app.up().await.error(PROVIDER_FAILED);
    assert!(app.find("a").is_some());
}

#[tokio::test]
async fn a_runtime_without_its_plugin_is_named() {
    let run = App::new(json!("cobol"), "python").up().await;
    assert_says(run.error(codes::PLUGIN_MISSING), "plumb plugin install language cobol");
}

/// Serves what `register` adds to `server`, and returns the address.
async fn serve(register: &str) -> (Process, Lines<BufReader<ChildStdout>>, String) {
    let source = format!(
        "{PRELUDE}\nimport grpc, concurrent.futures as futures\nserver = grpc.server(futures.ThreadPoolExecutor(4))\n\
         {register}\nport = server.add_insecure_port('127.0.0.1:0'); server.start(); print(port); server.wait_for_termination()"
    );
    let mut python = Command::new(tools("python").join("bin/python"));
    let mut process = Process::spawn(python.args(["-u", "-c", &source]).stdout(Stdio::piped())).unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let address = format!("127.0.0.1:{}", lines.next_line().await.unwrap().unwrap());
    (process, lines, address)
}

#[tokio::test]
async fn an_inline_program_runs_in_the_process_that_offers_it() {
    let (mut process, _output, address) = serve(
        "from pulumi.automation._server import LanguageServer\n\
         from pulumi.runtime.proto.language_pb2_grpc import add_LanguageRuntimeServicer_to_server as add\n\
         add(LanguageServer(lambda: pulumi.export('id', thing('a').id)), server)",
    )
    .await;
    let mut app = App::new(json!("python"), "python");
    app.inline_program = Some(address);
    app.up().await.ok();
    assert_eq!(app.outputs()["id"], "a");
    process.kill().await.unwrap();
    app.up().await.error(codes::AUTOMATION_UNREACHABLE);
}

#[tokio::test]
async fn events_reach_a_listener_in_order() {
    let (_process, mut output, address) = serve(
        "from pulumi.runtime.proto import events_pb2_grpc as rpc; from google.protobuf.empty_pb2 import Empty\n\
         class Listener(rpc.EventsServicer): StreamEvents = lambda _, all, __: print(*(one.event for one in all)) or Empty()\n\
         rpc.add_EventsServicer_to_server(Listener(), server)",
    )
    .await;
    let stream = EventStream::connect(&address).await.unwrap();
    ["1", "2", "3"].into_iter().for_each(|event| stream.send(event.to_owned()));
    stream.finish().await.unwrap();
    assert_eq!(output.next_line().await.unwrap().unwrap(), "1 2 3");
}
