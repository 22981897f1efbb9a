use clap::Args;
use plumb_core::diagnostic::shell_word;
use plumb_core::{Diagnostic, Value};
use plumb_state::State;
use plumb_workspace::OutputUse;
use serde_json::{Map, Value as Json};

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::{codes, terminal};

/// Print the stack's outputs, or one of them
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb stack output --json\n  plumb stack output kubeconfig --show-secrets > kubeconfig"
)]
pub struct Output {
    name: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Print NAME=VALUE lines for a shell
    #[arg(long, conflicts_with = "json")]
    shell: bool,
    /// Show secret values
    #[arg(long)]
    show_secrets: bool,
    /// List the stacks of the backend that read the outputs, and where they use each
    #[arg(long, conflicts_with_all = ["shell", "show_secrets"])]
    users: bool,
}

impl Output {
    pub async fn run(self, context: &Context) -> Outcome {
        let state = context.stack().await?.stored.read().await?;
        let mut outputs = read(context, &state, self.show_secrets).await?;
        let mut chosen = None;
        if let Some(name) = &self.name {
            outputs.retain(|key, _| key == name);
            chosen = Some(outputs.get(name).ok_or_else(|| {
                Diagnostic::error(codes::NO_SUCH_VALUE, format!("the stack has no output `{name}`"))
                    .remedy("run `plumb stack output` to list them")
            })?);
        }
        Ok(match chosen {
            _ if self.users => self.print_users(context).await,
            _ if self.shell => print_assignments(&outputs),
            Some(value) if self.json => terminal::print_json(value),
            Some(value) => terminal::print(&to_text(value)),
            None if self.json => terminal::print_json(&outputs),
            None => print_table(&outputs),
        }?)
    }

    async fn print_users(&self, context: &Context) -> Result<(), Diagnostic> {
        let mut uses = context.stack().await?.output_users().await?;
        uses.retain(|own| self.name.is_none() || own.output.is_none() || own.output == self.name);
        if self.json {
            return terminal::print_json(&uses);
        }
        if uses.is_empty() {
            return terminal::print("No other stack of the backend uses that.");
        }
        let row = |OutputUse { output, stack, urn, property }| {
            let place = urn.zip(property).map(|(urn, property): (plumb_core::Urn, String)| {
                match urn.is_root_stack() {
                    true => format!("its output {property}"),
                    false => format!("{}.{property}", urn.name()),
                }
            });
            [output.unwrap_or_else(|| "(cannot tell)".to_owned()), stack, place.unwrap_or_default()]
        };
        terminal::print_table(["OUTPUT", "STACK", "USED IN"], uses.into_iter().map(row))
    }
}

pub async fn read(
    context: &Context,
    state: &State,
    show_secrets: bool,
) -> Result<Map<String, Json>, Diagnostic> {
    let outputs = state.outputs(show_secrets.then_some(context.keyring())).await?;
    let to_json = if show_secrets { Value::to_revealed_json } else { Value::to_masked_json };
    Ok(outputs.into_iter().map(|(name, value)| (name, to_json(&value))).collect())
}

pub fn print_table(outputs: &Map<String, Json>) -> Result<(), Diagnostic> {
    if outputs.is_empty() {
        return terminal::print("The stack has no outputs.");
    }
    terminal::print_table(
        ["OUTPUT", "VALUE"],
        outputs.iter().map(|(name, value)| [name.clone(), to_text(value)]),
    )
}

fn print_assignments(outputs: &Map<String, Json>) -> Result<(), Diagnostic> {
    let is_variable = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    // A shell would run any other name as a command.
    if let Some(name) = outputs.keys().find(|name| !is_variable(name)) {
        return Err(exit::usage(
            format!("the output `{name}` cannot be a shell variable"),
            "name one output, or use --json",
        ));
    }
    outputs
        .iter()
        .try_for_each(|(name, value)| terminal::print(&format!("{name}={}", shell_word(&to_text(value)))))
}

fn to_text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
