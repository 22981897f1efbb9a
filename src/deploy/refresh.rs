use clap::Args;
use plumb_engine::Operation;

use super::flags::{RunFlags, TargetFlags};
use super::many::ManyFlags;
use super::review::ReportFlags;
use super::{Job, Stages};
use crate::arguments::Consent;
use crate::commands;
use crate::context::Context;
use crate::exit::{self, Outcome};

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
    /// First record that no pending create made an object. One that did is then lost from sight
    #[arg(long, conflicts_with_all = ["preview_only", "expect_no_changes", "all"])]
    clear_pending_creates: bool,
    /// First record the object that a pending create made. Give it twice: with the URN, and with the id
    #[arg(long, value_name = "URN|ID", conflicts_with_all = ["preview_only", "expect_no_changes", "all"])]
    import_pending_creates: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    many: ManyFlags,
}

impl Refresh {
    pub async fn run(mut self, context: &Context) -> Outcome {
        self.flags.run_program = self.run_program;
        let stages = Stages::of(self.preview_only, self.skip_preview, self.consent);
        let mut job = Job::new(Operation::Refresh, stages, self.flags, context);
        (job.options.engine, job.options.expect_no_changes) =
            (self.targets.into_options(), self.expect_no_changes);
        job.review.reports = self.reports;
        if self.many.all {
            return self.many.find_and_run(&job, context).await.map(drop);
        }
        let stack = context.stack().await?;
        if self.clear_pending_creates || !self.import_pending_creates.is_empty() {
            let (pairs, []) = self.import_pending_creates.as_chunks() else {
                return Err(exit::usage(
                    "a pending create has no id",
                    "follow each URN with --import-pending-creates ID",
                )
                .into());
            };
            let told = pairs.iter().map(|[urn, id]| (urn.clone(), Some(id.clone()))).collect();
            let settlements = stack.settlements(told, self.clear_pending_creates).await?;
            commands::settle(
                context,
                &stack,
                settlements,
                self.consent,
                job.flags.output.json || job.flags.output.is_summary(),
            )
            .await?;
        }
        job.run(context, &stack).await.map(drop)
    }
}
