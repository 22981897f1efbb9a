use clap::Args;
use plumb_core::diagnostic::shell_word;
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::{Diagnostic, Urn, Value};
use plumb_engine::Operation;
use plumb_engine::deployment::Settlement;
use plumb_workspace::Stack;
use serde_json::json;

use crate::arguments::Consent;
use crate::context::Context;
use crate::deploy::{Job, RunFlags, Stages};
use crate::exit::Outcome;
use crate::terminal;

/// List the operations whose outcome was lost, or say what became of a create
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb recover\n  plumb recover database --id db-4f2a\n  plumb recover database --not-created --yes"
)]
pub struct Recover {
    /// The name or URN of the resource whose create is pending
    #[arg(requires = "answer")]
    name: Option<String>,
    /// The object was created, and has this id. It is read, and managed from then on
    #[arg(long, group = "answer", requires = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// No object was created. The next update creates it
    #[arg(long, group = "answer", requires = "name")]
    not_created: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Recover {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let Some(name) = self.name else {
            return Ok(list(&stack.stored.read().await?.snapshot(None).await?.pending, self.json)?);
        };
        settle(
            context,
            &stack,
            stack.settlements(vec![(name, self.id)], false).await?,
            self.consent,
            self.json,
        )
        .await
    }
}

/// Records the user's word on pending creates, once they have seen it.
pub async fn settle(
    context: &Context,
    stack: &Stack,
    settlements: Vec<Settlement>,
    consent: Consent,
    as_json: bool,
) -> Outcome {
    if settlements.is_empty() {
        return Ok(());
    }
    let said = |name: fn(&Urn) -> &str| {
        let ending = |id: &Option<String>| {
            id.as_ref().map_or("was not created".into(), |id| format!("was created as {id}"))
        };
        let each = settlements.iter().map(|Settlement { urn, id }| format!("{} {}", name(urn), ending(id)));
        each.collect::<Vec<_>>().join(", and ")
    };
    consent.obtain(context, &format!("Record that {}?", said(Urn::as_str))).await?;
    let mut flags = RunFlags::default();
    (flags.message, flags.output.json) = (Some(format!("recover: {}", said(Urn::name))), as_json);
    let mut job = Job::new(Operation::Refresh, Stages::Apply(consent), flags, context);
    job.options.engine.settlements = settlements;
    job.run(context, stack).await.map(drop)
}

fn list(pending: &[PendingOperation], as_json: bool) -> Result<(), Diagnostic> {
    if as_json {
        let describe = |PendingOperation { kind, resource }: &PendingOperation| {
            let (urn, inputs) = (&resource.urn, Value::from(resource.inputs.clone()).to_masked_json());
            json!({ "operation": kind, "urn": urn, "type": urn.type_token(), "name": urn.name(), "id": resource.id, "inputs": inputs })
        };
        return terminal::print_json(&pending.iter().map(describe).collect::<Vec<_>>());
    }
    if pending.is_empty() {
        return terminal::print("No operation is pending.");
    }
    let row = |operation: &PendingOperation| {
        [format!("{:?}", operation.kind).to_lowercase(), operation.resource.urn.to_string()]
    };
    terminal::print_table(["OPERATION", "RESOURCE"], pending.iter().map(row))?;
    terminal::print("\nThe next `plumb up` or `plumb refresh` settles all that it can prove.")?;
    let Some(create) = pending.iter().find(|operation| operation.kind == OperationKind::Creating) else {
        return Ok(());
    };
    let name = plumb_display::printable(&shell_word(create.resource.urn.name()));
    terminal::print(&format!(
        "To settle a create yourself:\n  plumb recover {name} --id ID\n  plumb recover {name} --not-created"
    ))
}
