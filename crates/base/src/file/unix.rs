use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

pub use std::fs::canonicalize;
pub use std::os::unix::fs::symlink;

/// Makes temporary files or folders that have this mode from their first moment.
pub fn temporary(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(Permissions::from_mode(mode));
    builder
}

/// A file's mode, where the system has such a thing.
pub fn mode(metadata: &Metadata) -> Option<u32> {
    Some(metadata.mode())
}

/// Makes a folder and its parents, unless they exist.
pub fn make_folder(folder: &Path, mode: u32) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(mode).create(folder)
}

/// Lets anyone run the file.
pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Waits for its turn among those who lock this folder, and keeps it until the result is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    folder.lock().map(|()| folder)
}

/// Differs once the file has been written to or replaced. `metadata` is that of the path.
pub fn stamp(_: &Path, metadata: &Metadata) -> io::Result<String> {
    Ok(format!("{}-{}-{}.{}", metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
}

/// When the file last changed, by a clock that an archive or a copy does not set back.
pub fn last_change(metadata: &Metadata) -> impl std::fmt::Display {
    format!("{} {}", metadata.ctime(), metadata.ctime_nsec())
}

/// Whether the file system is known to be of a kind that one machine mounts at a time.
pub fn is_on_own_disk(path: &Path) -> bool {
    /// Linux's numbers for ext4, XFS, Btrfs, ZFS, F2FS, overlayfs and tmpfs.
    const UNSHARED: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x794c_7630, 0x0102_1994];
    #[allow(clippy::unnecessary_cast, reason = "its type differs between systems")]
    let is_unshared = |disk: rustix::fs::StatFs| UNSHARED.contains(&(disk.f_type as u32));
    cfg!(target_os = "linux") && rustix::fs::statfs(path).is_ok_and(is_unshared)
}
