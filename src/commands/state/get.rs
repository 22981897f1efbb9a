use clap::Args;
use plumb_core::{Properties, Status, Value};
use plumb_display::printable;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Show a resource's id, inputs and outputs
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state get database --json")]
pub struct Get {
    /// Its name or URN
    resource: String,
    /// Show secret values
    #[arg(long)]
    show_secrets: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Get {
    pub async fn run(self, context: &Context) -> Outcome {
        let state = context.stack().await?.stored.read().await?;
        let snapshot = state.snapshot(self.show_secrets.then_some(context.keyring())).await?;
        let urn =
            plumb_edit::resolve(snapshot.resources.iter().map(|resource| &resource.urn), &self.resource)?;
        let mut entries: Vec<_> = snapshot.resources.iter().filter(|resource| resource.urn == urn).collect();
        entries.sort_by_key(|resource| resource.status == Status::Condemned);
        let (resource, is_condemned) = (entries[0], entries[0].status == Status::Condemned);
        if entries.len() > 1 {
            terminal::tell(
                "Older objects of this resource wait to be deleted: `plumb stack --show-ids` lists them.",
            );
        }
        let [inputs, outputs] = [&resource.inputs, &resource.outputs].map(|properties| {
            let own: Properties =
                properties.clone().into_iter().filter(|(key, _)| !key.starts_with("__")).collect();
            if self.show_secrets {
                Value::from(own).to_revealed_json()
            } else {
                Value::from(own).to_masked_json()
            }
        });
        if self.json {
            let mut whole = json!({ "urn": urn, "id": resource.id_str(), "type": urn.type_token(), "inputs": inputs, "outputs": outputs });
            is_condemned.then(|| whole["pendingDeletion"] = true.into());
            return Ok(terminal::print_json(&whole)?);
        }
        let mut lines = vec![format!("Type: {}", urn.type_token()), format!("URN:  {urn}")];
        lines.extend(resource.id.iter().map(|id| format!("ID:   {id}")));
        lines.extend(is_condemned.then(|| "It waits to be deleted.".to_owned()));
        for (title, properties) in [("Inputs:", inputs), ("Outputs:", outputs)] {
            let Some(properties) = properties.as_object().filter(|properties| !properties.is_empty()) else {
                continue;
            };
            lines.push(title.into());
            lines.extend(properties.iter().map(|(key, value)| format!("    {key}: {value}")));
        }
        Ok(terminal::print(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))?)
    }
}
