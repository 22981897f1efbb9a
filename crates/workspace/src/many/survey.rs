//! Who reads what, as the states show it. No program is run.
//!
//! A state holds all outputs of a stack that it reads, and not which of them it took. So an output counts as used where
//! its value is found.

use std::collections::{BTreeMap, BTreeSet};

use plumb_core::evidence::Answer;
use plumb_core::guard::users::{self, OtherStack, texts};
use plumb_core::{Properties, Snapshot, Urn, Value};
use plumb_display::stack_graph::{Need, Node};
use plumb_state::StackName;

use super::Stacks;
use super::graph::Graph;
use crate::other_stacks::States;
use crate::other_stacks::links::Links;
use crate::{Result, Stack};

/// A place in another stack that takes something from a stack's outputs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct OutputUse {
    /// `None` where the state does not show which: the value is secret, or the program has changed it.
    pub output: Option<String>,
    /// The reader, as `project/stack`.
    pub stack: String,
    /// The resource that has the value. `None` for a reader in which none was found.
    pub urn: Option<Urn>,
    /// That resource's input, or the reader's own output.
    pub property: Option<String>,
}

/// The outputs that `references` of `state` have read.
fn as_read(state: &Snapshot, references: &[Urn]) -> Properties {
    let entries = state.resources.iter().filter(|entry| references.contains(&entry.urn));
    entries.filter_map(|entry| entry.outputs.get("outputs")?.as_object().cloned()).flatten().collect()
}

/// Whether `value` stands in `text` as a word of its own.
fn shows(text: &str, value: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    text.match_indices(value)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + value.len()..].starts_with(is_part))
}

/// Never empty: a reader in which nothing is found may still use any output, in a condition or a loop.
fn uses_in(name: &str, state: &Snapshot, references: &[Urn]) -> Vec<OutputUse> {
    let read: Vec<_> =
        as_read(state, references).into_iter().map(|(key, value)| (key, texts(&value))).collect();
    let mut found = Vec::new();
    for entry in state.resources.iter().filter(|entry| !references.contains(&entry.urn)) {
        let own = if entry.urn.is_root_stack() { &entry.outputs } else { &entry.inputs };
        for (property, value) in own.iter().filter(|(key, value)| !key.starts_with("__") && !value.is_null())
        {
            let held = texts(value);
            let is_held =
                |values: &[String]| values.iter().any(|value| held.iter().any(|text| shows(text, value)));
            let mut outputs: Vec<_> =
                read.iter().filter(|(_, values)| is_held(values)).map(|(key, _)| Some(key.clone())).collect();
            let mut sources = entry.property_dependencies.get(property).into_iter().flatten();
            if outputs.is_empty() && sources.any(|urn| references.contains(urn)) {
                outputs.push(None);
            }
            let (urn, property) = (Some(entry.urn.clone()), Some(property.clone()));
            let place = |output| OutputUse {
                output,
                stack: name.to_owned(),
                urn: urn.clone(),
                property: property.clone(),
            };
            found.extend(outputs.into_iter().map(place));
        }
    }
    if found.is_empty() {
        found.push(OutputUse { output: None, stack: name.to_owned(), urn: None, property: None });
    }
    found
}

/// The outputs of `upstream` that have changed since `reader` took them, and the old objects that it still has.
fn stale(reader: &Snapshot, references: &[Urn], upstream: &Snapshot) -> Vec<String> {
    let (then, now) = (as_read(reader, references), upstream.outputs());
    let used: BTreeSet<_> = uses_in("", reader, references).into_iter().map(|found| found.output).collect();
    let is_stale = |key: &&String| {
        let [then, now] = [&then, &now].map(|outputs| outputs.get(key).unwrap_or(&Value::Null));
        // A secret whose key is not at hand cannot be compared.
        let has_changed = !then.contains_unknown() && !now.contains_unknown() && !then.same_content(now);
        has_changed && (used.contains(&None) || used.contains(&Some((*key).clone())))
    };
    let changed: BTreeSet<_> = then.keys().chain(now.keys()).filter(is_stale).cloned().collect();
    if !changed.is_empty() {
        return changed.into_iter().collect();
    }
    // A refresh or a failed update stores the new outputs, while the resources keep the old values.
    let kept: Vec<_> =
        upstream.resources.iter().map(|own| &**own).filter(|own| own.notes.kept_since.is_some()).collect();
    let (snapshot, references) = (Ok(reader.clone().into()), references.to_vec());
    let answers = users::uses(
        &upstream.resources,
        &kept,
        &[OtherStack { name: String::new(), snapshot, references, declared: false }],
    );
    let still_used = kept.into_iter().zip(answers).filter(|(_, answer)| matches!(answer, Answer::Yes(_)));
    still_used.map(|(object, _)| object.urn.name().to_owned()).collect()
}

impl Stack {
    /// The places in the other stacks of its backend that read its outputs. It needs no key.
    pub async fn output_users(&self) -> Result<Vec<OutputUse>> {
        self.stored.read().await?;
        let mut found = Vec::new();
        for other in self.others(&Snapshot::default(), States::new()).await? {
            let references = self.references_in(&other);
            let state = other
                .snapshot
                .map_err(|error| error.note(format!("the stack {} may be a user", other.name)))?;
            if !references.is_empty() || other.declared {
                found.extend(uses_in(&other.name, &state, &references));
            }
        }
        found.sort();
        Ok(found)
    }

    /// Its state, with its secrets if their key is at hand.
    async fn readable_state(&self) -> Result<Snapshot> {
        let state = self.stored.read().await?;
        match state.snapshot(Some(self.workspace.keyring())).await {
            Ok(snapshot) => Ok(snapshot),
            Err(_) => state.snapshot(None).await,
        }
    }
}

impl Stacks {
    /// The stacks, each after those that it needs, with the inputs that have gone stale.
    pub async fn graph(&self) -> Result<Vec<Node>> {
        let mut states: BTreeMap<(&str, StackName), Snapshot> = BTreeMap::new();
        for (member, state) in self.0.iter().zip(self.read_all(true).await) {
            let state = match state {
                Ok(state) => state,
                Err(_) => member.read(false).await.map_err(|error| member.blame(error))?,
            };
            states.insert((&member.backend, member.stack.name().clone()), state);
        }
        let (mut nodes, mut graph) = (Vec::new(), Graph::default());
        for member in &self.0 {
            let (stack, backend) = (&member.stack, member.backend.as_str());
            let state = states[&(backend, stack.name().clone())].clone();
            let (links, mut needs) = (Links::of(&state), Vec::new());
            let names: BTreeSet<_> =
                links.needs(stack).into_iter().chain(member.declared.all().cloned()).collect();
            for name in &names {
                let (upstream, key) = (stack.sibling(name.clone()), (backend, name.clone()));
                let references: Vec<_> =
                    links.read(stack).filter(|(_, read)| read == name).map(|(urn, _)| urn.clone()).collect();
                if !references.is_empty() && !states.contains_key(&key) {
                    let outside = match upstream.readable_state().await {
                        Err(error) if error.code == plumb_state::codes::STACK_NOT_FOUND => {
                            Snapshot::default()
                        }
                        outside => outside?,
                    };
                    states.insert(key.clone(), outside);
                }
                let theirs = states.get(&key).filter(|_| !references.is_empty());
                let stale = theirs.map(|theirs| stale(&state, &references, theirs)).unwrap_or_default();
                needs.push(Need { name: upstream.title(), is_declared: references.is_empty(), stale });
            }
            graph.0.push(member.find_all(&self.0, &names));
            let is_deployed = !state.resources.is_empty();
            nodes.push(Some(Node { name: stack.title(), folder: member.folder.clone(), is_deployed, needs }));
        }
        Ok(graph.order().into_iter().filter_map(|at| nodes[at].take()).collect())
    }
}
