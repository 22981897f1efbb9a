//! The one reader of YAML: a tree with positions, whose scalars are as they were written.
//!
//! Nesting and the growth through aliases are bounded here.

mod reader;
mod scalar;

use std::sync::Arc;

use plumb_core::{Code, CollectMap, Diagnostic, SourcePosition};

pub use self::reader::parse;
pub use self::scalar::{Digits, Scalar};

/// The data of a file whose positions do not matter. An empty one is null, and an error says where it is.
pub fn to_json(text: &str) -> Result<serde_json::Value, String> {
    let tree: Option<Node> = parse(text, plumb_core::value::MAX_DEPTH).map_err(|fault| fault.to_string())?;
    Ok(tree.as_ref().map(Node::to_json).unwrap_or_default())
}

/// A place in a file. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn in_file(self, file: &str) -> SourcePosition {
        SourcePosition { file: file.to_owned(), line: self.line, column: Some(self.column) }
    }
}

/// Why a text was refused.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub at: Position,
    pub message: String,
    pub remedy: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Malformed,
    Unsupported,
    TooLarge,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "line {}: {}", self.at.line, self.message)
    }
}

impl Fault {
    pub fn into_diagnostic(self, code: Code, file: &str) -> Diagnostic {
        Diagnostic::error(code, self.message).at_source(self.at.in_file(file)).remedy(self.remedy)
    }
}

/// Cheap to clone, so that an alias shares what it stands for. `P` is the caller's form of a position.
#[derive(Clone, Debug)]
pub struct Node<P = Position> {
    pub at: P,
    pub content: Content<P>,
}

#[derive(Clone, Debug)]
pub enum Content<P = Position> {
    /// `plain` says that it is unquoted, and so may be something else than text.
    Scalar {
        text: Arc<str>,
        plain: bool,
    },
    List(Arc<[Node<P>]>),
    Map(Arc<[Entry<P>]>),
}

#[derive(Clone, Debug)]
pub struct Entry<P = Position> {
    pub key: Arc<str>,
    pub key_at: P,
    pub value: Node<P>,
}

impl<P> Node<P> {
    /// A scalar as it is written, even if it would read as a number.
    pub fn as_text(&self) -> Option<&str> {
        if let Content::Scalar { text, .. } = &self.content { Some(text) } else { None }
    }

    /// The null, flag or number that this node is.
    pub fn as_scalar(&self) -> Option<Scalar> {
        if let Content::Scalar { text, plain: true } = &self.content { Scalar::of(text) } else { None }
    }

    /// [`Self::as_scalar`], as a program's value.
    pub fn as_non_text(&self) -> Option<plumb_core::Value> {
        self.as_scalar().map(Into::into)
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar() == Some(Scalar::Null)
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[Entry<P>]> {
        if let Content::Map(entries) = &self.content { Some(entries) } else { None }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry<P>> {
        self.as_map()?.iter().find(|entry| &*entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Scalar { text, .. } => {
                self.as_scalar().and_then(Scalar::to_json).unwrap_or_else(|| text.as_ref().into())
            }
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, entry.value.to_json())).collect_map()
            }
        }
    }
}

impl Node {
    /// The first unquoted number in this node that would not read back as it is written.
    pub fn check_digits(&self, digits: Digits) -> Result<(), UnclearNumber> {
        match &self.content {
            Content::Scalar { text, .. } => {
                match self.as_scalar().and_then(|own| own.misread(text, digits)) {
                    Some(read_as) => Err(UnclearNumber { at: self.at, written: text.clone(), read_as }),
                    None => Ok(()),
                }
            }
            Content::List(items) => items.iter().try_for_each(|item| item.check_digits(digits)),
            Content::Map(entries) => entries.iter().try_for_each(|entry| entry.value.check_digits(digits)),
        }
    }
}

/// A number that may have been meant as text, such as an account's number, a version or a commit.
#[derive(Clone, Debug)]
pub struct UnclearNumber {
    at: Position,
    written: Arc<str>,
    read_as: String,
}

impl UnclearNumber {
    pub fn into_diagnostic(self, file: &str) -> Diagnostic {
        let Self { at, written, read_as } = self;
        let message = format!("the unquoted value {written} would be read as the number {read_as}");
        Diagnostic::error(crate::codes::UNQUOTED_NUMBER, message).at_source(at.in_file(file)).remedy(format!(
            "quote it to keep its digits: \"{written}\"; if that number is meant, write {read_as}"
        ))
    }
}
