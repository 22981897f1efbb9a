use clap::Args;
use plumb_engine::Operation;

use super::flags::{RunFlags, UpdateFlags};
use super::{Job, ProgramSource, Stages};
use crate::context::Context;
use crate::exit::Outcome;

/// Show what `up` would do, and change nothing
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb preview --diff\n  plumb preview --refresh --expect-no-changes")]
pub struct Preview {
    #[command(flatten)]
    update: UpdateFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Preview {
    pub async fn run(self, context: &Context) -> Outcome {
        let (stack, expect_no_changes) = (context.stack().await?, self.update.expect_no_changes);
        let (options, policies) = self.update.into_parts(stack.project()?);
        let job = Job::new(Operation::Update, Stages::Preview, self.flags);
        Job { options, policies, expect_no_changes, program: ProgramSource::Project, ..job }
            .run(&stack)
            .await
            .map(drop)
    }
}
