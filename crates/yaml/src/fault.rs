//! Errors that point into the program's file, and suggestions for misspelt names.

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::{Code, Diagnostic, SourcePosition};

use crate::codes;

/// After this many errors the search for more ends, since each may cost a pass over all names.
pub(crate) const MAX_ERRORS: usize = 20;

/// A place in the program's file. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub(crate) fn in_file(self, file: &str) -> SourcePosition {
        SourcePosition { file: file.to_owned(), line: self.line, column: Some(self.column) }
    }

    /// An error here. [`name_file`] adds the file when it is reported.
    pub(crate) fn error(
        self,
        code: Code,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error(code, message).at_source(self.in_file("")).remedy(remedy)
    }

    pub(crate) fn malformed(self, message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
        self.error(codes::INVALID_YAML_PROGRAM, message, remedy)
    }

    pub(crate) fn bad_value(self, message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
        self.error(codes::INVALID_YAML_VALUE, message, remedy)
    }

    pub(crate) fn misspelt(self, message: impl Into<String>, meant: &str) -> Diagnostic {
        self.error(codes::UNKNOWN_YAML_NAME, message, format!("did you mean `{meant}`?"))
    }

    /// An error for a name that is not among `known`, with the nearest of them or else the first few.
    pub(crate) fn not_among<'a>(
        self,
        message: String,
        name: &str,
        known: impl Iterator<Item = &'a str> + Clone,
    ) -> Diagnostic {
        const LISTED: usize = 25;
        if let Some(meant) = nearest_spelling(name, known.clone()) {
            return self.misspelt(message, meant);
        }
        let listed: Vec<_> = known.clone().take(LISTED).collect();
        let more = if known.count() > LISTED { ", ..." } else { "" };
        let remedy = if listed.is_empty() {
            "remove it".into()
        } else {
            format!("choose from {}{more}", listed.join(", "))
        };
        self.error(codes::UNKNOWN_YAML_NAME, message, remedy)
    }
}

pub(crate) fn name_file(mut diagnostic: Diagnostic, file: &str) -> Diagnostic {
    if let Some(source) = diagnostic.source.as_mut().filter(|source| source.file.is_empty()) {
        source.file = file.to_owned();
    }
    diagnostic
}
