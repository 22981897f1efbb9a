//! Maps with fixed keys. As in Pulumi, the case of a key does not matter.

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::{Diagnostic, Severity};

use super::expr::Expr;
use super::tree::{Entry, Node};
use crate::codes;
use crate::fault::Position;

/// The entries of a map. An empty place counts as an empty map.
pub(super) fn entries_of<'a>(node: &'a Node, what: &str) -> Result<&'a [Entry], Diagnostic> {
    (node.as_map().or(node.is_null().then_some(&[])))
        .ok_or_else(|| node.at.malformed(format!("{what} must be a map"), "write it as `key: value` lines"))
}

pub(super) struct Record<'a> {
    at: Position,
    what: &'a str,
    entries: &'a [Entry],
}

impl<'a> Record<'a> {
    /// A record whose other keys are not ours to judge.
    pub(super) fn open(node: &'a Node, what: &'a str) -> Result<Self, Diagnostic> {
        Ok(Self { at: node.at, what, entries: entries_of(node, what)? })
    }

    /// A misspelling of one of `keys` is an error. Any other key is a warning, as Pulumi runs such a program.
    pub(super) fn with_keys(
        node: &'a Node,
        what: &'a str,
        keys: &[&str],
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let record = Self::open(node, what)?;
        record.refuse_misspellings(keys)?;
        warnings.extend(record.others(keys).map(|Entry { key, key_at, .. }| {
            let remedy = format!("move or remove it; the keys here are {}", keys.join(", "));
            let message = format!("`{key}` is not a key of {what}, and has no effect");
            key_at.error(codes::UNKNOWN_YAML_NAME, message, remedy).with_severity(Severity::Warning)
        }));
        Ok(record)
    }

    pub(super) fn refuse_misspellings(&self, keys: &[&str]) -> Result<(), Diagnostic> {
        self.others(keys).try_for_each(|Entry { key, key_at, .. }| {
            match nearest_spelling(key, keys.iter().copied()) {
                Some(meant) => Err(key_at.misspelt(format!("`{key}` is not a key of {}", self.what), meant)),
                None => Ok(()),
            }
        })
    }

    fn others(&self, keys: &[&str]) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(|entry| !keys.iter().any(|key| key.eq_ignore_ascii_case(&entry.key)))
    }

    /// The value of `key`, unless it is absent or null.
    pub(super) fn get(&self, key: &str) -> Option<&'a Node> {
        let entry = self.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key))?;
        Some(&entry.value).filter(|value| !value.is_null())
    }

    pub(super) fn require(&self, key: &str) -> Result<&'a Node, Diagnostic> {
        self.get(key)
            .ok_or_else(|| self.at.malformed(format!("{} needs `{key}`", self.what), format!("add `{key}:`")))
    }

    pub(super) fn expr(&self, key: &str, warnings: &mut Vec<Diagnostic>) -> Result<Option<Expr>, Diagnostic> {
        self.get(key).map(|node| Expr::read(node, warnings)).transpose()
    }

    /// Text that must be known before anything runs.
    pub(super) fn text(&self, key: &str) -> Result<Option<String>, Diagnostic> {
        self.get(key).map(|node| fixed_text(node, key)).transpose()
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>, Diagnostic> {
        let flag = |node: &Node| {
            let flag = node.as_non_text().and_then(|value| value.as_bool());
            flag.ok_or_else(|| node.at.malformed(format!("`{key}` is not a flag"), "write true or false"))
        };
        self.get(key).map(flag).transpose()
    }
}

pub(super) fn fixed_text(node: &Node, key: &str) -> Result<String, Diagnostic> {
    match node.as_text() {
        Some(text) if !text.replace("$$", "").contains("${") => Ok(text.replace("$$", "$")),
        _ => Err(node.at.malformed(format!("`{key}` must be fixed text"), "write it out, without `${...}`")),
    }
}
