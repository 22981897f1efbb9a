use clap::Args;

use plumb_workspace::{Removal, Stack};

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;

/// Remove an empty stack, with its history and its config file
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack rm review-42 --yes")]
pub struct Remove {
    /// The stack, in place of the selected one
    name: Option<String>,
    /// Even if it has resources, whose objects are then left unmanaged
    #[arg(short, long)]
    force: bool,
    /// Keep Pulumi.<stack>.yaml
    #[arg(long)]
    preserve_config: bool,
    /// Remove the backups of its state too
    #[arg(long)]
    remove_backups: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Remove {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack_called(self.name.as_deref()).await?.existing().await?;
        self.consent.obtain(context, &format!("Remove the stack {} for good?", stack.name())).await?;
        remove(
            &stack,
            Removal {
                force: self.force,
                keep_config: self.preserve_config,
                with_backups: self.remove_backups,
            },
        )
        .await
    }
}

pub async fn remove(stack: &Stack, removal: Removal) -> Outcome {
    stack.remove(removal).await?;
    Ok(crate::terminal::print(&format!("Removed stack '{}'.", stack.label()))?)
}
