//! A preview as a file for reviewers.

mod diagram;
mod html;
mod markdown;
mod stacks;

pub use self::html::html;
pub use self::markdown::markdown;
use crate::report::Report;
use crate::stacks::StacksReport;
use crate::text::Line;

/// A preview of one stack or of many, as reviewers get it.
pub trait Reviewable {
    /// Whether it has found a change or drift.
    fn has_changes(&self) -> bool;

    /// A comment for a pull request, within GitHub's size limit.
    fn markdown(&self) -> String;

    /// One page, which loads nothing from elsewhere.
    fn html(&self) -> String;
}

impl Reviewable for Report {
    fn has_changes(&self) -> bool {
        self.has_changes()
    }

    fn markdown(&self) -> String {
        self.markdown()
    }

    fn html(&self) -> String {
        self.html()
    }
}

impl Reviewable for StacksReport {
    fn has_changes(&self) -> bool {
        self.0
            .iter()
            .any(|own| own.result == "deferred" || own.report.as_ref().is_some_and(Report::has_changes))
    }

    fn markdown(&self) -> String {
        stacks::comment(self)
    }

    fn html(&self) -> String {
        stacks::page(self)
    }
}

/// The errors, and then the warnings and notes, each as its lines.
fn findings(report: &Report) -> Vec<Vec<Line>> {
    let mut causes: Vec<_> = report.ledger.causes().iter().collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.first.severity));
    causes.iter().map(|cause| cause.render(&report.context)).collect()
}
