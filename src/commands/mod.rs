//! The commands, one to a file.

mod about;
mod cancel;
mod completions;
pub mod config;
mod env;
mod explain;
mod import;
mod install;
mod login;
mod new;
mod package;
mod plugin;
mod policy;
mod project;
mod recover;
pub mod stack;
mod state;
mod version;

use clap::Subcommand;

#[cfg(test)]
pub use self::explain::{all_codes, explanation};
pub use self::recover::settle;
use crate::context::Context;
use crate::deploy;
use crate::exit::Outcome;

#[derive(Subcommand)]
pub enum Command {
    #[command(alias = "update")]
    Up(deploy::Up),
    #[command(alias = "pre")]
    Preview(deploy::Preview),
    Refresh(deploy::Refresh),
    #[command(aliases = ["down", "dn"])]
    Destroy(deploy::Destroy),
    Watch(deploy::Watch),
    Import(import::Import),
    Recover(recover::Recover),
    Cancel(cancel::Cancel),
    Stack(stack::StackCommand),
    Config(config::ConfigCommand),
    Env(env::EnvCommand),
    State(state::StateCommand),
    New(new::New),
    Project(project::ProjectCommand),
    Policy(policy::PolicyCommand),
    Package(package::PackageCommand),
    Install(install::Install),
    Plugin(plugin::PluginCommand),
    Login(login::Login),
    Logout(login::Logout),
    Whoami(login::Whoami),
    Org(login::Org),
    Explain(explain::Explain),
    About(about::About),
    #[command(aliases = ["completion", "gen-completion"])]
    Completions(completions::Completions),
    Version(version::Version),
}

impl Command {
    pub fn may_make_config_file(&self) -> bool {
        match self {
            Self::Config(command) => command.may_make_file(),
            Self::Stack(command) => command.may_make_stack(),
            command => matches!(command, Self::New(_) | Self::Project(_)),
        }
    }

    pub async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Up(command) => command.run(context).await,
            Self::Preview(command) => command.run(context).await,
            Self::Refresh(command) => command.run(context).await,
            Self::Destroy(command) => command.run(context).await,
            Self::Watch(command) => command.run(context).await,
            Self::Project(command) => command.run(context).await,
            Self::Policy(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Recover(command) => command.run(context).await,
            Self::Cancel(command) => command.run(context).await,
            Self::Stack(command) => command.run(context).await,
            Self::Config(command) => command.run(context).await,
            Self::Env(command) => command.run(context).await,
            Self::State(command) => command.run(context).await,
            Self::New(command) => command.run(context).await,
            Self::Package(command) => command.run(context).await,
            Self::Install(command) => command.run(context).await,
            Self::Plugin(command) => command.run(context).await,
            Self::Login(command) => command.run(context).await,
            Self::Logout(command) => command.run(context),
            Self::Whoami(command) => command.run(context).await,
            Self::Org(command) => command.run(context).await,
            Self::Explain(command) => command.run(),
            Self::About(command) => command.run(context).await,
            Self::Completions(command) => command.run(),
            Self::Version(command) => command.run(context),
        }
    }
}
