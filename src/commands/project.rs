use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use serde_json::json;

use super::new::New;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// List and make projects
#[derive(Args)]
#[command(after_help = "Example:\n  plumb project ls")]
pub struct ProjectCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the projects that have stacks in the backend
    #[command(after_help = "Example:\n  plumb project ls --json")]
    Ls {
        /// Only those of this organization
        #[arg(short, long, value_name = "NAME")]
        organization: Option<String>,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    New(Box<New>),
}

impl ProjectCommand {
    pub async fn run(self, context: &Context) -> Outcome {
        let (organization, as_json) = match self.action {
            Action::New(command) => return command.run(context).await,
            Action::Ls { organization, json } => (organization, json),
        };
        let (stacks, mut counts) = (context.backend().await?.list(None).await?, BTreeMap::<_, usize>::new());
        for stack in stacks
            .iter()
            .filter(|stack| organization.as_deref().is_none_or(|name| name == stack.organization()))
        {
            stack
                .project()
                .into_iter()
                .for_each(|project| *counts.entry((project, stack.organization())).or_default() += 1);
        }
        let rows = counts.into_iter();
        Ok(if as_json {
            let entry = |((name, organization), count)| json!({ "name": name, "organization": organization, "stackCount": count });
            terminal::print_json(&rows.map(entry).collect::<Vec<_>>())
        } else {
            let rows = rows
                .map(|((name, organization), count)| [name.into(), organization.into(), count.to_string()]);
            terminal::print_table(["NAME", "ORGANIZATION", "STACKS"], rows)
        }?)
    }
}
