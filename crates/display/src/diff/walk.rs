//! Walks two values side by side and notes where they differ. It never steps into a secret.

use plumb_core::path::Segment;
use plumb_core::value::{ArchiveSource, AssetSource};
use plumb_core::{Properties, PropertyPath, Value};

use super::lists::{self, Pairing};
use super::value::Shown;
use super::{Body, Change, strings};
use crate::context::Context;

/// Documents in strings in documents are followed this far, which bounds the recursion.
const MOST_NESTED_DOCUMENTS: usize = 2;

#[derive(Clone, Default)]
pub struct Place {
    label: String,
    /// Stops at a string or an asset, while the label goes on inside it.
    path: PropertyPath,
    documents: usize,
}

impl Place {
    pub fn at(path: &PropertyPath) -> Self {
        Self { label: path.to_string(), path: path.clone(), documents: 0 }
    }

    fn step(&self, label: &str, segment: Segment) -> Self {
        let path = if self.documents == 0 { self.path.join(segment) } else { self.path.clone() };
        Self { label: format!("{}{label}", self.label), path, documents: self.documents }
    }

    pub fn key(&self, key: &str) -> Self {
        let written = PropertyPath::root(key).to_string();
        let dot = if self.label.is_empty() || written.starts_with('[') { "" } else { "." };
        self.step(&format!("{dot}{written}"), Segment::Key(key.to_owned()))
    }

    fn item(&self, index: usize, name: Option<&str>) -> Self {
        self.step(
            &format!("[{}]", name.map_or_else(|| index.to_string(), str::to_owned)),
            Segment::Index(index),
        )
    }

    fn inside(&self, format: &str) -> Self {
        Self {
            label: format!("{}({format})", self.label),
            path: self.path.clone(),
            documents: self.documents + 1,
        }
    }
}

/// Providers keep their own notes under such keys.
pub fn is_internal(key: &str) -> bool {
    key.starts_with("__")
}

/// Each key of either side, in order, with both values.
pub fn pairs<'a>(
    old: &'a Properties,
    new: &'a Properties,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key.as_str(), old.get(key), new.get(key)))
}

pub struct Walker<'a> {
    context: &'a Context,
    hidden: &'a [PropertyPath],
    pub changes: Vec<Change>,
}

impl<'a> Walker<'a> {
    pub fn new(context: &'a Context, hidden: &'a [PropertyPath]) -> Self {
        Self { context, hidden, changes: Vec::new() }
    }

    pub fn push(&mut self, place: &Place, body: Body) {
        let is_hidden = self.hidden.iter().any(|hidden| hidden.covers(&place.path));
        self.changes.push(Change {
            label: self.context.shown(&place.label),
            path: place.path.clone(),
            body: if is_hidden { Body::Said("hidden by hideDiffs") } else { body },
            replaces: false,
            drift: false,
        });
    }

    fn show(&self, value: &Value) -> Shown {
        Shown::of(value, self.context)
    }

    pub fn fields(&mut self, place: &Place, old: &Properties, new: &Properties) {
        let is_top = place.label.is_empty();
        for (key, old, new) in pairs(old, new) {
            if key != "__defaults" && !(is_top && is_internal(key)) {
                self.compare(&place.key(key), old, new);
            }
        }
    }

    pub fn compare(&mut self, place: &Place, old: Option<&Value>, new: Option<&Value>) {
        match (old.filter(|value| !value.is_null()), new.filter(|value| !value.is_null())) {
            (None, None) => {}
            (None, Some(new)) => self.push(place, Body::Added(self.show(new))),
            (Some(old), None) => self.push(place, Body::Removed(self.show(old))),
            (Some(Value::Object(old)), Some(Value::Object(new))) => self.fields(place, old, new),
            (Some(old), Some(new)) if old.same_content(new) => {}
            (Some(old), Some(new)) => self.changed(place, old, new),
        }
    }

    fn changed(&mut self, place: &Place, old: &Value, new: &Value) {
        let first = self.changes.len();
        match (old, new) {
            (Value::Secret(_), _) | (_, Value::Secret(_)) => {
                let new = if new.is_unknown() { self.show(&Value::Unknown) } else { Shown::secret() };
                self.push(place, Body::Changed(Shown::secret(), new));
            }
            (Value::Array(old), Value::Array(new)) => return self.items(place, old, new),
            (Value::String(old), Value::String(new)) => self.strings(place, old, new),
            (Value::Asset(old), Value::Asset(new)) => {
                if let (AssetSource::Text(old), AssetSource::Text(new)) = (&old.source, &new.source) {
                    self.strings(place, old, new);
                }
            }
            (Value::Archive(old), Value::Archive(new)) => {
                if let (ArchiveSource::Members(old), ArchiveSource::Members(new)) = (&old.source, &new.source)
                {
                    self.fields(place, old, new);
                }
            }
            _ => {}
        }
        if self.changes.len() == first {
            self.push(place, Body::Changed(self.show(old), self.show(new)));
        }
    }

    fn items(&mut self, place: &Place, old: &[Value], new: &[Value]) {
        let matching = lists::pair_up(old, new);
        for pairing in matching.pairings {
            let (index, before, after) = match pairing {
                Pairing::Removed(from) => (from, Some(&old[from]), None),
                Pairing::Added(to) => (to, None, Some(&new[to])),
                Pairing::Both(from, to) => (to, Some(&old[from]), Some(&new[to])),
            };
            let name = matching.key.zip(after.or(before)).and_then(|(key, item)| lists::name_of(item, key));
            let place = place.item(index, name.as_deref());
            match (before, after) {
                // In a list, a null takes up a place.
                (Some(item), None) => self.push(&place, Body::Removed(self.show(item))),
                (None, Some(item)) => self.push(&place, Body::Added(self.show(item))),
                _ => self.compare(&place, before, after),
            }
        }
        if matching.reordered {
            self.push(place, Body::Said("the order of the items changes"));
        }
    }

    fn strings(&mut self, place: &Place, old: &str, new: &str) {
        // Masking comes first: parsing or splitting could take a secret apart, and the pieces would not be known.
        let (old, new) = (self.context.shown(old), self.context.shown(new));
        let first = self.changes.len();
        if place.documents < MOST_NESTED_DOCUMENTS
            && let Some((format, old, new)) = strings::documents(&old, &new)
        {
            self.compare(&place.inside(format), Some(&old), Some(&new));
        }
        if self.changes.len() == first
            && let Some(body) = strings::line_diff(&old, &new)
        {
            self.push(place, body);
        }
    }
}
