//! Where code lies, and where its plugins are found.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use tokio::process::Command;

use super::Language;
use super::compiled::{Cargo, Compiled, Dotnet, Go, Java};
use super::language_plugin::LanguagePlugin;
use super::node::Node;
use super::python::Python;
use crate::folder::Repository;
use crate::{LocalPlugin, PluginFolder, PluginKind, Project, Runtime, codes};

/// Marks a folder as the source of a plugin.
pub const PLUGIN_MANIFEST: &str = "PulumiPlugin.yaml";
const NO_DOWNLOADS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";

#[derive(Clone)]
pub struct Site {
    /// The folder of the project file or manifest.
    pub root: PathBuf,
    /// The folder of the code.
    pub folder: PathBuf,
    /// The file to run, or `.` for the folder.
    pub entry: String,
    pub runtime: Runtime,
    pub plugins: Vec<LocalPlugin>,
    pub pinned: Vec<Package>,
    pub is_plugin: bool,
    pub environment: Environment,
}

/// A plugin on this machine.
pub enum Location {
    Executable(PathBuf),
    /// The path of its manifest.
    Source(PathBuf),
}

impl Location {
    fn at(path: &Path, executable: &str) -> Option<Self> {
        let mut executables = [path.to_owned(), path.join(executable)].into_iter();
        let manifest = || Some(path.join(PLUGIN_MANIFEST)).filter(|file| file.is_file());
        executables.find(|file| file.is_file()).map(Self::Executable).or_else(|| manifest().map(Self::Source))
    }

    pub fn folder(&self) -> &Path {
        let (Self::Executable(file) | Self::Source(file)) = self;
        file.parent().unwrap_or(file)
    }
}

impl Site {
    pub fn of_project(project: &Project, environment: &Environment) -> Self {
        let (folder, entry) = project.entry();
        let Project { root, runtime, plugins, pinned, .. } = project.clone();
        Self {
            root,
            folder,
            entry,
            runtime,
            plugins,
            pinned,
            is_plugin: false,
            environment: environment.clone(),
        }
    }

    pub fn of_plugin(project: &Project, environment: &Environment) -> Self {
        Self { is_plugin: true, ..Self::of_project(project, environment) }
    }

    /// Looks for a program on the PATH, or from the code's folder if its name holds a slash.
    pub fn find_program(&self, program: &str) -> Option<PathBuf> {
        self.environment.in_folder(&self.folder).find(program)
    }

    /// A command in the code's folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.environment.in_folder(&self.folder).command(program)
    }

    /// [`Self::command`] for a tool that must be on the PATH.
    pub fn tool(&self, name: &str) -> Result<Command, Diagnostic> {
        let program = self.find_program(name).ok_or_else(|| {
            Diagnostic::error(codes::RUNTIME_MISSING, format!("`{name}` is not on the PATH"))
                .remedy(format!("install {name}, or add the folder that holds it to PATH"))
        })?;
        Ok(self.command(program))
    }

    /// A project may name a language plugin to have it start what Plumb would start itself.
    pub fn names_language_plugin(&self) -> bool {
        self.plugins
            .iter()
            .any(|plugin| plugin.kind == PluginKind::Language && plugin.name == self.runtime.name)
    }

    pub fn language(self) -> Arc<dyn Language> {
        match self.runtime.name.as_str() {
            _ if self.names_language_plugin() => Arc::new(LanguagePlugin::new(self)),
            "nodejs" | "bun" => Arc::new(Node::new(self)),
            "python" => Arc::new(Python::new(self)),
            "go" => Arc::new(Compiled::new(self, Go)),
            "rust" => Arc::new(Compiled::new(self, Cargo)),
            "dotnet" => Arc::new(Compiled::new(self, Dotnet)),
            name => match (name == "java").then(|| Java::of(&self)).flatten() {
                Some(java) => Arc::new(Compiled::new(self, java)),
                None => Arc::new(LanguagePlugin::new(self)),
            },
        }
    }

    /// A warning for each option that the runtime does not have. Those of a language plugin are its own.
    pub fn stray_options(&self) -> Vec<Diagnostic> {
        let known: &[&str] = match self.runtime.name.as_str() {
            _ if self.names_language_plugin() => return Vec::new(),
            "nodejs" | "bun" => &["typescript", "tsconfig", "nodeargs", "packagemanager", "production"],
            "python" => &["toolchain", "virtualenv", "typechecker"],
            "go" => &["binary", "buildTarget"],
            "java" | "dotnet" => &["binary", "use-executor"],
            "rust" => &["binary", "bin", "release"],
            _ => return Vec::new(),
        };
        let warn = |option| {
            let message = format!("the runtime `{}` has no option `{option}`", self.runtime.name);
            Diagnostic::warning(codes::INVALID_RUNTIME_OPTION, message)
                .remedy(format!("use {}", known.join(", ")))
        };
        self.runtime.options.keys().filter(|option| !known.contains(&option.as_str())).map(warn).collect()
    }

    /// Runs the package manager. YAML has none, and Plumb needs no plugin for it.
    pub async fn install(self, events: &Events) -> Result<(), Diagnostic> {
        if self.runtime.name == "yaml" { Ok(()) } else { self.language().install(events).await }
    }

    /// The nearest folder, from the code's upwards, that holds `file`.
    pub fn folder_with(&self, file: &str) -> Option<&Path> {
        self.folder.ancestors().find(|folder| folder.join(file).exists())
    }

    pub fn check_entry(&self) -> Result<(), Diagnostic> {
        let path = self.folder.join(&self.entry);
        path.exists().then_some(()).ok_or_else(|| {
            Diagnostic::error(
                codes::PROGRAM_MISSING,
                format!("the program {} does not exist", path.display()),
            )
            .remedy("point `main` in Pulumi.yaml at the program's file or folder")
        })
    }

    /// The plugins that the project points at and that run from their source.
    pub fn source_plugins(&self) -> Result<Vec<Self>, Diagnostic> {
        let manifests = self.plugins.iter().map(|plugin| self.root.join(&plugin.path).join(PLUGIN_MANIFEST));
        let load = |file: PathBuf| Project::from_manifest(&file, codes::INSTALL_FAILED);
        let projects = manifests.filter(|file| file.is_file()).map(load);
        projects.map(|project| Ok(Self::of_plugin(&project?, &self.environment))).collect()
    }

    /// Looks in the project, on the PATH and in the plugin folder, and else downloads the plugin.
    pub async fn locate(
        &self,
        kind: PluginKind,
        package: &Package,
        events: &Events,
    ) -> Result<Location, Diagnostic> {
        let executable = kind.executable(&package.plugin)?;
        let in_folder = |path: &Path, remedy: String| {
            Location::at(path, &executable).ok_or_else(|| {
                let message = format!("{} holds neither {executable} nor {PLUGIN_MANIFEST}", path.display());
                Diagnostic::error(codes::PLUGIN_MISSING, message).remedy(remedy)
            })
        };
        if let Some(plugin) = self.plugins.iter().find(|plugin| plugin.serves(kind, package)) {
            let remedy = "build the plugin, or correct its path in Pulumi.yaml".to_owned();
            return in_folder(&path_clean::clean(self.root.join(&plugin.path)), remedy);
        }
        if !self.environment.is_on("PULUMI_IGNORE_AMBIENT_PLUGINS")
            && let Some(file) = self.find_program(&executable)
        {
            return Ok(Location::Executable(file));
        }
        let folder = PluginFolder::new(&self.environment).pinning(&self.pinned);
        let installed = match folder.find(kind, package)? {
            Some(installed) => installed,
            None if self.environment.is_on(NO_DOWNLOADS) => return Err(not_installed(kind, package)),
            None => folder.install(kind, package, events).await?,
        };
        let inside = Repository::of(package)?.map(|repository| repository.folder).unwrap_or_default();
        in_folder(&installed.path.join(inside), format!("{} --reinstall", install_command(kind, package)))
    }
}

impl LocalPlugin {
    fn serves(&self, kind: PluginKind, package: &Package) -> bool {
        let versions = self.version.as_ref().zip(package.version.as_ref());
        self.kind == kind && self.name == package.plugin && versions.is_none_or(|(own, wanted)| own == wanted)
    }
}

fn version_suffix(package: &Package) -> String {
    package.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default()
}

fn install_command(kind: PluginKind, package: &Package) -> String {
    let server = if package.download_url.is_some() { " --server URL" } else { "" };
    format!("plumb plugin install {kind} {}{}{server}", package.plugin, version_suffix(package))
}

fn not_installed(kind: PluginKind, package: &Package) -> Diagnostic {
    let name = &package.plugin;
    Diagnostic::error(
        codes::PLUGIN_MISSING,
        format!("the {kind} plugin `{name}`{} is not installed", version_suffix(package)),
    )
    .note(format!("pulumi-{kind}-{name} is not on the PATH, and {NO_DOWNLOADS} forbids a download"))
    .remedy(install_command(kind, package))
}
