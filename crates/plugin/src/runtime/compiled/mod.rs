//! Code that is built first, and that reads the run's settings from its variables.

mod cargo;
mod dotnet;
mod go;
mod java;

use std::path::PathBuf;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use tokio::process::Command;
use tokio::sync::OnceCell;

pub use self::cargo::Cargo;
pub use self::dotnet::Dotnet;
pub use self::go::Go;
pub use self::java::Java;
use super::config::Config;
use super::program::Start;
use super::{Language, Launch, PluginLaunch, Run, Site, tool};
use crate::child::Child;
use crate::codes;

/// The tools of one language.
#[async_trait]
pub trait Toolchain: Send + Sync {
    /// What a build leaves.
    type Built: Send + Sync;

    /// Whether an SDK that knows of hooks also says when all its work is done.
    const SAYS_FAREWELL: bool = true;

    /// With `large_config`, what is built must read a [`Config`] from its standard input, or this must fail.
    async fn build(&self, site: &Site, large_config: bool) -> Result<Self::Built, Diagnostic>;

    /// Runs what was built. Only a plugin has an `argument`.
    fn command(
        &self,
        site: &Site,
        built: &Self::Built,
        argument: Option<&str>,
    ) -> Result<Command, Diagnostic>;

    /// Fetches the dependencies.
    fn installer(&self, site: &Site) -> Result<Command, Diagnostic>;

    /// SDKs also name their plugin in each request, so this only lets it be fetched before a run.
    async fn packages(&self, _site: &Site) -> Result<Vec<Package>, Diagnostic> {
        Ok(Vec::new())
    }
}

pub struct Compiled<T: Toolchain> {
    site: Site,
    toolchain: T,
    built: OnceCell<T::Built>,
}

impl<T: Toolchain> Compiled<T> {
    pub fn new(site: Site, toolchain: T) -> Self {
        Self { site, toolchain, built: OnceCell::new() }
    }

    fn is_prebuilt(&self) -> Result<bool, Diagnostic> {
        Ok(self.site.runtime.text("binary")?.is_some())
    }

    async fn command(&self, large_config: bool, argument: Option<&str>) -> Result<Command, Diagnostic> {
        if !self.is_prebuilt()? {
            self.site.check_entry()?;
        }
        let built = self.built.get_or_try_init(|| self.toolchain.build(&self.site, large_config)).await?;
        self.toolchain.command(&self.site, built, argument)
    }
}

/// The file that the option `binary` names, if that is set.
fn prebuilt(site: &Site) -> Result<Option<PathBuf>, Diagnostic> {
    let Some(binary) = site.runtime.text("binary")? else { return Ok(None) };
    let mut nearby = [&site.folder, &site.root].into_iter().map(|folder| folder.join(binary));
    nearby.find(|file| file.is_file()).or_else(|| site.find_program(binary)).map(Some).ok_or_else(|| {
        let message = format!("the binary `{binary}` is neither in the project nor on the PATH");
        Diagnostic::error(codes::PROGRAM_MISSING, message)
            .remedy("build it, or take `binary` out of Pulumi.yaml to have Plumb build the program")
    })
}

fn with_arguments<'a>(mut command: Command, arguments: impl IntoIterator<Item = &'a str>) -> Command {
    command.args(arguments);
    command
}

#[async_trait]
impl<T: Toolchain> Language for Compiled<T> {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        let config = Config::of(run.info);
        let mut command = self.command(config.variables().is_none(), None).await?;
        command.envs(run.variables(&self.site));
        let input = config.pass(&mut command).map(|config| {
            // An SDK that does not look for it on the standard input must not take the config for empty.
            command.env(super::config::VARIABLE, "-");
            serde_json::json!(config).to_string()
        });
        Ok(Start { input, says_farewell: T::SAYS_FAREWELL, ..Start::new(command) }.into())
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let command = self.command(false, Some(launch.engine)).await?;
        launch.start(command, &self.site.environment).await
    }

    async fn install(&self, events: &Events) -> Result<(), Diagnostic> {
        if self.is_prebuilt()? {
            return Ok(());
        }
        tool::install(&mut self.toolchain.installer(&self.site)?, events).await
    }

    async fn packages(&self, _: &Events) -> Result<Vec<Package>, Diagnostic> {
        if self.is_prebuilt()? { Ok(Vec::new()) } else { self.toolchain.packages(&self.site).await }
    }
}
