use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use plumb_display::graph::{self, DotStyle};
use plumb_project::files::{self, Readers};

use crate::context::Context;
use crate::exit::{self, Outcome};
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
    /// Draw no edge from a parent to its child
    #[arg(long)]
    ignore_parent_edges: bool,
    /// Draw no other edges than those
    #[arg(long)]
    ignore_dependency_edges: bool,
    /// The colour of the edges from parents, in DOT
    #[arg(long, value_name = "COLOR")]
    parent_edge_color: Option<String>,
    /// The colour of the others
    #[arg(long, value_name = "COLOR")]
    dependency_edge_color: Option<String>,
    /// DOT to put before the nodes
    #[arg(long, value_name = "TEXT")]
    dot_fragment: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

impl Graph {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut snapshot = context.stack().await?.stored.read().await?.snapshot(None).await?;
        for resource in snapshot.resources.iter_mut().map(Arc::make_mut) {
            let parent = resource.parent.take().filter(|_| !self.ignore_parent_edges);
            if self.ignore_dependency_edges {
                resource.retarget(|_| None);
                resource.provider = None;
            }
            resource.parent = parent;
        }
        let extension = self.file.as_ref().and_then(|path| path.extension()?.to_str());
        let style = DotStyle {
            fragment: self.dot_fragment,
            parent_color: self.parent_edge_color,
            dependency_color: self.dependency_edge_color,
        };
        let text = match (self.format, extension) {
            (Some(Format::Dot), _) | (None, None) => graph::dot(&snapshot, &style),
            (None, Some(other)) if !matches!(other, "mmd" | "mermaid") => graph::dot(&snapshot, &style),
            _ if style == DotStyle::default() => graph::mermaid(&snapshot),
            _ => {
                return Err(
                    exit::usage("colours and a fragment are for DOT only", "pass --format dot").into()
                );
            }
        };
        Ok(match self.file {
            Some(path) => files::write(&path, text.as_bytes(), Readers::Anyone),
            None => terminal::write(text.as_bytes()),
        }?)
    }
}
