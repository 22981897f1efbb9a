//! Runs code in each language: programs, source-based plugins and policy packs.

mod compiled;
mod language_plugin;
mod node;
mod program;
mod python;
mod sdk_manifest;
mod site;
mod tool;

use std::path::Path;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use tokio::process::Command;

pub use self::language_plugin::Inline;
pub use self::program::HostedProgram;
use self::program::{Launch, Run};
pub use self::site::{Location, PLUGIN_MANIFEST, Site};
use crate::child::Child;

/// The code in one folder, and the tools of its language.
#[async_trait]
pub trait Language: Send + Sync {
    /// Builds or checks the code if need be, and says how to run it as a program.
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic>;

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic>;

    async fn install(&self, events: &Events) -> Result<(), Diagnostic>;

    /// The provider plugins that the installed SDKs ask for.
    async fn packages(&self, events: &Events) -> Result<Vec<Package>, Diagnostic>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Provider,
    /// The SDK's own provider, which runs code that the program put into its resources.
    DynamicProvider,
    PolicyPack,
}

pub struct PluginLaunch<'a> {
    /// How messages name the plugin.
    pub label: String,
    pub role: Role,
    /// The address of the server that it logs to.
    pub engine: &'a str,
    /// Where it runs.
    pub folder: &'a Path,
    pub variables: Vec<(String, String)>,
    pub events: &'a Events,
}

impl PluginLaunch<'_> {
    pub async fn start(self, mut command: Command, environment: &Environment) -> Result<Child, Diagnostic> {
        command.envs(self.variables).current_dir(self.folder);
        Child::start(self.label, command, environment, self.events).await
    }
}
