//! A store in a folder. Every write is synced, and so is the folder that it changes.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use plumb_base::Environment;
use plumb_base::file::{self, sync_folder};
use plumb_cloud::Attempt;
use tempfile::NamedTempFile;

use super::{Condition, Listed, Object, Store, Version, failure};
use crate::location::Location;
use crate::{Result, blocking};

/// Holds files until they are whole. Pulumi would take a half-written one in its lock folder for a lock.
const STAGING: &str = ".pulumi/staging";
/// Conditional writes hold a kernel lock on this file, between their check and their rename.
const GUARD: &str = "guard";
const GUARD_TIMEOUT: Duration = Duration::from_secs(30);
/// A staged file of this age was left by a process that was killed.
const STALE: Duration = Duration::from_secs(24 * 60 * 60);
/// Pulumi's storage library keeps such a file beside each object.
const SIDECAR: &str = ".attrs";

pub(crate) struct Folder {
    root: PathBuf,
    prefix: String,
    /// The permissions of the folders that are made.
    mode: u32,
}

impl Folder {
    /// As in Pulumi, the path may be relative or start with `~`.
    pub(super) fn open(mut location: Location, environment: &Environment) -> Attempt<Self> {
        // Files are always staged on the store's own disk, and a backend neither reads attributes nor signs URLs.
        location.ignore(&["no_tmp_dir", "metadata", "base_url", "secret_key_path"]);
        let (prefix, creates) = (location.prefix()?, location.take("create_dir").is_some());
        let mode = location.take("dir_file_mode").map_or(Ok(0o777), |text| match text.strip_prefix('0') {
            Some(octal) => u32::from_str_radix(octal.trim_start_matches('o'), 8),
            None => text.parse(),
        });
        let mode = mode.map_err(|_| "`dir_file_mode` is not a mode such as 0700")?;
        let root = match location.path.strip_prefix('~') {
            Some(rest) => environment.home().ok_or("HOME is not set")?.join(rest.trim_start_matches('/')),
            None => environment.absolute(&location.path),
        };
        location.finish()?;
        let made = if creates { make_folder(&root, mode) } else { Ok(()) };
        match made.and_then(|()| file::canonicalize(&root)) {
            Ok(root) if root.is_dir() => Ok(Self { root, prefix, mode }),
            Ok(_) => Err("it is not a folder".into()),
            Err(cause) => Err(format!("{cause}; the folder {} must exist", root.display())),
        }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.root.join(format!("{}{key}", self.prefix))
    }

    /// Whether the file system is of a kind that one machine mounts at a time.
    pub fn is_on_own_disk(&self) -> bool {
        file::is_on_own_disk(&self.root)
    }

    /// Writes at `offset` of an existing object, unless the key `fence` exists before or after the write.
    /// Whoever creates `fence` and then reads therefore sees every write for which this gave `true`.
    /// It also gives `false` if the key `lock` is gone.
    pub async fn append(
        &self,
        key: &str,
        offset: u64,
        bytes: Bytes,
        fence: &str,
        lock: &str,
    ) -> Result<bool> {
        let (fence, lock) = (self.path(fence), self.path(lock));
        self.run("write", key, move |path| {
            let Some(mut file) = if_found(File::options().write(true).open(path))? else { return Ok(false) };
            if fence.try_exists()? {
                return Ok(false);
            }
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(&bytes)?;
            file.sync_data()?;
            // To open a file makes NFS ask its server.
            Ok(!fence.try_exists()? && if_found(File::open(lock))?.is_some())
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        key: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.path(key);
        blocking(move || work(&path)).await.map_err(|cause| {
            let remedy = match cause.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                    "free some space on that disk, and run the command again"
                }
                _ => "check the state folder and its permissions, and run the command again",
            };
            failure(verb, &self.locate(key), cause).remedy(remedy)
        })
    }
}

#[async_trait]
impl Store for Folder {
    fn locate(&self, key: &str) -> String {
        self.path(key).display().to_string()
    }

    async fn get(&self, key: &str) -> Result<Option<Object>> {
        self.run("read", key, |path| {
            let Some(mut file) = if_found(File::open(path))? else { return Ok(None) };
            let (metadata, mut bytes) = (file.metadata()?, Vec::new());
            file.read_to_end(&mut bytes)?;
            let Some(version) = if_found(version(path, &metadata))? else { return Ok(None) };
            Ok(Some(Object { bytes: bytes.into(), version, modified: modified(&metadata) }))
        })
        .await
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        let (staging, mode) = (self.path(STAGING), self.mode);
        let expected = match condition {
            Condition::Always => None,
            Condition::Absent => Some(None),
            Condition::Unchanged(version) => Some(Some(version.clone())),
        };
        self.run("write", key, move |path| {
            make_folder(&staging, mode)?;
            let staged = stage(&staging, &mut &*bytes, file::ORDINARY)?;
            make_folder(parent(path), mode)?;
            let guard = expected.is_some().then(|| guard(&staging)).transpose()?;
            let current = if_found(fs::metadata(path))?;
            if let Some(expected) = expected
                && expected != current.as_ref().map(|own| version(path, own)).transpose()?
            {
                return Ok(None);
            }
            if let Some(current) = current {
                staged.as_file().set_permissions(current.permissions())?;
            }
            let written = version(path, &staged.persist(path)?.metadata()?)?;
            drop(guard);
            sync_folder(parent(path))?;
            Ok(Some(written))
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.run("delete", key, |path| {
            if_found(fs::remove_file(path.with_added_extension(&SIDECAR[1..])))?;
            if_found(fs::remove_file(path))?.map_or(Ok(()), |()| sync_folder(parent(path)))
        })
        .await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        self.run("list", folder, |path| {
            let mut listed = Vec::new();
            walk(path, "", &mut listed)?;
            Ok(listed)
        })
        .await
    }

    fn as_folder(&self) -> Option<&Folder> {
        Some(self)
    }
}

/// Replaces `path`, which is outside any store, with a file that only its owner can read.
pub(crate) fn write_durably(path: &Path, content: &mut impl Read) -> io::Result<File> {
    make_folder(parent(path), 0o777)?;
    let file = stage(parent(path), content, file::PRIVATE)?.persist(path)?;
    sync_folder(parent(path)).map(|()| file)
}

fn stage(folder: &Path, content: &mut impl Read, mode: u32) -> io::Result<NamedTempFile> {
    let mut staged = file::temporary(mode).tempfile_in(folder)?;
    io::copy(content, staged.as_file_mut())?;
    staged.flush()?;
    staged.as_file().sync_all().map(|()| staged)
}

fn guard(staging: &Path) -> io::Result<File> {
    sweep(staging);
    let path = staging.join(GUARD);
    // NFS locks only files that are open for writing, but the guard may belong to another user.
    let file = File::options().append(true).create(true).open(&path).or_else(|_| File::open(&path))?;
    let deadline = Instant::now() + GUARD_TIMEOUT;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other(format!("a stopped process holds {}", path.display())));
            }
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}

/// Tidiness only, so failures are passed over.
fn sweep(staging: &Path) {
    for entry in fs::read_dir(staging).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
        if entry.file_name() != GUARD && matches!(age, Ok(Ok(age)) if age > STALE) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn make_folder(folder: &Path, mode: u32) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), |parent| make_folder(parent, mode))?;
    file::make_folder(folder, mode)?;
    sync_folder(parent(folder))
}

fn walk(folder: &Path, prefix: &str, listed: &mut Vec<Listed>) -> io::Result<()> {
    for entry in if_found(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match if_found(fs::metadata(entry.path()))? {
            Some(metadata) if metadata.is_dir() => walk(&entry.path(), &format!("{name}/"), listed)?,
            Some(metadata) if !name.ends_with(SIDECAR) => {
                let Some(version) = if_found(version(&entry.path(), &metadata))? else { continue };
                let modified = modified(&metadata);
                listed.push(Listed { name, is_empty: metadata.len() == 0, version, modified });
            }
            _ => {}
        }
    }
    Ok(())
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn version(path: &Path, metadata: &Metadata) -> io::Result<Version> {
    file::stamp(path, metadata).map(Version)
}

fn modified(metadata: &Metadata) -> Timestamp {
    metadata.modified().ok().and_then(|time| time.try_into().ok()).unwrap_or_default()
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
