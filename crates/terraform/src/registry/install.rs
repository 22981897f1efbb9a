//! Finds a provider's binary, and installs it first if need be.
//!
//! The shared cache is keyed by the checksum of the archive. So a project runs only what it has pinned, whatever
//! other projects have put there.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use plumb_core::Diagnostic;
use plumb_engine::Events;
use semver::Version;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};
use tokio::sync::Mutex;
use zip::ZipArchive;

use super::address::{Address, FILE_PREFIX, platform};
use super::client::{Registry, unavailable};
use super::declaration::{Declaration, Origin, parse_remote};
use super::pins::{self, Checksum, Checksums, Pins};
use crate::codes;

/// A folder in the layout of `tofu providers mirror`. With one, no registry is asked.
const MIRROR_VARIABLE: &str = "PLUMB_TERRAFORM_MIRROR";

pub struct Installer {
    /// In the project's folder.
    pub environment: Environment,
    /// Shared by all projects.
    pub cache_dir: PathBuf,
    /// Held while the lock file is read, added to and written.
    pinning: Mutex<()>,
}

impl Installer {
    pub fn new(environment: Environment) -> Self {
        let cache_dir =
            environment.absolute(environment.pulumi_home().unwrap_or_default()).join("plumb/terraform");
        Self { environment, cache_dir, pinning: Mutex::new(()) }
    }

    /// Narrows a range of versions to one: the newest that the project has pinned, or else the newest there is.
    pub async fn settle_version(&self, declaration: &mut Declaration) -> Result<(), Diagnostic> {
        let Origin::Remote { url, version } = &mut declaration.origin else { return Ok(()) };
        let (address, constraint) = parse_remote(url, version)?;
        let known = match constraint.exact() {
            Some(exact) => Some(exact.clone()),
            None => constraint.newest(Pins::load(self.environment.folder())?.versions(&address)),
        };
        let chosen = match (known, self.mirror(&address)) {
            (Some(known), _) => Some(known),
            (None, Some(mirror)) => constraint.newest(mirrored_versions(&mirror)),
            (None, None) => constraint.newest(Registry::of(&address, &self.environment)?.versions().await?),
        };
        *version = chosen
            .ok_or_else(|| unavailable(&address, format!("no release matches `{version}`")))?
            .to_string();
        Ok(())
    }

    pub async fn binary(&self, declaration: &Declaration, events: &Events) -> Result<PathBuf, Diagnostic> {
        let (url, version) = match &declaration.origin {
            Origin::Local { path } => return Ok(self.environment.absolute(path)),
            Origin::Remote { url, version } => (url, version),
        };
        let (address, constraint) = parse_remote(url, version)?;
        let version = constraint
            .exact()
            .ok_or_else(|| unavailable(&address, format!("`{version}` is not one version")))?;
        let cache = self.cache_dir.join("providers").join(address.to_string());
        let folder = Install { installer: self, address: &address, version, cache, events }.folder().await?;
        binary_in(&folder, &address).map_err(|error| unavailable(&address, error))
    }

    fn mirror(&self, address: &Address) -> Option<PathBuf> {
        Some(self.environment.path(MIRROR_VARIABLE)?.join(address.to_string()))
    }
}

/// The search for one version of one provider.
struct Install<'a> {
    installer: &'a Installer,
    address: &'a Address,
    version: &'a Version,
    /// Holds all versions of the provider.
    cache: PathBuf,
    events: &'a Events,
}

/// A checksum, and who vouches for it.
type Expected<'a> = Option<(&'a Checksum, &'static str)>;

impl Install<'_> {
    async fn folder(&self) -> Result<PathBuf, Diagnostic> {
        let pins = Pins::load(self.installer.environment.folder())?;
        let pinned = pins.get(self.address, self.version, &platform());
        if let Some(folder) = pinned.map(|pinned| self.cached(pinned)).filter(|folder| folder.is_dir()) {
            return Ok(folder);
        }
        let pinned = pinned.map(|pinned| (pinned, pins::FILE_NAME));
        match self.installer.mirror(self.address) {
            Some(mirror) => self.fetch_from_mirror(&mirror, pinned).await,
            None => self.fetch_from_registry(pinned).await,
        }
    }

    async fn fetch_from_mirror(&self, mirror: &Path, pinned: Expected<'_>) -> Result<PathBuf, Diagnostic> {
        let archive = mirror.join(format!("{}{}.zip", self.address.archive_prefix(self.version), platform()));
        let unpacked = mirror.join(self.version.to_string()).join(platform());
        if archive.is_file() {
            let checksum = self.unpack(archive, pinned).await?;
            self.pin([(platform(), checksum.clone())].into()).await?;
            Ok(self.cached(&checksum))
        } else if unpacked.is_dir() {
            // It has no archive to check, and is trusted as a binary given by its path is.
            Ok(unpacked)
        } else {
            let cause = format!("the mirror has neither {} nor {}", archive.display(), unpacked.display());
            Err(unavailable(self.address, cause)
                .remedy(format!("add it with `tofu providers mirror`, or unset {MIRROR_VARIABLE}")))
        }
    }

    async fn fetch_from_registry(&self, pinned: Expected<'_>) -> Result<PathBuf, Diagnostic> {
        let registry = Registry::of(self.address, &self.installer.environment)?;
        let release = registry.release(self.version, self.events).await?;
        let listed = release.checksums[&platform()].clone();
        self.verify(&listed, pinned)?;
        if !self.cached(&listed).is_dir() {
            let archive =
                fs_err::create_dir_all(&self.cache).and_then(|()| NamedTempFile::new_in(&self.cache));
            let mut archive = archive.map_err(|error| unavailable(self.address, error))?;
            registry.download(&release.archive, &mut archive, self.events).await?;
            self.unpack(archive.path().into(), Some((&listed, "the registry"))).await?;
        }
        self.pin(release.checksums).await?;
        Ok(self.cached(&listed))
    }

    async fn unpack(&self, archive: PathBuf, expected: Expected<'_>) -> Result<Checksum, Diagnostic> {
        let (file, checksum) = self.blocking(move || open_and_hash(&archive)).await?;
        self.verify(&checksum, expected)?;
        let (cache, folder, address) = (self.cache.clone(), self.cached(&checksum), self.address.clone());
        self.blocking(move || extract(file, &cache, &folder, &address)).await?;
        Ok(checksum)
    }

    fn verify(&self, found: &Checksum, expected: Expected<'_>) -> Result<(), Diagnostic> {
        let Some((expected, source)) = expected.filter(|(expected, _)| *expected != found) else {
            return Ok(());
        };
        let message = format!(
            "the archive of {} {} does not have the checksum in {source}",
            self.address, self.version
        );
        Err(Diagnostic::error(codes::TERRAFORM_CHECKSUM_MISMATCH, message)
            .note(format!("expected {}, found {}", expected.as_str(), found.as_str()))
            .remedy("try again; if it stays so, the archive has changed since it was published: ask its publisher"))
    }

    async fn pin(&self, checksums: Checksums) -> Result<(), Diagnostic> {
        let _pinning = self.installer.pinning.lock().await;
        let mut pins = Pins::load(self.installer.environment.folder())?;
        if let Err(error) = pins.add(self.address, self.version, checksums) {
            let message = format!("cannot pin {} in {}: {error}", self.address, pins::FILE_NAME);
            let warning = Diagnostic::warning(codes::TERRAFORM_LOCK_FILE, message);
            self.events
                .report(warning.remedy("run once where the project can be written, and commit that file"));
        }
        Ok(())
    }

    fn cached(&self, checksum: &Checksum) -> PathBuf {
        self.cache.join(format!("{}-{}", self.version, checksum.as_str()))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Diagnostic> {
        let result = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
        result.map_err(|error| unavailable(self.address, error))
    }
}

fn open_and_hash(archive: &Path) -> io::Result<(File, Checksum)> {
    let (mut reader, mut hash) = (BufReader::with_capacity(1 << 16, File::open(archive)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    Ok((reader.into_inner(), Checksum::of_digest(hash.finalize())))
}

/// `folder` appears whole or not at all, also when several runs install it at once.
fn extract(archive: File, cache: &Path, folder: &Path, address: &Address) -> io::Result<()> {
    fs_err::create_dir_all(cache)?;
    let staging = TempDir::new_in(cache)?;
    ZipArchive::new(BufReader::new(archive))?.extract(staging.path())?;
    let binary = binary_in(staging.path(), address)?;
    plumb_base::file::make_executable(&binary)?;
    File::options().append(true).open(binary)?.sync_all()?;
    fs_err::rename(staging.path(), folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
}

fn binary_in(folder: &Path, address: &Address) -> io::Result<PathBuf> {
    let prefix = format!("{FILE_PREFIX}{}", address.name);
    let files = fs_err::read_dir(folder)?.flatten().filter(|entry| entry.path().is_file());
    let binary = files
        .filter(|file| file.file_name().to_string_lossy().starts_with(&prefix))
        .map(|file| file.path())
        .min();
    binary.ok_or_else(|| io::Error::other(format!("its package has no file named {prefix}")))
}

fn mirrored_versions(mirror: &Path) -> Vec<Version> {
    let suffix = format!("_{}.zip", platform());
    let version = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_suffix(&suffix).and_then(|stem| stem.rsplit('_').next()).unwrap_or(&name).parse().ok()
    };
    std::fs::read_dir(mirror).into_iter().flatten().flatten().filter_map(version).collect()
}
