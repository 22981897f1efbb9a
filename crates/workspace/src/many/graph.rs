//! What stacks need of each other, by their positions in a run.

use std::collections::BTreeSet;

/// For each stack, the stacks that it needs. It may have cycles.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Graph(pub Vec<BTreeSet<usize>>);

impl Graph {
    pub fn empty(size: usize) -> Self {
        Self(vec![BTreeSet::new(); size])
    }

    pub fn with(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(own, theirs)| own.extend(theirs));
        self
    }

    /// For each stack, the stacks that need it.
    pub fn reversed(&self) -> Self {
        let mut reversed = Self::empty(self.0.len());
        for (from, needs) in self.0.iter().enumerate() {
            needs.iter().for_each(|&to| _ = reversed.0[to].insert(from));
        }
        reversed
    }

    /// All stacks, each after those that it needs, as far as cycles allow.
    pub fn order(&self) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.0.len()]);
        for start in 0..self.0.len() {
            let mut trail = Vec::new();
            if !std::mem::replace(&mut is_seen[start], true) {
                trail.push((start, self.0[start].iter()));
            }
            while let Some((at, rest)) = trail.last_mut() {
                match rest.find(|&&next| !is_seen[next]) {
                    Some(&next) => {
                        is_seen[next] = true;
                        trail.push((next, self.0[next].iter()));
                    }
                    None => {
                        order.push(*at);
                        trail.pop();
                    }
                }
            }
        }
        order
    }

    /// The same without the edges that close a cycle.
    pub fn acyclic(mut self) -> Self {
        let mut placed = BTreeSet::new();
        for at in self.order() {
            self.0[at].retain(|need| placed.contains(need));
            placed.insert(at);
        }
        self
    }

    /// [`Self::acyclic`], which gives up the edges that are also in `spare` before any other.
    pub fn acyclic_without(&self, spare: &Self) -> Self {
        let mut kept = self.clone().acyclic();
        if kept == *self {
            return kept;
        }
        let edges =
            self.0.iter().enumerate().flat_map(|(from, needs)| needs.iter().map(move |&to| (from, to)));
        let mut edges: Vec<_> = edges.collect();
        edges.sort_by_key(|(from, to)| spare.0[*from].contains(to));
        kept = Self::empty(self.0.len());
        for (from, to) in edges {
            if kept.path(to, from).is_none() {
                kept.0[from].insert(to);
            }
        }
        kept
    }

    /// All that one edge or more lead to from `starts`.
    pub fn reach(&self, starts: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(starts));
        while let Some(at) = open.pop() {
            open.extend(self.0[at].iter().filter(|&&next| found.insert(next)));
        }
        found
    }

    /// The stacks on a way from `from` to `to`, with both.
    pub fn path(&self, from: usize, to: usize) -> Option<Vec<usize>> {
        let (mut came_from, mut open) = (vec![None; self.0.len()], vec![from]);
        while let Some(at) = open.pop() {
            if at == to {
                let mut path: Vec<_> = std::iter::successors(Some(to), |&at| came_from[at]).collect();
                path.reverse();
                return Some(path);
            }
            for &next in &self.0[at] {
                if next != from && came_from[next].is_none() {
                    came_from[next] = Some(at);
                    open.push(next);
                }
            }
        }
        None
    }
}
