//! Proof that a process has ended.

use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{PROCESS_SYNCHRONIZE, WaitForSingleObject};

/// Names the set of processes among which our pids mean something. It is a random name in a key of the registry
/// that is never written to disk, so no other machine, container or boot has it.
pub fn pid_space() -> Option<String> {
    let mut options = windows_registry::CURRENT_USER.options();
    let key = options.read().write().create().volatile().open(r"Software\PlumbSession").ok()?;
    if key.get_string("id").is_err() {
        key.set_string("id", uuid::Uuid::new_v4().to_string()).ok()?;
    }
    key.get_string("id").ok()
}

/// It cannot be told.
pub fn is_of_earlier_boot(_theirs: &str, _ours: &str, _seen: i64) -> bool {
    false
}

/// Whether no running process has this pid. If one has, it is taken for the holder, though it may be a later one.
pub fn has_ended(pid: i64) -> bool {
    let Some(pid) = u32::try_from(pid).ok().filter(|&pid| pid > 0) else { return false };
    match super::open_process(pid, PROCESS_SYNCHRONIZE) {
        // SAFETY: the handle is open.
        Ok(process) => unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_OBJECT_0 },
        Err(error) => error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32),
    }
}
