//! JavaScript and TypeScript, in Node or Bun. The SDK has its own entry points, and loads TypeScript itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use plumb_core::{CollectMap, Diagnostic, Package};
use plumb_engine::Events;
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::sdk_manifest::{SdkManifest, distinct, entries, file_name};
use super::{Config, Language, Launch, PluginLaunch, Role, Run, Site, Start, complete_brief, patches, tool};
use crate::cache::{self, Script};
use crate::child::Child;
use crate::{codes, wire};

/// Each package manager, by a lock file that shows it to be in use.
const LOCK_FILES: [(&str, &str); 5] = [
    ("package-lock.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

const LAUNCHER: (&str, &str) = ("launch.cjs", include_str!("launch.cjs"));
const LAUNCHER_MODULES: [(&str, &str); 5] = [
    ("cache.cjs", include_str!("cache.cjs")),
    ("patch.cjs", include_str!("patch.cjs")),
    ("speed.cjs", include_str!("speed.cjs")),
    ("tuning.cjs", include_str!("tuning.cjs")),
    ("typescript.cjs", include_str!("typescript.cjs")),
];
/// The launcher's exit status when it finds no SDK.
const SDK_IS_MISSING: i32 = 86;

/// The files of Yarn's Plug'n'Play, and the option of Node that loads each.
const PLUG_AND_PLAY: [(&str, &str); 2] =
    [(".pnp.cjs", "--require"), (".pnp.loader.mjs", "--experimental-loader")];

pub struct Node {
    site: Site,
    launcher: OnceCell<Script>,
}

impl Node {
    pub fn new(site: Site) -> Self {
        Self { site, launcher: OnceCell::new() }
    }

    fn is_bun(&self) -> bool {
        self.site.runtime.name == "bun"
    }

    fn node(&self, role: Option<Role>) -> Result<Command, Diagnostic> {
        let (mut command, runtime) = (self.site.tool("node")?, &self.site.runtime);
        if runtime.flag("typescript")?.unwrap_or(true) {
            command.env("PULUMI_NODEJS_TYPESCRIPT", "true");
        }
        command.envs(runtime.text("tsconfig")?.map(|path| ("PULUMI_NODEJS_TSCONFIG_PATH", path)));
        for (file, option) in PLUG_AND_PLAY {
            let folder = self.site.folder_with(file);
            command.args(folder.map(|folder| format!("{option}={}", folder.join(file).display())));
        }
        if role != Some(Role::DynamicProvider) {
            command.args(runtime.words("nodeargs")?);
        }
        Ok(command)
    }

    fn bun(&self) -> Result<Command, Diagnostic> {
        let is_set = |option: &&str| self.site.runtime.options.contains_key(*option);
        if let Some(option) = ["typescript", "tsconfig", "nodeargs"].into_iter().find(is_set) {
            let message = format!("the runtime `bun` has no option `{option}`");
            return Err(Diagnostic::error(codes::INVALID_RUNTIME_OPTION, message)
                .remedy("take it out of Pulumi.yaml"));
        }
        let mut command = self.site.tool("bun")?;
        // Bun would fetch the newest version of a package that is not installed.
        command.args(["run", "--no-install"]);
        Ok(command)
    }

    /// Starts the launcher. A program has no `role`.
    async fn command(&self, role: Option<Role>) -> Result<Command, Diagnostic> {
        let mut command = if self.is_bun() { self.bun()? } else { self.node(role)? };
        let environment = &self.site.environment;
        let write = async || Script::with_modules(environment, LAUNCHER, &LAUNCHER_MODULES);
        let setup = json!({
            "folder": self.site.folder.to_string_lossy(),
            // A folder of the SDK's `cmd`.
            "entry": match role {
                None => "run",
                Some(Role::DynamicProvider) => "dynamic-provider",
                Some(Role::Provider) => "run-plugin",
                Some(Role::PolicyPack) => "run-policy-pack",
            },
            "patches": patches(environment),
            "cache": cache::folder(environment, "node").to_string_lossy(),
        });
        command.arg(&self.launcher.get_or_try_init(write).await?.path).arg(setup.to_string());
        Ok(command)
    }

    /// The program's command, and its config if that does not fit there.
    async fn program_command(&self, mut config: Config) -> Result<(Command, Option<Config>), Diagnostic> {
        let mut command = self.command(None).await?;
        config.values = config
            .values
            .into_iter()
            .map(|(key, text)| (key.replacen(':', ":config:", 1), text))
            .collect_map();
        let large_config = config.pass(&mut command);
        Ok((command, large_config))
    }

    /// The nearest folder with a lock file, which in a workspace is its root, and the manager that wrote that.
    fn locked(&self) -> Option<(&Path, &'static str)> {
        self.site.folder.ancestors().find_map(|folder| {
            let (_, manager) = LOCK_FILES.into_iter().find(|(file, _)| folder.join(file).exists())?;
            Some((folder, manager))
        })
    }

    fn package_manager(&self) -> Result<&str, Diagnostic> {
        let chosen = self.site.runtime.choice("packagemanager", &["auto", "npm", "yarn", "pnpm", "bun"])?;
        let preferred = if self.site.environment.is_on("PULUMI_PREFER_YARN") { "yarn" } else { "npm" };
        let in_use = || self.is_bun().then_some("bun").or_else(|| Some(self.locked()?.1));
        Ok(chosen.filter(|manager| *manager != "auto").or_else(in_use).unwrap_or(preferred))
    }
}

#[async_trait]
impl Language for Node {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        let (site, info) = (&self.site, run.info);
        site.check_entry()?;
        let options = [
            ("monitor", &*run.server.address),
            ("engine", &run.server.address),
            ("organization", &info.organization),
            ("project", &info.project),
            ("stack", &info.stack),
            ("parallel", &wire::parallel(info).to_string()),
            ("root-directory", &site.root.to_string_lossy()),
            ("pwd", &site.folder.to_string_lossy()),
        ]
        .map(|(name, value)| (!value.is_empty()).then(|| format!("--{name}={value}")));
        let options = options.iter().flatten().map(String::as_str).chain(info.preview.then_some("--dry-run"));
        let arguments: Vec<_> = options.chain([&*site.entry]).collect();
        let brief = json!({ "arguments": arguments, "debug": info.debug });
        let (command, large_config) = self.program_command(Config::of(info)).await?;
        let input = Some(complete_brief(brief, large_config, &site.environment));
        let message =
            format!("the Pulumi SDK, @pulumi/pulumi, is not installed for {}", site.folder.display());
        let missing = Diagnostic::error(codes::SDK_MISSING, message)
            .remedy("list it in package.json, and run `plumb install`");
        Ok(Start { input, known_failure: Some((SDK_IS_MISSING, missing)), ..Start::new(command) }.into())
    }

    async fn waiting_program(&self, config: Config) -> Option<Command> {
        // Most options can load the user's code or open a port, and so can Bun's settings.
        let is_limit = |option: &str| option.starts_with("--max-");
        let inherited = self.site.environment.get("NODE_OPTIONS").unwrap_or_default();
        let is_plain = !self.is_bun()
            && inherited.split_whitespace().all(is_limit)
            && self.site.runtime.words("nodeargs").ok()?.iter().all(|option| is_limit(option));
        if is_plain { Some(self.program_command(config).await.ok()?.0) } else { None }
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let (folder, engine) = (&*self.site.folder.to_string_lossy(), launch.engine);
        let arguments = match launch.role {
            Role::DynamicProvider => vec![engine],
            Role::Provider => vec![folder, engine],
            Role::PolicyPack => vec![engine, folder],
        };
        let brief = json!({ "arguments": arguments });
        let command = self.command(Some(launch.role)).await?;
        launch.start_with(command, Some(brief), &self.site.environment).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        let manager = self.package_manager()?;
        let arguments: &[&str] = match manager {
            _ if !self.site.runtime.flag("production")?.unwrap_or_default() => &["install"],
            "npm" => &["install", "--omit=dev"],
            "yarn" if self.site.folder_with(".yarnrc.yml").is_some() => {
                &["workspaces", "focus", "--production"]
            }
            _ => &["install", "--production"],
        };
        tool::install(self.site.tool(manager)?.args(arguments), events).await
    }

    async fn packages(&self, _: &Events) -> Result<Vec<Package>, Diagnostic> {
        let folders = [&*self.site.folder].into_iter().chain(self.locked().map(|(root, _)| root));
        let folders: Vec<_> = folders.map(|folder| folder.join("node_modules")).collect();
        let scan = move || {
            let (mut seen, mut packages) = (BTreeSet::new(), Vec::new());
            folders.iter().for_each(|modules| scan_modules(modules, &mut seen, &mut packages));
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
    let text = plumb_base::text::read(folder.join("package.json"))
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
