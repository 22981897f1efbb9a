//! Child processes that never outlive Plumb, and that a terminal's Ctrl-C does not reach.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::io;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// Leads the child's process group, and kills the group when its standard input closes. Plumb holds the other
/// end, which the kernel closes however Plumb ends. Unlike Linux's parent-death signal, this reaches
/// grandchildren, does not depend on the spawning thread, and works on every Unix.
const WARDEN: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// How long to wait for the pipes of an ended group. Only a process that left the group can keep them open.
pub const DRAIN_TIME: Duration = Duration::from_secs(2);

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 16 << 20;

/// A process group. All that is in it is killed when this is dropped, or when Plumb dies.
pub struct Group {
    /// While it is not reaped, the group's id cannot pass to a stranger.
    warden: Child,
    id: Pid,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        #[expect(clippy::disallowed_methods, reason = "it takes nothing from any environment")]
        let warden = Command::new("/bin/sh")
            .args(["-c", WARDEN])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
        let id = (warden.id())
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| io::Error::other("/bin/sh has no process id"))?;
        Ok(Self { warden, id })
    }

    /// Starts `command` in this group. Give it a piped or null standard input: it may not read the terminal.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id.as_raw_pid()).kill_on_drop(true).spawn()
    }

    fn signal(&self, signal: Signal) {
        if self.warden.id().is_some() {
            // It fails only if the group is gone already.
            kill_process_group(self.id, signal).ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A child in a [`Group`] of its own.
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
        self.group.signal(Signal::INT);
    }

    /// Kills the child and all that it started, and waits until the child is gone.
    pub async fn kill(&mut self) -> io::Result<ExitStatus> {
        self.group.signal(Signal::KILL);
        // The child may have left the group.
        self.child.start_kill().ok();
        self.group.warden.wait().await?;
        self.child.wait().await
    }

    /// Interrupts the child, gives it `grace` to end, and then kills whatever is left.
    pub async fn stop(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.end_with(Signal::INT, grace).await
    }

    /// [`Self::stop`] with SIGTERM, which most programs obey at once and without printing a trace.
    pub async fn terminate(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.end_with(Signal::TERM, grace).await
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
