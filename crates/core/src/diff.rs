//! What differs between a resource as it is and as the program wants it.

use std::collections::BTreeMap;

use crate::{CollectMap, Properties, PropertyPath, Value};

/// The output in which a provider says, as `{name: {old, new}}`, which objects inside a resource change.
pub const PARTS: &str = "__parts";

/// What happens to one property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new.
    Add,
    /// Its value differs.
    Update,
    /// It goes.
    Delete,
}

/// The change at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PropertyChange {
    /// What happens there.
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
    /// The changes in the order of their paths, where the provider gives them.
    pub detailed: Option<Vec<(PropertyPath, PropertyChange)>>,
    /// The old object and its replacement cannot exist together.
    pub delete_before_replace: bool,
}

/// The top-level properties that sorted `changes` touch.
fn root_keys(changes: &[(PropertyPath, PropertyChange)], only_replacing: bool) -> Vec<String> {
    let wanted = changes.iter().filter(|(_, change)| change.replaces || !only_replacing);
    let mut keys: Vec<_> = wanted.filter_map(|(path, _)| path.root_key().map(str::to_owned)).collect();
    keys.dedup();
    keys.shrink_to_fit();
    keys
}

impl Diff {
    /// The answer that nothing differs.
    pub fn unchanged() -> Self {
        Self { changed: Some(false), ..Self::default() }
    }

    /// A complete answer from the changes path by path.
    pub fn from_changes(changes: BTreeMap<PropertyPath, PropertyChange>) -> Self {
        let detailed: Vec<_> = changes.into_iter().collect();
        Self {
            changed: Some(!detailed.is_empty()),
            keys: root_keys(&detailed, false),
            replace_keys: root_keys(&detailed, true),
            // A run keeps the diff of every step, so none has room to spare.
            detailed: Some(detailed.into_boxed_slice().into_vec()),
            delete_before_replace: false,
        }
    }

    /// Compares two sets of inputs leaf by leaf. `replaces` says which paths force a replacement.
    pub fn of_inputs(old: &Properties, new: &Properties, replaces: impl Fn(&PropertyPath) -> bool) -> Self {
        let changes = changed_paths(old, new).into_iter().map(|(path, kind)| {
            let change = PropertyChange { kind, replaces: replaces(&path), against_inputs: true };
            (path, change)
        });
        Self::from_changes(changes.collect_map())
    }

    /// This diff without the changes at or beneath `paths`.
    pub fn without(self, paths: &[PropertyPath]) -> Self {
        let stays = |path: &PropertyPath| !paths.iter().any(|dropped| dropped.covers(path));
        let named = !self.keys.is_empty() || !self.replace_keys.is_empty();
        let mut rest = self;
        match &mut rest.detailed {
            Some(detailed) if !detailed.is_empty() => {
                let (changed, replacing) = (root_keys(detailed, false), root_keys(detailed, true));
                detailed.retain(|(path, _)| stays(path));
                let (still_changed, still_replacing) =
                    (root_keys(detailed, false), root_keys(detailed, true));
                rest.keys.retain(|key| still_changed.contains(key) || !changed.contains(key));
                rest.replace_keys.retain(|key| still_replacing.contains(key) || !replacing.contains(key));
            }
            // It does not say what changed, so nothing can be taken out.
            _ if !named => return rest,
            _ => {}
        }
        rest.keys.retain(|key| stays(&PropertyPath::parse_or_key(key)));
        rest.replace_keys.retain(|key| stays(&PropertyPath::parse_or_key(key)));
        if rest.keys.is_empty() && !rest.replaces() && rest.detailed.iter().all(Vec::is_empty) {
            rest.changed = Some(false);
        }
        rest
    }

    /// The same changes, seen from the other side. Nothing in it replaces.
    pub fn reversed(mut self) -> Self {
        self.replace_keys.clear();
        for (_, change) in self.detailed.iter_mut().flatten() {
            change.replaces = false;
            change.kind = match change.kind {
                ChangeKind::Add => ChangeKind::Delete,
                ChangeKind::Delete => ChangeKind::Add,
                ChangeKind::Update => ChangeKind::Update,
            };
        }
        self
    }

    /// Whether something is known to differ.
    pub fn has_changes(&self) -> bool {
        self.changed == Some(true)
    }

    /// Whether a change needs a new object.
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
    for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(key))) {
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
