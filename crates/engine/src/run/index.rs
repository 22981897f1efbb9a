//! Finds entries by their id, and by the parents that they may lie in.

use std::collections::HashMap;

use plumb_core::Resource;
use plumb_core::guard::pairs::names_of;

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
}

impl<T: Clone> Index<T> {
    pub fn new<'a>(by: By, entries: impl Iterator<Item = (T, &'a Resource)>) -> Self {
        let mut index = Self { by, listed: HashMap::new() };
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
        keys.into_iter()
            .for_each(|key| self.listed.entry(key.to_lowercase()).or_default().push(item.clone()));
    }

    pub fn get(&self, key: &str) -> &[T] {
        self.listed.get(&key.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// What is filed under any name of `parent`.
    pub fn under<'a>(&'a self, parent: &'a Resource) -> impl Iterator<Item = &'a T> {
        names_of(parent).flat_map(|name| self.get(name))
    }
}
