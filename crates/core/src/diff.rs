//! What differs between a resource as it is and as the program wants it.

use std::collections::BTreeMap;

use crate::{Properties, PropertyPath, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Add,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PropertyChange {
    pub kind: ChangeKind,
    /// The object cannot take this change in place.
    pub replaces: bool,
    /// The old value is among the old inputs, not the old outputs.
    pub against_inputs: bool,
}

/// A provider's answer to a diff.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// `None` leaves it to the engine to compare the inputs.
    pub changed: Option<bool>,
    /// The properties that changed.
    pub keys: Vec<String>,
    /// Those of them that force a replacement.
    pub replace_keys: Vec<String>,
    /// The changes path by path, where the provider gives them.
    pub detailed: Option<BTreeMap<PropertyPath, PropertyChange>>,
    pub delete_before_replace: bool,
}

impl Diff {
    pub fn unchanged() -> Self {
        Self { changed: Some(false), ..Self::default() }
    }

    /// A complete answer from the changes path by path.
    pub fn from_changes(changes: BTreeMap<PropertyPath, PropertyChange>) -> Self {
        let roots = |only_replacing: bool| {
            let wanted = changes.iter().filter(|(_, change)| change.replaces || !only_replacing);
            let mut keys: Vec<_> =
                wanted.filter_map(|(path, _)| path.root_key().map(str::to_owned)).collect();
            keys.dedup();
            keys
        };
        Self {
            changed: Some(!changes.is_empty()),
            keys: roots(false),
            replace_keys: roots(true),
            detailed: Some(changes),
            delete_before_replace: false,
        }
    }

    /// Compares two sets of inputs leaf by leaf. `replaces` says which paths force a replacement.
    pub fn of_inputs(old: &Properties, new: &Properties, replaces: impl Fn(&PropertyPath) -> bool) -> Self {
        let changes = changed_paths(old, new).into_iter().map(|(path, kind)| {
            let change = PropertyChange { kind, replaces: replaces(&path), against_inputs: true };
            (path, change)
        });
        Self::from_changes(changes.collect())
    }

    pub fn has_changes(&self) -> bool {
        self.changed == Some(true)
    }

    pub fn replaces(&self) -> bool {
        !self.replace_keys.is_empty() || self.detailed.iter().flatten().any(|(_, change)| change.replaces)
    }
}

/// The deepest paths at which `old` and `new` differ. It does not descend into secrets, whose keys are secret too.
pub fn changed_paths(old: &Properties, new: &Properties) -> Vec<(PropertyPath, ChangeKind)> {
    let mut found = Vec::new();
    compare_fields(&PropertyPath::default(), old, new, &mut found);
    found
}

fn compare_fields(
    at: &PropertyPath,
    old: &Properties,
    new: &Properties,
    found: &mut Vec<(PropertyPath, ChangeKind)>,
) {
    for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
        compare(|| at.key(key), old.get(key), new.get(key), found);
    }
}

fn compare(
    at: impl FnOnce() -> PropertyPath,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<(PropertyPath, ChangeKind)>,
) {
    match (old.filter(|value| !value.is_null()), new.filter(|value| !value.is_null())) {
        (None, None) => {}
        (None, Some(_)) => found.push((at(), ChangeKind::Add)),
        (Some(_), None) => found.push((at(), ChangeKind::Delete)),
        (Some(Value::Object(old)), Some(Value::Object(new))) => compare_fields(&at(), old, new, found),
        (Some(Value::Array(old)), Some(Value::Array(new))) => compare_items(&at(), old, new, found),
        (Some(old), Some(new)) if old.same_content(new) => {}
        (Some(_), Some(_)) => found.push((at(), ChangeKind::Update)),
    }
}

fn compare_items(
    at: &PropertyPath,
    old: &[Value],
    new: &[Value],
    found: &mut Vec<(PropertyPath, ChangeKind)>,
) {
    for index in 0..old.len().max(new.len()) {
        match (old.get(index), new.get(index)) {
            (None, _) => found.push((at.index(index), ChangeKind::Add)),
            (_, None) => found.push((at.index(index), ChangeKind::Delete)),
            (old, new) => compare(|| at.index(index), old, new, found),
        }
    }
}
