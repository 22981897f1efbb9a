//! Shows once what is the same on many objects.

use std::collections::{BTreeMap, HashMap};

use crate::diff::{Change, Detail};
use crate::text::{Line, Tone};

/// Fewer than these read better each in its place.
const FEWEST: usize = 4;
const WIDEST: usize = 100;

/// Changes that are the same in several lists.
pub struct Shared {
    /// The positions of those lists.
    pub owners: Vec<usize>,
    pub changes: Vec<Change>,
}

/// Takes out of `lists` the changes that many of them have.
pub fn take_shared(lists: &mut [Vec<Change>]) -> Vec<Shared> {
    // In brief, two long values that differ may read alike.
    let text = |change: &Change| change.lines(Detail::Full).iter().map(|line| format!("{line}\n")).collect();
    let texts: Vec<Vec<String>> = lists.iter().map(|changes| changes.iter().map(text).collect()).collect();
    let mut owners: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, texts) in texts.iter().enumerate() {
        texts.iter().for_each(|text| owners.entry(text).or_default().push(index));
    }
    owners.values_mut().for_each(Vec::dedup);
    let mut shared: BTreeMap<&[usize], Vec<Change>> = BTreeMap::new();
    for (index, (list, texts)) in lists.iter_mut().zip(&texts).enumerate() {
        for (change, text) in std::mem::take(list).into_iter().zip(texts) {
            match &owners[text.as_str()][..] {
                few if few.len() < FEWEST => list.push(change),
                many if many[0] == index => shared.entry(many).or_default().push(change),
                _ => {}
            }
        }
    }
    shared.into_iter().map(|(owners, changes)| Shared { owners: owners.into(), changes }).collect()
}

/// `Service: api, web`: every name under its kind, on as many lines as that takes.
pub fn by_kind<'a>(named: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Line> {
    let mut kinds: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    named.into_iter().for_each(|(kind, name)| kinds.entry(kind).or_default().push(name));
    let mut lines = Vec::new();
    for (kind, names) in kinds {
        let mut line = Line::new(Tone::Faint, format!("{kind}:"));
        for (at, name) in names.iter().enumerate() {
            if at > 0 && line.width() + name.len() > WIDEST {
                lines.push(std::mem::replace(&mut line, Line::new(Tone::Plain, " ")));
            }
            line = line.plain(format!(" {name}{}", if at + 1 < names.len() { "," } else { "" }));
        }
        lines.push(line);
    }
    lines
}
