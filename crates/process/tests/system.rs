//! What must hold on every system. The test program is its own child, so that it needs no shell.
#![allow(clippy::unwrap_used, clippy::print_stdout)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

use std::process::Stdio;
use std::time::Duration;

use plumb_process::{Janitor, Process, liveness, peer};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{ChildStdout, Command};
use tokio::time::{Instant, sleep};

const ROLE: &str = "PLUMB_TEST_ROLE";

/// The running test again, in another role.
fn myself(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(ROLE, role);
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

/// In a child, says the pid of the last of the line, and stays.
async fn play_role() {
    let Ok(role) = std::env::var(ROLE) else { return };
    let (mut plain, mut supervised, mut janitor) = (None, None, None);
    let pid = match role.as_str() {
        "leaf" => std::process::id().into(),
        "parent" => said(plain.insert(myself("leaf").spawn().unwrap()).stdout.take()).await,
        "plumb" => {
            janitor = Some(Janitor::new(std::env::var("FOLDER").unwrap().as_ref()).unwrap());
            said(supervised.insert(Process::spawn(&mut myself("parent")).unwrap()).stdout.take()).await
        }
        _ => unreachable!(),
    };
    println!("\npid {pid}");
    sleep(Duration::from_secs(120)).await;
    drop(janitor);
    panic!("nobody ended this process");
}

async fn said(pipe: Option<ChildStdout>) -> i64 {
    let mut lines = BufReader::new(pipe.unwrap()).lines();
    loop {
        if let Some(pid) = lines.next_line().await.unwrap().unwrap().strip_prefix("pid ") {
            return pid.parse().unwrap();
        }
    }
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_kill_reaches_grandchildren_and_is_no_success() {
    play_role().await;
    let mut process = Process::spawn(&mut myself("parent")).unwrap();
    let grandchild = said(process.stdout.take()).await;
    assert!(!liveness::has_ended(grandchild));
    assert!(!process.kill().await.unwrap().success());
    eventually("the grandchild has ended", || liveness::has_ended(grandchild)).await;
}

#[tokio::test]
async fn a_killed_owner_leaves_no_process_and_no_folder() {
    play_role().await;
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("a b & %PATH% $HOME");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("secret"), "hush").unwrap();
    let mut owner = myself("plumb").env("FOLDER", &folder).spawn().unwrap();
    let grandchild = said(owner.stdout.take()).await;
    assert!(folder.exists() && !liveness::has_ended(grandchild));
    owner.kill().await.unwrap();
    eventually("the grandchild has ended", || liveness::has_ended(grandchild)).await;
    eventually("the folder is gone", || !folder.exists()).await;
    assert!(scratch.path().exists());
}

#[test]
fn only_a_pid_of_our_own_space_can_be_proved_dead() {
    assert_eq!(liveness::pid_space().unwrap(), liveness::pid_space().unwrap());
    for pid in [std::process::id().into(), 0, -1, i64::MAX] {
        assert!(!liveness::has_ended(pid), "{pid}");
    }
}

#[tokio::test]
async fn this_users_connection_is_trusted_until_it_is_closed() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let served = listener.accept().await.unwrap().0;
    assert!(peer::is_trusted(&served).await);
    drop(client);
    // A child that another test has just forked may hold the socket for a moment.
    assert_eq!(served.peek(&mut [0]).await.unwrap(), 0);
    assert!(!peer::is_trusted(&served).await);
}
