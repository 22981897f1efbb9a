//! The one layer that touches the terminal, the clock and files.

mod screen;
mod session;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use parking_lot::Mutex;
use plumb_core::Diagnostic;
use plumb_core::step::Step;
use plumb_engine::event::Stream;
use plumb_engine::{Event, Events};

use self::screen::Screen;
use self::session::{Message, Session};
use crate::context::{Context, Options, SourceFile, Sources};
use crate::diff::Detail;
use crate::report::Report;
use crate::text::Line;
use crate::{diagnostic, review};

/// Larger files are generated, and an excerpt of one would not help.
const LARGEST_SOURCE: u64 = 4 << 20;
/// Diffs recurse as deep as values nest. Only the pages that are touched take memory.
const STACK_SIZE: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    /// Pulumi's `--json`: the digest for a preview, and engine events for other runs.
    Json,
    /// Engine events for previews too.
    JsonEvents,
    /// Pulumi's `--output json`: text on the standard error, and at the end one line about the last run.
    Summary,
}

#[derive(Default)]
pub struct Settings {
    pub format: Format,
    pub options: Options,
    /// Where source files are looked for.
    pub project_dir: Option<PathBuf>,
    /// Draw what is in flight, if the output is a terminal.
    pub live: bool,
    /// Write diagnostics and the program's errors to the standard output too, as Pulumi does.
    pub all_on_stdout: bool,
    /// Receives engine events, whatever the format.
    pub event_log: Option<File>,
    /// The stack's config for the JSON forms, with its secrets masked.
    pub config: BTreeMap<String, String>,
    /// In a run of many stacks, the name that starts each line of an update, and that each JSON event bears.
    /// A preview's digest is then kept for [`Display::digest`].
    pub stack: Option<String>,
}

/// Shows the runs of one command. It writes from a thread of its own, so a slow reader never holds up a step.
pub struct Display {
    messages: mpsc::Sender<Message>,
    writer: std::thread::Thread,
    context: Context,
}

impl Display {
    pub fn start(settings: Settings) -> Self {
        let context = context(settings.options.clone(), settings.project_dir.as_deref());
        let (messages, inbox) = mpsc::channel();
        let session = Session::new(settings, context.clone());
        let thread = std::thread::Builder::new().name("display".into()).stack_size(STACK_SIZE);
        #[expect(clippy::expect_used, reason = "no run should start that nobody can watch")]
        let writer = thread.spawn(move || session.run(&inbox)).expect("the system gives no more threads");
        Self { messages, writer: writer.thread().clone(), context }
    }

    /// A stream for one run.
    pub fn events(&self) -> Events {
        let messages = self.messages.clone();
        let events = Events::new(move |event| drop(messages.send(Message::Event(event, Instant::now()))));
        self.mask_secrets_of(&events);
        events
    }

    /// Shows an event of a stream that was made elsewhere.
    pub fn show(&self, event: Event) {
        let _ = self.messages.send(Message::Event(event, Instant::now()));
    }

    /// Masks in values whatever `events` masks in text.
    pub fn mask_secrets_of(&self, events: &Events) {
        let _ = self.messages.send(Message::Stream(events.clone()));
    }

    /// Waits for the answer of the writing thread. There is none once it has been closed.
    fn ask<T>(&self, message: impl FnOnce(mpsc::Sender<T>) -> Message) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.messages.send(message(reply)).ok()?;
        self.writer.unpark();
        answer.recv().ok()
    }

    /// Returns once all events so far are written.
    pub fn flush(&self) {
        drop(self.pause());
    }

    /// Writes all events so far, and then leaves the terminal alone until the guard is dropped.
    pub fn pause(&self) -> Pause {
        self.ask(Message::Pause);
        Pause(self.messages.clone())
    }

    /// The latest run, as far as it has got.
    pub fn report(&self) -> Report {
        self.ask(Message::Report).unwrap_or_else(|| Report::new(self.context.clone()))
    }

    /// The JSON of the latest preview, if it was not printed.
    pub fn digest(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.ask(Message::Digest)??).ok()
    }

    /// Writes the latest preview again, as `--diff` would. Works during a pause.
    pub fn show_details(&self) {
        let report = self.report();
        let end = [Line::default(), review::conclusion(&report)];
        print(review::lines(&report, Detail::Full).into_iter().chain(end));
    }

    /// Writes what a step that has not started would do, and why it needs a look. Works during a pause.
    pub fn show_step(&self, step: &Step, concern: &Diagnostic, in_full: bool) {
        let report = self.report();
        let entry = review::one_step(step, &report, if in_full { Detail::Full } else { Detail::Brief });
        let concern = diagnostic::render(concern, &report.context);
        print([Line::default()].into_iter().chain(concern).chain([Line::default()]).chain(entry));
    }

    /// Writes what is left. Later events are dropped.
    pub fn close(&self) {
        self.ask(Message::Close);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.close();
    }
}

/// While this lives, the terminal is free for a question.
#[must_use]
pub struct Pause(mpsc::Sender<Message>);

impl Drop for Pause {
    fn drop(&mut self) {
        let _ = self.0.send(Message::Resume);
    }
}

/// Writes a diagnostic that belongs to no run to the standard error.
pub fn print_diagnostic(diagnostic: &Diagnostic, project_dir: Option<&Path>) {
    print(diagnostic::render(diagnostic, &context(Options::default(), project_dir)));
}

fn print(lines: impl IntoIterator<Item = Line>) {
    print_to(Stream::Stderr, lines);
}

pub(crate) fn print_to(stream: Stream, lines: impl IntoIterator<Item = Line>) {
    Screen::new(false).show(lines.into_iter().map(|line| (stream, line)), Vec::new());
}

/// Takes the live view off the screen for good, without waiting for anything. For a process that exits at once.
pub fn abandon_live_view() {
    screen::abandon();
}

fn context(options: Options, project_dir: Option<&Path>) -> Context {
    let folder = project_dir.map(Path::to_owned).unwrap_or_default();
    let cache: Mutex<HashMap<String, Arc<SourceFile>>> = Mutex::default();
    let sources: Sources = Arc::new(move |name| {
        cache.lock().entry(name.to_owned()).or_insert_with(|| Arc::new(read_source(&folder, name))).clone()
    });
    Context { options, sources, streams: Vec::new() }
}

fn read_source(folder: &Path, name: &str) -> SourceFile {
    let path = folder.join(name);
    let is_readable = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE);
    let bytes = is_readable.then(|| std::fs::read(&path).ok()).flatten().unwrap_or_default();
    SourceFile {
        name: path.strip_prefix(folder).unwrap_or(&path).display().to_string(),
        lines: String::from_utf8_lossy(plumb_base::text::bytes_without_bom(&bytes))
            .lines()
            .map(str::to_owned)
            .collect(),
    }
}
