use clap::Args;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Give the stack another name, with its URNs, history, tags and config file
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb stack rename staging\n  plumb stack rename organization/other-project/dev"
)]
pub struct Rename {
    new_name: String,
    #[command(flatten)]
    consent: Consent,
}

impl Rename {
    pub async fn run(self, context: &Context) -> Outcome {
        let old = context.stack().await?.existing().await?;
        let new = old.stored.backend().parse_name(&self.new_name, old.name().project())?;
        let question = format!(
            "Names that the program makes from the stack's will change. Rename {} to {new}?",
            old.name()
        );
        self.consent.or_unattended(context).obtain(context, &question).await?;
        old.rename(&new).await?;
        if new.project() != old.name().project() {
            terminal::tell(
                "Change `name` in Pulumi.yaml, and the namespace of the project's config keys, to match.",
            );
        }
        Ok(terminal::print(&format!("Renamed {} to {new}.", old.name()))?)
    }
}
