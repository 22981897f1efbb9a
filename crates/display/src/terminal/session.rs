//! The writing thread: it hands each event to the renderers that the format calls for.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::Write;
use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant, SystemTime};

use plumb_engine::event::Stream;
use plumb_engine::{Event, Events};

use super::screen::{self, Screen};
use super::{Format, Settings};
use crate::context::Context;
use crate::json::{self, Digest, EventLog};
use crate::live;
use crate::report::Report;
use crate::stacks::with_stack;
use crate::text::{Line, Tone};
use crate::transcript::Transcript;

/// The time between frames of the live view.
const TICK: Duration = Duration::from_millis(100);
/// How long events may gather. To wake for each one would cost more than to show it.
const GATHERING: Duration = Duration::from_millis(20);

pub enum Message {
    Event(Event, Instant),
    /// A new stream, whose secrets are to be masked.
    Stream(Events),
    Pause(Sender<()>),
    Resume,
    Report(Sender<Report>),
    Digest(Sender<Option<String>>),
    Close(Sender<()>),
}

/// Where the events of the moment go.
enum Outlet {
    Text,
    Digest(Digest),
    Events,
}

pub struct Session {
    format: Format,
    /// The stream that takes all lines, if they are not to keep their own.
    sole_stream: Option<Stream>,
    config: BTreeMap<String, String>,
    stack: Option<String>,
    digest: Option<String>,
    screen: Screen,
    transcript: Transcript,
    outlet: Outlet,
    stdout_log: EventLog,
    file_log: Option<(EventLog, File)>,
    began: Instant,
    last_frame: Instant,
}

fn timestamp() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Session {
    pub fn new(settings: Settings, context: Context) -> Self {
        let Settings { format, config, stack, .. } = settings;
        let screen = Screen::new(settings.live && format == Format::Text);
        Self {
            format,
            // With JSON on the standard output, what is said outside a run goes to the standard error.
            sole_stream: match format {
                Format::Text => settings.all_on_stdout.then_some(Stream::Stdout),
                Format::Json | Format::JsonEvents | Format::Summary => Some(Stream::Stderr),
            },
            transcript: Transcript::new(context, screen.is_live),
            screen,
            outlet: Outlet::Text,
            stdout_log: EventLog::new(config.clone()),
            file_log: settings.event_log.map(|file| (EventLog::new(config.clone()), file)),
            config,
            stack,
            digest: None,
            began: Instant::now(),
            last_frame: Instant::now(),
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        let (mut pauses, mut held) = (0_usize, VecDeque::new());
        loop {
            let message = inbox.try_recv().or_else(|_| {
                if pauses == 0 && (!self.screen.is_live || self.last_frame.elapsed() >= TICK) {
                    self.write(true);
                }
                // Whoever waits for an answer ends this early.
                std::thread::park_timeout(GATHERING);
                inbox.try_recv()
            });
            match message {
                Ok(Message::Event(event, at)) => held.push_back((event, at)),
                Ok(Message::Stream(events)) => self.transcript.report.context.streams.push(events),
                Ok(Message::Pause(done)) => {
                    self.write(false);
                    pauses += 1;
                    let _ = done.send(());
                }
                Ok(Message::Resume) => pauses = pauses.saturating_sub(1),
                Ok(Message::Report(reply)) => drop(reply.send(self.transcript.report.clone())),
                Ok(Message::Digest(reply)) => drop(reply.send(self.digest.clone())),
                Ok(Message::Close(done)) => {
                    held.drain(..).for_each(|(event, at)| self.observe(&event, at));
                    self.close();
                    let _ = done.send(());
                    return;
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return,
            }
            if pauses == 0 {
                held.drain(..).for_each(|(event, at)| self.observe(&event, at));
                if self.last_frame.elapsed() >= TICK {
                    self.write(true);
                }
            }
        }
    }

    fn observe(&mut self, event: &Event, at: Instant) {
        if let Event::Started { preview, .. } = event {
            self.write(false);
            self.outlet = match self.format {
                Format::Text | Format::Summary => Outlet::Text,
                Format::Json if *preview => Outlet::Digest(Digest::default()),
                Format::Json | Format::JsonEvents => Outlet::Events,
            };
        }
        let context = &self.transcript.report.context;
        if let Some((log, file)) = &mut self.file_log {
            for line in log.observe(event, timestamp(), context) {
                let _ = file.write_all((line + "\n").as_bytes());
            }
        }
        match &mut self.outlet {
            Outlet::Text => return self.transcript.observe(event, at.saturating_duration_since(self.began)),
            Outlet::Digest(digest) => digest.observe(event, context),
            Outlet::Events => self
                .stdout_log
                .observe(event, timestamp(), context)
                .into_iter()
                .for_each(|line| print(with_stack(line, self.stack.as_deref()))),
        }
        self.transcript.report.observe(event);
        if matches!(event, Event::Finished(_)) {
            self.end_run();
        }
    }

    fn end_run(&mut self) {
        if let Outlet::Digest(digest) = std::mem::replace(&mut self.outlet, Outlet::Text) {
            let digest = digest.finish(&self.transcript.report, &self.config);
            if self.stack.is_some() { self.digest = Some(digest) } else { print(digest) }
        }
    }

    fn write(&mut self, with_frame: bool) {
        let now = self.began.elapsed();
        let progress = &self.transcript.progress;
        let is_drawn = with_frame && self.screen.is_live;
        let frame = if is_drawn { live::frame(progress, now, Screen::size()) } else { Vec::new() };
        // Updates run side by side, and previews are shown one after another.
        let stack = self.stack.as_ref().filter(|_| !self.transcript.report.preview);
        let lines = self.transcript.take(now).into_iter().filter_map(|(to, line)| match stack {
            Some(_) if line.is_empty() => None,
            Some(stack) => Some((to, Line::new(Tone::Faint, format!("{stack} | ")).then(line))),
            None => Some((to, line)),
        });
        self.screen.show(lines.map(|(to, line)| (self.sole_stream.unwrap_or(to), line)), frame);
        self.last_frame = Instant::now();
    }

    fn close(&mut self) {
        self.transcript.release_held();
        self.write(false);
        self.end_run();
        if self.format == Format::Summary && self.stack.is_none() {
            json::summary(&self.transcript.report).into_iter().for_each(print);
        }
        self.stdout_log.close(timestamp()).filter(|_| self.stack.is_none()).into_iter().for_each(print);
        if let Some((log, file)) = &mut self.file_log
            && let Some(line) = log.close(timestamp())
        {
            let _ = file.write_all((line + "\n").as_bytes());
        }
    }
}

fn print(json: String) {
    screen::write(Stream::Stdout, &(json + "\n"));
}
