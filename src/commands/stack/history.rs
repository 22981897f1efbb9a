use std::num::NonZeroUsize;

use clap::Args;
use jiff::Timestamp;
use plumb_core::Diagnostic;
use plumb_state::Update;
use plumb_workspace::Stack;
use serde_json::json;

use crate::commands::config::{all_to_json, config_of};
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// List the stack's updates and edits, newest first
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack history --page-size 5")]
pub struct History {
    /// Print JSON, with each update's config
    #[arg(short, long)]
    json: bool,
    /// Show secret config values in the JSON
    #[arg(long)]
    show_secrets: bool,
    /// How many to list. 0 lists all
    #[arg(long, value_name = "N", default_value_t = 10)]
    page_size: usize,
    #[arg(long, value_name = "N", default_value = "1")]
    page: NonZeroUsize,
}

impl History {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?.existing().await?;
        let end = self.page_size.saturating_mul(self.page.get());
        let updates =
            stack.stored.history(if end == 0 { 0..usize::MAX } else { end - self.page_size..end }).await?;
        if !self.json {
            let heading = ["VERSION", "STARTED", "KIND", "RESULT", "CHANGES", "MESSAGE"];
            return Ok(terminal::print_table(heading, updates.into_iter().map(row))?);
        }
        let mut entries = Vec::new();
        for update in updates {
            entries.push(self.to_json(&stack, update).await?);
        }
        Ok(terminal::print_json(&entries)?)
    }

    async fn to_json(&self, stack: &Stack, update: Update) -> Result<serde_json::Value, Diagnostic> {
        let config = config_of(&update)?;
        // The secrets of an update from before a change of key stay hidden.
        let revealed = if self.show_secrets { stack.reveal(&config).await.ok() } else { None };
        let mut entry = json!(update);
        entry["config"] = all_to_json(&config, revealed.as_ref()).into();
        entry["startTime"] = terminal::json_time(time(update.start_time)).into();
        entry["endTime"] = terminal::json_time(time(update.end_time)).into();
        entry["resourceChanges"] = json!(update.resource_changes);
        Ok(entry)
    }
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}

fn row(update: Update) -> [String; 6] {
    let changes = update.resource_changes.iter().filter(|(op, _)| *op != "same");
    let changes: Vec<_> = changes.map(|(op, count)| format!("{count} {op}")).collect();
    let result = json!(update.result).as_str().unwrap_or_default().to_owned();
    let started = terminal::local_time(time(update.start_time));
    [update.version.to_string(), started, update.kind, result, changes.join(", "), update.message]
}
