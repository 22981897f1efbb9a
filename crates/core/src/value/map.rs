//! The map that holds properties.
//!
//! A run has each resource's properties in its state, its steps, its journal and its program, and most have a few keys.
//! So clones share their entries until one is changed, and the entries lie in one sorted list, where a `BTreeMap` would
//! take 600 bytes for its first.

use std::ops::Index;
use std::sync::Arc;
use std::{fmt, iter, slice, vec};

use serde::{Serialize, Serializer};

/// Values by name, in the order of their names. Cheap to clone.
///
/// To add or remove one key moves those behind it, so many go through `collect`, `extend` or `retain`.
#[derive(Clone)]
pub struct Map<V>(Option<Arc<Vec<(String, V)>>>);

/// The entries of a [`Map`].
pub type Iter<'a, V> = iter::Map<slice::Iter<'a, (String, V)>, fn(&'a (String, V)) -> (&'a String, &'a V)>;
/// The entries of a [`Map`], to change their values.
pub type IterMut<'a, V> =
    iter::Map<slice::IterMut<'a, (String, V)>, fn(&'a mut (String, V)) -> (&'a String, &'a mut V)>;

#[allow(missing_docs, reason = "each is as in `BTreeMap`")]
impl<V> Map<V> {
    pub const fn new() -> Self {
        Self(None)
    }

    fn entries(&self) -> &[(String, V)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(own, _)| own.as_str().cmp(key))
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        Some(&self.entries()[self.position(key).ok()?].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    pub fn iter(&self) -> Iter<'_, V> {
        self.entries().iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &String> + Clone {
        self.entries().iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + Clone {
        self.entries().iter().map(|(_, value)| value)
    }
}

#[allow(missing_docs, reason = "each is as in `BTreeMap`")]
impl<V: Clone> Map<V> {
    fn entries_mut(&mut self) -> &mut Vec<(String, V)> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        let at = self.position(key).ok()?;
        Some(&mut self.entries_mut()[at].1)
    }

    pub fn entry(&mut self, key: String) -> Entry<'_, V> {
        Entry { map: self, key }
    }

    pub fn insert(&mut self, key: String, value: V) -> Option<V> {
        match self.position(&key) {
            Ok(at) => Some(std::mem::replace(&mut self.entries_mut()[at].1, value)),
            Err(at) => {
                self.insert_at(at, key, value);
                None
            }
        }
    }

    fn insert_at(&mut self, at: usize, key: String, value: V) {
        let entries = self.entries_mut();
        // Most maps stay small, and are kept for the whole run, so they get no room to spare.
        if entries.len() < 8 {
            entries.reserve_exact(1);
        }
        entries.insert(at, (key, value));
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        self.remove_entry(key).map(|(_, value)| value)
    }

    pub fn remove_entry(&mut self, key: &str) -> Option<(String, V)> {
        let at = self.position(key).ok()?;
        Some(self.entries_mut().remove(at))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&String, &mut V) -> bool) {
        self.entries_mut().retain_mut(|(key, value)| keep(key, value));
    }

    pub fn iter_mut(&mut self) -> IterMut<'_, V> {
        let entries = self.0.as_mut().map(|entries| Arc::make_mut(entries).as_mut_slice());
        entries.unwrap_or_default().iter_mut().map(|(key, value)| (key, value))
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.into_iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.iter_mut().map(|(_, value)| value)
    }
}

/// The place of one key in a [`Map`], which may be empty.
pub struct Entry<'a, V> {
    map: &'a mut Map<V>,
    key: String,
}

#[allow(missing_docs, reason = "each is as in `BTreeMap`")]
impl<'a, V: Clone> Entry<'a, V> {
    pub fn or_insert_with(self, make: impl FnOnce() -> V) -> &'a mut V {
        let at = self.map.position(&self.key).unwrap_or_else(|at| {
            self.map.insert_at(at, self.key, make());
            at
        });
        &mut self.map.entries_mut()[at].1
    }

    pub fn or_insert(self, value: V) -> &'a mut V {
        self.or_insert_with(|| value)
    }

    pub fn or_default(self) -> &'a mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: PartialEq> PartialEq for Map<V> {
    fn eq(&self, other: &Self) -> bool {
        self.entries() == other.entries()
    }
}

impl<V: fmt::Debug> fmt::Debug for Map<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self).finish()
    }
}

impl<V: Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

/// Panics if there is no such key.
impl<V> Index<&str> for Map<V> {
    type Output = V;

    fn index(&self, key: &str) -> &V {
        self.get(key).expect("the map has the key")
    }
}

/// Of several entries with one key, the last counts.
impl<V> From<Vec<(String, V)>> for Map<V> {
    fn from(mut entries: Vec<(String, V)>) -> Self {
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        entries.dedup_by(|later, earlier| {
            let is_repeated = later.0 == earlier.0;
            if is_repeated {
                std::mem::swap(later, earlier);
            }
            is_repeated
        });
        entries.shrink_to_fit();
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }
}

impl<V, const N: usize> From<[(String, V); N]> for Map<V> {
    fn from(entries: [(String, V); N]) -> Self {
        Vec::from(entries).into()
    }
}

impl<V> FromIterator<(String, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (String, V)>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}

impl<V: Clone> Extend<(String, V)> for Map<V> {
    fn extend<I: IntoIterator<Item = (String, V)>>(&mut self, entries: I) {
        let mut added = entries.into_iter().peekable();
        if added.peek().is_some() {
            *self = std::mem::take(self).into_iter().chain(added).collect();
        }
    }
}

impl<V: Clone> IntoIterator for Map<V> {
    type Item = (String, V);
    type IntoIter = vec::IntoIter<(String, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().into_iter()
    }
}

impl<'a, V> IntoIterator for &'a Map<V> {
    type Item = (&'a String, &'a V);
    type IntoIter = Iter<'a, V>;

    fn into_iter(self) -> Iter<'a, V> {
        self.iter()
    }
}

impl<'a, V: Clone> IntoIterator for &'a mut Map<V> {
    type Item = (&'a String, &'a mut V);
    type IntoIter = IterMut<'a, V>;

    fn into_iter(self) -> IterMut<'a, V> {
        self.iter_mut()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_btree_map_and_no_change_reaches_a_clone() {
        let (mut map, mut model) = (Map::new(), BTreeMap::new());
        let key = |number: usize| (number * 7919 % 23).to_string();
        for step in 0..500 {
            let (before, model_before) = (map.clone(), model.clone());
            match step % 7 {
                0 | 1 => assert_eq!(map.insert(key(step), step), model.insert(key(step), step)),
                2 => assert_eq!(map.remove(&key(step)), model.remove(&key(step))),
                3 => assert_eq!(map.entry(key(step)).or_insert(step), model.entry(key(step)).or_insert(step)),
                4 => map.values_mut().chain(model.values_mut()).for_each(|value| *value += 1),
                5 => {
                    let added = [(key(step), 1), (key(step + 1), 2), (key(step), 3)];
                    map.extend(added.clone());
                    model.extend(added);
                }
                _ => {
                    map.retain(|_, value| *value % 5 != 0);
                    model.retain(|_, value| *value % 5 != 0);
                }
            }
            assert!(map.iter().eq(&model) && before.iter().eq(&model_before), "step {step}");
        }
    }
}
