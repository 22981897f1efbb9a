//! `env`: config, variables and secrets that many stacks share.

mod edit;
mod run;
mod show;

use clap::{Args, Subcommand};
use plumb_core::{Diagnostic, PropertyPath};
use plumb_environments::{Exports, Name, Value};

use crate::codes;
use crate::context::Context;
use crate::exit::Outcome;

/// Keep config, variables and secrets that many stacks share
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb env init shared\n  plumb env set shared pulumiConfig.aws:region eu-west-1\n  \
    plumb config env add shared"
)]
pub struct EnvCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    #[command(alias = "new")]
    Init(edit::Init),
    #[command(alias = "list")]
    Ls(show::List),
    Get(show::Get),
    Set(edit::Set),
    Open(show::Open),
    Run(run::Run),
    #[command(alias = "remove")]
    Rm(edit::Remove),
    ChangeSecretsProvider(edit::ChangeSecretsProvider),
}

impl EnvCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        let environments = &context.environments()?;
        Ok(match self.action {
            Action::Init(command) => command.run(context, environments).await,
            Action::Ls(command) => command.run(context, environments).await,
            Action::Get(command) => command.run(context, environments).await,
            Action::Set(command) => command.run(context, environments).await,
            Action::Open(command) => command.run(context, environments).await,
            Action::Run(command) => return command.run(context, environments).await,
            Action::Rm(command) => command.run(context, environments).await,
            Action::ChangeSecretsProvider(command) => command.run(context, environments).await,
        }?)
    }
}

fn no_such_value(name: &Name, path: &PropertyPath) -> Diagnostic {
    Diagnostic::error(codes::NO_SUCH_VALUE, format!("the environment `{name}` has no value `{path}`"))
        .remedy(format!("run `plumb env get {name}` to list its values"))
}

fn exports_of(context: &Context, value: &Value) -> Result<Exports, Diagnostic> {
    Exports::of(value).inspect(|exports| exports.warnings.iter().for_each(|warning| context.report(warning)))
}
