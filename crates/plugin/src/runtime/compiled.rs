//! Go and Rust: code that is built into one executable, which reads the run's settings from its environment.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::sdk_manifest::{SdkManifest, distinct, entries};
use super::{Language, Launch, PluginLaunch, Run, Site, tool};
use crate::child::Child;
use crate::{cache, codes, wire};

#[derive(Clone, Copy)]
pub enum Compiler {
    Go,
    Cargo,
}

pub struct Compiled {
    site: Site,
    compiler: Compiler,
    executable: OnceCell<PathBuf>,
}

impl Compiled {
    pub fn new(site: Site, compiler: Compiler) -> Self {
        Self { site, compiler, executable: OnceCell::new() }
    }

    fn compiler(&self) -> Result<Command, Diagnostic> {
        let name = match self.compiler {
            Compiler::Go => "go",
            Compiler::Cargo => "cargo",
        };
        self.site.tool(name)
    }

    async fn command(&self) -> Result<Command, Diagnostic> {
        let executable = self.executable.get_or_try_init(|| self.build()).await?;
        Ok(self.site.command(executable))
    }

    async fn build(&self) -> Result<PathBuf, Diagnostic> {
        if let Some(binary) = self.site.runtime.text("binary")? {
            return self.prebuilt(binary);
        }
        self.site.check_entry()?;
        match self.compiler {
            Compiler::Go => self.go_build().await,
            Compiler::Cargo => self.cargo_build().await,
        }
    }

    fn prebuilt(&self, binary: &str) -> Result<PathBuf, Diagnostic> {
        let site = &self.site;
        let nearby = [&site.folder, &site.root]
            .into_iter()
            .map(|folder| folder.join(binary))
            .find(|file| file.is_file());
        nearby.or_else(|| site.find_program(binary)).ok_or_else(|| {
            Diagnostic::error(
                codes::PROGRAM_MISSING,
                format!("the binary `{binary}` is neither in the project nor on the PATH"),
            )
            .remedy("build it, or take `binary` out of Pulumi.yaml to have Plumb build the program")
        })
    }

    /// The executable keeps its place from run to run, so that Go need not link an unchanged program again.
    async fn go_build(&self) -> Result<PathBuf, Diagnostic> {
        let site = &self.site;
        let kept = cache::path(&site.environment, "builds", site.folder.as_os_str().as_encoded_bytes());
        let target = site.runtime.text("buildTarget")?.map_or(kept, |target| site.root.join(target));
        let mut go = self.compiler()?;
        go.arg("build").arg("-o").arg(&target).args(["-buildvcs=false", "-buildmode=exe", "-ldflags=-s -w"]);
        tool::capture(&mut go, codes::BUILD_FAILED).await.map(|_| target)
    }

    async fn cargo_build(&self) -> Result<PathBuf, Diagnostic> {
        let (mut cargo, runtime) = (self.compiler()?, &self.site.runtime);
        cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
        cargo.args(runtime.text("bin")?.map(|name| format!("--bin={name}")));
        cargo.args(runtime.text("example")?.map(|name| format!("--example={name}")));
        cargo.args(runtime.flag("release")?.unwrap_or_default().then_some("--release"));
        let executable = |line| {
            Some(PathBuf::from(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?))
        };
        let messages = tool::capture(&mut cargo, codes::BUILD_FAILED).await?;
        let built = <[PathBuf; 1]>::try_from(messages.lines().filter_map(executable).collect::<Vec<_>>());
        built.map(|[executable]| executable).map_err(|all| {
            Diagnostic::error(
                codes::BUILD_FAILED,
                format!("the crate has {} binaries, and Plumb needs one", all.len()),
            )
            .remedy("name the program's binary in runtime.options.bin of Pulumi.yaml")
        })
    }
}

#[async_trait]
impl Language for Compiled {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        let (mut command, info) = (self.command().await?, run.info);
        command.env("PULUMI_ROOT_DIRECTORY", &self.site.root).envs([
            ("PULUMI_MONITOR", run.address),
            ("PULUMI_ENGINE", run.address),
            ("PULUMI_ORGANIZATION", &info.organization),
            ("PULUMI_PROJECT", &info.project),
            ("PULUMI_STACK", &info.stack),
            ("PULUMI_DRY_RUN", &info.preview.to_string()),
            ("PULUMI_PARALLEL", &wire::parallel(info).to_string()),
        ]);
        run.pass_config(&mut command, str::to_owned);
        Ok(command.into())
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let mut command = self.command().await?;
        command.arg(launch.engine);
        launch.start(command, &self.site.environment).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        let arguments: &[&str] = match self.compiler {
            _ if self.site.runtime.text("binary")?.is_some() => return Ok(()),
            Compiler::Go => &["mod", "tidy"],
            Compiler::Cargo => &["fetch", "--target=host-tuple"],
        };
        tool::install(self.compiler()?.args(arguments), events).await
    }

    async fn packages(&self, _: &Events) -> Result<Vec<Package>, Diagnostic> {
        if matches!(self.compiler, Compiler::Cargo) || self.site.runtime.text("binary")?.is_some() {
            return Ok(Vec::new());
        }
        let list = ["list", "-deps", "-f", "{{with .Module}}{{.Version}}\t{{.Dir}}{{end}}"];
        let modules = tool::capture(self.compiler()?.args(list), codes::BUILD_FAILED).await?;
        let modules: std::collections::BTreeSet<_> =
            modules.lines().filter_map(|line| line.split_once('\t')).collect();
        Ok(distinct(
            modules
                .into_iter()
                .filter_map(|(version, folder)| go_sdk_in(Path::new(folder), version))
                .collect(),
        ))
    }
}

fn go_sdk_in(module: &Path, version: &str) -> Option<Package> {
    let mut folders =
        [module.to_owned()].into_iter().chain(entries(module)).chain(entries(&module.join("go")));
    folders.find_map(|folder| SdkManifest::in_folder(&folder))?.package(None, || Some(version.to_owned()))
}
