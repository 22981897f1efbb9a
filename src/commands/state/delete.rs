use clap::Args;
use plumb_core::Snapshot;
use plumb_edit::Deletion;

use super::mark::Selection;
use crate::arguments::Consent;
use crate::context::Context;
use crate::editing;
use crate::exit::Outcome;

/// Forget resources. Their objects stay as they are
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state delete old-network --target-dependents")]
pub struct Delete {
    #[command(flatten)]
    selection: Selection,
    /// Also forget all that depends on them
    #[arg(long)]
    target_dependents: bool,
    /// Even those that are protected
    #[arg(long)]
    force: bool,
    /// Of several entries under one URN, the one with this id
    #[arg(long, conflicts_with = "all")]
    id: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Delete {
    pub async fn run(self, context: &Context) -> Outcome {
        let (message, consent) = (self.selection.describe("delete"), self.consent.or_unattended(context));
        let delete = |old: &Snapshot| {
            let urns = self.selection.urns(old)?;
            plumb_edit::delete(
                old,
                &Deletion { urns, id: self.id, dependents: self.target_dependents, force: self.force },
            )
        };
        editing::edit(context, consent, message, delete).await
    }
}
