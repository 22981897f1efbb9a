use clap::Args;
use plumb_engine::Operation;
use plumb_engine::deployment::Options;
use plumb_workspace::Removal;

use super::flags::{RefreshFlag, RunFlags, TargetFlags};
use super::many::ManyFlags;
use super::review::ReportFlags;
use super::{Job, Stages};
use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::{commands, env};

/// Delete the stack's resources
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb destroy\n  plumb destroy --yes --remove --stack review-42")]
#[command(mut_group("ReportFlags", |group| group.requires("preview_only")))]
pub struct Destroy {
    #[command(flatten)]
    consent: Consent,
    /// Start without a preview
    #[arg(short = 'f', long)]
    skip_preview: bool,
    /// Show what would be deleted, and delete nothing
    #[arg(long, conflicts_with = "skip_preview")]
    preview_only: bool,
    /// Then remove the stack and its config file
    #[arg(long, conflicts_with_all = ["target", "exclude", "exclude_protected"])]
    remove: bool,
    /// Leave protected resources, and what they need
    #[arg(long)]
    exclude_protected: bool,
    /// Delete protected resources too
    #[arg(long, conflicts_with = "exclude_protected")]
    ignore_protect: bool,
    /// After a failure, go on with all that the failed resource does not need
    #[arg(long)]
    continue_on_error: bool,
    /// Run the program too, for its hooks and its providers' settings
    #[arg(long)]
    run_program: bool,
    #[command(flatten)]
    refresh: RefreshFlag,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    many: ManyFlags,
}

impl Destroy {
    pub async fn run(mut self, context: &Context) -> Outcome {
        self.flags.run_program = self.run_program;
        let stages = Stages::of(self.preview_only, self.skip_preview, self.consent);
        let mut job = Job::new(Operation::Destroy, stages, self.flags, context);
        job.options.engine = Options {
            exclude_protected: self.exclude_protected,
            ignore_protect: self.ignore_protect,
            continue_on_error: self.continue_on_error || context.environment().is_on(env::CONTINUE_ON_ERROR),
            ..self.targets.into_options()
        };
        (job.options.refresh, job.review.reports) = (self.refresh.refresh, self.reports);
        let stacks = if self.many.all {
            let outcome = self.many.find_and_run(&job, context).await?;
            outcome.stacks.into_iter().map(|own| own.stack).collect()
        } else {
            let stack = context.stack().await?;
            job.run(context, &stack).await?;
            vec![stack]
        };
        for stack in stacks.iter().filter(|_| self.remove && !self.preview_only) {
            commands::stack::remove(stack, Removal::default()).await?;
        }
        Ok(())
    }
}
