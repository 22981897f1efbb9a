//! `stack`: making, choosing and looking at stacks.

mod diff;
mod export;
mod graph;
mod history;
mod import;
mod init;
mod list;
mod migrate;
mod output;
mod remove;
mod rename;
mod secrets_provider;
mod select;
mod show;
mod tag;

pub use self::secrets_provider::read_new_passphrase;
use clap::{Args, Subcommand};

pub use self::remove::remove;
use crate::context::Context;
use crate::exit::Outcome;

/// Show the selected stack, or manage stacks
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack --show-urns\n  plumb stack init dev")]
pub struct StackCommand {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    show: show::Show,
}

#[derive(Subcommand)]
enum Action {
    #[command(alias = "new")]
    Init(init::Init),
    #[command(alias = "list")]
    Ls(list::List),
    Select(select::Select),
    /// Show the stack's resources and outputs
    #[command(after_help = "Example:\n  plumb stack get --json")]
    Get(show::Show),
    Unselect(select::Unselect),
    Output(output::Output),
    #[command(alias = "hist")]
    History(history::History),
    Diff(diff::Diff),
    Restore(import::Restore),
    Export(export::Export),
    Import(import::Import),
    Migrate(migrate::Migrate),
    Graph(graph::Graph),
    Tag(tag::Tag),
    Rename(rename::Rename),
    ChangeSecretsProvider(secrets_provider::ChangeSecretsProvider),
    #[command(alias = "remove")]
    Rm(remove::Remove),
}

impl StackCommand {
    pub fn may_make_stack(&self) -> bool {
        matches!(self.action, Some(Action::Init(_) | Action::Select(_)))
    }

    pub async fn run(self, context: &Context) -> Outcome {
        let Some(action) = self.action else { return self.show.run(context).await };
        match action {
            Action::Init(command) => command.run(context).await,
            Action::Ls(command) => command.run(context).await,
            Action::Select(command) => command.run(context).await,
            Action::Get(command) => command.run(context).await,
            Action::Unselect(command) => command.run(context),
            Action::Output(command) => command.run(context).await,
            Action::History(command) => command.run(context).await,
            Action::Diff(command) => command.run(context).await,
            Action::Restore(command) => command.run(context).await,
            Action::Export(command) => command.run(context).await,
            Action::Import(command) => command.run(context).await,
            Action::Migrate(command) => command.run(context).await,
            Action::Graph(command) => command.run(context).await,
            Action::Tag(command) => command.run(context).await,
            Action::Rename(command) => command.run(context).await,
            Action::ChangeSecretsProvider(command) => command.run(context).await,
            Action::Rm(command) => command.run(context).await,
        }
    }
}
