use clap::Args;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Break a stack's lock, and keep all that its holder had recorded
#[derive(Args)]
#[command(after_help = "Example:\n  plumb cancel prod")]
pub struct Cancel {
    /// The stack, in place of the selected one
    name: Option<String>,
    /// Also move a journal that does not fit the checkpoint out of the way
    #[arg(long)]
    set_journal_aside: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Cancel {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack_called(self.name.as_deref()).await?;
        let question =
            format!("An update of {} that is still running will fail. Break its lock?", stack.label());
        self.consent.or_unattended(context).obtain(context, &question).await?;
        let notices = match self.set_journal_aside {
            true => stack.stored.set_journal_aside().await?,
            false => stack.stored.cancel().await?,
        };
        notices.iter().for_each(|notice| context.report(notice));
        Ok(terminal::print(&format!("The stack '{}' is unlocked.", stack.label()))?)
    }
}
