//! Nothing is pulled from under another stack: which of this stack's objects the others still use.
//!
//! No state says which output a resource took from a stack reference. So an object's own values are looked for among
//! the other stack's inputs, and an input that came from the reference and shows none of its outputs is a doubt.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use crate::evidence::Answer;
use crate::{Diagnostic, Properties, Resource, Role, Snapshot, Status, Urn, Value};

/// A value of this length is no coincidence, even if no output gave it away.
const UNMISTAKABLE: usize = 8;
/// Inputs that name the object itself. Any other input came from somewhere else.
const OWN_NAMES: [&str; 4] = ["name", "bucket", "identifier", "clusterIdentifier"];

/// Another stack of the backend.
#[derive(Clone, Debug)]
pub struct OtherStack {
    /// As a message shows it.
    pub name: String,
    /// Its state. A secret whose key is not at hand is a secret unknown.
    pub snapshot: Result<Arc<Snapshot>, Diagnostic>,
    /// Its stack references that name this stack, or one that reads it and so may pass its values on.
    pub references: Vec<Urn>,
    /// It declares that it depends on this stack.
    pub declared: bool,
}

impl OtherStack {
    /// Whether it is known to stand on this stack.
    pub fn is_downstream(&self) -> bool {
        self.declared || !self.references.is_empty()
    }

    /// The entries of its objects and providers that exist.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let all = self.snapshot.iter().flat_map(|snapshot| &snapshot.resources);
        all.filter(|entry| entry.role == Role::Managed && entry.status != Status::AwaitingReplacement)
    }

    /// Those of [`Self::entries`] with an input that comes from one of its `references`, and cannot be read.
    pub fn with_hidden_references(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.entries().filter(|entry| {
            entry.property_dependencies.iter().any(|(key, sources)| {
                sources.iter().any(|urn| self.references.contains(urn))
                    && entry.inputs.get(key).is_some_and(Value::contains_unknown)
            })
        })
    }

    fn reference_entries(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let all = self.snapshot.iter().flat_map(|snapshot| &snapshot.resources);
        all.filter(|entry| self.references.contains(&entry.urn))
    }
}

/// The strings and numbers in `value`, as text.
pub fn texts(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    value.any(&mut |part| {
        match part {
            Value::String(text) if !text.is_empty() => found.push(text.clone()),
            Value::Number(number) => found.push(number.to_string()),
            _ => {}
        }
        false
    });
    found
}

/// The texts that come from the object itself: its id, its name, and what the cloud has computed.
fn own_texts(object: &Resource) -> HashSet<String> {
    let given = object.inputs.iter().filter(|(key, _)| !OWN_NAMES.contains(&key.as_str()));
    let given: HashSet<String> = given.flat_map(|(_, value)| texts(value)).collect();
    let reported =
        object.outputs.iter().filter(|(key, _)| !key.starts_with("__")).flat_map(|(_, value)| texts(value));
    reported.filter(|text| text.len() > 2 && text.parse::<f64>().is_err() && !given.contains(text)).collect()
}

/// Finds the values of some objects in text.
struct Finder {
    automaton: Option<AhoCorasick>,
    /// For each value, the position of its object and its length.
    objects: Vec<(usize, usize)>,
}

impl Finder {
    /// A value that several resources of the stack report, such as their region, stands for none of them.
    fn new(stack: &[Arc<Resource>], objects: &[&Resource]) -> Self {
        let mut sources: HashMap<String, Option<&Urn>> = HashMap::new();
        for entry in stack.iter().filter(|entry| entry.has_object()) {
            for text in own_texts(entry) {
                sources
                    .entry(text)
                    .and_modify(|urn| *urn = urn.filter(|urn| **urn == entry.urn))
                    .or_insert(Some(&entry.urn));
            }
        }
        let values = objects.iter().enumerate().flat_map(|(position, object)| {
            let telling =
                own_texts(object).into_iter().filter(|text| sources.get(text).is_none_or(Option::is_some));
            telling.chain(object.id.clone().filter(|id| !id.is_empty())).map(move |text| (position, text))
        });
        let (objects, values): (Vec<_>, Vec<_>) =
            values.map(|(position, text)| ((position, text.len()), text)).unzip();
        Self { automaton: AhoCorasick::new(values).ok(), objects }
    }

    /// The objects that have a value standing in `value` as a word of its own, each with that value's length.
    fn find(&self, value: &Value) -> Vec<(usize, usize)> {
        let Some(automaton) = &self.automaton else { return self.objects.clone() };
        let is_part = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let in_text = |text: &String| -> Vec<_> {
            let words = automaton.find_overlapping_iter(text).filter(|found| {
                !text[..found.start()].ends_with(is_part) && !text[found.end()..].starts_with(is_part)
            });
            words.map(|found| self.objects[found.pattern().as_usize()]).collect()
        };
        texts(value).iter().flat_map(in_text).collect()
    }

    fn objects_in<'a>(&self, values: impl Iterator<Item = &'a Value>) -> HashSet<usize> {
        values.flat_map(|value| self.find(value)).map(|(position, _)| position).collect()
    }
}

/// For each of `objects`, which are among the entries of `stack`: whether one of the `others` uses it.
pub fn uses(stack: &[Arc<Resource>], objects: &[&Resource], others: &[OtherStack]) -> Vec<Answer> {
    let mut answers = vec![Answer::no("no other stack uses it"); objects.len()];
    let mut relevant =
        others.iter().filter(|other| other.is_downstream() || other.snapshot.is_err()).peekable();
    if relevant.peek().is_none() {
        return answers;
    }
    let finder = Finder::new(stack, objects);
    let root = stack.iter().find(|entry| entry.urn.is_root_stack());
    let no_outputs = Properties::new();
    for other in relevant {
        let found = match &other.snapshot {
            Ok(_) => uses_by(other, &finder, objects, root.map_or(&no_outputs, |root| &root.outputs)),
            Err(error) => {
                let doubt = Answer::unknown(format!("the stack {} cannot be read: {error}", other.name));
                (0..objects.len()).map(|position| (position, doubt.clone())).collect()
            }
        };
        for (position, answer) in found {
            answers[position] = match (&answers[position], answer) {
                (Answer::Yes(earlier), Answer::Yes(evidence)) => {
                    Answer::yes(format!("{earlier}; {evidence}"))
                }
                (earlier @ Answer::Yes(_), _) => earlier.clone(),
                (_, answer) => answer,
            };
        }
    }
    answers
}

fn uses_by(
    other: &OtherStack,
    finder: &Finder,
    objects: &[&Resource],
    outputs: &Properties,
) -> HashMap<usize, Answer> {
    let as_read: Vec<&Value> =
        other.reference_entries().filter_map(|entry| entry.outputs.get("outputs")).collect();
    let read_texts: Vec<String> = as_read.iter().flat_map(|value| texts(value)).collect();
    let mut exported = finder.objects_in(as_read.iter().copied());
    if as_read.iter().any(|value| value.contains_unknown()) {
        exported.extend(finder.objects_in(outputs.values().filter(|value| value.contains_secret())));
        // The outputs no longer show what was kept earlier, and a stack that has not read them since still has it.
        let read_at = other.reference_entries().filter_map(|entry| entry.modified.as_deref()).min();
        let is_unread = |since: &String| read_at.is_none_or(|read| read.get(..19) <= since.get(..19));
        exported.extend(
            (0..objects.len()).filter(|&at| objects[at].notes.kept_since.as_ref().is_some_and(is_unread)),
        );
    }

    let (mut found, mut unexplained) = (HashMap::new(), None);
    // A call that was cut short may have taken effect.
    let pending =
        other.snapshot.iter().flat_map(|snapshot| &snapshot.pending).map(|pending| &pending.resource);
    for user in other.entries().chain(pending) {
        for (key, value) in user.inputs.iter().filter(|(key, _)| !key.starts_with("__")) {
            let sources = user.property_dependencies.get(key).into_iter().flatten();
            let is_from_here = sources.into_iter().any(|urn| other.references.contains(urn));
            let place = || format!("`{key}` of `{}` in the stack {}", user.urn.name(), other.name);
            let held = finder.find(value);
            for &(position, length) in &held {
                if is_from_here || other.declared || exported.contains(&position) || length >= UNMISTAKABLE {
                    found.entry(position).or_insert_with(|| Answer::yes(format!("{} refers to it", place())));
                }
            }
            let shows_an_output = || {
                texts(value).iter().any(|text| read_texts.iter().any(|output| text.contains(output.as_str())))
            };
            if is_from_here
                && unexplained.is_none()
                && !value.is_null()
                && (value.contains_unknown() || !shows_an_output())
            {
                unexplained = Some(place());
            }
        }
    }
    if let Some(place) = unexplained {
        let doubt =
            Answer::unknown(format!("{place} comes from this stack's outputs, and does not show from which"));
        exported.into_iter().for_each(|position| _ = found.entry(position).or_insert(doubt.clone()));
    }
    found
}
