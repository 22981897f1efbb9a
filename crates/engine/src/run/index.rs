//! Finds entries by their id, and by the parents that they may lie in.

use std::collections::{BTreeSet, HashMap};

use plumb_core::Resource;
use plumb_core::guard::pairs::names_of;
use plumb_core::value::json::MASK;

/// No name or id is longer.
const LONGEST_POINTER: usize = 512;

/// What an [`Index`] files entries under. Clouds differ on case, so all keys are in lower case.
#[derive(Clone, Copy)]
pub(super) enum By {
    Id,
    /// The paths that its id lies beneath, and the inputs that may name another object.
    Parent,
}

/// It only grows, so what it lists may have changed or gone since.
pub(super) struct Index<T> {
    by: By,
    listed: HashMap<String, Vec<T>>,
    /// Without its key, another stack shows only the start and the end of a secret id. These are their lengths.
    masks: BTreeSet<(usize, usize)>,
}

impl<T: Clone> Index<T> {
    pub fn new<'a>(by: By, entries: impl Iterator<Item = (T, &'a Resource)>) -> Self {
        let mut index = Self { by, listed: HashMap::new(), masks: BTreeSet::new() };
        entries.for_each(|(item, resource)| index.add(&item, resource));
        index
    }

    pub fn add(&mut self, item: &T, resource: &Resource) {
        let Some(id) = resource.id.as_deref().filter(|_| resource.has_object()) else { return };
        let mut keys = Vec::new();
        match self.by {
            By::Id => keys.push(id),
            By::Parent => {
                keys.extend(id.match_indices('/').map(|(at, _)| &id[..at]));
                for value in resource.inputs.values() {
                    let items = value.as_array().unwrap_or(std::slice::from_ref(value));
                    keys.extend(
                        items
                            .iter()
                            .filter_map(|item| item.as_str())
                            .filter(|text| text.len() <= LONGEST_POINTER),
                    );
                }
            }
        }
        let is_masked = resource.masked_id() == Some(id);
        for mut key in keys.into_iter().map(str::to_lowercase) {
            if is_masked && let Some(((start, _), (_, end))) = key.split_once(MASK).zip(key.rsplit_once(MASK))
            {
                self.masks.insert((start.len(), end.len()));
                key = [start, MASK, end].concat();
            }
            self.listed.entry(key).or_default().push(item.clone());
        }
    }

    /// What is filed under `key`, or under a masked id that may be it.
    pub fn get(&self, key: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        let key = key.to_lowercase();
        let masked = self.masks.iter().filter(|(start, end)| start + end < key.len());
        let masked: Vec<_> = masked
            .filter_map(|(start, end)| Some([key.get(..*start)?, MASK, key.get(key.len() - end..)?].concat()))
            .collect();
        [key].into_iter().chain(masked).filter_map(|key| self.listed.get(&key)).flatten()
    }

    /// What is filed under any name of `parent`.
    pub fn under<'a>(&'a self, parent: &'a Resource) -> impl Iterator<Item = &'a T> {
        names_of(parent).flat_map(|name| self.get(name))
    }
}
