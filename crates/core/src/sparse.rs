//! A field that most resources leave empty. A replacement holds three copies of a resource, so their size counts.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

/// A type with one empty value, which all may borrow.
pub trait Empty: Clone + PartialEq + 'static {
    /// That value.
    fn empty() -> &'static Self;
}

/// Behaves as a `T`, and takes only a pointer's room until it is written to.
pub struct Sparse<T>(Option<Box<T>>);

impl<T: Empty> Sparse<T> {
    /// Gives the room back if the value is empty.
    pub fn shrink(&mut self) {
        self.0.take_if(|value| **value == *T::empty());
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Empty> From<T> for Sparse<T> {
    fn from(value: T) -> Self {
        Self((value != *T::empty()).then(|| Box::new(value)))
    }
}

impl<T: Empty> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::empty())
    }
}

impl<T: Empty> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::empty().clone()))
    }
}

impl<T: Empty> Clone for Sparse<T> {
    fn clone(&self) -> Self {
        T::clone(self).into()
    }
}

impl<T: Empty> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Empty + fmt::Debug> fmt::Debug for Sparse<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, formatter)
    }
}

impl<T: Clone + PartialEq + 'static> Empty for Vec<T> {
    fn empty() -> &'static Self {
        const { &Self::new() }
    }
}

impl<K: Clone + PartialEq + 'static, V: Clone + PartialEq + 'static> Empty for BTreeMap<K, V> {
    fn empty() -> &'static Self {
        const { &Self::new() }
    }
}

impl Empty for serde_json::Map<String, serde_json::Value> {
    fn empty() -> &'static Self {
        static EMPTY: LazyLock<serde_json::Map<String, serde_json::Value>> = LazyLock::new(Default::default);
        &EMPTY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emptied_value_equals_one_that_was_never_written() {
        let mut map = Sparse::<BTreeMap<u8, u8>>::default();
        map.insert(1, 2);
        map.shrink();
        assert_eq!(*map.clone(), BTreeMap::from([(1, 2)]));
        map.clear();
        assert_eq!(map, Sparse::default());
        map.shrink();
        assert!(map.0.is_none());
    }

    /// With an `Arc`'s counts, that fits the allocator's blocks of 512 bytes.
    #[test]
    fn a_resource_stays_small() {
        assert!(size_of::<crate::Resource>() <= 496, "{}", size_of::<crate::Resource>());
    }
}
