//! Windows. Each module has the items of its namesake for Unix.

#![allow(unsafe_code, reason = "calls of the system that have no safe wrapper")]

pub mod group;
pub mod janitor;
pub mod liveness;
pub mod peer;
pub mod signals;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_ACCESS_RIGHTS};

fn open_process(pid: u32, rights: PROCESS_ACCESS_RIGHTS) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointer, and a handle that it gives is new and ours to close.
    unsafe {
        let handle = OpenProcess(rights, 0, pid);
        if handle.is_null() {
            Err(io::Error::last_os_error())
        } else {
            Ok(OwnedHandle::from_raw_handle(handle))
        }
    }
}
