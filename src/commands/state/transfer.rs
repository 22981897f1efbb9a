use clap::Args;
use plumb_workspace::Move as Request;

use crate::arguments::Consent;
use crate::context::Context;
use crate::editing::Confirmation;
use crate::exit::Outcome;

/// Move resources, with their children, to another stack of the same backend
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state move --source dev --dest organization/network/dev vpc")]
pub struct Move {
    /// Names or URNs
    #[arg(required = true)]
    resources: Vec<String>,
    /// The stack that has them, in place of the selected one
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The stack that is to have them, in place of the selected one
    #[arg(long, value_name = "NAME", required_unless_present = "source")]
    dest: Option<String>,
    /// Move their parents too, without their other children
    #[arg(long)]
    include_parents: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Move {
    pub async fn run(self, context: &Context) -> Outcome {
        let source = context.stack_or(self.source.as_deref()).await?;
        let destination = context.stack_or(self.dest.as_deref()).await?;
        let request = Request {
            resources: &self.resources,
            destination: &destination,
            include_parents: self.include_parents,
        };
        Ok(source.move_resources(request, &Confirmation { context, consent: self.consent }).await?)
    }
}
