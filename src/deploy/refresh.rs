use clap::Args;
use plumb_engine::Operation;

use super::flags::{RunFlags, TargetFlags};
use super::review::ReportFlags;
use super::{Job, Stages};
use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;

/// Read every object, and record in the state what has drifted
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb refresh\n  plumb refresh --preview-only --detailed-exitcode")]
#[command(mut_group("ReportFlags", |group| group.requires("preview_only")))]
pub struct Refresh {
    #[command(flatten)]
    consent: Consent,
    /// Start without a preview
    #[arg(short = 'f', long)]
    skip_preview: bool,
    /// Show the drift, and record nothing
    #[arg(long, conflicts_with = "skip_preview")]
    preview_only: bool,
    /// Fail if anything has drifted
    #[arg(long)]
    expect_no_changes: bool,
    /// Run the program too, for its providers' settings
    #[arg(long)]
    run_program: bool,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    reports: ReportFlags,
}

impl Refresh {
    pub async fn run(mut self, context: &Context) -> Outcome {
        self.flags.run_program = self.run_program;
        let stages = Stages::of(self.preview_only, self.skip_preview, self.consent);
        let mut job = Job::new(Operation::Refresh, stages, self.flags, context);
        (job.options.engine, job.options.expect_no_changes) =
            (self.targets.into_options(), self.expect_no_changes);
        job.review.reports = self.reports;
        job.run(context, &context.stack().await?).await.map(drop)
    }
}
