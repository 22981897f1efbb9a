//! Finds known secrets in free text.
//!
//! Secrets are added and text is masked in turns all through a run, so an automaton, which is built over
//! all of them at once, would make a run quadratic.

use std::collections::{BTreeSet, HashMap, HashSet};

use plumb_core::value::json::MASK;

/// Masking shorter secrets would garble every message, and so give them away.
const SHORTEST: usize = 4;
/// The same for one line of a longer secret, which is likely to be mere structure.
const SHORTEST_LINE: usize = 16;

#[derive(Default)]
pub(crate) struct KnownSecrets {
    texts: HashSet<String>,
    /// The lengths of the secrets that start with these bytes.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl KnownSecrets {
    /// Output comes line by line, so the secret's lines are added too.
    pub fn add(&mut self, secret: &str) {
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
        for text in lines.chain([secret]).filter(|text| !matches!(*text, "true" | "false" | "null")) {
            if let Some(start) = text.as_bytes().first_chunk().filter(|_| !self.texts.contains(text)) {
                self.lengths.entry(*start).or_default().insert(text.len());
                self.texts.insert(text.to_owned());
            }
        }
    }

    /// The length of the longest secret that `text` starts with.
    fn longest_at_start(&self, text: &str) -> Option<usize> {
        let lengths = self.lengths.get(text.as_bytes().first_chunk()?)?.range(..=text.len());
        lengths
            .rev()
            .copied()
            .find(|&length| text.get(..length).is_some_and(|start| self.texts.contains(start)))
    }

    /// Secrets that overlap become one mask, so that neither shows its end.
    pub fn mask(&self, text: &mut String) {
        if self.texts.is_empty() {
            return;
        }
        let (mut masked, mut hidden_until) = (String::with_capacity(text.len()), 0);
        for (at, character) in text.char_indices() {
            match self.longest_at_start(&text[at..]) {
                Some(length) => {
                    masked.push_str(if at >= hidden_until { MASK } else { "" });
                    hidden_until = hidden_until.max(at + length);
                }
                None if at >= hidden_until => masked.push(character),
                None => {}
            }
        }
        *text = masked;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_overlapping_and_many_lined_secrets_are_masked_and_short_ones_are_not() {
        let mut known = KnownSecrets::default();
        for secret in ["pass", "password", "wordé2", "abc", "true", "{\n  a line of a private key\n}"] {
            known.add(secret);
        }
        let mut text = "é passwordé2, pass; abc true {a line of a private key}".to_owned();
        known.mask(&mut text);
        assert_eq!(text, "é [secret], [secret]; abc true {[secret]}");
    }
}
