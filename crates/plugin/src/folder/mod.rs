//! The plugin folder, which Plumb shares with Pulumi.

mod git;
mod install;
mod policies;
mod source;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use semver::Version;

pub use self::git::{Repository, git_package};
use crate::codes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PluginKind {
    Analyzer,
    Converter,
    Language,
    /// A provider.
    Resource,
    Tool,
}

impl PluginKind {
    const ALL: [Self; 5] = [Self::Analyzer, Self::Converter, Self::Language, Self::Resource, Self::Tool];

    /// The name of a plugin's executable. Names come from programs and state, and must stay inside the folder.
    pub(crate) fn executable(self, name: &str) -> Result<String, Diagnostic> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(Diagnostic::error(
                codes::PLUGIN_FOLDER,
                format!("`{name}` is not the name of a plugin"),
            )
            .remedy("use only letters, digits, `-`, `_` and `.`"));
        }
        Ok(format!("pulumi-{self}-{name}{}", std::env::consts::EXE_SUFFIX))
    }
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for PluginKind {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::ALL.into_iter().find(|kind| kind.to_string() == text).ok_or_else(|| {
            Diagnostic::error(codes::PLUGIN_FOLDER, format!("`{text}` is not a kind of plugin"))
                .remedy("use resource, language, analyzer, converter or tool")
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstalledPlugin {
    pub kind: PluginKind,
    pub name: String,
    pub version: Version,
    /// Its own folder.
    pub path: PathBuf,
}

impl InstalledPlugin {
    /// Reads a folder's name: `<kind>-<name>-v<version>`.
    fn at(path: PathBuf) -> Option<Self> {
        let (kind, rest) = path.file_name()?.to_str()?.split_once('-')?;
        let split = |(at, _)| Some((&rest[..at], rest[at + 2..].parse().ok()?));
        let (name, version) = rest.match_indices("-v").find_map(split)?;
        Some(Self { kind: kind.parse().ok()?, name: name.to_owned(), version, path })
    }

    /// A file beside the plugin's folder. As in Pulumi, `lock` guards changes, and `partial` marks one as unfinished.
    fn sibling(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(extension)
    }

    fn is_complete(&self) -> bool {
        self.path.is_dir() && !self.sibling("partial").exists()
    }

    /// The size of its files, in bytes.
    pub fn size(&self) -> u64 {
        let files = walkdir::WalkDir::new(&self.path).into_iter().flatten();
        files
            .filter_map(|entry| entry.metadata().ok())
            .filter(|facts| facts.is_file())
            .map(|facts| facts.len())
            .sum()
    }
}

/// `plugins` in `$PULUMI_HOME`, or in `~/.pulumi`.
#[derive(Clone)]
pub struct PluginFolder {
    path: PathBuf,
    environment: Environment,
    pinned: Vec<Package>,
}

fn unusable(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(codes::PLUGIN_FOLDER, format!("cannot use the plugin folder: {error}"))
        .remedy("check its permissions and the free space, or set PULUMI_HOME to another folder")
}

impl PluginFolder {
    pub fn new(environment: &Environment) -> Self {
        Self {
            path: crate::cache::pulumi_home(environment).join("plugins"),
            environment: environment.clone(),
            pinned: Vec::new(),
        }
    }

    /// Holds the downloads of these plugins to their checksums, whoever asks for them.
    pub(crate) fn pinning(self, pinned: &[Package]) -> Self {
        Self { pinned: pinned.to_vec(), ..self }
    }

    /// In order of kind, name and version.
    pub fn list(&self) -> Result<Vec<InstalledPlugin>, Diagnostic> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        let entries = fs_err::read_dir(&self.path).map_err(unusable)?.flatten();
        let plugins = entries.filter_map(|entry| InstalledPlugin::at(entry.path()));
        let mut plugins: Vec<_> = plugins.filter(InstalledPlugin::is_complete).collect();
        plugins.sort();
        Ok(plugins)
    }

    /// The version that `package` names. If it names none, the newest, with releases before pre-releases.
    pub fn find(&self, kind: PluginKind, package: &Package) -> Result<Option<InstalledPlugin>, Diagnostic> {
        let name = Repository::of(package)?
            .map_or_else(|| package.plugin.clone(), |repository| repository.plugin_name());
        let fits = |plugin: &InstalledPlugin| {
            let has_version = package.version.as_ref().is_none_or(|wanted| *wanted == plugin.version);
            plugin.kind == kind && plugin.name == name && has_version
        };
        Ok(self.list()?.into_iter().filter(fits).max_by_key(|plugin| plugin.version.pre.is_empty()))
    }

    pub(crate) fn holds(&self, file: &Path) -> bool {
        file.starts_with(&self.path)
    }

    fn slot(&self, kind: PluginKind, name: &str, version: &Version) -> Result<InstalledPlugin, Diagnostic> {
        kind.executable(name)?;
        let path = self.path.join(format!("{kind}-{name}-v{version}"));
        Ok(InstalledPlugin { kind, name: name.to_owned(), version: version.clone(), path })
    }
}
