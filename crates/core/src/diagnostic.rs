//! The one error and warning type of every layer. It is plain data: only the display crate renders it.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{PropertyPath, Urn};

/// A stable name for a kind of diagnostic, with the text that `plumb explain` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Code {
    /// As in `plumb explain NAME`.
    pub name: &'static str,
    /// What it means, and what to do.
    pub explanation: &'static str,
}

/// Declares a crate's diagnostic codes, and `ALL`, which lists them. The doc comment is the explanation.
#[macro_export]
macro_rules! declare_codes {
    ($($(#[doc = $line:literal])+ $constant:ident = $name:literal;)*) => {
        $(
            $(#[doc = $line])+
            pub const $constant: $crate::Code =
                $crate::Code { name: $name, explanation: concat!($($line, "\n"),+) };
        )*
        /// Every code of this crate.
        pub const ALL: &[$crate::Code] = &[$($constant),*];
    };
}

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Shown only on request.
    Debug,
    /// Needs no action.
    Info,
    /// The run goes on.
    Warning,
    /// The run fails.
    Error,
}

/// A place in a file that the user wrote. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    /// An absolute path, or one relative to the project's folder.
    pub file: String,
    /// The line.
    pub line: u32,
    /// The column, where it is known.
    pub column: Option<u32>,
}

impl SourcePosition {
    /// The form that a checkpoint has. A place outside the project has none: it would differ from machine to machine.
    pub fn to_stored(&self) -> Option<String> {
        let column = self.column.map(|column| format!(",{column}")).unwrap_or_default();
        (!self.file.starts_with('/')).then(|| format!("project:///{}#{}{column}", self.file, self.line))
    }
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

/// Something that the user must be told. Boxed, so that a `Result` holding one stays small.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Details>);

/// The fields of a [`Diagnostic`]. None of them may hold a secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    /// How much it matters.
    pub severity: Severity,
    /// Its kind.
    pub code: Code,
    /// The cause: lower case, with no full stop.
    pub message: String,
    /// The resource that it is about.
    pub urn: Option<Urn>,
    /// The property that it is about.
    pub path: Option<PropertyPath>,
    /// The user's line that caused it.
    pub source: Option<SourcePosition>,
    /// Further facts, one to a line.
    pub notes: Vec<String>,
    /// The next step, with a command or code to paste where there is one.
    pub remedy: Option<String>,
}

impl Diagnostic {
    /// A diagnostic with only its cause.
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        let (urn, path, source, remedy) = (None, None, None, None);
        Self(Box::new(Details { severity, code, message, urn, path, source, notes: Vec::new(), remedy }))
    }

    /// [`Self::new`] at [`Severity::Error`].
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    /// [`Self::new`] at [`Severity::Warning`].
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// [`Self::new`] at [`Severity::Info`].
    pub fn info(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Info, code, message)
    }

    /// Names the resource.
    pub fn on(mut self, urn: &Urn) -> Self {
        self.urn = Some(urn.clone());
        self
    }

    /// Names the property.
    pub fn at_path(mut self, path: PropertyPath) -> Self {
        self.path = Some(path);
        self
    }

    /// Names the user's line.
    pub fn at_source(mut self, source: impl Into<Option<SourcePosition>>) -> Self {
        self.source = source.into();
        self
    }

    /// Adds a fact.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the next step.
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// Raises or lowers it.
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Whether it fails a run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// `text` as one word of a command that a remedy offers for pasting.
pub fn shell_word(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}
