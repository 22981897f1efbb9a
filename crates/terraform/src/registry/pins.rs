//! The project's lock file: the checksum of each provider archive that it has used.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use plumb_base::file;
use plumb_core::Diagnostic;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::address::Address;
use crate::codes;

pub const FILE_NAME: &str = "plumb-terraform.lock";
const FORMAT: u32 = 1;

/// A SHA-256 in lower-case hex, which makes it safe as the name of a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Checksum(String);

impl Checksum {
    pub fn of_digest(digest: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(digest))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Checksum {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::decode(text)
            .ok()
            .filter(|digest| digest.len() == 32)
            .map(Self::of_digest)
            .ok_or("a checksum is 64 hex digits")
    }
}

/// By platform.
pub type Checksums = BTreeMap<String, Checksum>;

#[derive(Default, Serialize, Deserialize)]
pub struct Pins {
    #[serde(skip)]
    path: PathBuf,
    format: u32,
    providers: BTreeMap<String, BTreeMap<Version, Checksums>>,
}

impl Pins {
    pub fn load(project_dir: &Path) -> Result<Self, Diagnostic> {
        let path = project_dir.join(FILE_NAME);
        let unreadable = |cause: &dyn Display| {
            Diagnostic::error(codes::TERRAFORM_LOCK_FILE, format!("cannot read {}: {cause}", path.display()))
                .remedy("restore it from version control, or delete it to pin the providers afresh")
        };
        let pins = match plumb_base::text::read(&path) {
            Ok(text) => serde_json::from_str(&text).map_err(|error| unreadable(&error))?,
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            Err(error) => return Err(unreadable(&error)),
        };
        if pins.format > FORMAT {
            return Err(unreadable(&format!("it is in format {}", pins.format))
                .remedy("use a newer release of Plumb"));
        }
        Ok(Self { path, format: FORMAT, ..pins })
    }

    pub fn versions(&self, address: &Address) -> Vec<Version> {
        self.providers
            .get(&address.to_string())
            .into_iter()
            .flat_map(|versions| versions.keys().cloned())
            .collect()
    }

    pub fn get(&self, address: &Address, version: &Version, platform: &str) -> Option<&Checksum> {
        self.providers.get(&address.to_string())?.get(version)?.get(platform)
    }

    /// Pins the platforms that have no pin yet.
    pub fn add(&mut self, address: &Address, version: &Version, mut checksums: Checksums) -> io::Result<()> {
        let pinned =
            self.providers.entry(address.to_string()).or_default().entry(version.clone()).or_default();
        checksums.retain(|platform, _| !pinned.contains_key(platform));
        if checksums.is_empty() {
            return Ok(());
        }
        pinned.append(&mut checksums);
        let folder = self.path.parent().unwrap_or(&self.path);
        let mut file = file::temporary(file::ORDINARY).tempfile_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
        file.persist(&self.path)?;
        Ok(())
    }
}
