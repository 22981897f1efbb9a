//! A run of many stacks as a whole: a line for each stack, and one document for all.

use std::collections::BTreeMap;

use plumb_engine::event::Stream;
use serde_json::{Value as Json, json};

use crate::json::escape_controls;
use crate::report::Report;
use crate::review::{self, Kind};
use crate::terminal;
use crate::text::{Line, Tone};

/// One stack's part in a run of many.
pub struct StackReport {
    /// As `project/stack`.
    pub name: String,
    /// One word, such as `succeeded`, `deferred` or `failed`.
    pub result: &'static str,
    /// Why it did not simply succeed.
    pub reason: Option<String>,
    /// The stacks that it reads or declares.
    pub needs: Vec<String>,
    /// Its run, if it had one.
    pub report: Option<Report>,
}

impl StackReport {
    /// What became of it, in one line.
    pub(crate) fn conclusion(&self) -> Line {
        let mut changes = Line::default();
        if let Some(report) = &self.report {
            let counts = review::tally(
                review::by_kind(report).iter().map(|(kind, steps)| (*kind, steps.len())),
                report.preview,
            );
            changes = if report.preview { review::conclusion(report) } else { counts };
        }
        let tone = match self.result {
            "succeeded" if changes.is_empty() => return Line::new(Tone::Strong, "No changes."),
            "succeeded" => return changes,
            "failed" => Tone::Error,
            _ => Tone::Warning,
        };
        let reason =
            self.reason.as_ref().and_then(|reason| reason.lines().next()).map(|reason| format!(": {reason}"));
        Line::new(tone, self.result).plain(reason.unwrap_or_default()).cut(300)
    }

    /// Its run, if that holds anything for a reviewer to read.
    pub(crate) fn worth_showing(&self) -> Option<&Report> {
        self.report.as_ref().filter(|report| report.has_changes() || !report.ledger.causes().is_empty())
    }
}

/// A run of many stacks, upstream first.
pub struct StacksReport(pub Vec<StackReport>);

impl StacksReport {
    pub(crate) fn table(&self) -> Vec<Line> {
        let width = self.0.iter().map(|own| own.name.chars().count()).max().unwrap_or(0);
        self.0
            .iter()
            .map(|own| Line::new(Tone::Plain, format!("  {:width$}  ", own.name)).then(own.conclusion()))
            .collect()
    }

    /// The changes of all stacks, counted.
    pub(crate) fn conclusion(&self) -> Line {
        let reports = || self.0.iter().filter_map(|own| own.report.as_ref());
        let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
        for (kind, steps) in reports().flat_map(review::by_kind) {
            *counts.entry(kind).or_default() += steps.len();
        }
        let mut results: BTreeMap<&str, usize> = BTreeMap::new();
        self.0
            .iter()
            .filter(|own| own.result != "succeeded")
            .for_each(|own| *results.entry(own.result).or_default() += 1);
        let results: Vec<_> = results.iter().map(|(result, number)| format!("{number} {result}")).collect();
        let results = if results.is_empty() { String::new() } else { format!(" ({})", results.join(", ")) };
        let counts = review::tally(counts, reports().all(|report| report.preview));
        let stacks = Line::new(Tone::Strong, crate::text::count(self.0.len(), "stack", "stacks"))
            .with(Tone::Warning, results);
        stacks.plain(if counts.is_empty() { "." } else { ": " }).then(counts)
    }

    /// Writes a line for each stack, and their sum, to the standard output.
    pub fn print(&self) {
        let lines =
            [Line::default()].into_iter().chain(self.table()).chain([Line::default(), self.conclusion()]);
        terminal::print_to(Stream::Stdout, lines);
    }

    /// The results as JSON. `digest_of` gives what `preview --json` prints for a stack.
    pub fn json(&self, digest_of: impl Fn(usize) -> Option<Json>) -> Json {
        let mut total = BTreeMap::new();
        let entry = |(at, own): (usize, &StackReport)| {
            let changes = own
                .report
                .as_ref()
                .and_then(|report| report.summary.as_ref())
                .map(|summary| &summary.changes);
            changes.into_iter().flatten().for_each(|(op, number)| *total.entry(*op).or_insert(0) += number);
            let mut entry = digest_of(at).unwrap_or_else(|| json!({}));
            let fields = json!({ "name": own.name, "result": own.result, "reason": own.reason, "needs": own.needs, "changeSummary": changes });
            fields
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| !value.is_null())
                .for_each(|(key, value)| entry[key] = value.clone());
            entry
        };
        let stacks: Vec<_> = self.0.iter().enumerate().map(entry).collect();
        json!({ "stacks": stacks, "changeSummary": total })
    }
}

/// A line of JSON with the name of its stack as its first field.
pub(crate) fn with_stack(line: String, stack: Option<&str>) -> String {
    match stack.zip(line.strip_prefix('{')) {
        Some((stack, rest)) => format!("{{\"stack\":{},{rest}", escape_controls(&json!(stack).to_string())),
        None => line,
    }
}
