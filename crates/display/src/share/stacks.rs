//! The preview of many stacks, as one comment or one page.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use super::{html, markdown};
use crate::stacks::StacksReport;
use crate::text::{Line, Tone};

/// With less room than this, a stack has only its line in the table.
const LEAST_ROOM: usize = 2_000;
const MOST_TABLE: usize = markdown::LIMIT / 3;

pub fn comment(all: &StacksReport) -> String {
    let mut text = format!("## Preview of {}\n\n```text\n", all.conclusion());
    // The quiet ones are the first to go, if the table itself is too long.
    let rows: Vec<_> = all.table().into_iter().map(markdown::fenced).zip(&all.0).collect();
    let is_short = rows.iter().map(|(row, _)| row.len()).sum::<usize>() <= MOST_TABLE;
    let mut left_out = 0;
    for (row, own) in rows {
        let is_quiet = own.result == "succeeded" && own.worth_showing().is_none();
        if (is_short || !is_quiet) && text.len() < MOST_TABLE + LEAST_ROOM {
            text += &row
        } else {
            left_out += 1
        }
    }
    text += &if left_out == 0 { "```\n".to_owned() } else { format!("  … {left_out} more\n```\n") };

    // Those that need little are given it first, and the others share the rest.
    let reports = all.0.iter().filter_map(|own| Some(own.worth_showing()?.for_sharing()));
    let mut parts: Vec<_> = reports.map(|report| (markdown::markdown(&report), report)).enumerate().collect();
    parts.sort_by_key(|(_, (part, _))| part.len());
    let (mut room, mut shown) = (markdown::LIMIT - text.len() - 200, BTreeMap::new());
    for (done, (at, (whole, report))) in parts.iter().enumerate() {
        let share = (room / (parts.len() - done)).max(LEAST_ROOM);
        let part = if whole.len() < share { whole.clone() } else { markdown::within(report, share - 1) };
        if let Some(rest) = room.checked_sub(part.len() + 1) {
            room = rest;
            shown.insert(at, part);
        }
    }
    shown.values().for_each(|part| _ = write!(text, "\n{part}"));
    if shown.len() < parts.len() {
        let _ = write!(
            text,
            "\nThe details of {} stacks do not fit. `--html FILE` shows everything.\n",
            parts.len() - shown.len()
        );
    }
    text
}

pub fn page(all: &StacksReport) -> String {
    let mut page = html::Page::default();
    let needs = |needs: &[String]| {
        if needs.is_empty() { String::new() } else { format!("  (needs {})", needs.join(", ")) }
    };
    let table: Vec<Line> = all
        .table()
        .into_iter()
        .zip(&all.0)
        .map(|(row, own)| row.with(Tone::Faint, needs(&own.needs)))
        .collect();
    let _ = writeln!(page.main, "<section><h2>Stacks</h2>\n{}</section>", html::block(&table));
    for (own, report) in all.0.iter().filter_map(|own| Some((own, own.worth_showing()?))) {
        let _ = writeln!(
            page.main,
            "<h1>{}</h1><p>{}</p>",
            html::escaped(&own.name),
            html::spans(&own.conclusion())
        );
        page.add(&report.for_sharing(), false);
    }
    page.finish(&crate::text::count(all.0.len(), "stack", "stacks"), &all.conclusion())
}
