use clap::Args;
use plumb_core::Snapshot;

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing;
use crate::exit::Outcome;

/// Give a resource the name that it now has in the program
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state rename db database")]
pub struct Rename {
    /// Its present name or URN
    resource: String,
    new_name: String,
    #[command(flatten)]
    consent: Consent,
}

impl Rename {
    pub async fn run(self, context: &Context) -> Outcome {
        let rename = |old: &Snapshot| {
            let urn =
                plumb_edit::resolve(old.resources.iter().map(|resource| &resource.urn), &self.resource)?;
            plumb_edit::rename(old, &urn, &self.new_name)
        };
        let message = format!("state rename {} {}", self.resource, self.new_name);
        editing::edit(context, self.consent.or_unattended(context), message, rename).await
    }
}
