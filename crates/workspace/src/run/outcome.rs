//! What came of a run, gathered from its events.

use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::step::{Op, Step};
use plumb_core::{Diagnostic, Properties, Snapshot};
use plumb_engine::deployment::RunStatus;
use plumb_engine::event::Summary;
use plumb_engine::{Event, Events};
use plumb_state::StackName;

/// What a preview found, or what an update did.
#[derive(Clone)]
pub struct Outcome {
    /// Nothing was changed. An update whose preview failed gives that preview's outcome.
    pub is_preview: bool,
    /// How it ended, and its changes by kind.
    pub summary: Summary,
    /// The steps that finished, in that order.
    pub steps: Vec<Arc<Step>>,
    /// Why it failed.
    pub errors: Vec<Diagnostic>,
    /// The state as the run left it, or would leave it.
    pub snapshot: Snapshot,
}

impl Outcome {
    /// Whether the run came to its end with no error.
    pub fn succeeded(&self) -> bool {
        self.summary.status == RunStatus::Succeeded
    }

    /// The stack's outputs. Secrets are under their marks.
    pub fn outputs(&self) -> Properties {
        self.snapshot.outputs()
    }
}

/// An event stream that keeps what an [`Outcome`] needs.
#[derive(Clone)]
pub(crate) struct Recorder {
    pub events: Events,
    kept: Arc<Mutex<Kept>>,
}

#[derive(Default)]
struct Kept {
    steps: Vec<Arc<Step>>,
    errors: Vec<Diagnostic>,
    copy: Option<Listener>,
}

type Listener = Box<dyn FnMut(&Event) + Send>;

impl Recorder {
    pub fn new(stack: StackName, sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let kept = Arc::new(Mutex::new(Kept::default()));
        let shared = kept.clone();
        let events = Events::new(move |event| {
            log(&stack, &event);
            match &event {
                Event::StepFinished(step) => shared.lock().steps.push(step.clone()),
                Event::Diagnostic(error) if error.is_error() => shared.lock().errors.push(error.clone()),
                _ => {}
            }
            shared.lock().copy.iter_mut().for_each(|copy| copy(&event));
            sink(event);
        });
        Self { events, kept }
    }

    /// Shows `listener` the events until the end of this run. It must send none.
    pub fn copy_to(&self, listener: impl FnMut(&Event) + Send + 'static) {
        self.kept.lock().copy = Some(Box::new(listener));
    }

    /// Ends one run. The stream may serve another.
    pub fn outcome(&self, is_preview: bool, ended: plumb_engine::Outcome) -> Outcome {
        let Kept { steps, errors, .. } = std::mem::take(&mut *self.kept.lock());
        Outcome { is_preview, summary: ended.summary, steps, errors, snapshot: ended.snapshot }
    }
}

fn log(stack: &StackName, event: &Event) {
    let step = |step: &Step, what: &str| match step.op {
        Op::Same => tracing::trace!("{stack}: {} is the same", step.urn),
        op => tracing::debug!("{stack}: {op:?} of {} {what}", step.urn),
    };
    match event {
        Event::Started { operation, preview, .. } => {
            tracing::debug!(preview, "{stack}: {operation:?} started")
        }
        Event::StepStarted(own) => step(own, "started"),
        Event::StepFinished(own) => step(own, "finished"),
        Event::StepFailed(own) => step(own, "failed"),
        Event::Status { urn, message } => tracing::debug!("{stack}: {urn}: {message}"),
        Event::Finished(summary) => {
            tracing::debug!(took = ?summary.duration, "{stack}: {:?}", summary.status)
        }
        _ => {}
    }
}
