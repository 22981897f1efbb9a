use clap::Args;
use plumb_core::Diagnostic;
use plumb_project::{KeyPath, config};
use plumb_workspace::Stack;

use super::PathFlag;
use crate::{codes, terminal};

/// Print one value, decrypted if it is secret
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config get --path 'ports[0]'")]
pub struct Get {
    key: String,
    #[command(flatten)]
    path: PathFlag,
    /// Has no effect: an environment is opened whenever the value needs it
    #[arg(long, hide = true)]
    open: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Get {
    pub async fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        let path = self.path.parse(stack, &self.key)?;
        let (stored, value) = stack.config_value(&path).await?.ok_or_else(|| not_found(stack, &path))?;
        match self.json {
            true => terminal::print_json(&super::to_json(&stored, Some(&value))),
            false => terminal::print(&config::to_text(&value)),
        }
    }
}

pub fn not_found(stack: &Stack, path: &KeyPath) -> Diagnostic {
    let message = format!("configuration key '{path}' not found for stack '{}'", stack.label());
    Diagnostic::error(codes::NO_SUCH_VALUE, message).remedy("run `plumb config` to list the keys")
}
