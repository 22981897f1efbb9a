use clap::Args;
use plumb_engine::Operation;

use super::flags::{RunFlags, UpdateFlags};
use super::{Job, ProgramSource, Stages};
use crate::arguments::Consent;
use crate::context::Context;
use crate::env;
use crate::exit::Outcome;

/// Make the stack's resources what its program asks for
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb up\n  plumb up --yes --stack prod --lock-timeout 10m")]
pub struct Up {
    #[command(flatten)]
    consent: Consent,
    /// Start without a preview
    #[arg(short = 'f', long)]
    skip_preview: bool,
    /// After a failure, go on with all that does not depend on it
    #[arg(long)]
    continue_on_error: bool,
    #[command(flatten)]
    update: UpdateFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Up {
    pub async fn run(self, context: &Context) -> Outcome {
        let (stack, expect_no_changes) = (context.stack().await?, self.update.expect_no_changes);
        let (mut options, policies) = self.update.into_parts(stack.project()?);
        options.continue_on_error = self.continue_on_error || env::continue_on_error();
        let stages = Stages::of(false, self.skip_preview, self.consent);
        let job = Job::new(Operation::Update, stages, self.flags);
        Job { options, policies, expect_no_changes, program: ProgramSource::Project, ..job }
            .run(&stack)
            .await
            .map(drop)
    }
}
