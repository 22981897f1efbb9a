//! A tree of processes is a process group.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal as Number, kill_process_group};
use tokio::process::{Child, Command};

use crate::Signal;

/// Leads the child's process group, and kills the group when its standard input closes. Plumb holds the other
/// end, which the kernel closes however Plumb ends. Unlike Linux's parent-death signal, this reaches
/// grandchildren, does not depend on the spawning thread, and works on every Unix.
const WARDEN: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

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

    pub(crate) fn signal(&self, signal: Signal) {
        self.send(super::signals::number(signal));
    }

    pub(crate) async fn kill(&mut self) -> io::Result<()> {
        self.send(Number::KILL);
        self.warden.wait().await.map(drop)
    }

    fn send(&self, signal: Number) {
        if self.warden.id().is_some() {
            // It fails only if the group is gone already.
            kill_process_group(self.id, signal).ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.send(Number::KILL);
    }
}
