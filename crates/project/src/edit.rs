//! Changes to YAML text that leave its comments and its order.

use std::collections::HashMap;

use plumb_core::CollectMap;
use serde_json::Value as Json;
use yaml_edit::{Mapping, MappingEntry, ScalarValue, Sequence, YamlFile, YamlNode, YamlValue};

use crate::document::Fields;

/// `text`, which holds `old`, made to hold `new`.
pub(crate) fn edited(text: &str, old: &Fields, new: &Fields) -> Option<String> {
    let mut text = if old.is_empty() {
        // Of an empty document, such as `{}`, only the comments are worth keeping.
        let comments = text.lines().filter(|line| line.trim_start().starts_with('#'));
        let fresh = YamlFile::new();
        edit_mapping(&fresh.ensure_document().as_mapping()?, old, new);
        comments.map(|line| format!("{line}\n")).chain([fresh.to_string()]).collect()
    } else {
        let file: YamlFile = text.parse().ok()?;
        edit_mapping(&file.document()?.as_mapping()?, old, new);
        file.to_string()
    };
    if !text.ends_with('\n') {
        text.push('\n');
    }
    Some(text)
}

/// Two sets of changes to `base` as one, unless they differ about one value.
pub(crate) fn combined(base: &Fields, ours: &Fields, theirs: &Fields) -> Option<Fields> {
    let mut both = theirs.clone();
    for key in ours.keys().chain(base.keys().filter(|key| !ours.contains_key(*key))) {
        let value = match (base.get(key), ours.get(key), theirs.get(key)) {
            (base, ours, theirs) if ours == base || ours == theirs => continue,
            (base, ours, theirs) if theirs == base => ours.cloned(),
            (base, Some(Json::Object(ours)), Some(Json::Object(theirs))) => {
                Some(combined(base.and_then(Json::as_object).unwrap_or(&Fields::new()), ours, theirs)?.into())
            }
            _ => return None,
        };
        match value {
            Some(value) => both.insert(key.clone(), value),
            None => both.remove(key),
        };
    }
    Some(both)
}

fn edit_mapping(mapping: &Mapping, old: &Fields, new: &Fields) {
    // Keys such as `80` or `true` are text in `Fields`, so entries are matched by their spelling.
    let spelling = |entry: MappingEntry| Some((entry.key_node()?.as_scalar()?.as_string(), entry));
    let mut entries: HashMap<_, _> = mapping.entries().filter_map(spelling).collect();
    let is_flow = mapping.is_flow_style();
    // Nested values go last, so that a new file starts with its one-line settings.
    let mut changed: Vec<_> = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).collect();
    changed.sort_by_key(|(key, _)| ["config", "values"].contains(&key.as_str()));
    for (key, value) in changed {
        match entries.get(key) {
            Some(entry) if edit_in_place(entry.value_node(), old.get(key), value) => {}
            Some(entry) => entry.set_value(to_yaml(value), is_flow),
            None => mapping.set(text_scalar(key), to_yaml(value)),
        }
    }
    let gone = old.keys().filter(|key| !new.contains_key(*key));
    for own in gone.filter_map(|key| entries.remove(key)?.key_node()) {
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
        Json::Number(_) => YamlValue::Scalar(ScalarValue::parse(crate::config::to_text(value))),
        Json::String(text) => YamlValue::Scalar(text_scalar(text)),
        Json::Array(items) => YamlValue::Sequence(items.iter().map(to_yaml).collect()),
        Json::Object(fields) => {
            YamlValue::Mapping(fields.iter().map(|(key, value)| (key.clone(), to_yaml(value))).collect_map())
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
