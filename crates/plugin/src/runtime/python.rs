//! Python, with pip, uv or Poetry.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use plumb_base::PATH_SEPARATOR;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::sdk_manifest::{SdkManifest, distinct, entries, file_name};
use super::{Config, Language, Launch, PluginLaunch, Role, Run, Site, Start, complete_brief, tool};
use crate::child::Child;
use crate::{codes, wire};

/// Where a virtual environment has it.
const INTERPRETER: &str = if cfg!(windows) { r"Scripts\python.exe" } else { "bin/python" };
const LAUNCHER: &str = include_str!("launch.py");
const PLUGIN_LAUNCHER: &str = include_str!("launch_plugin.py");
/// Exit statuses of the launcher.
const SDK_IS_MISSING: i32 = 86;
const RAN_TO_ITS_END: i32 = 87;

enum Toolchain {
    /// Without a virtual environment, the Python on the PATH serves.
    Pip(Option<PathBuf>),
    Uv(PathBuf),
    Poetry,
}

pub struct Python {
    site: Site,
    virtualenv: OnceCell<Option<PathBuf>>,
    type_checked: OnceCell<()>,
}

impl Python {
    pub fn new(site: Site) -> Self {
        Self { site, virtualenv: OnceCell::new(), type_checked: OnceCell::new() }
    }

    fn toolchain(&self) -> Result<Toolchain, Diagnostic> {
        let site = &self.site;
        let named = site.runtime.text("virtualenv")?.map(|path| site.root.join(path));
        let in_use =
            || ["uv", "poetry"].into_iter().find(|tool| site.folder_with(&format!("{tool}.lock")).is_some());
        Ok(match site.runtime.choice("toolchain", &["pip", "uv", "poetry"])?.or_else(in_use) {
            Some("poetry") => Toolchain::Poetry,
            Some("uv") => Toolchain::Uv(named.unwrap_or_else(|| {
                let is_workspace = |folder: &&Path| {
                    plumb_base::text::read(folder.join("pyproject.toml"))
                        .is_ok_and(|text| text.contains("[tool.uv.workspace]"))
                };
                let project =
                    site.folder_with("uv.lock").or_else(|| site.folder.ancestors().find(is_workspace));
                let project = project.or_else(|| site.folder_with("pyproject.toml"));
                project
                    .unwrap_or(&site.folder)
                    .join(site.environment.get("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv"))
            })),
            _ => Toolchain::Pip(named.or_else(|| site.is_plugin.then(|| site.root.join("venv")))),
        })
    }

    fn tool(&self, name: &str) -> Result<Command, Diagnostic> {
        self.site.tool(name)
    }

    fn uv(&self, virtualenv: &Path) -> Result<Command, Diagnostic> {
        let mut command = self.tool("uv")?;
        command.env("UV_PROJECT_ENVIRONMENT", virtualenv).env("VIRTUAL_ENV", virtualenv);
        Ok(command)
    }

    /// The interpreter of a virtual environment, with that environment active, or else the machine's.
    fn interpreter(&self, virtualenv: Option<&Path>) -> Result<Command, Diagnostic> {
        let environment = &self.site.environment;
        let Some(virtualenv) = virtualenv else {
            return match environment.get("PULUMI_PYTHON_CMD") {
                Some(name) => self.tool(name),
                None => self.tool("python3").or_else(|missing| self.tool("python").map_err(|_| missing)),
            };
        };
        let python = virtualenv.join(INTERPRETER);
        if !python.exists() {
            let message = format!("{} is not a virtual environment", virtualenv.display());
            return Err(
                Diagnostic::error(codes::SDK_MISSING, message).remedy("run `plumb install` to make it one")
            );
        }
        let mut command = self.site.command(&python);
        let mut path = python.parent().unwrap_or(virtualenv).as_os_str().to_owned();
        path.extend([PATH_SEPARATOR.as_ref(), environment.raw("PATH").unwrap_or_default()]);
        command.env("VIRTUAL_ENV", virtualenv).env("PATH", path).env_remove("PYTHONHOME");
        Ok(command)
    }

    /// Brings the virtual environment into being, as Pulumi does before a run.
    async fn prepare(&self, events: &Events) -> Result<Option<PathBuf>, Diagnostic> {
        match self.toolchain()? {
            Toolchain::Pip(Some(folder)) if self.site.is_plugin && !folder.exists() => Ok(None),
            Toolchain::Uv(folder) if self.site.folder_with("pyproject.toml").is_some() => {
                tool::capture(self.uv(&folder)?.args(["sync", "--inexact"]), codes::INSTALL_FAILED).await?;
                Ok(Some(folder))
            }
            Toolchain::Pip(Some(folder)) | Toolchain::Uv(folder) => {
                if entries(&folder).next().is_none() {
                    self.install(events).await?;
                }
                Ok(Some(folder))
            }
            Toolchain::Pip(None) => Ok(None),
            Toolchain::Poetry => {
                let mut ask = self.tool("poetry")?;
                let path = tool::capture(ask.args(["env", "info", "--path"]), codes::SDK_MISSING).await;
                let path =
                    path.map_err(|error| error.remedy("run `plumb install` to make Poetry's environment"))?;
                Ok(Some(path.trim_end().into()))
            }
        }
    }

    /// Poetry reads no `requirements.txt`, so what that lists goes into a new `pyproject.toml`, as in Pulumi.
    async fn start_poetry_project(&self, events: &Events) -> Result<(), Diagnostic> {
        let manifest = self.site.folder.join("pyproject.toml");
        let failed = |error: std::io::Error| {
            Diagnostic::error(codes::INSTALL_FAILED, error.to_string())
                .remedy("write pyproject.toml with `poetry init`")
        };
        let listed = plumb_base::text::read(self.site.folder.join("requirements.txt")).map_err(failed)?;
        let wanted = listed.lines().map(|line| line.split(" #").next().unwrap_or_default().trim());
        let wanted = wanted.filter(|line| !line.is_empty() && !line.starts_with('#'));
        tool::capture(self.tool("poetry")?.args(["init", "--no-interaction"]), codes::INSTALL_FAILED).await?;
        let made = plumb_base::text::read(&manifest).map_err(failed)?;
        // Poetry 1 has written this table already.
        let (table, option) = ("[tool.poetry]\n", "[tool.poetry]\npackage-mode = false\n");
        let made =
            if made.contains(table) { made.replace(table, option) } else { format!("{made}\n{option}") };
        fs_err::write(&manifest, made).map_err(failed)?;
        let added =
            tool::install(self.tool("poetry")?.args(["add", "--no-ansi", "--"]).args(wanted), events).await;
        // Left without its dependencies, it would pass for finished.
        added.inspect_err(|_| drop(fs_err::remove_file(&manifest)))
    }

    async fn virtualenv(&self, events: &Events) -> Result<Option<&Path>, Diagnostic> {
        Ok(self.virtualenv.get_or_try_init(|| self.prepare(events)).await?.as_deref())
    }

    async fn python(&self, events: &Events) -> Result<Command, Diagnostic> {
        self.interpreter(self.virtualenv(events).await?)
    }

    /// The program's command, and its config if that does not fit there.
    async fn program_command(
        &self,
        config: Config,
        events: &Events,
    ) -> Result<(Command, Option<Config>), Diagnostic> {
        let mut command = self.python(events).await?;
        let large_config = config.pass(command.args(["-u", "-c", LAUNCHER]));
        Ok((command, large_config))
    }

    async fn type_check(&self, events: &Events) -> Result<(), Diagnostic> {
        let Some(checker) = self.site.runtime.choice("typechecker", &["mypy", "pyright"])? else {
            return Ok(());
        };
        let mut command = self.python(events).await?;
        command.args(["-m", checker]);
        let inside =
            self.virtualenv(events).await?.and_then(|folder| folder.strip_prefix(&self.site.folder).ok());
        if let Some(folder) = inside.filter(|_| checker == "mypy") {
            command.arg("--exclude").arg(format!("^{}/", regex::escape(&folder.to_string_lossy())));
        }
        let remedy = format!("mend what {checker} names, or take `typechecker` out of Pulumi.yaml");
        tool::capture(command.arg("."), codes::BUILD_FAILED)
            .await
            .map(drop)
            .map_err(|error| error.remedy(remedy))
    }

    /// The folders that packages are imported from.
    async fn import_folders(&self, events: &Events) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut python = self.python(events).await?;
        let prefix = Path::new(python.as_std().get_program()).ancestors().nth(2);
        if let Some(virtualenv) = prefix.filter(|prefix| prefix.join("pyvenv.cfg").exists()) {
            return Ok(entries(&virtualenv.join("lib")).map(|folder| folder.join("site-packages")).collect());
        }
        let print_path = python.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
        Ok(tool::capture(print_path, codes::RUNTIME_MISSING).await?.lines().map(PathBuf::from).collect())
    }

    /// The name of a plugin that is a Python package, and has no `__main__.py`.
    fn package_name(&self) -> Option<String> {
        let text = plumb_base::text::read(self.site.folder.join("pyproject.toml")).ok()?;
        let manifest: toml::Table = text.parse().ok()?;
        let name = manifest.get("build-system").and(manifest.get("project")?.get("name"))?.as_str()?;
        (self.site.is_plugin && !self.site.folder.join("__main__.py").exists()).then(|| name.to_owned())
    }
}

#[async_trait]
impl Language for Python {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        let (site, info) = (&self.site, run.info);
        site.check_entry()?;
        if site.entry == "." && !site.folder.join("__main__.py").exists() {
            return Err(Diagnostic::error(
                codes::PROGRAM_MISSING,
                format!("{} holds no __main__.py", site.folder.display()),
            )
            .remedy("write the program there, or point `main` in Pulumi.yaml at it"));
        }
        self.type_checked.get_or_try_init(|| self.type_check(run.events)).await?;
        let settings = json!({
            "monitor": run.server.address,
            "engine": run.server.address,
            "organization": info.organization,
            "project": info.project,
            "stack": info.stack,
            "parallel": wire::parallel(info),
            "dry_run": info.preview,
            "root_directory": site.root.to_string_lossy(),
        });
        let brief = json!({ "entry": site.entry, "debug": info.debug, "run": settings });
        let (command, large_config) = self.program_command(Config::of(info), run.events).await?;
        let input = Some(complete_brief(brief, large_config, &site.environment));
        let interpreter = command.as_std().get_program().display();
        let missing = Diagnostic::error(
            codes::SDK_MISSING,
            format!("the Pulumi SDK, `pulumi`, is not installed for {interpreter}"),
        )
        .remedy("list it among the program's dependencies, and run `plumb install`");
        let known_failure = Some((SDK_IS_MISSING, missing));
        Ok(Start { input, success: RAN_TO_ITS_END, known_failure, ..Start::new(command) }.into())
    }

    async fn waiting_program(&self, config: Config) -> Option<Command> {
        // What must be installed first is left to the run, which shows that.
        let is_ready = self.virtualenv.initialized()
            || match self.toolchain().ok()? {
                Toolchain::Pip(folder) => folder.is_none_or(|folder| folder.join("bin/python").exists()),
                Toolchain::Uv(_) | Toolchain::Poetry => false,
            };
        if is_ready { Some(self.program_command(config, &Events::new(drop)).await.ok()?.0) } else { None }
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let (folder, engine) = (self.site.folder.to_string_lossy(), launch.engine);
        let (entry, arguments) = match (launch.role, self.package_name()) {
            (Role::DynamicProvider, _) => ("pulumi.dynamic", json!([engine])),
            (Role::PolicyPack, _) => ("pulumi.policy", json!([engine, folder])),
            (Role::Provider, Some(name)) => ("pulumi.run.plugin", json!([name, engine])),
            (Role::Provider, None) => (&*folder, json!([engine])),
        };
        let mut command = self.python(launch.events).await?;
        command.args(["-u", "-c", PLUGIN_LAUNCHER]);
        let brief = json!({ "entry": entry, "arguments": arguments });
        launch.start_with(command, Some(brief), &self.site.environment).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        let has_requirements = self.site.folder.join("requirements.txt").exists();
        let mut wanted = if has_requirements { vec!["-r", "requirements.txt"] } else { Vec::new() };
        wanted.extend(self.package_name().map(|_| "."));
        let mut pip = match self.toolchain()? {
            Toolchain::Poetry if has_requirements && self.site.folder_with("pyproject.toml").is_none() => {
                return self.start_poetry_project(events).await;
            }
            Toolchain::Poetry => {
                return tool::install(self.tool("poetry")?.args(["install", "--no-ansi"]), events).await;
            }
            Toolchain::Uv(folder) if self.site.folder_with("pyproject.toml").is_some() => {
                return tool::install(self.uv(&folder)?.arg("sync"), events).await;
            }
            Toolchain::Uv(folder) => {
                tool::install(self.uv(&folder)?.args(["venv", "--allow-existing"]).arg(&folder), events)
                    .await?;
                self.uv(&folder)?
            }
            Toolchain::Pip(folder) => {
                if let Some(folder) = folder.as_ref().filter(|folder| !folder.join(INTERPRETER).exists()) {
                    tool::install(self.interpreter(None)?.args(["-m", "venv"]).arg(folder), events).await?;
                }
                let mut python = self.interpreter(folder.as_deref())?;
                python.arg("-m");
                python
            }
        };
        if wanted.is_empty() {
            Ok(())
        } else {
            tool::install(pip.args(["pip", "install"]).args(wanted), events).await
        }
    }

    async fn packages(&self, events: &Events) -> Result<Vec<Package>, Diagnostic> {
        let modules = self.import_folders(events).await?.into_iter().flat_map(|folder| entries(&folder));
        Ok(distinct(modules.filter_map(|module| sdk_in(&module)).collect()))
    }
}

fn sdk_in(module: &Path) -> Option<Package> {
    let name = file_name(module);
    let installed_version = || {
        entries(module.parent()?).find_map(|entry| {
            Some(
                file_name(&entry)
                    .strip_prefix(name)?
                    .strip_prefix('-')?
                    .strip_suffix(".dist-info")?
                    .to_owned(),
            )
        })
    };
    let plugin = name.strip_prefix("pulumi_").map(|name| name.replace('_', "-"));
    SdkManifest::in_folder(module)?.package(plugin.as_deref(), installed_version)
}
