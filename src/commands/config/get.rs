use clap::Args;
use plumb_core::Diagnostic;
use plumb_project::{Config, KeyPath, config};
use plumb_workspace::Stack;
use serde_json::Value as Json;

use super::PathFlag;
use crate::{codes, terminal};

/// Print one value, decrypted if it is secret
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config get --path 'ports[0]'")]
pub struct Get {
    key: String,
    #[command(flatten)]
    path: PathFlag,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Get {
    pub async fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        let path = self.path.parse(stack, &self.key)?;
        let stored = look_up(stack, &stack.config()?, &path)?;
        let revealed = stack.reveal(&Config([(path.key, stored.clone())].into())).await?;
        let value = revealed.0.into_values().next().unwrap_or_default();
        match self.json {
            true => terminal::print_json(&super::to_json(&stored, Some(&value))),
            false => terminal::print(&config::to_text(&value)),
        }
    }
}

pub fn look_up(stack: &Stack, config: &Config, path: &KeyPath) -> Result<Json, Diagnostic> {
    config.get(path).cloned().ok_or_else(|| {
        let message = format!("configuration key '{path}' not found for stack '{}'", stack.label());
        Diagnostic::error(codes::NO_SUCH_VALUE, message).remedy("run `plumb config` to list the keys")
    })
}
