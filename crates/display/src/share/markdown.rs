//! A pull-request comment. All of the user's text goes in code blocks, where nothing links, mentions or renders.

use std::fmt::Write as _;

use crate::diff::Detail;
use crate::report::Report;
use crate::review::{self, Entry, Kind, Repeats};
use crate::text::{Line, Tone, printable};

/// GitHub takes 65,536 characters. The rest is left for what a workflow adds.
pub const LIMIT: usize = 64_000;
/// Room for the heading, the fences and the last line of one part.
const FRAME: usize = 200;
const WIDEST_LINE: usize = 1000;

/// A heading and a code block, whose items are kept or dropped whole.
struct Part {
    heading: &'static str,
    is_open: bool,
    language: &'static str,
    items: Vec<String>,
    /// How many things the items stand for.
    size: usize,
    limit: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Full,
    Brief,
    /// Names alone, but for the causes of replacements.
    Names,
}

/// As much detail as fits. If not even the names do, the least dangerous changes are the ones left out.
pub fn markdown(report: &Report) -> String {
    within(report, LIMIT)
}

pub fn within(report: &Report, limit: usize) -> String {
    let complete = [Level::Full, Level::Brief]
        .into_iter()
        .map(|level| render(report, level, limit))
        .find(|(_, fits)| *fits);
    complete.unwrap_or_else(|| render(report, Level::Names, limit)).0
}

fn render(report: &Report, level: Level, limit: usize) -> (String, bool) {
    let stack = Line::new(Tone::Plain, &report.stack).cut(200).to_string();
    let mut text =
        format!("### Preview of <code>{}</code>\n\n**{}**\n", escaped(&stack), review::conclusion(report));
    if level != Level::Full {
        text.push_str("\nShortened to fit a comment. `plumb preview --html FILE` shows everything.\n");
    }
    let (parts, mut fits) = (parts(report, level, limit), true);
    for (index, part) in parts.iter().enumerate() {
        let left = limit.saturating_sub(text.len() + FRAME * (parts.len() - index));
        let mut room = left.min(part.limit);
        let kept = part
            .items
            .iter()
            .take_while(|item| room.checked_sub(item.len()).map(|rest| room = rest).is_some());
        let kept = kept.count();
        fits &= kept == part.items.len() || part.limit < left;
        part.write(kept, &mut text);
    }
    (text, fits)
}

fn parts(report: &Report, level: Level, limit: usize) -> Vec<Part> {
    let detail = if level == Level::Full { Detail::Full } else { Detail::Brief };
    let part = |heading, is_open, items: Vec<String>| Part {
        heading,
        is_open,
        language: "diff",
        size: items.len(),
        items,
        limit,
    };
    let findings = super::findings(report).into_iter().map(|lines| {
        lines.iter().take(60).map(|line| fenced(line.clone())).chain(["\n".into()]).collect::<String>()
    });
    let mut parts = vec![Part {
        language: "text",
        // Diagnostics must not crowd out a delete.
        limit: limit / 4,
        ..part("Errors and warnings", true, findings.collect())
    }];
    // An item is kept or dropped whole, so where room is short no item may stand for many.
    let repeats = if level == Level::Names { Repeats::Listed } else { Repeats::Folded };
    for section in review::sections(report, detail, false, repeats) {
        let items = section.entries.iter().map(|entry| item(section.kind, entry, level)).collect();
        parts.push(Part {
            size: section.size,
            ..part(section.kind.heading(), section.kind <= Kind::Drift, items)
        });
    }
    parts.push(part(
        "Outputs",
        false,
        review::output_changes(report, detail).into_iter().map(diff_line).collect(),
    ));
    parts.retain(|part| !part.items.is_empty());
    parts
}

impl Part {
    fn write(&self, kept: usize, text: &mut String) {
        let Self { heading, language, items, .. } = self;
        let mut body = items[..kept].concat();
        if kept < items.len() {
            let _ = write!(body, "… {} more not shown", items.len() - kept);
        }
        let block = format!("```{language}\n{}\n```", body.trim_end());
        let heading =
            if *heading == "Outputs" { (*heading).to_owned() } else { format!("{heading} ({})", self.size) };
        let _ = match self.is_open {
            true => write!(text, "\n#### {heading}\n\n{block}\n"),
            false => write!(text, "\n<details><summary>{heading}</summary>\n\n{block}\n\n</details>\n"),
        };
    }
}

fn item(kind: Kind, entry: &Entry, level: Level) -> String {
    // GitHub colours a line by its first character.
    let sign = match kind {
        Kind::Replace => "-/+ ",
        Kind::Delete => "-   ",
        Kind::Create | Kind::Import => "+   ",
        Kind::Update | Kind::Drift => "!   ",
        Kind::Keep | Kind::State | Kind::Read | Kind::Same => "    ",
    };
    let most = if level == Level::Names { usize::from(kind == Kind::Replace) } else { usize::MAX };
    let body = entry.body.iter().take(most).map(|line| diff_line(line.clone().indented(4)));
    std::iter::once(fenced(Line::new(Tone::Plain, sign).then(entry.title.clone()))).chain(body).collect()
}

/// A line with the sign for its colour in the first column.
fn diff_line(line: Line) -> String {
    let first = line.spans().find(|(_, text)| !text.trim().is_empty());
    let sign = match first.map(|(tone, _)| tone) {
        Some(Tone::Add) => "+ ",
        Some(Tone::Remove) => "- ",
        Some(Tone::Change) => "! ",
        _ => "  ",
    };
    fenced(Line::new(Tone::Plain, sign).then(line))
}

/// A line that cannot close the block that it is in: a fence has at most three spaces before it.
pub fn fenced(line: Line) -> String {
    let text = line.cut(WIDEST_LINE).to_string();
    format!("{}{text}\n", if text.trim_start().starts_with("```") { "    " } else { "" })
}

/// Text that neither Markdown nor HTML reads anything into.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || "/-".contains(c) {
        true => c.to_string(),
        false => format!("&#{};", u32::from(c)),
    };
    printable(text).chars().map(escape).collect()
}
