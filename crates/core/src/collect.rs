//! `collect` for sorted maps, at a fraction of its cost to compile.
//!
//! To collect a `BTreeMap` compiles a whole sorting algorithm once more for each place that does it. A hundred such places
//! would be a twentieth of the build.

use std::collections::BTreeMap;

/// Gives iterators [`Self::collect_map`].
pub trait CollectMap: Iterator + Sized {
    /// Gives what `collect` would.
    fn collect_map<M: FromEntries<Self::Item>>(self) -> M {
        M::from_entries(self)
    }
}

impl<I: Iterator> CollectMap for I {}

/// A map, or a `Result` or an `Option` of one.
pub trait FromEntries<Entry> {
    /// Inserts them one by one.
    fn from_entries(entries: impl Iterator<Item = Entry>) -> Self;
}

fn inserted<Entry, M: Default + Extend<Entry>>(entries: impl Iterator<Item = Entry>) -> M {
    let mut map = M::default();
    map.extend(entries);
    map
}

impl<K: Ord, V> FromEntries<(K, V)> for BTreeMap<K, V> {
    fn from_entries(entries: impl Iterator<Item = (K, V)>) -> Self {
        inserted(entries)
    }
}

impl FromEntries<(String, serde_json::Value)> for serde_json::Map<String, serde_json::Value> {
    fn from_entries(entries: impl Iterator<Item = (String, serde_json::Value)>) -> Self {
        inserted(entries)
    }
}

impl<K: Into<String>, V: Into<serde_json::Value>> FromEntries<(K, V)> for serde_json::Value {
    fn from_entries(entries: impl Iterator<Item = (K, V)>) -> Self {
        Self::Object(inserted(entries.map(|(key, value)| (key.into(), value.into()))))
    }
}

impl<Entry, E, M: FromEntries<Entry>> FromEntries<Result<Entry, E>> for Result<M, E> {
    fn from_entries(entries: impl Iterator<Item = Result<Entry, E>>) -> Self {
        let mut failure = None;
        let map = entries.map_while(|entry| entry.map_err(|error| failure = Some(error)).ok()).collect_map();
        failure.map_or(Ok(map), Err)
    }
}

impl<Entry, M: FromEntries<Entry>> FromEntries<Option<Entry>> for Option<M> {
    fn from_entries(entries: impl Iterator<Item = Option<Entry>>) -> Self {
        entries.map(|entry| entry.ok_or(())).collect_map::<Result<M, ()>>().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_of_a_key_and_the_first_error_count() {
        let collect = |entries: &[Result<(u8, char), u8>]| -> Result<BTreeMap<_, _>, _> {
            entries.iter().copied().collect_map()
        };
        assert_eq!(collect(&[Ok((2, 'a')), Ok((1, 'b')), Ok((2, 'c'))]), Ok([(1, 'b'), (2, 'c')].into()));
        assert_eq!(collect(&[Ok((1, 'a')), Err(7), Err(8)]), Err(7));
        assert_eq!([Some((1, 'a')), None].into_iter().collect_map::<Option<BTreeMap<_, _>>>(), None);
    }
}
