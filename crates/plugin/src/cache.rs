//! Files under `plumb` in Pulumi's home folder. Any of them may be deleted between runs.

use std::io::Write;
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use plumb_core::Diagnostic;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::codes;

/// The file in `section` for whatever `identity` describes.
pub fn path(environment: &Environment, section: &str, identity: impl AsRef<[u8]>) -> PathBuf {
    pulumi_home(environment).join("plumb").join(section).join(hex::encode(&Sha256::digest(identity)[..16]))
}

/// Other runs see the whole of the text, or no file.
pub fn store(file: &Path, text: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_data()?;
    draft.persist(file)?;
    Ok(())
}

/// A user with no home keeps plugins and caches in the working folder.
pub fn pulumi_home(environment: &Environment) -> PathBuf {
    environment.pulumi_home().unwrap_or_else(|| environment.absolute(".pulumi"))
}

/// A file of Plumb's own, for a tool that takes no text in its place.
pub struct Script {
    pub path: PathBuf,
    /// Holds the file if the cache cannot be written.
    _spare: Option<TempDir>,
}

impl Script {
    pub fn new(environment: &Environment, extension: &str, text: &str) -> Result<Self, Diagnostic> {
        let kept = path(environment, "scripts", text).with_extension(extension);
        if kept.exists() || store(&kept, text).is_ok() {
            return Ok(Self { path: kept, _spare: None });
        }
        let in_spare = TempDir::new().and_then(|spare| {
            let path = spare.path().join("plumb").with_extension(extension);
            store(&path, text).map(|()| Self { path, _spare: Some(spare) })
        });
        in_spare.map_err(|error| {
            Diagnostic::error(
                codes::PLUGIN_FOLDER,
                format!("cannot write a script to start the code with: {error}"),
            )
            .remedy("set PULUMI_HOME to a folder that can be written")
        })
    }
}
