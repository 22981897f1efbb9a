//! `config`: the values in `Pulumi.<stack>.yaml`.

mod copy;
mod env;
mod get;
mod refresh;
mod remove;
mod set;

use clap::{Args, Subcommand};
use plumb_core::Diagnostic;
use plumb_core::value::json::MASK;
use plumb_project::{Config, KeyPath, config};
use plumb_workspace::{EffectiveConfig, Mode, Stack};
use serde_json::{Map, Value as Json, json};

pub use self::refresh::config_of;
pub use self::set::{check_not_secret, read_value, save_assignments};
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// List and change the stack's config
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb config\n  plumb config set aws:region eu-west-1")]
pub struct ConfigCommand {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show secret values
    #[arg(long)]
    show_secrets: bool,
    /// Call the providers of its environments, as --show-secrets does too
    #[arg(long)]
    open: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    Get(get::Get),
    Set(set::Set),
    SetAll(set::SetAll),
    #[command(alias = "remove")]
    Rm(remove::Remove),
    #[command(alias = "remove-all")]
    RmAll(remove::RemoveAll),
    #[command(alias = "copy")]
    Cp(copy::Copy),
    Refresh(refresh::Refresh),
    Env(env::Env),
}

#[derive(Args, Clone, Copy)]
struct PathFlag {
    /// Read keys as paths into maps and lists, such as `tags.owner` or `ports[0]`
    #[arg(long)]
    path: bool,
}

impl PathFlag {
    fn parse(self, stack: &Stack, key: &str) -> Result<KeyPath, Diagnostic> {
        KeyPath::parse(key, stack.project_name()?, self.path)
    }
}

impl ConfigCommand {
    pub fn may_make_file(&self) -> bool {
        matches!(self.action, Some(Action::Set(_) | Action::SetAll(_) | Action::Refresh(_) | Action::Env(_)))
    }

    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?.existing().await?;
        Ok(match self.action {
            None => list(&stack, self.show_secrets, self.open, self.json).await,
            Some(Action::Get(command)) => command.run(&stack).await,
            Some(Action::Set(command)) => command.run(&stack, context.interactive).await,
            Some(Action::SetAll(command)) => command.run(&stack).await,
            Some(Action::Rm(command)) => command.run(&stack),
            Some(Action::RmAll(command)) => command.run(&stack),
            Some(Action::Cp(command)) => command.run(&stack).await,
            Some(Action::Env(command)) => command.run(&stack).await,
            Some(Action::Refresh(command)) => command.run(&stack).await,
        }?)
    }
}

async fn list(stack: &Stack, show_secrets: bool, open: bool, as_json: bool) -> Result<(), Diagnostic> {
    let mode = if open || show_secrets { Mode::Open } else { Mode::Check };
    let EffectiveConfig { stored, half_revealed, .. } = stack.config(mode).await?;
    let shown = if show_secrets {
        stack.reveal(&half_revealed).await?
    } else {
        stored.map_secrets(|_| Ok(MASK.into()))?
    };
    if as_json {
        return terminal::print_json(&all_to_json(&stored, show_secrets.then_some(&shown)));
    }
    let project = stack.project_name()?;
    let row = |(key, value): (&plumb_project::Key, &Json)| {
        [if key.namespace == project { key.name.clone() } else { key.to_string() }, config::to_text(value)]
    };
    terminal::print_table(["KEY", "VALUE"], shown.0.iter().map(row))
}

/// Pulumi's JSON for a whole config. A secret that `revealed` lacks goes without a value.
pub fn all_to_json(stored: &Config, revealed: Option<&Config>) -> Map<String, Json> {
    let entry = |(key, value): (&plumb_project::Key, &Json)| {
        (key.to_string(), to_json(value, revealed.and_then(|revealed| revealed.0.get(key))))
    };
    stored.0.iter().map(entry).collect()
}

fn to_json(stored: &Json, revealed: Option<&Json>) -> Json {
    let secret = config::is_secret(stored);
    let mut entry = json!({ "secret": secret });
    if let Some(value) = if secret { revealed } else { Some(stored) } {
        entry["value"] = config::to_text(value).into();
        if config::is_structured(stored) {
            entry["objectValue"] = value.clone();
        }
    }
    entry
}
