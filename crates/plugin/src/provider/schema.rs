//! Schema indexes on disk, so that a plugin is asked for its schema once.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use plumb_core::Package;
use plumb_core::schema::SchemaIndex;
use sha2::{Digest, Sha256};

/// The file for one build of one plugin, serving one package. An empty one means that there is no schema.
#[derive(Clone)]
pub struct CacheEntry(PathBuf);

impl CacheEntry {
    /// `program` is the plugin's executable or manifest.
    pub fn new(pulumi_home: &Path, package: &Package, program: &Path) -> Option<Self> {
        let program = program.canonicalize().ok()?;
        let mut identity = Sha256::new();
        identity.update(format!("{:?} {:?} {:?}", package.plugin, package.version, package.parameterization));
        for file in files_of(&program)? {
            let facts = file.metadata().ok()?;
            identity.update(format!("{file:?} {} {} {}", facts.len(), facts.ctime(), facts.ctime_nsec()));
        }
        Some(Self(pulumi_home.join("plumb/schemas").join(hex::encode(&identity.finalize()[..16]))))
    }

    /// `None` if nothing usable is stored.
    pub fn load(&self) -> Option<Option<SchemaIndex>> {
        let text = std::fs::read_to_string(&self.0).ok()?;
        if text.is_empty() { Some(None) } else { SchemaIndex::from_text(text).map(Some) }
    }

    pub fn store(&self, index: Option<&SchemaIndex>) -> std::io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(index.map_or("", SchemaIndex::as_text).as_bytes())?;
        draft.as_file().sync_data()?;
        draft.persist(&self.0)?;
        Ok(())
    }
}

/// A script often only starts the files beside it, so they count as part of it.
fn files_of(program: &Path) -> Option<Vec<PathBuf>> {
    let mut start = [0; 2];
    std::fs::File::open(program).ok()?.read_exact(&mut start).ok()?;
    let mut files = vec![program.to_owned()];
    if start == *b"#!" {
        files.extend(
            program
                .parent()?
                .read_dir()
                .ok()?
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| path.is_file()),
        );
        files[1..].sort();
    }
    Some(files)
}
