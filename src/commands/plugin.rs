//! `plugin`: the folder of downloaded plugins, which Pulumi shares.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use plumb_core::package::parse_version;
use plumb_core::{Diagnostic, Package};
use plumb_plugin::{InstalledPlugin, PluginFolder, PluginKind};
use plumb_workspace::Hosts;
use semver::Version;
use serde_json::json;

use super::install::{self, Install};
use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// List, install and remove plugins
#[derive(Args)]
#[command(after_help = "Example:\n  plumb plugin ls")]
pub struct PluginCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    #[command(alias = "list")]
    Ls(List),
    Install(Add),
    #[command(alias = "remove")]
    Rm(Remove),
}

impl PluginCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        let folder = PluginFolder::new(context.environment());
        match self.action {
            Action::Ls(command) => command.run(context, &folder).await,
            Action::Install(command) => command.run(context, &folder).await,
            Action::Rm(command) => command.run(context, &folder).await,
        }
    }
}

/// List the installed plugins
#[derive(Args)]
#[command(after_help = "Example:\n  plumb plugin ls --json")]
struct List {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Only those that the project uses
    #[arg(short, long)]
    project: bool,
}

impl List {
    async fn run(self, context: &Context, folder: &PluginFolder) -> Outcome {
        let mut plugins = folder.list()?;
        if self.project {
            let (project, display) = (context.project()?, install::progress(context));
            let packages =
                install::needed_packages(&Hosts::new(context, Some(project)), project, &display.events())
                    .await?;
            let used =
                packages.iter().filter_map(|package| folder.find(PluginKind::Resource, package).transpose());
            let used: Vec<_> = used.collect::<Result<_, _>>()?;
            plugins.retain(|plugin| used.iter().any(|own| own.path == plugin.path));
        }
        if self.json {
            return Ok(terminal::print_json(&plugins.iter().map(to_json).collect::<Vec<_>>())?);
        }
        let row = |own: &InstalledPlugin| {
            let size = format!("{:.1} MB", own.size() as f64 / 1e6);
            [own.name.clone(), own.kind.to_string(), own.version.to_string(), size]
        };
        Ok(terminal::print_table(["NAME", "KIND", "VERSION", "SIZE"], plugins.iter().map(row))?)
    }
}

fn to_json(plugin: &InstalledPlugin) -> serde_json::Value {
    let metadata = plugin.path.metadata().ok();
    let time = |time: Option<std::time::SystemTime>| terminal::json_time(time?.try_into().ok()?).into();
    let [installed, used]: [Option<String>; 2] = [
        time(metadata.as_ref().and_then(|own| own.modified().ok())),
        time(metadata.as_ref().and_then(|own| own.accessed().ok())),
    ];
    json!({
        "name": plugin.name,
        "kind": plugin.kind.to_string(),
        "version": plugin.version,
        "size": plugin.size(),
        "installTime": installed,
        "lastUsedTime": used,
    })
}

/// Install a plugin, or with no arguments all that the project needs
#[derive(Args)]
#[command(after_help = "Example:\n  plumb plugin install resource aws 7.0.0")]
struct Add {
    /// resource, language, analyzer, converter or tool
    #[arg(requires = "name", value_parser = parse_kind)]
    kind: Option<PluginKind>,
    name: Option<String>,
    /// Without one, the newest
    #[arg(value_parser = parse_exact)]
    version: Option<Version>,
    /// Download from this server
    #[arg(long, value_name = "URL", requires = "name")]
    server: Option<String>,
    /// Install from this archive or folder
    #[arg(short, long, requires = "version", conflicts_with_all = ["server", "checksum"])]
    file: Option<PathBuf>,
    /// The SHA-256 that the download must have, in hex
    #[arg(long, requires = "version")]
    checksum: Option<String>,
    /// Install it even if it is there already
    #[arg(long)]
    reinstall: bool,
    /// The version is always taken exactly
    #[arg(long, hide = true)]
    exact: bool,
}

impl Add {
    async fn run(self, context: &Context, folder: &PluginFolder) -> Outcome {
        let (Some(kind), Some(name)) = (self.kind, self.name) else {
            return Install { no_dependencies: true, no_plugins: false, reinstall: self.reinstall }
                .run(context)
                .await;
        };
        let mut package =
            Package { version: self.version, download_url: self.server, ..Package::named(name) };
        if let Some(checksum) = self.checksum {
            let checksum = hex::decode(checksum)
                .map_err(|_| exit::usage("--checksum is not hex", "give what sha256sum prints"))?;
            let platforms = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];
            package.checksums = platforms.map(|platform| (platform.to_owned(), checksum.clone())).into();
        }
        if self.reinstall {
            remove_version(folder, kind, &package).await?;
        }
        let display = install::progress(context);
        let plugin = match self.file.zip(package.version.as_ref()) {
            Some((file, version)) => {
                folder.install_from(kind, &package.plugin, version, &file, &display.events()).await?
            }
            None => folder.install(kind, &package, &display.events()).await?,
        };
        drop(display);
        Ok(terminal::print(&format!("Installed {}.", label(&plugin)))?)
    }
}

/// Removes the plugin that would serve `package`, if there is one.
pub async fn remove_version(
    folder: &PluginFolder,
    kind: PluginKind,
    package: &Package,
) -> Result<(), Diagnostic> {
    let is_meant =
        |plugin: &InstalledPlugin| package.version.as_ref().is_none_or(|version| *version == plugin.version);
    match folder.find(kind, package)?.filter(is_meant) {
        Some(plugin) => folder.remove(&plugin).await,
        None => Ok(()),
    }
}

/// Remove installed plugins
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb plugin rm resource aws '^6'\n  plumb plugin rm --all")]
struct Remove {
    #[arg(required_unless_present = "all", value_parser = parse_kind)]
    kind: Option<PluginKind>,
    name: Option<String>,
    /// A version, or a range such as `>=6.0.0 <7.0.0`
    #[arg(value_parser = parse_range)]
    version: Option<semver::VersionReq>,
    /// Remove every plugin
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Remove {
    async fn run(self, context: &Context, folder: &PluginFolder) -> Outcome {
        let mut plugins = folder.list()?;
        plugins.retain(|plugin| {
            self.kind.is_none_or(|kind| kind == plugin.kind)
                && self.name.as_ref().is_none_or(|name| *name == plugin.name)
                && self.version.as_ref().is_none_or(|range| range.matches(&plugin.version))
        });
        if plugins.is_empty() {
            return Ok(terminal::print("No installed plugin matches.")?);
        }
        let labels: Vec<_> = plugins.iter().map(label).collect();
        self.consent.obtain(context, &format!("Remove {}?", labels.join(", "))).await?;
        for (plugin, label) in plugins.iter().zip(labels) {
            folder.remove(plugin).await?;
            terminal::print(&format!("Removed {label}."))?;
        }
        Ok(())
    }
}

fn label(plugin: &InstalledPlugin) -> String {
    format!("{} {} {}", plugin.kind, plugin.name, plugin.version)
}

fn parse_kind(text: &str) -> Result<PluginKind, &'static str> {
    text.parse().map_err(|_| "use resource, language, analyzer, converter or tool")
}

fn parse_exact(text: &str) -> Result<Version, &'static str> {
    parse_version(text).ok_or("write it like 7.0.0")
}

/// As in Pulumi, a bare version means itself alone, and spaces join the bounds.
fn parse_range(text: &str) -> Result<semver::VersionReq, semver::Error> {
    match parse_version(text) {
        Some(version) => format!("={version}").parse(),
        None => {
            text.split([' ', ',']).filter(|bound| !bound.is_empty()).collect::<Vec<_>>().join(",").parse()
        }
    }
}
