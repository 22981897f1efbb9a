//! JavaScript and TypeScript. The SDK has its own entry points, and loads TypeScript itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use serde::Deserialize;
use tokio::process::Command;

use super::sdk_manifest::{SdkManifest, distinct, entries, file_name};
use super::{Language, Launch, PluginLaunch, Role, Run, Site, tool};
use crate::child::Child;
use crate::{cache, codes, wire};

/// Each package manager, by a lock file that shows it to be in use.
const LOCK_FILES: [(&str, &str); 5] = [
    ("package-lock.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

const PRELOAD: &str = include_str!("preload.cjs");

pub struct Node {
    site: Site,
}

impl Node {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    fn node(&self) -> Result<Command, Diagnostic> {
        self.site.tool("node")
    }

    /// Finds one of the SDK's entry points.
    async fn resolve(&self, entry: &str) -> Result<PathBuf, Diagnostic> {
        let module = format!("@pulumi/pulumi/cmd/{entry}");
        let file = format!("node_modules/{module}/index.js");
        if let Some(folder) = self.site.folder_with(&file) {
            return Ok(folder.join(file));
        }
        // Only Node knows of NODE_PATH and of loaders such as Yarn's, but asking it takes as long as a small run.
        let mut ask = self.node()?;
        let answer =
            tool::capture(ask.args(["-p", "require.resolve(process.argv[1])", &module]), codes::SDK_MISSING)
                .await;
        answer.map(|path| path.trim_end().into()).map_err(|_| {
            let folder = self.site.folder.display();
            Diagnostic::error(
                codes::SDK_MISSING,
                format!("the Pulumi SDK, @pulumi/pulumi, is not installed for {folder}"),
            )
            .remedy(if self.site.is_plugin {
                "run `npm install` there"
            } else {
                "list it in package.json, and run `plumb install`"
            })
        })
    }

    async fn command(&self, entry: &str, node_arguments: &[String]) -> Result<Command, Diagnostic> {
        let (mut command, runtime) = (self.node()?, &self.site.runtime);
        if runtime.flag("typescript")?.unwrap_or(true) {
            command.env("PULUMI_NODEJS_TYPESCRIPT", "true");
        }
        command.envs(runtime.text("tsconfig")?.map(|path| ("PULUMI_NODEJS_TSCONFIG_PATH", path)));
        command.args(self.preload().map(|file| format!("--require={}", file.display())));
        command.args(node_arguments).arg(self.resolve(entry).await?);
        Ok(command)
    }

    /// Node preloads only files. Programs run without this one too, so a folder that cannot be written is no fault.
    fn preload(&self) -> Option<PathBuf> {
        let file = cache::path(&self.site.environment, "scripts", PRELOAD).with_extension("cjs");
        (file.exists() || cache::store(&file, PRELOAD).is_ok()).then_some(file)
    }

    fn package_manager(&self) -> Result<&str, Diagnostic> {
        let chosen = self.site.runtime.choice("packagemanager", &["auto", "npm", "yarn", "pnpm", "bun"])?;
        let in_use = |folder: &Path| LOCK_FILES.into_iter().find(|(file, _)| folder.join(file).exists());
        let detect = || self.site.folder.ancestors().find_map(in_use).map(|(_, manager)| manager);
        let preferred = if self.site.environment.is_on("PULUMI_PREFER_YARN") { "yarn" } else { "npm" };
        Ok(chosen.filter(|manager| *manager != "auto").or_else(detect).unwrap_or(preferred))
    }
}

#[async_trait]
impl Language for Node {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        let (site, info) = (&self.site, run.info);
        site.check_entry()?;
        let mut command = self.command("run", &site.runtime.words("nodeargs")?).await?;
        let options = [
            ("monitor", run.address),
            ("engine", run.address),
            ("organization", &info.organization),
            ("project", &info.project),
            ("stack", &info.stack),
            ("parallel", &wire::parallel(info).to_string()),
            ("root-directory", &site.root.to_string_lossy()),
            ("pwd", &site.folder.to_string_lossy()),
        ];
        command.args(
            options
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| format!("--{name}={value}")),
        );
        command.envs((!info.debug).then_some(("PLUMB_NODEJS_NO_DEBUG", "true")));
        command.args(info.preview.then_some("--dry-run")).arg(&site.entry);
        run.pass_config(&mut command, |key| key.replacen(':', ":config:", 1));
        Ok(command.into())
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let (folder, engine) = (self.site.folder.as_os_str(), launch.engine.as_ref());
        let (entry, arguments, node_arguments) = match launch.role {
            Role::DynamicProvider => ("dynamic-provider", vec![engine], Vec::new()),
            Role::Provider => ("run-plugin", vec![folder, engine], self.site.runtime.words("nodeargs")?),
            Role::PolicyPack => {
                ("run-policy-pack", vec![engine, folder], self.site.runtime.words("nodeargs")?)
            }
        };
        let mut command = self.command(entry, &node_arguments).await?;
        command.args(arguments);
        launch.start(command, &self.site.environment).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        let manager = self.package_manager()?;
        let mut command = self.site.tool(manager)?;
        let production = self.site.runtime.flag("production")?.unwrap_or_default();
        let only_production = if manager == "npm" { "--omit=dev" } else { "--production" };
        tool::install(command.arg("install").args(production.then_some(only_production)), events).await
    }

    async fn packages(&self, _: &Events) -> Result<Vec<Package>, Diagnostic> {
        let modules = self.site.folder.join("node_modules");
        let scan = move || {
            let mut packages = Vec::new();
            scan_modules(&modules, &mut BTreeSet::new(), &mut packages);
            distinct(packages)
        };
        Ok(tokio::task::spawn_blocking(scan).await.unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct PackageJson {
    name: String,
    version: Option<String>,
    pulumi: SdkManifest,
}

fn sdk_in(folder: &Path) -> Option<Package> {
    let text = std::fs::read_to_string(folder.join("package.json"))
        .ok()
        .filter(|text| text.contains("\"pulumi\""))?;
    let json: PackageJson = serde_json::from_str(&text).ok()?;
    json.pulumi.package(json.name.strip_prefix("@pulumi/"), || json.version)
}

/// Reads each package's manifest and its own `node_modules`, but none of its other files.
fn scan_modules(modules: &Path, seen: &mut BTreeSet<PathBuf>, packages: &mut Vec<Package>) {
    if !modules.canonicalize().is_ok_and(|real| seen.insert(real)) {
        return;
    }
    for entry in entries(modules) {
        if file_name(&entry).starts_with('@') || file_name(&entry) == ".pnpm" {
            scan_modules(&entry, seen, packages);
        } else {
            packages.extend(sdk_in(&entry));
            scan_modules(&entry.join("node_modules"), seen, packages);
        }
    }
}
