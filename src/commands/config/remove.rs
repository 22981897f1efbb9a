//! `config rm` and `config rm-all`.

use clap::Args;
use plumb_core::Diagnostic;
use plumb_workspace::Stack;

use super::PathFlag;

/// Remove one value
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config rm --path tags.owner")]
pub struct Remove {
    key: String,
    #[command(flatten)]
    path: PathFlag,
}

impl Remove {
    pub fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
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
    pub fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        let paths: Result<Vec<_>, _> = self.keys.iter().map(|key| self.path.parse(stack, key)).collect();
        stack.remove_config(&paths?)
    }
}
