//! The end of a run: what changed, what failed, and what to do next.

use std::collections::{BTreeMap, HashMap};

use plumb_core::step::Op;
use plumb_core::{Diagnostic, Properties, Urn};
use plumb_engine::Operation;
use plumb_engine::deployment::RunStatus;

use super::progress;
use crate::report::Report;
use crate::review::{self, Kind};
use crate::text::{Line, Tone, count, took};
use crate::{diagnostic, diff};

/// How many failed resources are listed.
const MOST_FAILURES: usize = 20;

pub fn lines(report: &Report, not_started: usize) -> Vec<Line> {
    let Some(summary) = &report.summary else { return Vec::new() };
    let mut lines = Vec::new();
    let down = report.unreplaced().into_iter().map(|step| review::title(step, &report.context));
    let down = down.filter(|_| summary.status != RunStatus::Succeeded).collect();
    for (heading, body) in [
        ("Outputs", outputs(report)),
        ("Failed", failures(report)),
        ("Deleted, and not yet made again", down),
    ] {
        if !body.is_empty() {
            lines.extend([Line::default(), Line::new(Tone::Strong, heading)]);
            lines.extend(body.into_iter().map(|line: Line| line.indented(2)));
        }
    }

    let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
    // The marker of a replacement can finish although its new object is never made.
    let made = report.made();
    let happened = report.steps.iter().filter(|step| step.op != Op::Replace || made.contains(&step.urn));
    for kind in happened.filter_map(|step| Kind::of(step)) {
        *counts.entry(kind).or_default() += 1;
    }
    let (noun, command) = match report.operation {
        Operation::Update => ("Update", "up"),
        Operation::Refresh => ("Refresh", "refresh"),
        Operation::Destroy => ("Destroy", "destroy"),
    };
    let mut tally = review::tally(counts, false);
    if tally.is_empty() {
        tally = Line::new(Tone::Plain, "nothing changed");
    }
    let (tone, outcome) = match summary.status {
        RunStatus::Succeeded => (Tone::Strong, "done"),
        RunStatus::Failed => (Tone::Error, "failed"),
        RunStatus::Interrupted => (Tone::Warning, "interrupted"),
    };
    if !report.failed.is_empty() {
        tally = tally.plain(", ").with(Tone::Error, format!("{} failed", report.failed.len()));
    }
    if not_started > 0 && summary.status != RunStatus::Succeeded {
        tally = tally.plain(format!(", {} not started", count(not_started, "step", "steps")));
    }
    let last = Line::new(tone, format!("{noun} {outcome}")).plain(": ").then(tally);
    lines.extend([Line::default(), last.faint(took(summary.duration))]);
    lines.extend(
        next(report, summary.status, command).map(|advice| Line::new(Tone::Hint, "Next: ").plain(advice)),
    );
    lines
}

fn outputs(report: &Report) -> Vec<Line> {
    let outputs = report.outputs.iter().filter(|_| !report.context.options.suppress_outputs);
    let all = outputs.flat_map(|(_, new)| diff::of_properties(&Properties::new(), new, &report.context));
    all.flat_map(|output| output.value_lines()).collect()
}

fn failures(report: &Report) -> Vec<Line> {
    let mut errors: HashMap<&Urn, &Diagnostic> = HashMap::new();
    for cause in report.ledger.causes().iter().filter(|cause| cause.first.is_error()) {
        errors.extend(cause.first.urn.iter().chain(&cause.others).map(|urn| (urn, &cause.first)));
    }
    let listed = report.failed.iter().take(MOST_FAILURES).map(|step| {
        let verb = progress::words(step).map_or("read", |words| words.verb);
        let line = Line::new(Tone::Plain, format!("{verb} ")).then(review::title(step, &report.context));
        errors
            .get(&step.urn)
            .into_iter()
            .fold(line, |line, error| line.plain("  ").then(diagnostic::heading(error)))
    });
    let more = report.failed.len().checked_sub(MOST_FAILURES).filter(|more| *more > 0);
    listed.chain(more.map(|more| Line::new(Tone::Faint, format!("… and {more} more")))).collect()
}

fn next(report: &Report, status: RunStatus, command: &str) -> Option<String> {
    let errors = report.ledger.causes().iter().filter(|cause| cause.first.is_error()).count();
    let errors = if errors > 1 { "errors" } else { "error" };
    match status {
        RunStatus::Failed => {
            Some(format!("fix the {errors} above and run `plumb {command}` again; it goes on from here."))
        }
        RunStatus::Interrupted => Some(format!("run `plumb {command}` again; it goes on from here.")),
        RunStatus::Succeeded if report.operation == Operation::Refresh && !report.drifted.is_empty() => {
            Some("`plumb up` undoes the drift. To keep it, change the program to match.".into())
        }
        RunStatus::Succeeded => None,
    }
}
