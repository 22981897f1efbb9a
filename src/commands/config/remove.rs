//! `config rm` and `config rm-all`.

use clap::Args;
use plumb_core::Diagnostic;

use super::PathFlag;
use crate::stack::Stack;

/// Remove one value
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config rm --path tags.owner")]
pub struct Remove {
    key: String,
    #[command(flatten)]
    path: PathFlag,
}

impl Remove {
    pub fn run(self, stack: &Stack<'_>) -> Result<(), Diagnostic> {
        RemoveAll { keys: vec![self.key], path: self.path }.run(stack)
    }
}

/// Remove several values in one write
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config rm-all size aws:region")]
pub struct RemoveAll {
    #[arg(required = true)]
    keys: Vec<String>,
    #[command(flatten)]
    path: PathFlag,
}

impl RemoveAll {
    pub fn run(self, stack: &Stack<'_>) -> Result<(), Diagnostic> {
        let mut file = stack.file()?;
        let before = file.config.clone();
        for key in &self.keys {
            file.config.remove(&self.path.parse(stack, key)?);
        }
        if file.config == before { Ok(()) } else { file.save() }
    }
}
