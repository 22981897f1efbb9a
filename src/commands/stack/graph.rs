use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use plumb_core::Diagnostic;
use plumb_display::graph::{self, DotStyle};
use plumb_display::stack_graph;
use plumb_engine::Operation;
use plumb_project::files::{self, Readers};
use plumb_workspace::{Filter, Stacks};

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Write the graph of the stack's resources, or of many stacks
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb stack graph | dot -Tsvg > stack.svg\n  plumb stack graph stack.mmd\n  plumb stack graph --all --stack prod"
)]
pub struct Graph {
    /// Without one, standard output
    file: Option<PathBuf>,
    /// Without this, Mermaid for a file that ends in .mmd or .mermaid, text for --all with no file, and DOT otherwise
    #[arg(long)]
    format: Option<Format>,
    /// Draw the stacks of the projects below this folder, and mark those whose inputs are stale
    #[arg(long, conflicts_with_all = ["ignore_parent_edges", "ignore_dependency_edges", "parent_edge_color", "dependency_edge_color", "dot_fragment"])]
    all: bool,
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
    /// Only with --all
    Text,
}

impl Graph {
    pub async fn run(self, context: &Context) -> Outcome {
        let format = self.format.unwrap_or(match self.file.as_ref().map(|path| path.extension()?.to_str()) {
            Some(Some("mmd" | "mermaid")) => Format::Mermaid,
            None if self.all => Format::Text,
            _ => Format::Dot,
        });
        let text = if self.all {
            of_stacks(context, format).await?
        } else {
            self.of_resources(context, format).await?
        };
        Ok(match self.file {
            Some(path) => files::write(&path, text.as_bytes(), Readers::Anyone),
            None => terminal::write(text.as_bytes()),
        }?)
    }

    async fn of_resources(&self, context: &Context, format: Format) -> Result<String, Diagnostic> {
        let mut snapshot = context.stack().await?.stored.read().await?.snapshot(None).await?;
        for resource in snapshot.resources.iter_mut().map(Arc::make_mut) {
            let parent = resource.parent.take().filter(|_| !self.ignore_parent_edges);
            if self.ignore_dependency_edges {
                resource.retarget(|_| None);
                resource.provider = None;
            }
            resource.parent = parent;
        }
        let style = DotStyle {
            fragment: self.dot_fragment.clone(),
            parent_color: self.parent_edge_color.clone(),
            dependency_color: self.dependency_edge_color.clone(),
        };
        match format {
            Format::Dot => Ok(graph::dot(&snapshot, &style)),
            Format::Mermaid if style == DotStyle::default() => Ok(graph::mermaid(&snapshot)),
            Format::Mermaid => {
                Err(exit::usage("colours and a fragment are for DOT only", "pass --format dot"))
            }
            Format::Text => {
                Err(exit::usage("only many stacks are drawn as text", "add --all, or run `plumb stack`"))
            }
        }
    }
}

async fn of_stacks(context: &Context, format: Format) -> Result<String, Diagnostic> {
    let names = context.globals.stack.as_deref().unwrap_or("*").split(',');
    let filter = Filter { stacks: names.map(|name| name.trim().to_owned()).collect(), ..Filter::default() };
    let nodes = Box::pin(Stacks::find(context, &filter, Operation::Update)).await?.graph().await?;
    Ok(match format {
        Format::Dot => stack_graph::dot(&nodes),
        Format::Mermaid => stack_graph::mermaid(&nodes),
        Format::Text => stack_graph::text(&nodes),
    })
}
