//! The Engine service, which is mostly logging, and the rule that one cause is told once.

use parking_lot::Mutex;
use plumb_core::{Diagnostic, Severity, Urn, codes::LOG};
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Event, Events};
use plumb_proto::engine_server::Engine;
use plumb_proto::{self as pb, LogSeverity};
use tonic::{Request, Response, Status};

use super::{Peer, Progress};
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
    /// SDKs may log one error from two handlers.
    last_error: Mutex<Option<Diagnostic>>,
    /// The types of the components that the peer is building, or whose methods it is running.
    components: Mutex<Vec<String>>,
    pub progress: Progress,
}

/// While this lives, a plugin is running code that declares resources.
pub struct Building<'a>(&'a Log, &'a str);

impl Drop for Building<'_> {
    fn drop(&mut self) {
        let mut components = self.0.components.lock();
        let position = components.iter().position(|component| component == self.1);
        position.map(|position| components.swap_remove(position));
    }
}

impl Log {
    pub fn new(peer: Peer, events: &Events) -> Self {
        let (root, last_error, components, progress) = Default::default();
        Self { peer, events: events.clone(), stack: None, root, last_error, components, progress }
    }

    pub fn for_run(peer: Peer, info: &RunInfo, events: &Events) -> Self {
        let stack = Urn::root_stack(&info.stack, &info.project);
        let root = Mutex::new(if peer == Peer::Plugin { stack.to_string() } else { String::new() });
        Self { stack: Some(stack), root, ..Self::new(peer, events) }
    }

    /// The status for a request that failed for a reason that is on the event stream.
    pub fn already_reported(&self) -> Status {
        self.progress.refused.raise();
        Status::aborted(ALREADY_REPORTED)
    }

    pub fn is_echo(message: &str) -> bool {
        message.contains(ALREADY_REPORTED)
    }

    pub fn building<'a>(&'a self, component: &'a str) -> Building<'a> {
        self.components.lock().push(component.to_owned());
        Building(self, component)
    }

    /// Code that logs an error may have left resources out. A plugin that only fails a call says so in its answer.
    fn declares_resources(&self, about: Option<&Urn>) -> bool {
        let is_about = |component: &String| about.is_none_or(|urn| urn.type_token() == component);
        self.peer == Peer::Program || self.components.lock().iter().any(is_about)
    }

    fn take(&self, request: pb::LogRequest) {
        let (urn, message) = (request.urn.parse().ok(), without_colours(request.message.trim_end()));
        let severity = match request.severity() {
            LogSeverity::Debug => Severity::Debug,
            LogSeverity::Info => Severity::Info,
            LogSeverity::Error if self.declares_resources(urn.as_ref()) => Severity::Error,
            LogSeverity::Warning | LogSeverity::Error => Severity::Warning,
        };
        let echoes_result = self.progress.refused.is_raised() && message.contains(FAILED_RESULT);
        if severity > Severity::Debug && (echoes_result || Self::is_echo(&message)) {
            return;
        }
        if request.ephemeral && severity == Severity::Info {
            let urn = urn.or_else(|| self.stack.clone());
            return urn.map_or((), |urn| self.events.emit(Event::Status { urn, message }));
        }
        let mut diagnostic = Diagnostic::new(severity, LOG, message);
        diagnostic.urn = urn;
        if severity == Severity::Error {
            self.progress.logged_error.raise();
            if self.last_error.lock().replace(diagnostic.clone()).as_ref() == Some(&diagnostic) {
                return;
            }
        }
        self.events.report(diagnostic);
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
