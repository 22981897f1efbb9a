//! The Engine service, which is mostly logging, and the rule that one cause is told once.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use plumb_core::{Diagnostic, Severity, Urn, codes::LOG};
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Event, Events};
use plumb_proto::engine_server::Engine;
use plumb_proto::{self as pb, LogSeverity};
use tonic::{Request, Response, Status};

use super::Peer;
use crate::check_pulumi_version;

/// The answer to a request whose failure the user has been told of. A log that quotes it is only an echo.
const ALREADY_REPORTED: &str = "the run has failed, and Plumb has reported why";

/// What the Node and Go SDKs raise when a registration is answered with a failed result.
const FAILED_RESULT: &str = "] failed to register";

/// Clients drop a status whose trailers pass 8 KiB once they are percent-encoded.
const LONGEST_STATUS: usize = 7 << 10;

pub struct Log {
    pub peer: Peer,
    events: Events,
    stack: Option<Urn>,
    /// What the peer is told of the root resource. A program must hear of none until it has registered it.
    root: Mutex<String>,
    /// A logged error does not fail a run, as in Pulumi. So the program's wait until its end says what they are.
    errors: Mutex<Vec<Diagnostic>>,
    refused: AtomicBool,
}

impl Log {
    pub fn new(peer: Peer, events: &Events) -> Self {
        let (root, errors, refused) = Default::default();
        Self { peer, events: events.clone(), stack: None, root, errors, refused }
    }

    pub fn for_run(peer: Peer, info: &RunInfo, events: &Events) -> Self {
        let stack = Urn::root_stack(&info.stack, &info.project);
        let root = Mutex::new(if peer == Peer::Plugin { stack.to_string() } else { String::new() });
        Self { stack: Some(stack), root, ..Self::new(peer, events) }
    }

    /// The status for a request that failed for a reason that is on the event stream.
    pub fn already_reported(&self) -> Status {
        self.refused.store(true, Ordering::SeqCst);
        Status::aborted(ALREADY_REPORTED)
    }

    pub fn is_echo(message: &str) -> bool {
        message.contains(ALREADY_REPORTED)
    }

    /// The program has succeeded, so the errors that it logged were not fatal.
    pub fn program_succeeded(&self) {
        for error in std::mem::take(&mut *self.errors.lock()) {
            self.events.report(error.with_severity(Severity::Warning));
        }
    }

    /// Reports the errors that the program logged, and says whether the user now knows why it failed.
    pub fn program_failed(&self) -> bool {
        let errors = std::mem::take(&mut *self.errors.lock());
        let explained = !errors.is_empty() || self.refused.load(Ordering::SeqCst);
        errors.into_iter().for_each(|error| self.events.report(error));
        explained
    }

    fn take(&self, request: pb::LogRequest) {
        let severity = match (request.severity(), self.peer) {
            (LogSeverity::Debug, _) => Severity::Debug,
            (LogSeverity::Info, _) => Severity::Info,
            (LogSeverity::Error, Peer::Program) => Severity::Error,
            // A plugin that fails says so in its answer.
            (LogSeverity::Warning | LogSeverity::Error, _) => Severity::Warning,
        };
        let (urn, message) = (request.urn.parse().ok(), without_colours(request.message.trim_end()));
        let echoes_result = self.refused.load(Ordering::SeqCst) && message.contains(FAILED_RESULT);
        if severity > Severity::Debug && (echoes_result || Self::is_echo(&message)) {
            return;
        }
        if request.ephemeral && severity == Severity::Info {
            let urn = urn.or_else(|| self.stack.clone());
            return urn.map_or((), |urn| self.events.emit(Event::Status { urn, message }));
        }
        let mut diagnostic = Diagnostic::new(severity, LOG, message);
        diagnostic.urn = urn;
        if severity < Severity::Error {
            return self.events.report(diagnostic);
        }
        let mut errors = self.errors.lock();
        if errors.last() != Some(&diagnostic) {
            errors.push(diagnostic);
        }
    }
}

/// Takes out the `<{%bold%}>` directives that some providers write for Pulumi's display.
fn without_colours(message: &str) -> String {
    let mut pieces = message.split("<{%");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| match piece.split_once("%}>") {
        Some((_, rest)) => text + rest,
        None => text + "<{%" + piece,
    })
}

/// A failure that the peer may catch, and must report itself if it does not.
pub fn to_status(diagnostic: &Diagnostic) -> Status {
    let mut text = diagnostic.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
    text += &diagnostic.message;
    diagnostic.notes.iter().for_each(|note| text += &format!("\nnote: {note}"));
    diagnostic.remedy.iter().for_each(|remedy| text += &format!("\nhelp: {remedy}"));
    let mut size = 0;
    text.retain(|character| {
        size += if character.is_ascii_alphanumeric() { 1 } else { 3 * character.len_utf8() };
        size <= LONGEST_STATUS
    });
    Status::unknown(text)
}

#[tonic::async_trait]
impl Engine for Log {
    async fn log(&self, request: Request<pb::LogRequest>) -> Result<Response<pb::Empty>, Status> {
        self.take(request.into_inner());
        Ok(pb::Empty {}.into())
    }

    async fn get_root_resource(&self, _: Request<pb::Empty>) -> Result<Response<pb::RootResource>, Status> {
        Ok(pb::RootResource { urn: self.root.lock().clone() }.into())
    }

    async fn set_root_resource(
        &self,
        request: Request<pb::RootResource>,
    ) -> Result<Response<pb::Empty>, Status> {
        *self.root.lock() = request.into_inner().urn;
        Ok(pb::Empty {}.into())
    }

    async fn require_pulumi_version(
        &self,
        request: Request<pb::RequirePulumiVersionRequest>,
    ) -> Result<Response<pb::Empty>, Status> {
        check_pulumi_version(&request.get_ref().pulumi_version_range).map_err(|error| to_status(&error))?;
        Ok(pb::Empty {}.into())
    }
}
