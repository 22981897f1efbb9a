//! Child processes that never outlive Plumb, and all else that each system does in its own way with processes.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

pub use self::system::group::Group;
pub use self::system::{liveness, peer, signals};

/// How long to wait for the pipes of an ended group. Only a process that left the group can keep them open.
pub const DRAIN_TIME: Duration = Duration::from_secs(2);

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 16 << 20;

/// A request to a process that it end.
#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt,
    /// SIGTERM.
    Terminate,
}

/// Removes a folder if Plumb dies, however it does, before this is dropped.
pub struct Janitor(std::process::Child);

impl Janitor {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut command = system::janitor::command(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// A child in a [`Group`] of its own, which a terminal's Ctrl-C does not reach.
pub struct Process {
    /// Each of the three is present if the command asked for a pipe.
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    child: Child,
    group: Group,
}

impl Process {
    /// [`Group::spawn`] in a new group.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let group = Group::new()?;
        let mut child = group.spawn(command)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Self { stdin, stdout, stderr, child, group })
    }

    /// [`Self::spawn`] with no input, and with pipes for both outputs.
    pub fn spawn_piped(command: &mut Command) -> io::Result<Self> {
        Self::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    /// Waits for the child itself. What it started runs on. This may be cancelled, and called again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Sends SIGINT to the child and to all that it started.
    pub fn interrupt(&self) {
        self.group.signal(Signal::Interrupt);
    }

    /// Kills the child and all that it started, and waits until the child is gone.
    pub async fn kill(&mut self) -> io::Result<ExitStatus> {
        self.group.kill().await?;
        // The child may have left the group.
        self.child.start_kill().ok();
        self.child.wait().await
    }

    /// Interrupts the child, gives it `grace` to end, and then kills whatever is left.
    pub async fn stop(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.end_with(Signal::Interrupt, grace).await
    }

    /// [`Self::stop`] with SIGTERM, which most programs obey at once and without printing a trace.
    pub async fn terminate(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.end_with(Signal::Terminate, grace).await
    }

    /// Closes the child's input, collects its piped outputs until it ends, and kills what it left running.
    pub async fn output(mut self) -> io::Result<Output> {
        self.stdin = None;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let pipes = (self.stdout.take(), self.stderr.take());
        let read = async { tokio::join!(read_all(pipes.0, &mut stdout), read_all(pipes.1, &mut stderr)) };
        let end = async { self.wait().await.and(self.kill().await) };
        let status = while_reading(end, read).await?;
        Ok(Output { status, stdout, stderr })
    }

    async fn end_with(&mut self, signal: Signal, grace: Duration) -> io::Result<ExitStatus> {
        self.group.signal(signal);
        timeout(grace, self.wait()).await.ok();
        self.kill().await
    }
}

/// Awaits `end`, which ends a process, while `read` takes in its output. `read` then gets [`DRAIN_TIME`] more.
pub async fn while_reading<T>(end: impl Future<Output = T>, read: impl Future) -> T {
    tokio::pin!(end, read);
    tokio::select! {
        ended = &mut end => {
            timeout(DRAIN_TIME, read).await.ok();
            ended
        }
        _ = &mut read => end.await,
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(bytes).await.ok();
    }
}

/// Hands over each line of `pipe` as text, without its line ending, until the pipe closes.
pub async fn for_each_line(pipe: Option<impl AsyncRead + Unpin>, mut take: impl FnMut(String)) {
    let Some(mut reader) = pipe.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        take(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned());
        line.clear();
    }
}
