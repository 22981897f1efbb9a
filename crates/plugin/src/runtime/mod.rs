//! Runs code in each language: programs, source-based plugins and policy packs.

mod ahead;
mod compiled;
mod config;
mod inline;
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
use serde_json::Value as Json;
use tokio::process::Command;

pub use self::ahead::Ahead;
pub use self::config::Config;
pub use self::inline::{Closure, Inline};
pub use self::program::HostedProgram;
use self::program::{Launch, Run, Start};
pub use self::site::{Location, PLUGIN_MANIFEST, Site};
pub use self::tool::capture;
use crate::child::Child;

/// The code in one folder, and the tools of its language.
#[async_trait]
pub trait Language: Send + Sync {
    /// Builds or checks the code if need be, and says how to run it as a program.
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic>;

    /// The command that [`Self::program`] will give, if that runs none of the user's code until it has its input.
    async fn waiting_program(&self, _config: Config) -> Option<Command> {
        None
    }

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
    /// Requests carry it too, so most plugins can do without it where it is too large for a variable.
    pub config: Config,
    pub events: &'a Events,
}

impl PluginLaunch<'_> {
    pub async fn start(self, command: Command, environment: &Environment) -> Result<Child, Diagnostic> {
        self.start_with(command, None, environment).await
    }

    /// A launcher of Plumb's own reads its `brief` from the standard input.
    async fn start_with(
        self,
        mut command: Command,
        brief: Option<Json>,
        environment: &Environment,
    ) -> Result<Child, Diagnostic> {
        command.envs(self.variables).current_dir(self.folder);
        let config = self.config.pass(&mut command);
        let input = brief.map(|brief| complete_brief(brief, config, environment));
        Child::start(self.label, command, input, environment, self.events).await
    }
}

/// Adds what every launcher is told.
fn complete_brief(mut brief: Json, large_config: Option<Config>, environment: &Environment) -> String {
    brief["config"] = serde_json::json!(large_config);
    brief["patches"] = patches(environment).into();
    brief.to_string()
}

/// Whether an SDK may be run in any other way than Pulumi runs it.
pub fn patches(environment: &Environment) -> bool {
    !environment.is_on("PLUMB_NO_SDK_PATCHES")
}
