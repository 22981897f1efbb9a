//! All that a run has to tell. Renderers see nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Urn, Value};

use crate::deployment::{Operation, Verdict};
use crate::masking::KnownSecrets;

/// Steps and outputs hold secrets under their marks. Free text has had the known secrets masked.
#[derive(Clone, Debug)]
pub enum Event {
    /// The first event of a run.
    Started {
        operation: Operation,
        preview: bool,
        project: String,
        stack: String,
    },
    StepStarted(Arc<Step>),
    StepFinished(Arc<Step>),
    /// Its diagnostic is an event of its own.
    StepFailed(Arc<Step>),
    /// A component, or the stack, has registered its outputs. `old` is empty if it is new.
    Outputs {
        urn: Urn,
        old: Properties,
        new: Properties,
    },
    /// What a resource is waiting for. It replaces the last such message.
    Status {
        urn: Urn,
        message: String,
    },
    Diagnostic(Diagnostic),
    /// A line that the program or a plugin printed, without its line ending.
    Printed {
        stream: Stream,
        line: String,
    },
    /// A plugin is being downloaded. `total` is in bytes, if the server gave it.
    Download {
        name: String,
        received: u64,
        total: Option<u64>,
        done: bool,
    },
    Violation(Violation),
    /// The first interrupt has come: calls in flight finish, and no others start.
    Stopping,
    /// The last event of a run.
    Finished(Summary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A policy that a resource, or the stack, does not meet.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub pack: String,
    pub pack_version: String,
    pub policy: String,
    pub message: String,
    pub urn: Option<Urn>,
    pub enforcement: Enforcement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Advisory,
    /// Fails the run.
    Mandatory,
    /// The pack changed the inputs so that they comply.
    Remediated,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub verdict: Verdict,
    /// Finished steps, by [`Step::counts_as`].
    pub changes: BTreeMap<Op, usize>,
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
    secrets: Mutex<KnownSecrets>,
    errors: AtomicUsize,
}

impl Events {
    /// `sink` is called from any task, and must not block.
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            sink: Box::new(sink),
            secrets: Mutex::default(),
            errors: AtomicUsize::new(0),
        }))
    }

    pub fn emit(&self, mut event: Event) {
        match &mut event {
            Event::Diagnostic(diagnostic) => {
                self.0.errors.fetch_add(usize::from(diagnostic.is_error()), Ordering::SeqCst);
                let details = &mut **diagnostic;
                let texts =
                    [&mut details.message].into_iter().chain(&mut details.notes).chain(&mut details.remedy);
                texts.for_each(|text| self.mask(text));
            }
            Event::Status { message: text, .. } | Event::Printed { line: text, .. } => self.mask(text),
            Event::Violation(violation) => self.mask(&mut violation.message),
            _ => {}
        }
        (self.0.sink)(event);
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        self.emit(Event::Diagnostic(diagnostic));
    }

    /// How many error diagnostics have been sent.
    pub fn errors(&self) -> usize {
        self.0.errors.load(Ordering::SeqCst)
    }

    /// Masks `secret` in all free text from now on.
    pub fn hide(&self, secret: &str) {
        self.0.secrets.lock().add(secret);
    }

    /// [`Self::hide`] for every string inside a secret of `properties`.
    pub fn hide_secrets_of(&self, properties: &Properties) {
        let mut hide_string = |value: &Value| {
            if let Value::String(text) = value {
                self.hide(text);
            }
            false
        };
        // Some providers keep all inputs there as one secret. Those that really are secret are marked as inputs too.
        for (_, value) in properties.iter().filter(|(key, _)| *key != "__inputs") {
            value.any(&mut |value| value.is_secret() && value.any(&mut hide_string));
        }
    }

    /// Whether `text` holds a known secret.
    pub fn holds_secret(&self, text: &str) -> bool {
        let mut masked = text.to_owned();
        self.mask(&mut masked);
        masked != text
    }

    /// Replaces the known secrets in `text`.
    pub fn mask(&self, text: &mut String) {
        self.0.secrets.lock().mask(text);
    }
}
