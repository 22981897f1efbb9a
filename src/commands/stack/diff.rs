use std::path::Path;

use clap::Args;
use plumb_core::{Diagnostic, Snapshot};
use plumb_state::State;

use crate::context::Context;
use crate::exit::{self, Exit, Outcome};
use crate::{editing, terminal};

/// Compare two states by meaning. A changed secret is shown as changed, without its value
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack diff 11 12\n  plumb stack diff before.json after.json")]
pub struct Diff {
    /// A version of the history, or an export file. Without one, the version before the last
    old: Option<String>,
    /// The same. Without one, the present state
    new: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// End with status 1 if the states differ
    #[arg(long)]
    exit_code: bool,
}

impl Diff {
    pub async fn run(self, context: &Context) -> Outcome {
        let old = match self.old {
            Some(old) => read(context, Some(&old)).await?,
            None => match context.stack().await?.stored.history(1..2).await?.pop() {
                Some(previous) => read(context, Some(&previous.version.to_string())).await?,
                None => Snapshot::default(),
            },
        };
        let differences = plumb_edit::compare(&old, &read(context, self.new.as_deref()).await?);
        match &differences[..] {
            all if self.json => {
                terminal::print_json(&all.iter().map(editing::difference_to_json).collect::<Vec<_>>())?
            }
            [] => terminal::print("No differences.")?,
            all => editing::print_differences(all)?,
        }
        if self.exit_code && !differences.is_empty() { Err(Exit::Status(exit::FAILED)) } else { Ok(()) }
    }
}

async fn read(context: &Context, source: Option<&str>) -> Result<Snapshot, Diagnostic> {
    let state = match source.map(|text| (text, text.parse::<usize>())) {
        None => context.stack().await?.stored.read().await?,
        Some((_, Ok(version))) => context.stack().await?.stored.read_version(version).await?,
        Some((path, Err(_))) => State::parse(terminal::read_input(Some(Path::new(path)))?, path)?,
    };
    state.snapshot(Some(context.keyring())).await
}
