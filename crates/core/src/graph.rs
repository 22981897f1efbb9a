//! Who depends on whom in a list of resources, by position in the list.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Resource, Role, Urn};

/// Edges lead only to earlier entries, so there is no cycle.
#[derive(Debug)]
pub struct Graph {
    dependencies: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    /// A reference leads to every earlier entry of that URN. To depend on a component is to depend on what it holds.
    pub fn new(resources: &[Arc<Resource>]) -> Self {
        let mut earlier: HashMap<&Urn, Vec<usize>> = HashMap::with_capacity(resources.len());
        let mut children: Vec<Vec<usize>> = vec![Vec::new(); resources.len()];
        let mut graph = Self { dependencies: Vec::new(), dependents: vec![Vec::new(); resources.len()] };
        for (index, resource) in resources.iter().enumerate() {
            let entries = |urn: &Urn| earlier.get(urn).into_iter().flatten().copied();
            let mut needs: Vec<usize> = resource.edges().flat_map(entries).collect();
            if let Some(provider) = &resource.provider {
                needs.extend(entries(&provider.urn).filter(|&at| resources[at].id_str() == &*provider.id));
            }
            let is_group =
                |at: &usize| resources[*at].role == Role::Component && !resources[*at].urn.is_root_stack();
            let mut groups: Vec<usize> =
                resource.dependencies.iter().flat_map(entries).filter(is_group).collect();
            while let Some(group) = groups.pop() {
                needs.extend(&children[group]);
                groups.extend(children[group].iter().copied().filter(is_group));
            }
            needs.sort_unstable();
            needs.dedup();
            needs.iter().for_each(|&need| graph.dependents[need].push(index));
            graph.dependencies.push(needs);
            resource.parent.iter().flat_map(entries).for_each(|parent| children[parent].push(index));
            earlier.entry(&resource.urn).or_default().push(index);
        }
        graph
    }

    /// What the entry at `index` needs directly.
    pub fn dependencies(&self, index: usize) -> &[usize] {
        self.dependencies.get(index).map_or(&[], Vec::as_slice)
    }

    /// What needs the entry at `index` directly.
    pub fn dependents(&self, index: usize) -> &[usize] {
        self.dependents.get(index).map_or(&[], Vec::as_slice)
    }

    /// Also marks all that the marked entries depend on, at any distance.
    pub fn mark_dependencies(&self, marked: &mut [bool]) {
        for index in (0..marked.len()).rev() {
            marked[index] |= self.dependents[index].iter().any(|&dependent| marked[dependent]);
        }
    }

    /// Also marks all that depend on the marked entries, at any distance.
    pub fn mark_dependents(&self, marked: &mut [bool]) {
        for index in 0..marked.len() {
            marked[index] |= self.dependencies[index].iter().any(|&dependency| marked[dependency]);
        }
    }
}
