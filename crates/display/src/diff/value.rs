//! One value as text, with its secrets left out.

use plumb_core::value::json::MASK;
use plumb_core::value::{ArchiveSource, AssetSource, ReferenceId};
use plumb_core::{Properties, Value};

use super::strings::is_multiline;
use crate::context::Context;

pub const UNKNOWN: &str = "[known after up]";
/// A map or a list that is no wider than this stays on one line.
const NARROW: usize = 60;

/// A tree of text that is safe to show.
pub enum Shown {
    Word(String),
    /// A string of several lines.
    Text(String),
    List(Vec<Shown>),
    Map(Vec<(String, Shown)>),
}

impl Shown {
    pub fn secret() -> Self {
        Self::Word(MASK.into())
    }

    pub fn of(value: &Value, context: &Context) -> Self {
        let file = |kind: &str, location: &str, hash: &Option<String>| {
            let hash: String =
                hash.iter().flat_map(|hash| " #".chars().chain(hash.chars().take(8))).collect();
            Self::Word(format!("{kind}({}{hash})", context.shown(location)))
        };
        match value {
            Value::Secret(_) => Self::secret(),
            Value::Unknown => Self::Word(UNKNOWN.into()),
            Value::Output(output) => Self::of(&output.value, context),
            Value::String(text) => Self::string(text, context),
            Value::Array(items) => Self::List(items.iter().map(|item| Self::of(item, context)).collect()),
            Value::Object(fields) => Self::map(fields, context),
            Value::Asset(asset) => match &asset.source {
                AssetSource::Text(text) => Self::string(text, context),
                AssetSource::Path(at) | AssetSource::Uri(at) => file("file", at, &asset.hash),
            },
            Value::Archive(archive) => match &archive.source {
                ArchiveSource::Members(members) => Self::map(members, context),
                ArchiveSource::Path(at) | ArchiveSource::Uri(at) => file("archive", at, &archive.hash),
            },
            Value::Reference(reference) => Self::Word(match &reference.id {
                ReferenceId::None => format!("resource({})", reference.urn.name()),
                ReferenceId::Unknown => format!("resource({}, id {UNKNOWN})", reference.urn.name()),
                ReferenceId::Known(id) => {
                    format!("resource({}, id {})", reference.urn.name(), context.shown(id))
                }
            }),
            Value::Bytes(bytes) => Self::Word(format!("bytes({})", bytes.len())),
            Value::Null | Value::Bool(_) => Self::Word(format!("{value:?}")),
            Value::Number(number) => Self::Word(number.to_string()),
        }
    }

    fn string(text: &str, context: &Context) -> Self {
        let text = context.shown(text);
        if is_multiline(&text) { Self::Text(text) } else { Self::Word(quoted(&text)) }
    }

    fn map(fields: &Properties, context: &Context) -> Self {
        let set = fields.iter().filter(|(key, value)| *key != "__defaults" && **value != Value::Null);
        Self::Map(set.map(|(key, value)| (context.shown(key), Self::of(value, context))).collect())
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Word(word) if word == UNKNOWN)
    }

    /// The whole value on one line.
    pub fn inline(&self) -> String {
        match self {
            Self::Word(word) => word.clone(),
            Self::Text(text) => quoted(text),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::inline).collect::<Vec<_>>().join(", "))
            }
            Self::Map(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|(key, value)| format!("{key}: {}", value.inline())).collect();
                format!("{{{}}}", fields.join(", "))
            }
        }
    }

    /// The value on one line, if it reads well so.
    pub fn narrow(&self) -> Option<String> {
        match self {
            Self::Word(word) => Some(word.clone()),
            _ => self.room_after(NARROW).map(|_| self.inline()),
        }
    }

    /// What is left of `room` after this value. It gives up early, so that deep values are not read at each level.
    fn room_after(&self, room: usize) -> Option<usize> {
        match self {
            Self::Word(word) => room.checked_sub(word.len()),
            Self::Text(_) => None,
            Self::List(items) => {
                items.iter().try_fold(room, |room, item| item.room_after(room.checked_sub(2)?))
            }
            Self::Map(fields) => fields
                .iter()
                .try_fold(room, |room, (key, value)| value.room_after(room.checked_sub(key.len() + 4)?)),
        }
    }

    /// The value over several lines, laid out like YAML.
    pub fn block(&self) -> Vec<String> {
        let mut lines = Vec::new();
        match self {
            Self::Word(word) => lines.push(word.clone()),
            Self::Text(text) => {
                lines.extend(text.lines().map(|line| format!("| {line}").trim_end().to_owned()))
            }
            Self::List(items) => {
                for item in items {
                    let item = item.narrow().map_or_else(|| item.block(), |line| vec![line]);
                    let bullets = std::iter::once("- ").chain(std::iter::repeat("  "));
                    lines.extend(bullets.zip(item).map(|(bullet, line)| format!("{bullet}{line}")));
                }
            }
            Self::Map(fields) => {
                for (key, value) in fields {
                    if let Some(line) = value.narrow() {
                        lines.push(format!("{key}: {line}"));
                    } else {
                        lines.push(format!("{key}:"));
                        lines.extend(value.block().into_iter().map(|line| format!("  {line}")));
                    }
                }
            }
        }
        lines
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
