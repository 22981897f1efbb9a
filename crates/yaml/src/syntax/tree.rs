//! A program's YAML as a tree, read as the project file is.

use plumb_core::Diagnostic;
use plumb_project::yaml::{self, Fault, FaultKind};

use crate::codes;
use crate::fault::Position;

const MAX_NESTING: usize = 100;

pub(crate) type Node = yaml::Node<Position>;
pub(crate) type Content = yaml::Content<Position>;
pub(crate) type Entry = yaml::Entry<Position>;

impl From<yaml::Position> for Position {
    fn from(yaml::Position { line, column }: yaml::Position) -> Self {
        Self { line, column }
    }
}

impl From<Position> for yaml::Position {
    fn from(Position { line, column }: Position) -> Self {
        Self { line, column }
    }
}

pub(crate) fn parse(text: &str) -> Result<Node, Diagnostic> {
    let document = yaml::parse(text, MAX_NESTING).map_err(|Fault { kind, at, message, remedy }| {
        let code = match kind {
            FaultKind::Malformed => codes::INVALID_YAML_PROGRAM,
            FaultKind::Unsupported => codes::UNSUPPORTED_YAML,
            FaultKind::TooLarge => codes::YAML_LIMIT,
        };
        Position::from(at).error(code, message, remedy)
    })?;
    let start = Position::from(yaml::Position::START);
    document.ok_or_else(|| start.malformed("the file is empty", "write the program in it"))
}
