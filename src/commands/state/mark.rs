//! `state protect`, `unprotect`, `taint` and `untaint`.

use clap::Args;
use plumb_core::{Diagnostic, Resource, Snapshot, Urn};

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing;
use crate::exit::Outcome;

#[derive(Args)]
pub struct Selection {
    /// Names or URNs
    #[arg(required_unless_present = "all")]
    resources: Vec<String>,
    /// Every resource of the stack
    #[arg(long, conflicts_with = "resources")]
    all: bool,
}

impl Selection {
    pub fn urns(&self, snapshot: &Snapshot) -> Result<Vec<Urn>, Diagnostic> {
        match self.all {
            true => Ok(snapshot.resources.iter().map(|resource| resource.urn.clone()).collect()),
            false => plumb_workspace::resolve_all(snapshot, &self.resources),
        }
    }

    /// The command, for the history.
    pub fn describe(&self, verb: &str) -> String {
        format!("state {verb} {}", if self.all { "--all".to_owned() } else { self.resources.join(" ") })
    }
}

#[derive(Args)]
pub struct Mark {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    consent: Consent,
}

impl Mark {
    pub async fn run(self, context: &Context, verb: &str, change: fn(&mut Resource)) -> Outcome {
        let mark = |old: &Snapshot| Ok(plumb_edit::mark(old, &self.selection.urns(old)?, change));
        let consent = self.consent.or_unattended(context);
        editing::edit(context, consent, self.selection.describe(verb), mark).await
    }
}
