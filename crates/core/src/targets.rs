//! Which resources a run may touch: `--target`, `--exclude` and their `-dependents` flags.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::graph::Graph;
use crate::{Diagnostic, Resource, Urn, codes};

/// URNs, names, and patterns in which `*` matches within one part of a URN and `**` across parts.
#[derive(Clone, Debug, Default)]
pub struct UrnSet {
    exact: HashSet<Urn>,
    /// The names that the state does not have, which may be those of new resources.
    names: HashSet<String>,
    patterns: Vec<String>,
}

impl UrnSet {
    /// A name must be that of one resource only among `prior`, the entries of the state.
    pub fn parse(texts: &[String], prior: &[Arc<Resource>]) -> Result<Self, Diagnostic> {
        let mut set = Self::default();
        for text in texts {
            if text.contains('*') {
                set.patterns.push(text.clone());
            } else if text.starts_with("urn:") {
                set.exact.insert(text.parse()?);
            } else {
                let named = prior.iter().map(|resource| &resource.urn).filter(|urn| urn.name() == text);
                match Vec::from_iter(BTreeSet::from_iter(named)).as_slice() {
                    [] => set.names.insert(text.clone()),
                    [only] => set.exact.insert((*only).clone()),
                    several => return Err(ambiguous(text, several)),
                };
            }
        }
        Ok(set)
    }

    /// Whether nothing was given.
    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.names.is_empty() && self.patterns.is_empty()
    }

    /// Whether `urn` is given, by itself, by its name or by a pattern.
    pub fn contains(&self, urn: &Urn) -> bool {
        self.exact.contains(urn)
            || !self.names.is_empty() && self.names.contains(urn.name())
            || self.patterns.iter().any(|pattern| matches(pattern, urn.as_str()))
    }

    /// What was given and stands for none of `known`.
    pub fn unmatched<'a>(&self, known: impl Iterator<Item = &'a Urn>) -> Vec<String> {
        let mut left = self.clone();
        for urn in known.take_while(|_| !self.is_empty()) {
            left.exact.remove(urn);
            left.names.remove(urn.name());
            left.patterns.retain(|pattern| !matches(pattern, urn.as_str()));
        }
        let exact = left.exact.iter().map(Urn::to_string);
        Vec::from_iter(BTreeSet::from_iter(exact.chain(left.names).chain(left.patterns)))
    }
}

fn ambiguous(name: &str, urns: &[&Urn]) -> Diagnostic {
    let error = Diagnostic::error(codes::TARGET, format!("{} resources are called `{name}`", urns.len()));
    urns.iter()
        .fold(error, |error, urn| error.note(urn.as_str()))
        .remedy("give the URN of the one that is meant")
}

fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, text) = (pattern.as_bytes(), text.as_bytes());
    // Whether the pattern so far matches the text up to each position.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    while let Some((&first, rest)) = pattern.split_first() {
        pattern = rest;
        if first == b'*' {
            let across = rest.first() == Some(&b'*');
            (0..text.len()).for_each(|at| reached[at + 1] |= reached[at] && (across || text[at] != b':'));
        } else {
            (0..text.len()).rev().for_each(|at| reached[at + 1] = reached[at] && text[at] == first);
            reached[0] = false;
        }
    }
    reached[text.len()]
}

/// A set of resources that may grow along the dependency graph.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// What the flag names.
    pub named: UrnSet,
    with_dependents: bool,
    dependents: HashSet<Urn>,
}

impl Selection {
    /// `prior` is the state, whose edges count as well as the program's.
    pub fn new(named: UrnSet, with_dependents: bool, prior: &[Arc<Resource>]) -> Self {
        let mut dependents = HashSet::new();
        if with_dependents && !named.is_empty() {
            let mut marked: Vec<bool> = prior.iter().map(|resource| named.contains(&resource.urn)).collect();
            Graph::new(prior).mark_dependents(&mut marked);
            dependents
                .extend(prior.iter().zip(marked).filter(|(_, marked)| *marked).map(|(r, _)| r.urn.clone()));
        }
        Self { named, with_dependents, dependents }
    }

    /// Whether `urn` is named, or has joined as a dependent.
    pub fn contains(&self, urn: &Urn) -> bool {
        self.dependents.contains(urn) || self.named.contains(urn)
    }

    fn extend_to(&mut self, resource: &Resource, former: Option<&Urn>) {
        if former.is_some_and(|former| self.contains(former))
            || self.with_dependents && resource.all_edges().any(|urn| self.contains(urn))
        {
            self.dependents.insert(resource.urn.clone());
        }
    }
}

/// The resources that a run is limited to.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// `--target`. If it names nothing, all are targets.
    pub targets: Selection,
    /// `--exclude`, which wins.
    pub excludes: Selection,
}

impl Scope {
    /// Whether the run may touch `urn`.
    pub fn includes(&self, urn: &Urn) -> bool {
        (self.targets.named.is_empty() || self.targets.contains(urn)) && !self.excludes.contains(urn)
    }

    /// Whether a resource that the program registers is to be touched. `former` is its URN in the state.
    /// Providers and the root stack always are.
    pub fn admit(&mut self, resource: &Resource, former: Option<&Urn>) -> bool {
        self.targets.extend_to(resource, former);
        self.excludes.extend_to(resource, former);
        resource.urn.is_provider() || resource.urn.is_root_stack() || self.includes(&resource.urn)
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn one_star_stays_within_a_part_and_two_cross_them() {
        let urn = "urn:pulumi:dev::app::aws:s3/bucket:Bucket::logs";
        assert!(matches("**::logs", urn) && matches("urn:pulumi:dev::app::aws:*:Bucket::l*", urn));
        assert!(!matches("urn:pulumi:dev::app::*::logs", urn) && !matches("**::log", urn));
    }
}
