//! The lines that stay on the screen or in a log, event by event.

mod closing;
mod progress;

use std::collections::HashSet;
use std::time::Duration;

use plumb_core::Severity;
use plumb_core::step::Step;
use plumb_engine::event::Stream;
use plumb_engine::{Event, Operation};

pub use self::progress::{Progress, Task};
use crate::context::Context;
use crate::diagnostic;
use crate::diff::Detail;
use crate::report::{self, Report};
use crate::review::{self, Kind};
use crate::text::{Line, Tone, kind_and_name, megabytes, prose, span_of, took};

/// The longest that a log stays silent. CI systems end a job that prints nothing.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// How many of the steps in flight a heartbeat names.
const HEARTBEAT_TASKS: usize = 5;

pub struct Transcript {
    pub report: Report,
    pub progress: Progress,
    /// A live view shows what is in flight, so only what has ended is written here.
    is_live: bool,
    /// Whether the run follows a preview of it, which has given the reasons for its steps.
    is_previewed: bool,
    /// The causes of a preview are kept for the end, where they are seen. This is the first not yet written.
    held_from: Option<usize>,
    downloads: HashSet<String>,
    lines: Vec<(Stream, Line)>,
    last_written: Duration,
    /// Whether a blank line would be the first or a second one.
    is_spaced: bool,
}

impl Transcript {
    pub fn new(context: Context, is_live: bool) -> Self {
        Self {
            report: Report::new(context),
            progress: Progress::default(),
            is_live,
            is_previewed: false,
            held_from: None,
            downloads: HashSet::new(),
            lines: Vec::new(),
            last_written: Duration::ZERO,
            is_spaced: true,
        }
    }

    /// The lines that have gathered. `now` counts from any fixed moment.
    pub fn take(&mut self, now: Duration) -> Vec<(Stream, Line)> {
        if self.lines.is_empty() && now >= self.last_written + HEARTBEAT && !self.is_live {
            self.heartbeat(now);
        }
        if !self.lines.is_empty() {
            self.last_written = now;
        }
        std::mem::take(&mut self.lines)
    }

    fn write(&mut self, stream: Stream, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            if !(std::mem::replace(&mut self.is_spaced, line.is_empty()) && line.is_empty()) {
                self.lines.push((stream, line));
            }
        }
    }

    fn say(&mut self, line: Line) {
        self.write(Stream::Stdout, [line]);
    }

    fn write_block(&mut self, block: Vec<Line>) {
        self.write(Stream::Stderr, [Line::default()].into_iter().chain(block).chain([Line::default()]));
    }

    fn detail(&self) -> Detail {
        if self.report.context.options.diff { Detail::Full } else { Detail::Brief }
    }

    pub fn observe(&mut self, event: &Event, now: Duration) {
        if let Event::Started { preview, .. } = event {
            self.is_previewed = self.report.preview && !preview;
            self.progress.start(self.is_previewed.then_some(&self.report), now);
            self.held_from = preview.then_some(0);
        }
        let elapsed = self.progress.observe(event, now);
        if let Some(cause) = self.report.observe(event).filter(|_| self.held_from.is_none()).cloned() {
            self.write_block(cause.render(&self.report.context));
        }
        match event {
            Event::Started { .. } => self.write(Stream::Stdout, [Line::default(), self.header()]),
            Event::StepStarted(step) if !self.report.preview => self.step_started(step),
            Event::StepFinished(step) if !self.report.preview => self.step_finished(step, elapsed),
            Event::StepFailed(step) if !self.report.preview && !step.urn.is_default_provider() => {
                let title = review::title(step, &self.report.context);
                self.say(Line::new(Tone::Error, "   x failed    ").then(title).faint(took(elapsed)));
            }
            Event::Diagnostic(message)
                if message.severity == Severity::Debug && !self.report.context.options.debug => {}
            Event::Diagnostic(message) if report::is_chatter(message) => {
                self.write(Stream::Stderr, diagnostic::render(message, &self.report.context));
            }
            Event::Printed { stream, line } => {
                self.lines.extend(prose(line).map(|line| (*stream, Line::new(Tone::Plain, line))));
                self.is_spaced = line.is_empty();
            }
            Event::Download { name, received, total, done } => self.download(name, *received, *total, *done),
            Event::Stopping => {
                let advice = " Calls in flight will be recorded. Interrupt again to stop at once.";
                self.write(Stream::Stderr, [Line::new(Tone::Warning, "Stopping.").plain(advice)]);
            }
            Event::Finished(_) => self.finish(),
            _ => {}
        }
    }

    fn header(&self) -> Line {
        let words = match (self.report.operation, self.report.preview) {
            (Operation::Update, true) => "Previewing an update of",
            (Operation::Refresh, true) => "Previewing a refresh of",
            (Operation::Destroy, true) => "Previewing the destruction of",
            (Operation::Update, false) => "Updating",
            (Operation::Refresh, false) => "Refreshing",
            (Operation::Destroy, false) => "Destroying",
        };
        Line::new(Tone::Strong, format!("{words} {}", self.report.stack))
    }

    fn step_started(&mut self, step: &Step) {
        if let Some(words) = progress::words(step).filter(|_| !self.is_live && progress::calls_provider(step))
        {
            self.say(words.line(step, words.doing, &self.report.context));
        }
    }

    fn step_finished(&mut self, step: &Step, elapsed: Duration) {
        let kind =
            Kind::of(step).filter(|kind| *kind != Kind::Same || self.report.context.options.show_sames);
        let head = match (progress::words(step), kind) {
            (Some(words), _) => words.line(step, words.done, &self.report.context),
            // The marker of a replacement has nothing to tell but the reason.
            (None, Some(Kind::Replace)) if self.is_previewed && self.detail() == Detail::Brief => return,
            (None, Some(kind)) => {
                let word = match kind {
                    Kind::Replace => "replace",
                    Kind::Drift => "drifted",
                    Kind::Read => "read",
                    Kind::State => "recorded",
                    _ => "unchanged",
                };
                progress::step_line(
                    kind.sign(step),
                    Line::new(kind.tone(), format!("{word:9}")),
                    step,
                    &self.report.context,
                )
            }
            (None, None) => return,
        };
        self.say(head.faint(took(elapsed)));
        if let Some(kind) = kind.filter(|_| !self.is_previewed || self.detail() == Detail::Full) {
            let body = review::explanation(kind, step, &self.report, self.detail());
            self.write(Stream::Stdout, body.into_iter().map(|line| line.indented(7)));
        }
    }

    fn download(&mut self, name: &str, received: u64, total: Option<u64>, done: bool) {
        if done {
            self.downloads.remove(name);
            let line = Line::new(Tone::Plain, format!("Downloaded {name} ({})", megabytes(received)));
            self.write(Stream::Stderr, [line]);
        } else if !self.is_live && self.downloads.insert(name.to_owned()) {
            let size = total.map_or(String::new(), |total| format!(" ({})", megabytes(total)));
            self.write(Stream::Stderr, [Line::new(Tone::Plain, format!("Downloading {name}{size}"))]);
        }
    }

    fn heartbeat(&mut self, now: Duration) {
        let still = |what: String| Line::new(Tone::Faint, format!("  … still {what}"));
        let mut lines: Vec<_> = (self.progress.downloads.iter())
            .map(|(name, (received, _))| still(format!("downloading {name}: {}", megabytes(*received))))
            .collect();
        for task in self.progress.running().take(HEARTBEAT_TASKS) {
            let status = task.status.as_ref().map_or(String::new(), |status| format!(": {status}"));
            let elapsed = span_of(now.saturating_sub(task.since));
            lines.push(still(format!("{} {} ({elapsed}){status}", task.doing, kind_and_name(&task.urn))));
        }
        if let Some(more @ 1..) = self.progress.running().len().checked_sub(HEARTBEAT_TASKS) {
            lines.push(still(format!("working on {more} more")));
        }
        if let Some(began) = self.progress.began.filter(|_| lines.is_empty()) {
            lines.push(still(format!("running ({})", span_of(now.saturating_sub(began)))));
        }
        self.write(Stream::Stdout, lines);
    }

    /// Writes the causes that were kept for the end of a preview.
    pub fn release_held(&mut self) {
        let held = self.held_from.take().map_or(&[][..], |first| &self.report.ledger.causes()[first..]);
        // Errors come last, next to the verdict.
        let (errors, others): (Vec<_>, Vec<_>) = held.iter().partition(|cause| cause.first.is_error());
        let blocks: Vec<_> =
            others.iter().chain(&errors).map(|cause| cause.render(&self.report.context)).collect();
        blocks.into_iter().for_each(|block| self.write_block(block));
    }

    fn finish(&mut self) {
        if self.report.preview {
            self.write(Stream::Stdout, review::lines(&self.report, self.detail()));
            self.release_held();
            self.write(Stream::Stdout, [Line::default(), review::conclusion(&self.report)]);
        } else {
            let repeats: Vec<_> =
                self.report.ledger.causes().iter().filter_map(|cause| cause.render_others()).collect();
            if !repeats.is_empty() {
                self.write_block(repeats);
            }
            self.write(Stream::Stdout, closing::lines(&self.report, self.progress.not_started()));
        }
    }
}
