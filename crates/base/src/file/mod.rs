//! What each system does in its own way with files: permissions, syncs, locks, links and identity.
//!
//! A mode is Unix's. Windows has none: there a file takes the access rules of its folder, and a user's profile and
//! temporary folder are private.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::Path;

pub use system::{
    canonicalize, is_on_own_disk, last_change, lock_folder, make_executable, make_folder, mode, stamp,
    symlink, sync_folder, temporary,
};

/// The mode of a file that only its owner can read.
pub const PRIVATE: u32 = 0o600;
/// The mode of a folder that only its owner can enter.
pub const PRIVATE_FOLDER: u32 = 0o700;
/// The mode of a file that leaves it to the user's umask who can read it.
pub const ORDINARY: u32 = 0o666;

/// Whether something other than a regular file or `/dev/null` is there, such as a pipe, which gives its bytes only once.
pub fn is_irregular(path: &Path) -> bool {
    path.exists() && !path.is_file() && path != Path::new("/dev/null")
}
