//! Puts plugins into the folder and takes them out, safely beside other runs of Plumb and Pulumi.

use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Event, Events};
use semver::Version;

use super::source::{Source, platform};
use super::{InstalledPlugin, PluginFolder, PluginKind, Repository, unusable};
use crate::runtime::{PLUGIN_MANIFEST, Site};
use crate::{Project, codes};

/// The most that an archive may unpack to. The largest providers take about one gigabyte.
const LARGEST: u64 = 8 << 30;
/// Progress is told each time that this many more bytes have come.
const PROGRESS_STEP: u64 = 256 << 10;

enum Contents {
    Archive(std::fs::File),
    /// A folder, or the executable alone.
    Files(PathBuf),
    /// The files of a repository, and where among them the plugin lies.
    Checkout(tempfile::TempDir, String),
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn failed(kind: PluginKind, name: &str, reason: impl std::fmt::Display) -> Diagnostic {
    let remedy = format!(
        "check the version and the download URL, or fetch the archive yourself and run \
         `plumb plugin install {kind} {name} VERSION --file ARCHIVE`"
    );
    Diagnostic::error(
        codes::PLUGIN_DOWNLOAD_FAILED,
        format!("cannot install the {kind} plugin `{name}`: {reason}"),
    )
    .remedy(remedy)
}

impl PluginFolder {
    /// Downloads a plugin, unless it is there. With no version, that is the latest release.
    pub async fn install(
        &self,
        kind: PluginKind,
        package: &Package,
        events: &Events,
    ) -> Result<InstalledPlugin, Diagnostic> {
        if let Some(repository) = Repository::of(package)? {
            return self.install_from_git(kind, repository, package.version.clone(), events).await;
        }
        let name = &package.plugin;
        kind.executable(name)?;
        let failed = |reason| failed(kind, name, reason);
        let source =
            || Source::new(kind, name, package.download_url.as_deref(), &self.environment).map_err(failed);
        let version = match &package.version {
            Some(version) => version.clone(),
            None => source()?.latest_version().await.map_err(failed)?,
        };
        let plugin = self.slot(kind, name, &version)?;
        let _lock = self.lock(&plugin).await?;
        if plugin.is_complete() {
            return Ok(plugin);
        }
        let progress = Progress { name: format!("{name} {version}"), events, received: AtomicU64::new(0) };
        let fetched = source()?
            .archive(&version, |received, total| progress.tell(received, total))
            .await
            .map_err(failed)?;
        drop(progress);
        let (os, arch) = platform();
        let is_this = |pinned: &&Package| {
            pinned.plugin == *name && pinned.version.as_ref().is_none_or(|own| *own == version)
        };
        let sources = self.pinned.iter().filter(is_this).chain([package]);
        let mut sums = sources.filter_map(|source| source.checksums.get(&format!("{os}-{arch}")));
        if let Some(expected) = sums.find(|sum| **sum != fetched.sha256) {
            let (found, expected) = (hex::encode(fetched.sha256), hex::encode(expected));
            return Err(failed(format!("its archive has the checksum {found}, and not {expected}"))
                .remedy("ask the plugin's publisher why the archive has changed"));
        }
        self.fill(&plugin, Contents::Archive(fetched.file), events).await.map(|()| plugin)
    }

    async fn install_from_git(
        &self,
        kind: PluginKind,
        repository: Repository,
        version: Option<Version>,
        events: &Events,
    ) -> Result<InstalledPlugin, Diagnostic> {
        let version = match version {
            Some(version) => version,
            None => repository.latest_version(&self.environment).await?,
        };
        let plugin = self.slot(kind, &repository.plugin_name(), &version)?;
        let _lock = self.lock(&plugin).await?;
        if !plugin.is_complete() {
            let checkout = tempfile::tempdir().map_err(unusable)?;
            repository.check_out(&version, checkout.path(), &self.environment).await?;
            self.fill(&plugin, Contents::Checkout(checkout, repository.folder), events).await?;
        }
        Ok(plugin)
    }

    /// Installs a `.tar.gz` archive, an executable or a folder, in place of that version if it is there.
    pub async fn install_from(
        &self,
        kind: PluginKind,
        name: &str,
        version: &Version,
        path: &Path,
        events: &Events,
    ) -> Result<InstalledPlugin, Diagnostic> {
        let plugin = self.slot(kind, name, version)?;
        let file =
            fs_err::File::open(path).map_err(|error| failed(kind, name, error).remedy("check the path"))?;
        let is_archive = path.extension().is_some_and(|extension| extension == "gz" || extension == "tgz");
        let contents =
            if is_archive { Contents::Archive(file.into()) } else { Contents::Files(path.to_owned()) };
        let _lock = self.lock(&plugin).await?;
        self.fill(&plugin, contents, events).await.map(|()| plugin)
    }

    pub async fn remove(&self, plugin: &InstalledPlugin) -> Result<(), Diagnostic> {
        let plugin = self.slot(plugin.kind, &plugin.name, &plugin.version)?;
        let _lock = self.lock(&plugin).await?;
        blocking(move || clear(&plugin).and_then(|()| fs_err::remove_file(plugin.sibling("partial"))))
            .await
            .map_err(unusable)
    }

    async fn lock(&self, plugin: &InstalledPlugin) -> Result<std::fs::File, Diagnostic> {
        fs_err::create_dir_all(&self.path).map_err(unusable)?;
        lock_file(&plugin.sibling("lock")).await.map_err(unusable)
    }

    /// Unpacks beside the plugin's place first, so that a bad archive leaves an installed version as it is.
    async fn fill(
        &self,
        plugin: &InstalledPlugin,
        contents: Contents,
        events: &Events,
    ) -> Result<(), Diagnostic> {
        let executable = plugin.kind.executable(&plugin.name)?;
        let draft = tempfile::Builder::new().prefix(".draft").tempdir_in(&self.path).map_err(unusable)?;
        let inside =
            if let Contents::Checkout(_, inside) = &contents { inside.clone() } else { String::new() };
        let (target, manifest) = (plugin.clone(), plugin.path.join(&inside).join(PLUGIN_MANIFEST));
        let place = move || {
            let folder = draft.path().join("plugin");
            fs_err::create_dir(&folder)?;
            match contents {
                Contents::Archive(file) => unpack(file, &folder)?,
                Contents::Checkout(checkout, _) => copy_folder(checkout.path(), &folder)?,
                Contents::Files(path) if path.is_dir() => copy_folder(&path, &folder)?,
                Contents::Files(path) => drop(fs_err::copy(path, folder.join(&executable))?),
            }

            if !folder.join(&executable).is_file() && !folder.join(inside).join(PLUGIN_MANIFEST).is_file() {
                return Err(io::Error::other(format!("it holds neither {executable} nor {PLUGIN_MANIFEST}")));
            }
            clear(&target)?;
            fs_err::rename(folder, &target.path)
        };
        blocking(place).await.map_err(|error| failed(plugin.kind, &plugin.name, error))?;
        if manifest.is_file() {
            let project = Project::from_manifest(&manifest, codes::PLUGIN_DOWNLOAD_FAILED)?;
            Site::of_plugin(&project, &self.environment).install(events).await?;
        }
        fs_err::remove_file(plugin.sibling("partial")).map_err(unusable)
    }
}

/// The lock holds until the file is closed, or its process dies.
pub(super) async fn lock_file(path: &Path) -> io::Result<std::fs::File> {
    let file = std::fs::File::from(fs_err::File::create(path)?);
    // Waiting in a thread could not be cancelled.
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await
            }
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Marks a plugin as unfinished, and deletes its files.
fn clear(plugin: &InstalledPlugin) -> io::Result<()> {
    fs_err::write(plugin.sibling("partial"), "")?;
    if plugin.path.exists() { fs_err::remove_dir_all(&plugin.path) } else { Ok(()) }
}

pub(super) fn unpack(file: std::fs::File, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::new(file)).take(LARGEST));
    let mut size = 0_u64;
    for entry in archive.entries()? {
        let mut entry = entry?;
        size = size.saturating_add(entry.size());
        if size > LARGEST {
            return Err(io::Error::other(format!("it unpacks to more than {} GiB", LARGEST >> 30)));
        }
        let path = entry.path()?.into_owned();
        let link = entry.link_name()?.map(|target| path.with_file_name("").join(target));
        if leaves_folder(&path)
            || link.is_some_and(|target| leaves_folder(&target))
            || !entry.unpack_in(folder)?
        {
            return Err(io::Error::other(format!(
                "its entry `{}` leads out of the plugin's folder",
                path.display()
            )));
        }
    }
    // The checksum of the compressed data stands at its end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

fn leaves_folder(path: &Path) -> bool {
    matches!(path_clean::clean(path).components().next(), Some(Component::ParentDir | Component::RootDir))
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs_err::create_dir(target)?;
        } else if entry.file_type().is_symlink() {
            plumb_base::file::symlink(fs_err::read_link(entry.path())?, target)?;
        } else {
            fs_err::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

/// Tells of a download, and of its end when dropped, however that came.
struct Progress<'a> {
    name: String,
    events: &'a Events,
    received: AtomicU64,
}

impl Progress<'_> {
    fn tell(&self, received: u64, total: Option<u64>) {
        let before = self.received.swap(received, Ordering::Relaxed);
        if before / PROGRESS_STEP != received / PROGRESS_STEP || (before == 0 && received > 0) {
            self.events.emit(Event::Download { name: self.name.clone(), received, total, done: false });
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        let received = *self.received.get_mut();
        if received > 0 {
            self.events.emit(Event::Download {
                name: self.name.clone(),
                received,
                total: Some(received),
                done: true,
            });
        }
    }
}
