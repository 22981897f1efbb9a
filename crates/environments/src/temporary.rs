//! Private files that last no longer than the command that needs them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use plumb_base::{Environment, file};
use plumb_core::Diagnostic;
use plumb_process::Janitor;
use plumb_project::files;
use tempfile::{NamedTempFile, TempDir};

/// They go when this is dropped, and also when the process is killed.
#[derive(Default)]
pub struct TemporaryFiles(Option<Folder>);

struct Folder {
    folder: TempDir,
    _janitor: Janitor,
}

impl TemporaryFiles {
    pub(crate) fn add(&mut self, contents: &[u8], environment: &Environment) -> Result<PathBuf, Diagnostic> {
        let parent = environment.temporary_folder();
        let mut write = || {
            let own = self.0.take().map_or_else(|| Folder::new(&parent), Ok)?;
            let mut file = NamedTempFile::with_prefix_in("", &self.0.insert(own).folder)?;
            file.write_all(contents)?;
            Ok(file.keep()?.1)
        };
        write().map_err(|error| files::failure("write to", &parent, &error))
    }

    /// Leaves them for the user to remove, and gives their folder.
    pub fn keep(mut self) -> Option<PathBuf> {
        let own = self.0.as_mut()?;
        own.folder.disable_cleanup(true);
        Some(own.folder.path().to_owned())
    }
}

impl Folder {
    fn new(parent: &Path) -> io::Result<Self> {
        let folder = file::temporary(file::PRIVATE_FOLDER).prefix("plumb-environment-").tempdir_in(parent)?;
        Ok(Self { _janitor: Janitor::new(folder.path())?, folder })
    }
}
