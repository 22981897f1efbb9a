//! The errors that many operations share.

use plumb_core::Diagnostic;

use crate::codes;

/// A request that does not fit together, or names something that does not exist.
pub fn usage(message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::USAGE, message).remedy(remedy)
}

/// Refuses by name what only Pulumi has.
pub fn unsupported(what: &str, remedy: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::UNSUPPORTED, format!("Plumb does not support {what}")).remedy(remedy)
}

/// The answer was no, or an interrupt came before any change.
pub fn declined() -> Diagnostic {
    Diagnostic::error(codes::DECLINED, "cancelled: nothing was changed")
}

/// No changes were expected, and a run found some.
pub fn unexpected_changes() -> Diagnostic {
    Diagnostic::error(codes::UNEXPECTED_CHANGES, "no changes were expected, but there are some")
}

/// A secret is to be read or written, and nothing gives the passphrase.
pub fn no_passphrase() -> Diagnostic {
    use crate::variables::{PASSPHRASE, PASSPHRASE_FILE};
    Diagnostic::error(codes::NO_PASSPHRASE, "the stack's passphrase is not set")
        .remedy(format!("set {PASSPHRASE} or {PASSPHRASE_FILE}"))
}
