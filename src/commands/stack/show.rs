use clap::Args;
use plumb_core::Resource;
use plumb_display::printable;
use serde_json::{Value as Json, json};

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal::{self, count};

#[derive(Args)]
pub struct Show {
    /// Show each resource's URN
    #[arg(short = 'u', long)]
    show_urns: bool,
    /// Show each object's id
    #[arg(short = 'i', long)]
    show_ids: bool,
    /// Show secret outputs
    #[arg(long)]
    show_secrets: bool,
    /// Print only the stack's name
    #[arg(long)]
    show_name: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "show_name")]
    json: bool,
}

impl Show {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let state = stack.stored.read().await?;
        if self.show_name {
            return Ok(terminal::print(&stack.label())?);
        }
        let snapshot = state.snapshot(None).await?;
        if self.json {
            let resources = snapshot.resources.iter().map(|resource| {
                let Resource { urn, id, parent, .. } = &**resource;
                without_nulls(json!({ "urn": urn, "type": urn.type_token(), "name": urn.name(), "id": id, "parent": parent }))
            });
            let (name, outputs) =
                (stack.name(), super::output::read(context, &state, self.show_secrets).await?);
            return Ok(terminal::print_json(&without_nulls(json!({
                "organization": name.organization(),
                "project": name.project(),
                "stack": name.stack(),
                "backend": stack.stored.backend().url(),
                "tags": stack.stored.tags().await?,
                "manifest": state.written().map(|time| json!({ "time": terminal::json_time(time) })),
                "resources": resources.collect::<Vec<_>>(),
                "outputs": outputs,
            })))?);
        }
        let mut lines = vec![format!("Stack {} in {}", stack.label(), stack.stored.backend().url())];
        lines.extend(state.written().map(|time| format!("Last changed {}", terminal::local_time(time))));
        lines.extend([String::new(), format!("{}:", count(snapshot.resources.len(), "resource"))]);
        for resource in &snapshot.resources {
            let urn = &resource.urn;
            lines.push(format!("  {}  {}", urn.type_token(), urn.name()));
            lines.extend(self.show_urns.then(|| format!("      URN: {urn}")));
            lines.extend(resource.id.as_ref().filter(|_| self.show_ids).map(|id| format!("      ID: {id}")));
        }
        if !snapshot.pending.is_empty() {
            let pending = count(snapshot.pending.len(), "pending operation");
            lines.extend([String::new(), format!("{pending}: see `plumb recover`")]);
        }
        terminal::print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
        let outputs = super::output::read(context, &state, self.show_secrets).await?;
        Ok(super::output::print_table(&outputs)?)
    }
}

fn without_nulls(mut object: Json) -> Json {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
