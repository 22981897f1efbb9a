//! Private files that last no longer than the command that needs them.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_project::files;
use tempfile::{NamedTempFile, TempDir};

/// Removes the folder when its input closes, which it does however Plumb ends.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$0""#;

/// They go when this is dropped, and also when the process is killed.
#[derive(Default)]
pub struct TemporaryFiles(Option<Folder>);

struct Folder {
    folder: TempDir,
    janitor: Child,
}

impl TemporaryFiles {
    pub(crate) fn add(&mut self, contents: &[u8], environment: &Environment) -> Result<PathBuf, Diagnostic> {
        let parent = environment.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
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
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix("plumb-environment-").permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(parent)?;
        let mut command = Environment::empty("/").command("/bin/sh");
        command.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { folder, janitor: command.into_std().spawn()? })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.janitor.kill().and_then(|()| self.janitor.wait()).ok();
    }
}
