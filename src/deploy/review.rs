//! What a preview leaves for reviewers, and the saved plan that an update is held to.

use std::path::{Path, PathBuf};

use clap::Args;
use plumb_core::Diagnostic;
use plumb_display::Reviewable;
use plumb_project::files;

use crate::exit::{Exit, Outcome};

/// What `--detailed-exitcode` gives for changes, as OpenTofu's flag does.
const CHANGES: u8 = 2;

/// For a preview that no update follows.
#[derive(Args, Default)]
#[command(next_help_heading = "Review")]
pub struct ReportFlags {
    /// Write the preview as a comment for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write the preview as one page, with search and the dependency graph
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit with 0 for no changes, 2 for changes, and 1 for a failure
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Default)]
pub struct Review {
    pub reports: ReportFlags,
    pub save_plan: Option<PathBuf>,
    pub import_file: Option<PathBuf>,
}

pub fn read_plan<T>(path: &Path, parse: fn(&str, &[u8]) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let text = std::fs::read(path).map_err(|error| files::failure("read", path, &error))?;
    parse(&path.display().to_string(), &text)
}

/// Writes in place, since the file may be a pipe, or a CI system's own.
fn write(path: &Path, contents: String) -> Result<(), Diagnostic> {
    std::fs::write(path, contents).map_err(|error| files::failure("write", path, &error))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), Diagnostic> {
    let text =
        serde_json::to_string_pretty(value).map_err(|error| files::failure("write", path, &error.into()))?;
    write(path, text + "\n")
}

impl Review {
    /// Ends a preview. Reviewers hear of a failure too, but only a preview that succeeded makes a plan.
    pub fn conclude(&self, report: &impl Reviewable, result: Outcome, plan: Option<String>) -> Outcome {
        self.reports.markdown.iter().try_for_each(|path| write(path, report.markdown()))?;
        self.reports.html.iter().try_for_each(|path| write(path, report.html()))?;
        result?;
        if let Some((path, plan)) = self.save_plan.as_ref().zip(plan) {
            write(path, plan)?;
        }
        if self.reports.detailed_exitcode && report.has_changes() {
            Err(Exit::Status(CHANGES))
        } else {
            Ok(())
        }
    }
}
