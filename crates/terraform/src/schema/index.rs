//! Keeps a provider's schemas on disk, so that only the first run with a binary has to ask for them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::wire::{self, Protocol};

const FORMAT: &str = "plumb-terraform-index 1";

/// The index of one binary. It is only a cache: one that is stale or unreadable is built again.
pub struct IndexFile {
    path: PathBuf,
    stamp: String,
}

impl IndexFile {
    pub fn of(binary: &Path, folder: &Path) -> io::Result<Self> {
        let binary = fs_err::canonicalize(binary)?;
        let file = fs_err::metadata(&binary)?;
        // Packages fix the modification time, so a new version is told by its inode and size as well.
        let stamp = format!("{FORMAT} {}", plumb_base::file::stamp(&binary, &file)?);
        Ok(Self {
            path: folder.join(hex::encode(Sha256::digest(binary.as_os_str().as_encoded_bytes()))),
            stamp,
        })
    }

    pub fn load(&self) -> Option<(Protocol, wire::Schemas)> {
        let index = wire::Index::decode(Bytes::from(fs_err::read(&self.path).ok()?)).ok()?;
        (index.stamp == self.stamp).then_some((Protocol::from_number(index.protocol)?, index.schemas?))
    }

    pub fn save(&self, protocol: Protocol, schemas: &wire::Schemas) -> io::Result<()> {
        let index = wire::Index {
            stamp: self.stamp.clone(),
            protocol: protocol as u32,
            schemas: Some(schemas.clone()),
        };
        let folder = self.path.parent().unwrap_or(&self.path);
        fs_err::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&index.encode_to_vec())?;
        file.persist(&self.path)?;
        Ok(())
    }
}
