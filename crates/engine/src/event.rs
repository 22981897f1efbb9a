//! All that a run has to tell. Renderers see nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use plumb_core::secrets::KnownSecrets;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Resource, Urn};

use crate::deployment::{Operation, RunStatus};
use crate::held::Backlog;

/// In steps and outputs, every value that holds a known secret is marked. In free text, those are masked.
#[derive(Clone, Debug)]
pub enum Event {
    /// The first event of a run.
    Started {
        /// What the run does.
        operation: Operation,
        /// It only shows that.
        preview: bool,
        /// The project's name.
        project: String,
        /// The stack's name.
        stack: String,
    },
    /// A step has begun.
    StepStarted(Arc<Step>),
    /// A step has succeeded.
    StepFinished(Arc<Step>),
    /// Its diagnostic is an event of its own.
    StepFailed(Arc<Step>),
    /// A component, or the stack, has registered its outputs. `old` is empty if it is new.
    Outputs {
        /// The component.
        urn: Urn,
        /// Those that the state had.
        old: Properties,
        /// Those that it has now.
        new: Properties,
    },
    /// What a resource is waiting for. It replaces the last such message.
    Status {
        /// The resource.
        urn: Urn,
        /// One line.
        message: String,
    },
    /// An error, a warning or a line of a log.
    Diagnostic(Diagnostic),
    /// A line that the program or a plugin printed, without its line ending.
    Printed {
        /// Where it was printed.
        stream: Stream,
        /// The text.
        line: String,
    },
    /// A plugin is being downloaded. `total` is in bytes, if the server gave it.
    Download {
        /// The plugin.
        name: String,
        /// The bytes so far.
        received: u64,
        /// The bytes in all.
        total: Option<u64>,
        /// This is the last such event for the plugin.
        done: bool,
    },
    /// A policy is not met.
    Violation(Violation),
    /// The first interrupt has come: calls in flight finish, and no others start.
    Stopping,
    /// The last event of a run.
    Finished(Summary),
}

/// An output stream of a child process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A policy that a resource, or the stack, does not meet.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The name of the policy pack.
    pub pack: String,
    /// Its version.
    pub pack_version: String,
    /// The name of the policy.
    pub policy: String,
    /// What the policy says is wrong.
    pub message: String,
    /// The resource, or `None` for the stack as a whole.
    pub urn: Option<Urn>,
    /// What follows from it.
    pub enforcement: Enforcement,
}

/// What follows from a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// It is only told.
    Advisory,
    /// Fails the run.
    Mandatory,
    /// The pack changed the inputs so that they comply.
    Remediated,
}

/// The result of a run, in numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// How it ended.
    pub status: RunStatus,
    /// Finished steps, by [`Step::counts_as`].
    pub changes: BTreeMap<Op, usize>,
    /// How long it took.
    pub duration: Duration,
}

impl Summary {
    /// Whether anything was, or would be, changed. Reads change nothing.
    pub fn has_changes(&self) -> bool {
        self.changes.keys().any(|op| !matches!(op, Op::Same | Op::Read | Op::Discard))
    }
}

/// The sending end of the event stream. Clones share it.
#[derive(Clone)]
pub struct Events(Arc<Shared>);

struct Shared {
    sink: Box<dyn Fn(Event) + Send + Sync>,
    backlog: Backlog<Event>,
    secrets: Mutex<KnownSecrets>,
    has_error: AtomicBool,
}

impl Events {
    /// `sink` is called from any task, and must not block.
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            sink: Box::new(sink),
            backlog: Backlog::open(),
            secrets: Mutex::default(),
            has_error: AtomicBool::new(false),
        }))
    }

    /// Sends an event. An error diagnostic fails the run, and rules out its deletes.
    pub fn emit(&self, event: Event) {
        if matches!(&event, Event::Diagnostic(diagnostic) if diagnostic.is_error()) {
            self.0.has_error.store(true, Ordering::SeqCst);
        }
        self.send(event);
    }

    /// [`Self::emit`] for a diagnostic.
    pub fn report(&self, diagnostic: Diagnostic) {
        self.emit(Event::Diagnostic(diagnostic));
    }

    /// Whether [`Self::emit`] has been given an error.
    pub fn has_error(&self) -> bool {
        self.0.has_error.load(Ordering::SeqCst)
    }

    /// [`Self::emit`] without its effect on the run: for the error of one step, after which others may go on.
    pub(crate) fn send(&self, mut event: Event) {
        let secrets = self.0.secrets.lock();
        let mark = |properties: &mut Properties| _ = secrets.mark(properties, &Properties::new());
        match &mut event {
            _ if secrets.is_empty() => {}
            Event::Diagnostic(diagnostic) => {
                let details = &mut **diagnostic;
                let texts =
                    [&mut details.message].into_iter().chain(&mut details.notes).chain(&mut details.remedy);
                texts.for_each(|text| secrets.mask(text));
            }
            Event::Status { message: text, .. } | Event::Printed { line: text, .. } => secrets.mask(text),
            Event::Violation(violation) => secrets.mask(&mut violation.message),
            Event::Outputs { old, new, .. } => [old, new].into_iter().for_each(mark),
            Event::StepStarted(step) | Event::StepFinished(step) | Event::StepFailed(step) => {
                let shows = |entry: &Arc<Resource>| {
                    [&entry.inputs, &entry.outputs, &entry.notes.unkept]
                        .into_iter()
                        .any(|part| secrets.shows_in(part))
                };
                if step.old.iter().chain(&step.new).any(shows) {
                    let Step { old, new, .. } = Arc::make_mut(step);
                    for entry in old.iter_mut().chain(new).map(Arc::make_mut) {
                        [&mut entry.inputs, &mut entry.outputs, &mut entry.notes.unkept]
                            .into_iter()
                            .for_each(mark);
                    }
                }
            }
            _ => {}
        }
        drop(secrets);
        self.0.backlog.pass(event).into_iter().for_each(&self.0.sink);
    }

    /// Keeps the events from the sink until [`Self::release`].
    pub fn hold(&self) {
        self.0.backlog.hold();
    }

    /// Gives the sink what was held, and from then on each event at once.
    pub fn release(&self) {
        self.0.backlog.release(|events| events.for_each(&self.0.sink));
    }

    /// Masks `secret` in all free text from now on, and makes a secret of each output that holds it.
    pub fn hide(&self, secret: &str) {
        self.0.secrets.lock().add(secret);
    }

    /// [`Self::hide`] for every string inside a secret of `properties`.
    pub fn hide_secrets_of(&self, properties: &Properties) {
        self.0.secrets.lock().add_secrets_of(properties);
    }

    /// Notes a value that the stack's config has in the clear, so that it makes no output a secret.
    pub(crate) fn note_public(&self, text: &str) {
        self.0.secrets.lock().add_public(text);
    }

    /// Learns the secrets of what a provider has answered to `inputs`, and marks the values that hold a known one.
    pub(crate) fn mark_secrets(&self, answer: &mut Properties, inputs: &Properties) {
        let mut secrets = self.0.secrets.lock();
        secrets.add_secrets_of(answer);
        secrets.mark(answer, inputs);
    }

    pub(crate) fn with_secrets<T>(&self, work: impl FnOnce(&mut KnownSecrets) -> T) -> T {
        work(&mut self.0.secrets.lock())
    }

    /// Whether `text` holds a known secret, in any spelling.
    pub fn holds_secret(&self, text: &str) -> bool {
        self.0.secrets.lock().is_in(text)
    }

    /// Replaces the known secrets in `text`.
    pub fn mask(&self, text: &mut String) {
        self.0.secrets.lock().mask(text);
    }
}
