//! Proof that a process has ended.

use std::fs;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

/// Names the set of processes among which our pids mean something: one boot of one kernel, and one pid
/// namespace of it. `None` where that cannot be told.
pub fn pid_space() -> Option<String> {
    if cfg!(target_os = "macos") {
        #[expect(clippy::disallowed_methods, reason = "it takes nothing from any environment")]
        let mut sysctl = std::process::Command::new("/usr/sbin/sysctl");
        let output = sysctl.env_clear().args(["-n", "kern.bootsessionuuid"]).output();
        return String::from_utf8(output.ok()?.stdout)
            .ok()
            .map(|id| id.trim().to_owned())
            .filter(|id| !id.is_empty());
    }
    // A /proc that was mounted for another namespace describes other processes.
    if fs::read_link("/proc/self").ok()?.to_str()? != std::process::id().to_string() {
        return None;
    }
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{}/{}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

/// Whether a process that was in `theirs` at the Unix time `seen` belongs to a boot that ended before ours began.
/// That holds only if it ran on this machine.
pub fn is_of_earlier_boot(theirs: &str, ours: &str, seen: i64) -> bool {
    let booted = || {
        let facts = fs::read_to_string("/proc/stat").ok()?;
        facts.lines().find_map(|line| line.strip_prefix("btime ")?.parse::<i64>().ok())
    };
    let boots = theirs.split_once('/').zip(ours.split_once('/'));
    boots.is_some_and(|((theirs, _), (ours, _))| theirs != ours) && booted().is_some_and(|at| seen < at)
}

/// Whether no running process has this pid. If one has, it is taken for the holder, though it may be a later one.
pub fn has_ended(pid: i64) -> bool {
    let Some(process) = i32::try_from(pid).ok().filter(|&pid| pid > 0).and_then(Pid::from_raw) else {
        return false;
    };
    test_kill_process(process) == Err(Errno::SRCH) || is_zombie(pid)
}

fn is_zombie(pid: i64) -> bool {
    // The state follows the command's name, which is in brackets and may itself hold any character.
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['Z', 'X']))
}
