//! The copy of a journal that is kept on this machine when the store cannot take it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use plumb_core::Diagnostic;

use super::{EXTENSION, Found};
use crate::Result;
use crate::rescue::{self, failed};
use crate::self_managed::StoredStack;
use crate::store::write_durably;

pub(crate) fn folder(stack: &StoredStack) -> PathBuf {
    let place =
        format!("{}\n{}", stack.store().server(), stack.store().locate(&stack.name().checkpoint_key()));
    rescue::folder(stack.settings(), stack.name(), &place)
}

pub(crate) fn path(stack: &StoredStack, id: &str) -> PathBuf {
    folder(stack).join(format!("{id}.{EXTENSION}"))
}

pub(crate) async fn find(stack: &StoredStack) -> Result<Vec<Found>> {
    let found = rescue::files(folder(stack), EXTENSION).await?.into_iter().map(|(path, text)| {
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Found { is_rescued: true, ..Found::new(id, &path.display().to_string(), text.into()) }
    });
    Ok(found.collect())
}

pub(crate) fn remove(stack: &StoredStack, id: &str) -> Result<()> {
    let path = path(stack, id);
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound && path.exists() => Err(failed(&path, cause)),
        _ => Ok(()),
    }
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

    /// Text that could not be made leaves a gap, and so ends the mirror.
    pub fn add(&mut self, text: Result<&[u8], &Diagnostic>) {
        let text = text.map_err(|error| io::Error::other(error.message.clone()));
        if let Ok(file) = &mut self.file
            && let Err(cause) = text.and_then(|text| file.write_all(text))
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
