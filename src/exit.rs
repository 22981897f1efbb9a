//! How a command ends. The statuses are Pulumi's.

use plumb_core::Diagnostic;
pub use plumb_workspace::errors::{unsupported, usage};

use crate::codes;

pub const FAILED: u8 = 1;
pub const NO_STACK: u8 = 6;
pub const UNEXPECTED_CHANGES: u8 = 7;
pub const CANCELLED: u8 = 8;
pub const INTERNAL_ERROR: u8 = 255;

pub type Outcome = Result<(), Exit>;

/// Why a command does not end with status 0.
pub enum Exit {
    /// Still to be shown.
    Error(Diagnostic),
    /// All has been said.
    Status(u8),
}

impl From<Diagnostic> for Exit {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Error(diagnostic)
    }
}

pub fn status_of(diagnostic: &Diagnostic) -> u8 {
    match diagnostic.code {
        codes::USAGE | codes::CONFIRMATION_NEEDED => bad_usage(),
        codes::NO_STACK_SELECTED | plumb_state::codes::STACK_NOT_FOUND => NO_STACK,
        codes::UNEXPECTED_CHANGES => UNEXPECTED_CHANGES,
        codes::DECLINED => CANCELLED,
        _ => FAILED,
    }
}

/// With `--detailed-exitcode`, 2 says that there are changes.
pub fn bad_usage() -> u8 {
    if std::env::args_os().any(|word| word == "--detailed-exitcode") { FAILED } else { 2 }
}
