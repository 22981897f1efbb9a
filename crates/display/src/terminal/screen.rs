//! The standard output and error, with a live part beneath the lines that stay.
//!
//! Between frames the cursor rests at the top of the live part, so that clearing it needs no count of lines,
//! which a resize would spoil. No mode of the terminal is changed, so there is none to restore after a kill.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use parking_lot::Mutex;
use plumb_engine::event::Stream;

use crate::live::Size;
use crate::text::Line;

const CLEAR_BELOW: &str = "\r\x1b[J";
/// Terminals that know these show a frame all at once. The others ignore them.
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";

/// Whether a frame is on the terminal, or `None` once no more may be drawn.
static HAS_FRAME: Mutex<Option<bool>> = Mutex::new(Some(false));

pub fn abandon() {
    // The writing thread may be stuck on a terminal that has been stopped.
    let has_frame = HAS_FRAME.try_lock_for(Duration::from_millis(200)).and_then(|mut state| state.take());
    if has_frame == Some(true) {
        write(Stream::Stdout, CLEAR_BELOW);
    }
}

pub struct Screen {
    pub is_live: bool,
    colours_stdout: bool,
    colours_stderr: bool,
    drawn: Vec<Line>,
}

impl Screen {
    pub fn new(wants_live: bool) -> Self {
        Self {
            is_live: wants_live && io::stdout().is_terminal(),
            colours_stdout: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            colours_stderr: AutoStream::choice(&io::stderr()) != ColorChoice::Never,
            drawn: Vec::new(),
        }
    }

    pub fn size() -> Size {
        let (columns, rows) = terminal_size::terminal_size().map_or((80, 24), |size| (size.0.0, size.1.0));
        Size { columns: columns.into(), rows: rows.into() }
    }

    fn text(&self, stream: Stream, line: &Line) -> String {
        let colours = if stream == Stream::Stdout { self.colours_stdout } else { self.colours_stderr };
        if colours { line.coloured() } else { line.to_string() }
    }

    /// Adds `lines` for good, and puts `frame` in the place of the last one.
    pub fn show(&mut self, lines: impl IntoIterator<Item = (Stream, Line)>, frame: Vec<Line>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_none() && frame == self.drawn {
            return;
        }
        let mut has_frame = self.is_live.then(|| HAS_FRAME.lock());
        match has_frame.as_deref_mut() {
            Some(None) => return,
            Some(Some(has_frame)) => *has_frame = !frame.is_empty(),
            None => {}
        }
        let is_redrawn = !self.drawn.is_empty();
        let (mut stream, mut pending) = (Stream::Stdout, String::new());
        if is_redrawn {
            pending.extend([BEGIN_FRAME, CLEAR_BELOW]);
        }
        let mut add = |to: Stream, text: &str| {
            if to != stream {
                write(std::mem::replace(&mut stream, to), &std::mem::take(&mut pending));
            }
            pending.push_str(text);
        };
        lines.for_each(|(to, line)| add(to, &(self.text(to, &line) + "\n")));
        if !frame.is_empty() {
            frame.iter().for_each(|line| add(Stream::Stdout, &(self.text(Stream::Stdout, line) + "\n")));
            add(Stream::Stdout, &format!("\x1b[{}A", frame.len()));
        }
        if is_redrawn {
            add(Stream::Stdout, END_FRAME);
        }
        write(stream, &pending);
        self.drawn = frame;
    }
}

/// A reader that has gone away must not end a run that is changing things, so errors are dropped.
pub fn write(stream: Stream, text: &str) {
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(text.as_bytes()),
    };
}
