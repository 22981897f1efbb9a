//! `state`: edits that change what the stack remembers, and never an object.

mod delete;
mod edit;
mod get;
mod mark;
mod rename;
mod repair;
mod transfer;
mod upgrade;

use clap::{Args, Subcommand};

use crate::context::Context;
use crate::exit::Outcome;

/// Edit the stack's state. Each edit is shown first, and `plumb stack restore` undoes it
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state unprotect database")]
pub struct StateCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Get(get::Get),
    #[command(aliases = ["rm", "remove"])]
    Delete(delete::Delete),
    Rename(rename::Rename),
    Move(transfer::Move),
    /// Keep resources from being deleted, until the program says otherwise
    #[command(after_help = "Example:\n  plumb state protect database")]
    Protect(mark::Mark),
    /// Let resources be deleted
    #[command(after_help = "Example:\n  plumb state unprotect --all")]
    Unprotect(mark::Mark),
    /// Have the next update replace resources
    #[command(after_help = "Example:\n  plumb state taint worker")]
    Taint(mark::Mark),
    /// Take a taint back
    #[command(after_help = "Example:\n  plumb state untaint worker")]
    Untaint(mark::Mark),
    Repair(repair::Repair),
    Edit(edit::Edit),
    Upgrade(upgrade::Upgrade),
}

impl StateCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        match self.action {
            Action::Get(command) => command.run(context).await,
            Action::Edit(command) => command.run(context).await,
            Action::Upgrade(command) => command.run(context).await,
            Action::Delete(command) => command.run(context).await,
            Action::Rename(command) => command.run(context).await,
            Action::Move(command) => command.run(context).await,
            Action::Protect(command) => command.run(context, "protect", |own| own.protect = true).await,
            Action::Unprotect(command) => command.run(context, "unprotect", |own| own.protect = false).await,
            Action::Taint(command) => command.run(context, "taint", |own| own.taint = true).await,
            Action::Untaint(command) => command.run(context, "untaint", |own| own.taint = false).await,
            Action::Repair(command) => command.run(context).await,
        }
    }
}
