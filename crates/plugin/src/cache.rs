//! Files under `plumb` in Pulumi's home folder. Any of them may be deleted between runs.

use std::io::Write;
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use sha2::{Digest, Sha256};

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
