//! A preview as a file for reviewers.

mod diagram;
mod html;
mod markdown;
pub mod stacks;

pub use self::html::html;
pub use self::markdown::markdown;
use crate::report::Report;
use crate::text::Line;

/// The errors, and then the warnings and notes, each as its lines.
fn findings(report: &Report) -> Vec<Vec<Line>> {
    let mut causes: Vec<_> = report.ledger.causes().iter().collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.first.severity));
    causes.iter().map(|cause| cause.render(&report.context)).collect()
}
