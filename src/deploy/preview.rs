use std::path::PathBuf;

use clap::Args;
use plumb_engine::Operation;

use super::flags::{RunFlags, UpdateFlags};
use super::many::ManyFlags;
use super::review::{ReportFlags, Review};
use super::{Job, Stages};
use crate::context::Context;
use crate::exit::Outcome;

/// Show what `up` would do, and change nothing
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb preview --diff\n  plumb preview --refresh --detailed-exitcode\n  plumb preview --save-plan plan.json --markdown comment.md"
)]
pub struct Preview {
    #[command(flatten)]
    update: UpdateFlags,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    reports: ReportFlags,
    /// Write a plan, to which `up --plan` holds the update
    #[arg(long, value_name = "FILE", help_heading = "Review")]
    save_plan: Option<PathBuf>,
    /// Write a file for `plumb import --file`, with all that would be created
    #[arg(long, value_name = "FILE", help_heading = "Review")]
    import_file: Option<PathBuf>,
    #[command(flatten)]
    many: ManyFlags,
}

impl Preview {
    pub async fn run(self, context: &Context) -> Outcome {
        let mut job = Job::new(Operation::Update, Stages::Preview, self.flags, context);
        self.update.apply_to(&mut job.options)?;
        job.review =
            Review { reports: self.reports, save_plan: self.save_plan, import_file: self.import_file };
        if self.many.all {
            return self.many.find_and_run(&job, context).await.map(drop);
        }
        job.run(context, &context.stack().await?).await.map(drop)
    }
}
