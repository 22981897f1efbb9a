use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::Path;

// The standard one gives paths that start with `\\?\`, which `cmd` and many tools refuse.
pub use dunce::canonicalize;

/// Lets a folder be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

/// Makes temporary files or folders.
pub fn temporary(_mode: u32) -> tempfile::Builder<'static, 'static> {
    tempfile::Builder::new()
}

/// There is none.
pub fn mode(_: &Metadata) -> Option<u32> {
    None
}

/// Makes a folder and its parents, unless they exist.
pub fn make_folder(folder: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// Its name decides that.
pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes a link of the kind that its target is.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    match link.as_ref().with_file_name(target.as_ref()).is_dir() {
        true => symlink_dir(target, link),
        false => symlink_file(target, link),
    }
}

/// Makes the names in a folder durable, as far as the file system lets a folder be flushed.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    let opened = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder);
    // Network shares refuse, and so does a folder in which the user may only make folders.
    opened.and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

/// Waits for its turn among this user's processes. A folder cannot be locked, so a file stands for it.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(canonicalize(folder)?);
    let path = std::env::temp_dir().join(format!("plumb-{name:x}.lock"));
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.lock().map(|()| file)
}

/// Differs once the file has been written to or replaced. `metadata` is that of the path.
pub fn stamp(path: &Path, metadata: &Metadata) -> io::Result<String> {
    let index = winapi_util::file::information(File::options().access_mode(0).open(path)?)?.file_index();
    Ok(format!("{index}-{}-{}", metadata.len(), metadata.last_write_time()))
}

/// When the file was made and last written.
pub fn last_change(metadata: &Metadata) -> impl std::fmt::Display {
    format!("{} {}", metadata.creation_time(), metadata.last_write_time())
}

/// It is never known to be.
pub fn is_on_own_disk(_: &Path) -> bool {
    false
}
