//! The copy of a journal that is kept on this machine when the store cannot take it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use plumb_core::Diagnostic;
use sha2::{Digest, Sha256};

use super::{EXTENSION, Found};
use crate::store::write_durably;
use crate::{Result, Stack, blocking, codes};

/// The folder of one stack's rescued journals, named so that stacks of different backends stay apart.
pub(crate) fn folder(stack: &Stack) -> PathBuf {
    let place =
        format!("{}\n{}", stack.store().server(), stack.store().locate(&stack.name().checkpoint_key()));
    let digest = hex::encode(Sha256::digest(place));
    stack.settings().rescue_folder.join(format!("{}-{}", stack.name().stack(), &digest[..16]))
}

pub(crate) fn path(stack: &Stack, id: &str) -> PathBuf {
    folder(stack).join(format!("{id}{EXTENSION}"))
}

pub(crate) async fn find(stack: &Stack) -> Result<Vec<Found>> {
    let folder = folder(stack);
    blocking(move || {
        let mut found = Vec::new();
        // Where the folder cannot be listed, nothing can have been kept in it.
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if let Some(id) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(EXTENSION)) {
                let text = fs::read(&path).map_err(|cause| failed(&path, cause))?;
                let journal = Found::new(id.to_owned(), &path.display().to_string(), text.into());
                found.push(Found { is_rescued: true, ..journal });
            }
        }
        Ok(found)
    })
    .await
}

pub(crate) fn remove(stack: &Stack, id: &str) -> Result<()> {
    let path = path(stack, id);
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound && path.exists() => Err(failed(&path, cause)),
        _ => Ok(()),
    }
}

pub(crate) fn failed(path: &Path, cause: io::Error) -> Diagnostic {
    Diagnostic::error(codes::STORE_FAILED, format!("cannot use {}: {cause}", path.display()))
        .remedy("check that folder's permissions and free space, and run the command again")
}

/// All that a run has journaled, in a nameless file that costs no sync and vanishes with the process.
pub(super) struct Mirror {
    file: io::Result<File>,
    path: PathBuf,
    is_kept: bool,
}

impl Mirror {
    pub fn new(path: PathBuf) -> Self {
        Self { file: tempfile::tempfile(), path, is_kept: false }
    }

    pub fn add(&mut self, text: &[u8]) {
        if let Ok(file) = &mut self.file
            && let Err(cause) = file.write_all(text)
        {
            self.file = Err(cause);
        }
    }

    /// Makes all that was added durable, under a name that the next run looks for.
    pub fn keep(&mut self) -> Result<&Path, String> {
        let file = self.file.as_mut().map_err(|cause| cause.to_string())?;
        let kept = if self.is_kept && self.path.exists() {
            file.sync_data()
        } else {
            let named = file.rewind().and_then(|()| write_durably(&self.path, file));
            named.map(|named| *file = named).and(file.seek(io::SeekFrom::End(0)).map(drop))
        };
        self.is_kept = kept.is_ok();
        kept.map(|()| self.path.as_path()).map_err(|cause| format!("{}: {cause}", self.path.display()))
    }
}
