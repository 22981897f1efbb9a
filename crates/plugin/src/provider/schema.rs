//! Schema indexes on disk, so that a plugin is asked for its schema once.

use std::io::Read;
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use plumb_core::Package;
use plumb_core::schema::SchemaIndex;

use crate::cache;

/// The file for one build of one plugin, serving one package. An empty one means that there is no schema.
#[derive(Clone)]
pub struct CacheEntry(PathBuf);

impl CacheEntry {
    /// `program` is the plugin's executable or manifest.
    pub fn new(environment: &Environment, package: &Package, program: &Path) -> Option<Self> {
        let mut identity =
            format!("{:?} {:?} {:?}", package.plugin, package.version, package.parameterization);
        identity.extend(package.extension.as_ref().map(|extension| extension.key()));
        for file in files_of(&program.canonicalize().ok()?)? {
            let facts = file.metadata().ok()?;
            identity += &format!(" {file:?} {} {}", facts.len(), plumb_base::file::last_change(&facts));
        }
        Some(Self(cache::path(environment, "schemas", identity)))
    }

    /// `None` if nothing usable is stored.
    pub fn load(&self) -> Option<Option<SchemaIndex>> {
        let text = std::fs::read_to_string(&self.0).ok()?;
        if text.is_empty() { Some(None) } else { SchemaIndex::from_text(text).map(Some) }
    }

    pub fn store(&self, index: Option<&SchemaIndex>) -> std::io::Result<()> {
        cache::store(&self.0, index.map_or("", SchemaIndex::as_text))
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
