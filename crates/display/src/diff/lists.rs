//! Matches the items of two lists by key or by content, in linear time, so that one removal is one change.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use plumb_core::Value;

/// Fields that name an item, the likeliest first.
const KEYS: &[&str] =
    &["name", "key", "id", "Sid", "Name", "Key", "mountPath", "path", "host", "port", "containerPort"];

pub enum Pairing {
    Removed(usize),
    Added(usize),
    Both(usize, usize),
}

pub struct Matching {
    /// The field by which the items were matched, if one tells them all apart.
    pub key: Option<&'static str>,
    pub pairings: Vec<Pairing>,
    pub reordered: bool,
}

/// `name=web`, if the item has that field and it may be shown.
pub fn name_of(item: &Value, key: &str) -> Option<String> {
    let Value::Object(fields) = item else { return None };
    match fields.get(key)? {
        Value::String(text) if text.len() <= 80 => Some(format!("{key}={text}")),
        Value::Number(number) => Some(format!("{key}={number}")),
        _ => None,
    }
}

fn names(items: &[Value], key: &str) -> Option<Vec<String>> {
    let names: Vec<_> = items.iter().map(|item| name_of(item, key)).collect::<Option<_>>()?;
    (names.iter().collect::<HashSet<_>>().len() == names.len()).then_some(names)
}

/// Compared here and never shown.
fn contents(items: &[Value]) -> Vec<String> {
    items.iter().map(|item| item.to_revealed_json().to_string()).collect()
}

pub fn pair_up(old: &[Value], new: &[Value]) -> Matching {
    let keyed = KEYS.iter().find_map(|key| Some((Some(*key), names(old, key)?, names(new, key)?)));
    let (key, old_marks, new_marks) = keyed.unwrap_or_else(|| (None, contents(old), contents(new)));

    // An item that has not moved stays matched to itself, however many are like it.
    let stays = |index: usize| old_marks.len() == new_marks.len() && old_marks[index] == new_marks[index];
    let mut waiting: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, mark) in old_marks.iter().enumerate().filter(|(index, _)| !stays(*index)) {
        waiting.entry(mark).or_default().push_back(index);
    }
    let mut origin_of = |(index, mark): (usize, &String)| match stays(index) {
        true => Some(index),
        false => waiting.get_mut(mark.as_str())?.pop_front(),
    };
    let origins: Vec<_> = new_marks.iter().enumerate().map(&mut origin_of).collect();
    let reordered = !origins.iter().flatten().is_sorted();

    let matched: HashSet<_> = origins.iter().flatten().copied().collect();
    let mut gone: BTreeSet<_> = (0..old.len()).filter(|index| !matched.contains(index)).collect();
    let (mut kept, mut next) = (Vec::new(), 0);
    for (to, origin) in origins.into_iter().enumerate() {
        // Without names to say otherwise, an item that stands where another has left is that one, edited.
        let from = origin.or_else(|| (key.is_none() && gone.remove(&next)).then_some(next));
        next = from.map_or(next, |from| from + 1);
        kept.push(from.map_or(Pairing::Added(to), |from| Pairing::Both(from, to)));
    }
    let pairings = gone.into_iter().map(Pairing::Removed).chain(kept).collect();
    Matching { key, pairings, reordered }
}
