//! Finds known secrets in text: to mask them in messages, and to mark the outputs that hold them.
//!
//! Secrets are added and text is searched in turns all through a run, so an automaton, which is built over
//! all of them at once, would make a run quadratic.

use std::collections::{BTreeSet, HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine as _};

use crate::value::json::MASK;
use crate::{Properties, Value};

/// A shorter secret is found only as a word of its own.
const PREFIX: usize = 4;
/// The shortest line of a longer secret that is looked for alone.
const SHORTEST_LINE: usize = 8;
/// Of a longer text, only the start is looked for in other spellings. Its lines are looked for too.
const LONGEST_RESPELT: usize = 16 << 10;
const COMMON: [&str; 9] = ["true", "false", "null", "none", "yes", "no", "on", "off", "default"];

/// Masking these would garble every message, and so give them away.
fn is_common(text: &str) -> bool {
    text.len() < 2
        || text.len() < 3 && text.parse::<u8>().is_ok()
        || COMMON.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether a text that holds `secret` has it from the secret, and not by chance.
fn is_distinctive(secret: &str) -> bool {
    let is_mixed = secret.contains(char::is_alphabetic) && secret.contains(|c: char| !c.is_alphabetic());
    secret.len() >= 8 || secret.len() >= 6 && is_mixed
}

/// Lines that every key, certificate or kubeconfig has.
fn is_structure(line: &str) -> bool {
    ["-----", "apiVersion:", "kind:"].iter().any(|start| line.starts_with(start))
        || line.ends_with([':', '{', '['])
}

/// `bytes` as they show inside a longer text in base64, at each of three alignments and in two alphabets.
pub(crate) fn base64_forms(bytes: &[u8]) -> impl Iterator<Item = String> {
    (0..3).flat_map(move |skip| {
        let rest = bytes.get(skip..).unwrap_or_default();
        let whole_groups = &rest[..rest.len() / 3 * 3];
        [BASE64_STANDARD_NO_PAD.encode(whole_groups), BASE64_URL_SAFE_NO_PAD.encode(whole_groups)]
    })
}

/// `text` without the line breaks of base64 that has been wrapped, if it is that.
pub(crate) fn unwrapped_base64(text: &str) -> Option<String> {
    let is_wrapped = matches!(text.lines().next().map(str::len), Some(64 | 76)) && !text.contains(' ');
    is_wrapped.then(|| text.replace(['\r', '\n'], ""))
}

/// `text` as JSON writers, Python's `repr` and URL encoders spell it.
fn escaped_forms(text: &str) -> Vec<String> {
    let json = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let by_number = |text: &str, is_escaped: fn(char) -> bool| -> String {
        let units =
            |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
        text.chars().map(|c| if is_escaped(c) { units(c) } else { c.to_string() }).collect()
    };
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    let in_url: String = text
        .bytes()
        .map(|byte| if is_unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect();
    let once = json(text);
    vec![
        json(&once),
        by_number(&once, |c| !c.is_ascii()),
        by_number(&once, |c| "<>&".contains(c)),
        once.replace("\\\"", "\""),
        once.replace("\\\"", "\"").replace('\'', "\\'"),
        once,
        in_url.replace("%20", "+"),
        in_url.replace("%2F", "/"),
        in_url,
    ]
}

fn is_word_at(text: &str, at: usize, length: usize) -> bool {
    !text[..at].ends_with(char::is_alphanumeric) && !text[at + length..].starts_with(char::is_alphanumeric)
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| is_word_at(text, at, word.len()))
}

/// The secrets that a run has met.
#[derive(Default)]
pub struct KnownSecrets {
    /// Each spelling of each secret, and whether it is distinctive.
    spellings: HashMap<String, bool>,
    /// The lengths of the spellings that start with these bytes.
    lengths: HashMap<[u8; PREFIX], BTreeSet<usize>>,
    /// A filter over the keys of `lengths`, which spares most positions of a text the hashing.
    starts: Vec<bool>,
    short: HashSet<String>,
    /// Values that the stack has in the clear anyway, such as a region that a secret object repeats.
    public: HashSet<String>,
}

fn slot(start: [u8; PREFIX]) -> usize {
    (u32::from_le_bytes(start).wrapping_mul(0x9E37_79B1) >> 16) as usize
}

impl<'a> FromIterator<&'a str> for KnownSecrets {
    fn from_iter<I: IntoIterator<Item = &'a str>>(secrets: I) -> Self {
        let mut known = Self::default();
        secrets.into_iter().for_each(|secret| known.add(secret));
        known
    }
}

impl KnownSecrets {
    /// Whether no secret is known.
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty() && self.short.is_empty()
    }

    /// Notes a value that is no secret, so that it makes no output one.
    pub fn add_public(&mut self, text: &str) {
        self.public.insert(text.to_owned());
    }

    pub(crate) fn is_public(&self, text: &str) -> bool {
        self.public.contains(text)
    }

    /// Adds a secret with its lines, since output comes line by line and templates indent them.
    pub fn add(&mut self, secret: &str) {
        if self.spellings.contains_key(secret) {
            return;
        }
        let lines =
            secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !is_structure(line));
        for line in lines.filter(|line| *line != secret.trim()) {
            self.add_spelling(line.to_owned(), true);
        }
        for text in BTreeSet::from([secret, secret.trim()]).into_iter().filter(|text| !is_common(text.trim()))
        {
            let is_distinctive = is_distinctive(text);
            self.add_spelling(text.to_owned(), is_distinctive);
            if self.public.contains(text) {
                continue;
            }
            let start = &text[..text.floor_char_boundary(LONGEST_RESPELT)];
            // Alone, a secret has its last bytes encoded too.
            let whole = [BASE64_STANDARD_NO_PAD.encode(start), BASE64_URL_SAFE_NO_PAD.encode(start)];
            let inside = base64_forms(start.as_bytes()).filter(|form| is_distinctive && form.len() >= 8);
            for form in escaped_forms(start).into_iter().chain(inside).chain(whole) {
                self.add_spelling(form, is_distinctive);
            }
        }
    }

    /// [`Self::add`] for each string inside a secret of `properties`.
    pub fn add_secrets_of(&mut self, properties: &Properties) {
        // Providers keep whole copies of their inputs there as one secret. What really is one is marked elsewhere too.
        for (_, value) in properties.iter().filter(|(key, _)| !key.starts_with("__")) {
            for_each_leaf(value, "", false, &mut |_, text, is_secret| {
                if is_secret {
                    self.add(text);
                }
            });
        }
    }

    fn add_spelling(&mut self, text: String, is_distinctive: bool) {
        let Some(&start) = text.as_bytes().first_chunk() else {
            self.short.insert(text);
            return;
        };
        self.starts.resize(1 << 16, false);
        self.starts[slot(start)] = true;
        self.lengths.entry(start).or_default().insert(text.len());
        *self.spellings.entry(text).or_default() |= is_distinctive;
    }

    /// The spellings in `text` with their positions, the longest first at each.
    fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let starts = text.as_bytes().array_windows().enumerate();
        let starts = starts.filter(|(_, start)| self.starts.get(slot(**start)) == Some(&true));
        starts.flat_map(move |(at, start)| {
            let lengths =
                self.lengths.get(start).into_iter().flat_map(move |all| all.range(..=text.len() - at).rev());
            let pieces = lengths.filter_map(move |length| text.get(at..at + length));
            pieces.filter(|piece| self.spellings.contains_key(*piece)).map(move |piece| (at, piece))
        })
    }

    /// Where `text` has a short secret as a word of its own.
    fn short_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let found = self.short.iter().flat_map(|word| text.match_indices(word.as_str()));
        found.filter(|(at, word)| is_word_at(text, *at, word.len()))
    }

    /// The parts of `text` that are secrets. One that it may have by chance must stand as a word of its own.
    pub(crate) fn pieces_of<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let long = self
            .found_in(text)
            .filter(|(at, piece)| self.spellings[*piece] || is_word_at(text, *at, piece.len()));
        long.chain(self.short_in(text)).map(|(at, piece)| &text[at..at + piece.len()]).collect()
    }

    /// Whether `text` holds a secret that it cannot have by chance.
    pub fn is_in(&self, text: &str) -> bool {
        let holds = |text: &str| {
            self.found_in(text).any(|(_, piece)| self.spellings[piece] && !self.public.contains(piece))
        };
        holds(text) || unwrapped_base64(text).is_some_and(|joined| holds(&joined))
    }

    /// Replaces the secrets in `text`. Those that overlap become one mask, so that neither shows its end.
    pub fn mask(&self, text: &mut String) {
        let found = self.found_in(text).chain(self.short_in(text));
        let mut spans: Vec<_> = found.map(|(at, piece)| (at, at + piece.len())).collect();
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for &(start, end) in &spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        if !spans.is_empty() {
            *text = masked + &text[done..];
        }
    }

    /// Marks the parts of `outputs` that hold a secret, and says whether there were any.
    ///
    /// The secrets among the resource's own `inputs` count however short they are. What those inputs have in the
    /// clear stays so: a mark would hide nothing, and a provider could take it for a change.
    pub fn mark(&self, outputs: &mut Properties, inputs: &Properties) -> bool {
        let (mut own, mut plain) = (Vec::new(), HashSet::new());
        for (key, value) in inputs.iter().filter(|(key, _)| !key.starts_with("__")) {
            for_each_leaf(value, key, false, &mut |key, text, is_secret| match is_secret {
                true => own.extend((!is_distinctive(text) && !text.is_empty()).then_some((key, text))),
                false => _ = plain.insert(text),
            });
        }
        if self.is_empty() && own.is_empty() {
            return false;
        }
        let holds = |key: &str, text: &str| {
            let is_own = |(own_key, secret): &(&str, &str)| match is_common(secret) {
                true => key == *own_key && text == *secret,
                false => has_word(text, secret),
            };
            !plain.contains(text) && (self.is_in(text) || own.iter().any(is_own))
        };
        outputs.iter_mut().fold(false, |marked, (key, value)| self.mark_value(key, value, &holds) | marked)
    }

    fn mark_value(&self, key: &str, value: &mut Value, holds: &dyn Fn(&str, &str) -> bool) -> bool {
        let is_secret = match value {
            Value::String(text) => holds(key, text),
            Value::Object(fields) if fields.keys().any(|key| self.is_in(key)) => true,
            Value::Object(fields) => {
                return fields
                    .iter_mut()
                    .fold(false, |marked, (key, field)| self.mark_value(key, field, holds) | marked);
            }
            Value::Array(items) => {
                return items
                    .iter_mut()
                    .fold(false, |marked, item| self.mark_value(key, item, holds) | marked);
            }
            _ => false,
        };
        if is_secret {
            *value = Value::secret(std::mem::take(value));
        }
        is_secret
    }

    /// Whether one of `properties` shows a secret in the clear.
    pub fn shows_in(&self, properties: &Properties) -> bool {
        let mut shows = false;
        for value in properties.values().filter(|_| !self.is_empty()) {
            for_each_leaf(value, "", false, &mut |_, text, is_secret| {
                shows |= !is_secret && self.is_in(text)
            });
        }
        shows
    }
}

/// Visits each string with the nearest key above it, and says whether it lies inside a secret.
pub(crate) fn for_each_leaf<'a>(
    value: &'a Value,
    key: &'a str,
    is_secret: bool,
    visit: &mut impl FnMut(&'a str, &'a str, bool),
) {
    match value {
        Value::String(text) => visit(key, text, is_secret),
        Value::Array(items) => items.iter().for_each(|item| for_each_leaf(item, key, is_secret, visit)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| for_each_leaf(field, key, is_secret, visit))
        }
        Value::Secret(inner) => for_each_leaf(inner, key, true, visit),
        Value::Output(output) => for_each_leaf(&output.value, key, is_secret, visit),
        _ => {}
    }
}
