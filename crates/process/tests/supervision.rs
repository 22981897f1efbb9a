//! A process is known to be gone when the pipe that it held closes.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

use std::process::Stdio;
use std::time::Duration;

use plumb_process::{Process, for_each_line};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStdout, Command};
use tokio::time::timeout;

const WITH_GRANDCHILD: &str = "trap '' INT; sleep 600 & echo ready; wait";
const DEADLINE: Duration = Duration::from_secs(60);

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

async fn once_ready(pipe: Option<ChildStdout>) -> BufReader<ChildStdout> {
    let mut lines = BufReader::new(pipe.unwrap()).lines();
    while !lines.next_line().await.unwrap().unwrap().ends_with("ready") {}
    lines.into_inner()
}

async fn assert_closes(mut pipe: BufReader<ChildStdout>) {
    timeout(DEADLINE, pipe.read_to_end(&mut Vec::new())).await.expect("a process lives on").unwrap();
}

#[tokio::test]
async fn dropping_ends_grandchildren() {
    let mut process = Process::spawn_piped(&mut shell(WITH_GRANDCHILD)).unwrap();
    let pipe = once_ready(process.stdout.take()).await;
    drop(process);
    assert_closes(pipe).await;
}

#[tokio::test]
async fn a_child_that_ignores_the_interrupt_is_killed() {
    let mut process = Process::spawn_piped(&mut shell(WITH_GRANDCHILD)).unwrap();
    let pipe = once_ready(process.stdout.take()).await;
    assert_eq!(process.stop(Duration::from_millis(20)).await.unwrap().code(), None);
    assert_closes(pipe).await;
}

/// Runs itself again, as the parent that is killed.
#[tokio::test]
async fn grandchildren_end_when_the_parent_is_killed() {
    if std::env::var_os("BE_THE_PARENT").is_some() {
        Process::spawn(&mut shell(WITH_GRANDCHILD)).unwrap().wait().await.unwrap();
        return;
    }
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "grandchildren_end_when_the_parent_is_killed"])
        .env("BE_THE_PARENT", "1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let pipe = once_ready(parent.stdout.take()).await;
    parent.kill().await.unwrap();
    assert_closes(pipe).await;
}

#[tokio::test]
async fn output_does_not_wait_for_what_the_child_left_running() {
    let process = Process::spawn_piped(&mut shell("sleep 600 & echo out; echo err >&2; exit 3")).unwrap();
    let output = timeout(DEADLINE, process.output()).await.unwrap().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!((output.stdout, output.stderr), (b"out\n".to_vec(), b"err\n".to_vec()));
}

#[tokio::test]
async fn lines_lose_their_endings_and_the_last_needs_none() {
    let mut lines = Vec::new();
    for_each_line(Some(&b"a\r\n\n\xffb"[..]), |line| lines.push(line)).await;
    assert_eq!(lines, ["a", "", "\u{fffd}b"]);
}
