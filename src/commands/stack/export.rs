use std::path::PathBuf;

use clap::Args;
use plumb_project::files::{self, Readers};

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Print the stack's state as JSON that Pulumi reads too
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack export --file state.json")]
pub struct Export {
    /// Write it to this file
    #[arg(long)]
    file: Option<PathBuf>,
    /// The state of this version of the history
    #[arg(long, value_name = "N")]
    version: Option<usize>,
    /// Write secrets in the clear
    #[arg(long)]
    show_secrets: bool,
}

impl Export {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let state = match self.version {
            Some(version) => stack.stored.read_version(version).await?,
            None => stack.stored.read().await?,
        };
        let text = state.export(self.show_secrets.then_some(context.keyring())).await?;
        let readers = if self.show_secrets { Readers::Owner } else { Readers::Anyone };
        Ok(self.file.map_or_else(|| terminal::write(&text), |path| files::write(&path, &text, readers))?)
    }
}
