use std::path::PathBuf;

use clap::{Args, ValueEnum};
use plumb_display::graph;
use plumb_project::files::{self, Readers};

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Write the graph of the stack's resources
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb stack graph | dot -Tsvg > stack.svg\n  plumb stack graph stack.mmd"
)]
pub struct Graph {
    /// Without one, standard output
    file: Option<PathBuf>,
    /// Without this, Mermaid for a file that ends in .mmd or .mermaid, and DOT otherwise
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

impl Graph {
    pub async fn run(self, context: &Context) -> Outcome {
        let snapshot = context.stack().await?.stored.read().await?.snapshot(None).await?;
        let extension = self.file.as_ref().and_then(|path| path.extension()?.to_str());
        let text = match (self.format, extension) {
            (Some(Format::Mermaid), _) | (None, Some("mmd" | "mermaid")) => graph::mermaid(&snapshot),
            _ => graph::dot(&snapshot),
        };
        Ok(match self.file {
            Some(path) => files::write(&path, text.as_bytes(), Readers::Anyone),
            None => terminal::write(text.as_bytes()),
        }?)
    }
}
