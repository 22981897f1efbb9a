//! Messages for the person who runs the program. Secrets that the program has seen are hidden in them.

use std::fmt::Display;

use crate::context::{CallError, context};
use crate::wire;

/// With the protocol's numbers.
#[derive(Clone, Copy)]
pub(crate) enum Severity {
    Debug = 0,
    Info = 1,
    Warning = 2,
    Error = 3,
}

pub(crate) async fn send(severity: Severity, message: String) -> Result<(), CallError> {
    let request = wire::LogRequest { severity: severity as i32, message: context().scrub(&message) };
    context().call(wire::LOG, request).await
}

#[track_caller]
fn log(severity: Severity, message: String) {
    context().spawn(Box::pin(async move {
        // A lost message is no reason to fail, and a lost engine fails the next request.
        let _ = send(severity, message).await;
    }));
}

/// Logs a message that is shown with `--debug`.
#[track_caller]
pub fn debug(message: impl Display) {
    log(Severity::Debug, message.to_string());
}

/// Logs a message.
#[track_caller]
pub fn info(message: impl Display) {
    log(Severity::Info, message.to_string());
}

/// Logs a warning. To fail the run, return an [`Error`](crate::Error).
#[track_caller]
pub fn warn(message: impl Display) {
    log(Severity::Warning, message.to_string());
}
