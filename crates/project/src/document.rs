//! A YAML file that people edit too: errors point at its lines, and changes leave the rest as it was.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use plumb_base::text::{BYTE_ORDER_MARK, without_bom};
use plumb_core::guard::fields::nearest_spelling;
use plumb_core::value::MAX_DEPTH;
use plumb_core::{Diagnostic, SourcePosition};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use crate::files::{self, Readers};
use crate::yaml::{self, Content, Digits, Entry, Node, Position};
use crate::{codes, edit};

pub type Fields = Map<String, Json>;

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    pub fields: Fields,
    /// A map, or none if the file is empty.
    tree: Option<Node>,
    raw: String,
    /// Whether `raw` came from the file at `path`, which may have been changed since.
    loaded: bool,
}

impl Document {
    /// A file that does not exist counts as empty.
    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        Ok(Self { loaded: true, ..Self::parse(path, &files::read(path)?.unwrap_or_default())? })
    }

    /// Reads `raw` as the contents of the file at `path`.
    pub fn parse(path: &Path, raw: &str) -> Result<Self, Diagnostic> {
        Self::parse_without(path, raw, &[])
    }

    /// The document with all that [`Self::parse_without`] has left out. Only this may be rewritten.
    pub(crate) fn whole(&self) -> Result<Self, Diagnostic> {
        Self::parse(&self.path, &self.raw)
    }

    /// [`Self::parse`], which keeps an empty list for the value of each of the `bulky` keys.
    pub(crate) fn parse_without(path: &Path, raw: &str, bulky: &[&str]) -> Result<Self, Diagnostic> {
        let file = path.display().to_string();
        let mut tree: Option<Node> = yaml::parse(raw, MAX_DEPTH)
            .map_err(|fault| fault.into_diagnostic(codes::INVALID_PROJECT_FILE, &file))?;
        if let Some(Node { content: Content::Map(entries), .. }) = &mut tree {
            for entry in Arc::make_mut(entries).iter_mut().filter(|entry| bulky.contains(&&*entry.key)) {
                entry.value.content = Content::List(Arc::default());
            }
        }
        let fields = match tree.as_ref().map(Node::to_json) {
            None => Fields::new(),
            Some(Json::Object(fields)) => fields,
            Some(_) => {
                let message = format!("{} is not a mapping", path.file_name().unwrap_or_default().display());
                return Err(Diagnostic::error(codes::INVALID_PROJECT_FILE, message)
                    .at_source(Position::START.in_file(&file))
                    .remedy("write it as `key: value` lines"));
            }
        };
        Ok(Self { path: path.to_owned(), fields, tree, raw: raw.to_owned(), loaded: false })
    }

    /// The file's name as diagnostics give it.
    pub fn file(&self) -> String {
        self.path.display().to_string()
    }

    /// The node under these nested keys.
    pub fn node(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self.tree.as_ref()?, |node, key| node.get(key))
    }

    /// The entries of the map under these nested keys.
    pub fn entries(&self, keys: &[&str]) -> &[Entry] {
        self.node(keys).and_then(Node::as_map).unwrap_or_default()
    }

    /// The value under these nested keys, unless it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, keys: &[&str], shape: &str) -> Result<Option<T>, Diagnostic> {
        let root = keys.first().and_then(|key| self.fields.get(*key));
        let value = keys.iter().skip(1).fold(root, |value, key| value?.get(key));
        value.filter(|value| !value.is_null()).map(T::deserialize).transpose().map_err(|error| {
            self.error(keys, format!("`{}` is not valid: {error}", keys.join(".")))
                .remedy(format!("write it as {shape}"))
        })
    }

    /// Fails if an unquoted number under these nested keys would lose digits.
    pub fn check_digits(&self, keys: &[&str]) -> Result<(), Diagnostic> {
        let checked = self.node(keys).map_or(Ok(()), |node| node.check_digits(Digits::All));
        checked.map_err(|unclear| unclear.into_diagnostic(&self.file()))
    }

    /// An error that points at the line of these nested keys.
    pub fn error(&self, keys: &[&str], message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(codes::INVALID_PROJECT_FILE, message).at_source(self.position(keys))
    }

    /// The line of the innermost of these nested keys that is written out.
    pub fn position(&self, keys: &[&str]) -> SourcePosition {
        let entries = keys.iter().scan(self.tree.as_ref(), |node, key| {
            let entry = (*node)?.entry(key)?;
            *node = Some(&entry.value);
            Some(entry)
        });
        SourcePosition {
            file: self.file(),
            line: entries.last().map_or(1, |own| own.key_at.line),
            column: None,
        }
    }

    /// An error for each key of the map under `keys` that is not `known`, and whether it looks like a slip.
    pub fn strays(&self, keys: &[&str], known: &[&str]) -> impl Iterator<Item = (Diagnostic, bool)> {
        self.entries(keys).iter().filter(|entry| !known.contains(&&*entry.key)).map(move |entry| {
            let name = [keys, &[&entry.key]].concat().join(".");
            let meant = nearest_spelling(&entry.key, known.iter().copied());
            let remedy = match meant {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("remove it, or move it under one of {}", known.join(", ")),
            };
            let error =
                Diagnostic::error(codes::UNKNOWN_KEY, format!("the key `{name}` has no meaning here"));
            (error.at_source(entry.key_at.in_file(&self.file())).remedy(remedy), meant.is_some())
        })
    }

    /// The file's contents with `wanted` for its fields. Comments, order and line endings stay.
    pub fn rewritten(&self, wanted: &Fields) -> Result<String, Diagnostic> {
        if let Some(tree) = &self.tree {
            let is_whole = self.is_json();
            check_rewritten_digits(tree, &Json::Object(wanted.clone()), is_whole)
                .map_err(|unclear| unclear.into_diagnostic(&self.file()))?;
        }
        let text = match self.is_json() {
            true => Some(format!("{:#}\n", Json::Object(wanted.clone()))),
            false => edit::edited(&without_bom(&self.raw).replace("\r\n", "\n"), &self.fields, wanted),
        };
        // What is saved must read back as what was meant: an edit could reach further through an anchor.
        let text = text.filter(|text| Self::parse(&self.path, text).is_ok_and(|own| own.fields == *wanted));
        let text = text.ok_or_else(|| {
            self.error(&[], format!("{} cannot be changed without touching other values", self.file()))
                .remedy("make this change by hand, or write out the file's anchors and merge keys")
        })?;
        let mark = if self.raw.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        Ok(format!("{mark}{}", if self.raw.contains("\r\n") { text.replace('\n', "\r\n") } else { text }))
    }

    /// Gives the file `wanted` for its fields. What another command has changed in it meanwhile stays too.
    pub fn save(&self, wanted: &Fields) -> Result<(), Diagnostic> {
        let _turn = files::lock_folder_of(&self.path);
        let text = match self.loaded.then(|| files::read(&self.path)).transpose()?.flatten() {
            Some(present) if present != self.raw => {
                let present = Self::parse(&self.path, &present)?;
                let both = edit::combined(&self.fields, wanted, &present.fields).ok_or_else(|| {
                    self.error(&[], format!("another command changed the same value in {}", self.file()))
                        .remedy("run this one again")
                })?;
                present.rewritten(&both)?
            }
            _ => self.rewritten(wanted)?,
        };
        files::write(&self.path, text.as_bytes(), Readers::Anyone)
    }

    fn is_json(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "json")
    }
}

/// Numbers are written anew in a list that gets shorter, and in a file that is written whole.
fn check_rewritten_digits(old: &Node, new: &Json, is_whole: bool) -> Result<(), yaml::UnclearNumber> {
    match (old.as_map(), old.as_list(), new) {
        (Some(entries), _, Json::Object(new)) => (entries.iter())
            .filter_map(|entry| Some((&entry.value, new.get(&*entry.key)?)))
            .try_for_each(|(old, new)| check_rewritten_digits(old, new, is_whole)),
        (_, Some(items), Json::Array(new)) if new.len() < items.len() => old.check_digits(Digits::All),
        (_, Some(items), Json::Array(new)) => {
            items.iter().zip(new).try_for_each(|(old, new)| check_rewritten_digits(old, new, is_whole))
        }
        _ if is_whole && old.to_json() == *new => old.check_digits(Digits::All),
        _ => Ok(()),
    }
}
