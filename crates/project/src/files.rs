//! Reading and replacing small files.

use std::io::{self, Write};
use std::path::Path;

use plumb_base::file;
use plumb_core::Diagnostic;

use crate::codes;

/// Who may read a file that is made anew. One that exists keeps its permissions.
#[derive(Clone, Copy)]
pub enum Readers {
    Anyone,
    Owner,
}

/// The file's text, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Diagnostic> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure("read", path, &error)),
    }
}

/// Replaces the file in one step, so that a crash or a full disk leaves the old contents.
pub fn write(path: &Path, contents: &[u8], readers: Readers) -> Result<(), Diagnostic> {
    replace(path, contents, readers).map_err(|error| failure("write", path, &error))
}

/// Waits for its turn among the commands that change files in that folder, if the file system has locks.
pub fn lock_folder_of(path: &Path) -> Option<std::fs::File> {
    file::lock_folder(path.parent()?).ok()
}

/// Deletes the file, if there is one.
pub fn remove(path: &Path) -> Result<(), Diagnostic> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure("delete", path, &error)),
        _ => Ok(()),
    }
}

fn replace(path: &Path, contents: &[u8], readers: Readers) -> io::Result<()> {
    let existing = std::fs::metadata(path).ok();
    // A rename would put a file in the place of a pipe or a device, such as /dev/stdout.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return std::fs::write(path, contents);
    }
    // A symbolic link stays one: its target is what changes.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs_err::create_dir_all(folder)?;
    let mode = match readers {
        Readers::Anyone => file::ORDINARY,
        Readers::Owner => file::PRIVATE,
    };
    let mut draft = file::temporary(mode).tempfile_in(folder)?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file_mut().write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    file::sync_folder(folder)
}

/// The error for a file that could not be used.
pub fn failure(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    let remedy = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space, and try again",
        io::ErrorKind::InvalidData => "save the file as UTF-8",
        _ => "check the path and its permissions",
    };
    Diagnostic::error(codes::FILE_ACCESS, format!("cannot {verb} {}: {error}", path.display())).remedy(remedy)
}
