//! `stack import` and `stack restore`: putting another state in the place of a stack's.

use std::path::PathBuf;

use clap::Args;
use plumb_state::State;
use plumb_workspace::Replacement;

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing::{self, Confirmation};
use crate::exit::Outcome;
use crate::terminal;

/// Replace the stack's state with an export. Its secrets are encrypted with the stack's key
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack import --file state.json")]
pub struct Import {
    /// Read this file, not standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Take a state that is another stack's, or contradicts itself
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Import {
    pub async fn run(self, context: &Context) -> Outcome {
        let origin =
            self.file.as_ref().map_or("standard input".to_owned(), |path| path.display().to_string());
        let state = State::parse(terminal::read_input(self.file.as_deref())?, &origin)?;
        let (consent, message) = (self.consent.or_unattended(context), format!("imported from {origin}"));
        let replacement = Replacement { state, is_own: false, force: self.force, message };
        editing::conclude(
            context.stack().await?.replace_state(replacement, &Confirmation { context, consent }).await?,
        )
    }
}

/// Go back to a version of the state from the history. No object is touched
#[derive(Args)]
#[command(after_help = "Example:\n  plumb stack history\n  plumb stack restore 12")]
pub struct Restore {
    /// A version that `plumb stack history` lists
    version: usize,
    /// Take a state that contradicts itself
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Restore {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?;
        let (state, message) =
            (stack.stored.read_version(self.version).await?, format!("restored version {}", self.version));
        let replacement = Replacement { state, is_own: true, force: self.force, message };
        editing::conclude(
            stack.replace_state(replacement, &Confirmation { context, consent: self.consent }).await?,
        )
    }
}
