//! The part of the screen that is drawn again and again: a tree of what is in flight and what waits.
//!
//! A frame costs as much as its rows, however many resources the stack has.

use std::time::Duration;

use plumb_core::Urn;

use crate::text::{Line, Tone, count, kind_and_name, megabytes, some_of, span_of};
use crate::transcript::{Progress, Task};

/// More rows than these are not taken in at a glance.
const MOST_ROWS: usize = 24;
/// Deeper parents are left out of the tree.
const DEEPEST: usize = 3;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const BAR: usize = 20;

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// No line is as wide as the terminal, and there are fewer lines than it has rows.
pub fn frame(progress: &Progress, now: Duration, size: Size) -> Vec<Line> {
    let (width, height) = (size.columns.saturating_sub(1), size.rows.saturating_sub(2).clamp(1, MOST_ROWS));
    let mut lines: Vec<_> = progress.downloads.iter().map(|(name, bytes)| download(name, *bytes)).collect();
    if let Some(began) = progress.began {
        let room = height.saturating_sub(lines.len() + 3);
        // The steps of a preview mostly end at once, and would only flicker.
        let is_slow = |task: &Task| now.saturating_sub(task.since).as_secs() > 0;
        if !progress.is_preview || progress.running().next().is_some_and(is_slow) {
            let tree = tree(progress, room, now, width);
            lines.extend(tree.first().map(|_| Line::default()).into_iter().chain(tree));
        }
        lines.extend([Line::default(), footer(progress, now.saturating_sub(began))]);
    }
    let excess = lines.len().saturating_sub(height);
    lines.into_iter().skip(excess).map(|line| line.cut(width)).collect()
}

fn bar(done: u64, total: u64) -> Line {
    let filled = (done.min(total) as f64 / total.max(1) as f64 * BAR as f64) as usize;
    Line::new(Tone::Hint, "━".repeat(filled)).faint("─".repeat(BAR - filled))
}

fn download(name: &str, (received, total): (u64, Option<u64>)) -> Line {
    let line = Line::new(Tone::Plain, format!("Downloading {name} "));
    match total {
        Some(total) => {
            line.then(bar(received, total)).plain(format!(" {} of {}", megabytes(received), megabytes(total)))
        }
        None => line.plain(megabytes(received)),
    }
}

fn footer(progress: &Progress, elapsed: Duration) -> Line {
    let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
    let mut line = Line::new(Tone::Hint, spinner).plain(format!(" {}  ", span_of(elapsed)));
    if progress.is_stopping {
        line = line.with(Tone::Warning, "stopping  ");
    }
    if progress.is_preview || progress.done + progress.running().len() + progress.not_started() == 0 {
        return line.plain(format!("{} checked", count(progress.seen, "resource", "resources")));
    }
    line = line.plain(format!("{} done, {} running", progress.done, progress.running().len()));
    if progress.not_started() > 0 && !progress.is_stopping {
        line = line.plain(format!(", {} waiting", progress.not_started()));
    }
    line.with(
        Tone::Error,
        if progress.failed > 0 { format!(", {} failed", progress.failed) } else { String::new() },
    )
}

struct Row<'a> {
    /// The outermost first.
    parents: Vec<&'a Urn>,
    task: &'a Task,
    is_running: bool,
}

/// As many tasks as fit in `room` with their parents: those in flight, then those that wait.
fn tree(progress: &Progress, room: usize, now: Duration, width: usize) -> Vec<Line> {
    let waiting = progress.waiting().filter(|_| !progress.is_stopping).map(|task| (task, false));
    let total = progress.running().len() + if progress.is_stopping { 0 } else { progress.not_started() };
    let (mut rows, mut headings) = (Vec::new(), Vec::new());
    for (task, is_running) in progress.running().map(|task| (task, true)).chain(waiting) {
        let ancestors =
            std::iter::successors(progress.parents.get(&task.urn), |urn| progress.parents.get(urn));
        let mut parents: Vec<_> = ancestors.take(DEEPEST).collect();
        parents.reverse();
        let fresh: Vec<_> = parents.iter().copied().filter(|parent| !headings.contains(parent)).collect();
        if rows.len() + 1 + headings.len() + fresh.len() + usize::from(rows.len() + 1 < total) > room {
            break;
        }
        headings.extend(fresh);
        rows.push(Row { parents, task, is_running });
    }
    rows.sort_by(|a, b| a.parents.cmp(&b.parents));

    let label_of = |row: &Row| Line::new(Tone::Strong, row.task.urn.name()).indented(2 * row.parents.len());
    let label_width = rows.iter().map(|row| label_of(row).width()).max().unwrap_or(0).min(width * 2 / 5);
    let (mut lines, mut open): (_, &[&Urn]) = (Vec::new(), &[]);
    for row in &rows {
        let shared = open.iter().zip(&row.parents).take_while(|(a, b)| a == b).count();
        let opened = row.parents.iter().enumerate().skip(shared);
        lines.extend(
            opened.map(|(depth, parent)| Line::new(Tone::Plain, parent.name()).indented(15 + 2 * depth)),
        );
        open = &row.parents;
        lines.push(task_line(row, label_of(row).cut(label_width), label_width, progress, now));
    }
    if rows.len() < total && room > 0 {
        lines.push(Line::new(Tone::Faint, format!("… and {} more", total - rows.len())).indented(15));
    }
    lines
}

fn task_line(row: &Row, label: Line, label_width: usize, progress: &Progress, now: Duration) -> Line {
    let task = row.task;
    let (tone, word) = if row.is_running { (task.tone, task.doing) } else { (Tone::Faint, "waiting") };
    let padding = " ".repeat(label_width.saturating_sub(label.width()));
    let line = Line::new(tone, format!("  {} {word:9} ", task.sign)).then(label).plain(padding);
    if row.is_running {
        let line = line.plain(format!(" {:>7}  ", span_of(now.saturating_sub(task.since))));
        return match &task.status {
            Some(status) => line.with(Tone::Hint, status),
            None => line.faint(task.urn.type_token()),
        };
    }
    let blockers = progress.blockers(task);
    let reason = match blockers.is_empty() {
        true => format!("to {}", task.doing),
        false => format!("for {}", some_of(blockers.iter().copied().map(kind_and_name), 2)),
    };
    line.faint(format!("{:10}{reason}", ""))
}
