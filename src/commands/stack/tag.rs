use clap::{Args, Subcommand};
use plumb_core::Diagnostic;

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::{codes, terminal};

const LONGEST_NAME: usize = 40;
const LONGEST_VALUE: usize = 256;

/// Label the stack with names and values
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack tag set team web")]
pub struct Tag {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the tags
    #[command(alias = "list", after_help = "Example:\n  plumb stack tag ls --json")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Print a tag's value
    #[command(after_help = "Example:\n  plumb stack tag get team")]
    Get { name: String },
    /// Set a tag
    #[command(after_help = "Example:\n  plumb stack tag set team web")]
    Set { name: String, value: String },
    /// Remove a tag
    #[command(alias = "remove", after_help = "Example:\n  plumb stack tag rm team")]
    Rm { name: String },
}

impl Tag {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?.existing().await?;
        let mut tags = stack.stored.tags().await?;
        Ok(match self.action {
            Action::Ls { json: true } => terminal::print_json(&tags),
            Action::Ls { json: false } => {
                terminal::print_table(["NAME", "VALUE"], tags.into_iter().map(Into::into))
            }
            Action::Get { name } => terminal::print(tags.get(&name).ok_or_else(|| {
                Diagnostic::error(codes::NO_SUCH_VALUE, format!("the stack has no tag `{name}`"))
                    .remedy("run `plumb stack tag ls` to list them")
            })?),
            Action::Set { name, value } => {
                check(&name, &value)?;
                tags.insert(name, value);
                stack.stored.set_tags(&tags).await
            }
            Action::Rm { name } => {
                tags.remove(&name);
                stack.stored.set_tags(&tags).await
            }
        }?)
    }
}

/// Pulumi's limits.
fn check(name: &str, value: &str) -> Result<(), Diagnostic> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
    if (1..=LONGEST_NAME).contains(&name.len())
        && name.chars().all(is_allowed)
        && value.len() <= LONGEST_VALUE
    {
        return Ok(());
    }
    let remedy = format!(
        "use up to {LONGEST_NAME} letters, digits and `-_.:` in its name, and {LONGEST_VALUE} bytes in its value"
    );
    Err(exit::usage(format!("the tag `{name}` is not valid"), remedy))
}
