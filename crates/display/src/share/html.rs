//! A page that needs no other file. It reads without its script, which only searches and filters.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest as _, Sha256};

use super::diagram;
use crate::diff::Detail;
use crate::report::Report;
use crate::review::{self, Entry, Kind, Repeats, Section};
use crate::text::{Line, Tone, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn html(report: &Report) -> String {
    let mut page = Page::default();
    page.add(report, true);
    page.finish(&report.stack, &review::conclusion(report))
}

/// A page in the making, for one run or many.
#[derive(Default)]
pub struct Page {
    pub main: String,
    /// How many entries there are of each kind.
    counts: BTreeMap<Kind, usize>,
}

impl Page {
    /// Only the first run of a page can have a graph.
    pub fn add(&mut self, report: &Report, with_graph: bool) {
        let (main, sections) =
            (&mut self.main, review::sections(report, Detail::Full, true, Repeats::Listed));
        let findings = super::findings(report);
        if !findings.is_empty() {
            let blocks: String = findings.iter().map(|lines| block(lines)).collect();
            let _ = write!(
                main,
                "<section class=\"findings\"><h2>Errors and warnings</h2>\n{blocks}</section>\n"
            );
        }
        let mut ids = self.counts.values().sum()..;
        for section in &sections {
            write_section(section, &mut ids, main);
            *self.counts.entry(section.kind).or_default() += section.size;
        }
        let outputs = review::output_changes(report, Detail::Full);
        if !outputs.is_empty() {
            let _ = write!(main, "<section><h2>Outputs</h2>\n{}</section>\n", block(&outputs));
        }
        if with_graph {
            let entries =
                sections.iter().flat_map(|section| section.entries.iter().map(|entry| (section.kind, entry)));
            main.push_str(&diagram::section(&entries.collect::<Vec<_>>()));
        }
    }

    pub fn finish(self, title: &str, conclusion: &Line) -> String {
        let main = self.main + "<p id=\"nothing\" hidden>No resource matches.</p>\n";
        // The policy lets the browser run this script and load nothing, should any escaping ever fail.
        let hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
        let (stack, conclusion) = (escaped(title), spans(conclusion));
        let filters: String = self.counts.into_iter().map(filter).collect();
        let graph = if main.contains("<section id=\"graph\"") { "<a href=\"#graph\">Graph</a>" } else { "" };
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'">
<title>Preview of {stack}</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>Preview of {stack}</h1><p>{conclusion}</p></header>
<nav>
<input id="search" type="search" placeholder="Search names, types and values" aria-label="Search">
{filters}{graph}
</nav>
<main>
{main}</main>
<script>{SCRIPT}</script>
</body>
</html>
"#
        )
    }
}

pub fn class(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn filter((kind, number): (Kind, usize)) -> String {
    let class = class(kind);
    let checked = if kind == Kind::Same { "" } else { " checked" };
    let name = kind.heading().split(':').next().unwrap_or_default();
    format!(
        "<label class=\"{class}\"><input type=\"checkbox\" value=\"{class}\"{checked}> {name} <b>{number}</b></label>\n"
    )
}

fn write_section(section: &Section, ids: &mut impl Iterator<Item = usize>, page: &mut String) {
    let class = class(section.kind);
    let _ = writeln!(
        page,
        "<section class=\"{class}\" data-kind=\"{class}\"><h2>{}</h2>",
        spans(&section.heading())
    );
    for (entry, id) in section.entries.iter().zip(ids) {
        let open = if section.kind <= Kind::Update { " open" } else { "" };
        let _ = writeln!(page, "<details id=\"r{id}\"{open}>{}</details>", details(entry));
    }
    page.push_str("</section>\n");
}

fn details(entry: &Entry) -> String {
    let title = spans(&entry.sign.clone().plain(" ").then(entry.title.clone()));
    let urn = Line::new(Tone::Faint, entry.step.urn.as_str());
    let body: Vec<_> = entry.body.iter().cloned().chain([urn]).collect();
    format!("<summary>{title}</summary>{}", block(&body))
}

pub fn block(lines: &[Line]) -> String {
    format!("<pre>{}</pre>", lines.iter().map(spans).collect::<Vec<_>>().join("\n"))
}

pub fn spans(line: &Line) -> String {
    let span = |(tone, text): (Tone, &str)| match tone {
        Tone::Plain => escaped(text),
        tone => format!("<span class=\"t-{}\">{}</span>", format!("{tone:?}").to_lowercase(), escaped(text)),
    };
    line.spans().map(span).collect()
}

/// Safe as the content of an element, and in an attribute in double quotes.
pub fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
