//! `config env`: the environments that a stack imports.

use clap::{Args, Subcommand};
use plumb_core::Diagnostic;
use plumb_workspace::Stack;

use crate::{codes, terminal};

/// List and change the environments that the stack imports
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config env add shared")]
pub struct Env {
    #[command(subcommand)]
    action: Action,
}

// Pulumi's Automation API passes it.
#[derive(Args)]
struct Unasked {
    /// Has no effect, since nothing is asked
    #[arg(short, long, hide = true)]
    yes: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Lay environments over those that it imports already
    #[command(after_help = "Example:\n  plumb config env add base team/dev")]
    Add {
        #[arg(required = true)]
        names: Vec<String>,
        #[command(flatten)]
        _unasked: Unasked,
    },
    /// List them, from the lowest to the uppermost
    #[command(alias = "list", after_help = "Example:\n  plumb config env ls")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Stop importing one
    #[command(alias = "remove", after_help = "Example:\n  plumb config env rm team/dev")]
    Rm {
        name: String,
        #[command(flatten)]
        _unasked: Unasked,
    },
}

impl Env {
    pub async fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        let mut file = stack.file()?;
        match self.action {
            Action::Add { names, .. } => stack.add_environments(&names).await,
            Action::Ls { json: true } => terminal::print_json(&file.imports()),
            Action::Ls { .. } => {
                terminal::print_table(["ENVIRONMENT"], file.imports().into_iter().map(|own| [own.into()]))
            }
            Action::Rm { name, .. } if file.imports().contains(&name.as_str()) => {
                file.remove_import(&name);
                file.save()
            }
            Action::Rm { name, .. } => {
                Err(Diagnostic::error(codes::NO_SUCH_VALUE, format!("the stack does not import `{name}`"))
                    .remedy("run `plumb config env ls` to list its imports"))
            }
        }
    }
}
