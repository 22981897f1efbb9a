//! A YAML file that people edit too: errors point at its lines, and changes leave the rest as it was.

use std::path::{Path, PathBuf};

use plumb_core::value::MAX_DEPTH;
use plumb_core::{Diagnostic, SourcePosition};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
use yaml_edit::{Mapping, ScalarValue, Sequence, YamlFile, YamlNode, YamlValue};

use crate::codes;

pub type Fields = Map<String, Json>;

const MOST_NODES: usize = 5_000_000;
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    pub fields: Fields,
    /// With `\n` for line endings, and no byte-order mark.
    text: String,
    crlf: bool,
    marked: bool,
}

impl Document {
    pub fn parse(path: &Path, raw: &str) -> Result<Self, Diagnostic> {
        let text = raw.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n");
        Ok(Self {
            path: path.to_owned(),
            fields: parse_fields(path, &text)?,
            text,
            crlf: raw.contains("\r\n"),
            marked: raw.starts_with(BYTE_ORDER_MARK),
        })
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

    /// An error that points at the line of these nested keys.
    pub fn error(&self, keys: &[&str], message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(codes::INVALID_PROJECT_FILE, message).at_source(self.position(keys))
    }

    /// The line of the innermost of these nested keys that is written out.
    pub fn position(&self, keys: &[&str]) -> SourcePosition {
        let mut mapping =
            YamlFile::from_str_relaxed(&self.text).0.document().and_then(|top| top.as_mapping());
        let mut line = 1;
        for key in keys {
            let entry = mapping.take().and_then(|mapping| mapping.find_entry_by_key(*key));
            let Some(entry) = entry else { break };
            if let Some(YamlNode::Scalar(key)) = entry.key_node() {
                line = key.start_position(&self.text).line;
            }
            mapping = entry.value_node().and_then(|value| value.as_mapping().cloned());
        }
        SourcePosition { file: self.path.display().to_string(), line: line as u32, column: None }
    }

    /// The file's contents with `wanted` for its fields. Comments, order and line endings stay.
    pub fn rewritten(&self, wanted: &Fields) -> Result<String, Diagnostic> {
        let text = if self.path.extension().is_some_and(|extension| extension == "json") {
            Some(format!("{:#}\n", Json::Object(wanted.clone())))
        } else {
            self.edited(wanted)
        };
        // What is saved must read back as what was meant: an edit could reach further through an anchor.
        let text = text.filter(|text| parse_fields(&self.path, text).is_ok_and(|fields| fields == *wanted));
        let text = text.ok_or_else(|| {
            self.error(
                &[],
                format!("{} cannot be changed without touching other values", self.path.display()),
            )
            .remedy("make this change by hand, or write out the file's anchors and merge keys")
        })?;
        let mark = if self.marked { BYTE_ORDER_MARK } else { "" };
        Ok(format!("{mark}{}", if self.crlf { text.replace('\n', "\r\n") } else { text }))
    }

    fn edited(&self, wanted: &Fields) -> Option<String> {
        let mut text = if self.fields.is_empty() {
            // Of an empty document, such as `{}`, only the comments are worth keeping.
            let comments = self.text.lines().filter(|line| line.trim_start().starts_with('#'));
            let fresh = YamlFile::new();
            edit_mapping(&fresh.ensure_document().as_mapping()?, &self.fields, wanted);
            comments.map(|line| format!("{line}\n")).chain([fresh.to_string()]).collect()
        } else {
            let file: YamlFile = self.text.parse().ok()?;
            edit_mapping(&file.document()?.as_mapping()?, &self.fields, wanted);
            file.to_string()
        };
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Some(text)
    }
}

fn parse_fields(path: &Path, text: &str) -> Result<Fields, Diagnostic> {
    let at = |line: u64, column: Option<u64>| SourcePosition {
        file: path.display().to_string(),
        line: line as u32,
        column: column.map(|column| column as u32),
    };
    let name = path.file_name().unwrap_or_default().display();
    // Scalars are read as Pulumi's YAML library reads them: `no` is text, and `0755` is octal.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        legacy_octal_numbers: true,
        with_snippet: false,
        // A YAML program may be the project file, with 100,000 resources that share one anchor.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_aliases: MOST_NODES,
            max_merge_keys: MOST_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(Json::Object(fields)) => Ok(fields),
        Ok(Json::Null) => Ok(Fields::new()),
        Ok(_) => Err(Diagnostic::error(codes::INVALID_PROJECT_FILE, format!("{name} is not a mapping"))
            .at_source(at(1, None))
            .remedy("write it as `key: value` lines")),
        Err(error) => {
            let reason = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Err(Diagnostic::error(codes::INVALID_PROJECT_FILE, format!("{name} is not valid YAML: {reason}"))
                .at_source(error.location().map(|place| at(place.line(), Some(place.column()))))
                .remedy("correct that line: YAML needs unique keys, even indents, and quotes around `: `"))
        }
    }
}

fn edit_mapping(mapping: &Mapping, old: &Fields, new: &Fields) {
    // Keys such as `80` or `true` are text in `Fields`, so entries are matched by their spelling.
    let spelled =
        |key: &str| mapping.keys().find(|own| own.as_scalar().is_some_and(|own| own.as_string() == key));
    // Nested values go last, so that a new file starts with its one-line settings.
    let mut changed: Vec<_> = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).collect();
    changed.sort_by_key(|(key, _)| *key == "config");
    for (key, value) in changed {
        match spelled(key) {
            Some(own) if edit_in_place(mapping.get(&own), old.get(key), value) => {}
            Some(own) => mapping.set(own, to_yaml(value)),
            None => mapping.set(text_scalar(key), to_yaml(value)),
        }
    }
    for own in old.keys().filter(|key| !new.contains_key(*key)).filter_map(|key| spelled(key)) {
        mapping.remove(own);
    }
}

fn edit_sequence(sequence: &Sequence, old: &[Json], new: &[Json]) {
    if new.len() + 1 == old.len() {
        let gone = old.iter().zip(new).position(|(old, new)| old != new).unwrap_or(new.len());
        if old[gone + 1..] == new[gone..] {
            sequence.remove(gone);
            return;
        }
    }
    for (index, value) in new.iter().enumerate() {
        match old.get(index) {
            None => sequence.push(to_yaml(value)),
            Some(same) if same == value => {}
            old if edit_in_place(sequence.get(index), old, value) => {}
            _ => drop(sequence.set(index, to_yaml(value))),
        }
    }
    for index in (new.len()..old.len()).rev() {
        sequence.remove(index);
    }
}

/// Changes a collection member by member, which keeps the comments inside it. Says whether it could.
fn edit_in_place(node: Option<YamlNode>, old: Option<&Json>, new: &Json) -> bool {
    match (node, old, new) {
        (Some(YamlNode::Mapping(node)), Some(Json::Object(old)), Json::Object(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            edit_mapping(&node, old, new);
        }
        (Some(YamlNode::Sequence(node)), Some(Json::Array(old)), Json::Array(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            edit_sequence(&node, old, new);
        }
        _ => return false,
    }
    true
}

fn to_yaml(value: &Json) -> YamlValue {
    match value {
        Json::Null => YamlValue::Scalar(ScalarValue::null()),
        Json::Bool(flag) => YamlValue::Scalar((*flag).into()),
        Json::Number(number) => YamlValue::Scalar(ScalarValue::parse(number.to_string())),
        Json::String(text) => YamlValue::Scalar(text_scalar(text)),
        Json::Array(items) => YamlValue::Sequence(items.iter().map(to_yaml).collect()),
        Json::Object(fields) => {
            YamlValue::Mapping(fields.iter().map(|(key, value)| (key.clone(), to_yaml(value))).collect())
        }
    }
}

/// Quotes all that any version of YAML could take for a number, a date, a flag or syntax.
fn text_scalar(text: &str) -> ScalarValue {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '/')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./:+=@".contains(c))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { ScalarValue::plain(text) } else { ScalarValue::double_quoted(text) }
}
