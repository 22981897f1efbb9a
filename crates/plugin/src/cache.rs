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
    folder(environment, section).join(hex::encode(&Sha256::digest(identity)[..16]))
}

pub fn folder(environment: &Environment, section: &str) -> PathBuf {
    pulumi_home(environment).join("plumb").join(section)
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
        Self::with_modules(environment, (&format!("plumb.{extension}"), text), &[])
    }

    /// Each file is a name and a text. The `modules` are put beside the script, in a folder of their own.
    pub fn with_modules(
        environment: &Environment,
        script: (&str, &str),
        modules: &[(&str, &str)],
    ) -> Result<Self, Diagnostic> {
        let write = |folder: &Path| -> std::io::Result<PathBuf> {
            for (name, text) in modules.iter().chain([&script]) {
                if !folder.join(name).exists() {
                    store(&folder.join(name), text)?;
                }
            }
            Ok(folder.join(script.0))
        };
        let identity = modules.iter().chain([&script]).flat_map(|(name, text)| [*name, *text]);
        if let Ok(path) = write(&path(environment, "scripts", identity.collect::<Vec<_>>().join("\0"))) {
            return Ok(Self { path, _spare: None });
        }
        let in_spare =
            TempDir::new().and_then(|spare| Ok(Self { path: write(spare.path())?, _spare: Some(spare) }));
        in_spare.map_err(|error| {
            Diagnostic::error(
                codes::PLUGIN_FOLDER,
                format!("cannot write a script to start the code with: {error}"),
            )
            .remedy("set PULUMI_HOME to a folder that can be written")
        })
    }
}
