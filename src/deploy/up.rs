use std::path::PathBuf;

use clap::Args;
use plumb_engine::Operation;
use plumb_plan::Plan;

use super::flags::{KeyFlag, RunFlags, UpdateFlags};
use super::many::ManyFlags;
use super::{Job, Stages, review};
use crate::arguments::Consent;
use crate::context::Context;
use crate::env;
use crate::exit::Outcome;

/// Make the stack's resources what its program asks for
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb up\n  plumb up --yes --stack prod --lock-timeout 10m\n  plumb up --yes --plan plan.json\n  plumb up --all --stack dev"
)]
pub struct Up {
    #[command(flatten)]
    consent: Consent,
    /// Start without a preview, and so allow any delete or replacement
    #[arg(short = 'f', long)]
    skip_preview: bool,
    /// Do only what this plan of `preview --save-plan` holds
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// After a failure, go on with all that does not depend on it
    #[arg(long)]
    continue_on_error: bool,
    #[command(flatten)]
    key: KeyFlag,
    #[command(flatten)]
    update: UpdateFlags,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    many: ManyFlags,
}

impl Up {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut job = Job::new(
            Operation::Update,
            Stages::of(false, self.skip_preview, self.consent),
            self.flags,
            context,
        );
        self.update.apply_to(&mut job.options)?;
        job.options.engine.continue_on_error =
            self.continue_on_error || context.environment().is_on(env::CONTINUE_ON_ERROR);
        if self.many.all {
            let stacks = self.many.find(&job, context).await?;
            for stack in stacks.iter() {
                self.key.apply_to(stack).await?;
            }
            return self.many.run(&job, context, &stacks, self.plan.as_deref()).await.map(drop);
        }
        job.options.plan = self.plan.map(|path| review::read_plan(&path, Plan::from_json)).transpose()?;
        let stack = context.stack().await?;
        job.asks(context)?;
        self.key.apply_to(&stack).await?;
        job.run(context, &stack).await.map(drop)
    }
}
