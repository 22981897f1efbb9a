use clap::Args;
use plumb_core::Snapshot;

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing;
use crate::exit::Outcome;

/// Mend a state whose entries are out of order, or refer to some that are gone
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state repair")]
pub struct Repair {
    #[command(flatten)]
    consent: Consent,
}

impl Repair {
    pub async fn run(self, context: &Context) -> Outcome {
        let repair =
            |old: &Snapshot| if old.verify().is_ok() { Ok(old.clone()) } else { plumb_edit::repair(old) };
        editing::edit(context, self.consent, "state repair".to_owned(), repair).await
    }
}
