//! `stack select` and `stack unselect`.

use clap::Args;

use crate::context::Context;
use crate::exit::Outcome;

/// Choose the stack that commands act on. Pulumi shares the choice
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack select --create review-42")]
pub struct Select {
    name: Option<String>,
    /// Make the stack if there is none of that name
    #[arg(short, long)]
    create: bool,
    /// The secrets provider of a stack that is made
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
}

impl Select {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack_called(self.name.as_deref()).await?;
        if self.create && !stack.stored.exists().await? {
            stack.create(self.secrets_provider.as_deref()).await?;
        }
        Ok(context.select_stack(Some(stack.existing().await?.name()))?)
    }
}

/// Select no stack, so that each command must name one
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack unselect")]
pub struct Unselect {}

impl Unselect {
    pub fn run(self, context: &Context) -> Outcome {
        Ok(context.select_stack(None)?)
    }
}
