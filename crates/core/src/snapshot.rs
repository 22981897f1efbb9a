//! A stack's resources at one moment, and the rules that make such a list valid.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Properties, ProviderRef, Resource, Role, Status, Urn, codes};

/// A stack's state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// Each resource comes after all that it refers to.
    pub resources: Vec<Arc<Resource>>,
    /// The calls that may or may not have taken effect.
    pub pending: Vec<PendingOperation>,
}

/// A provider call that was begun, and whose outcome is not known.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingOperation {
    /// Which call.
    pub kind: OperationKind,
    /// What was sent.
    pub resource: Arc<Resource>,
}

/// The calls that can be pending, under a checkpoint's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OperationKind {
    /// The object may or may not exist.
    Creating,
    /// The object may be half changed.
    Updating,
    /// The object may be gone.
    Deleting,
    /// Nothing has changed.
    Reading,
    /// Nothing has changed in the cloud.
    Importing,
}

impl Snapshot {
    /// The entry that holds the stack's outputs.
    pub fn root_stack(&self) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|resource| resource.urn.is_root_stack() && resource.parent.is_none())
    }

    /// The stack's outputs. Secrets are under their marks.
    pub fn outputs(&self) -> Properties {
        self.root_stack().map(|root| root.outputs.clone()).unwrap_or_default()
    }

    /// Checks the rules that Pulumi checks before it loads a state.
    pub fn verify(&self) -> Result<(), Diagnostic> {
        let mut seen = HashSet::new();
        let mut live = HashSet::new();
        let mut providers = HashSet::new();
        for resource in &self.resources {
            let broken = |reason: String| {
                Diagnostic::error(codes::BROKEN_STATE, format!("the state is not consistent: {reason}"))
                    .on(&resource.urn)
                    .remedy("run `plumb state repair`")
            };
            if resource.role == Role::Component && resource.id.is_some() {
                return Err(broken("a component has an id".into()));
            }
            if let Some(missing) = resource.edges().find(|urn| !seen.contains(urn)) {
                return Err(broken(format!("{missing} is referred to, but is missing or comes later")));
            }
            if let Some(provider) = &resource.provider
                && resource.status != Status::AwaitingReplacement
                && !providers.contains(provider)
            {
                return Err(broken(format!("the provider {provider} is missing or comes later")));
            }
            if resource.status != Status::Condemned && !live.insert(&resource.urn) {
                return Err(broken("two live resources have the same URN".into()));
            }
            seen.insert(&resource.urn);
            providers.extend(resource.as_provider_ref());
        }
        Ok(())
    }
}

/// Moves each resource behind what it refers to, with as little movement as that takes, and drops the
/// references that lead nowhere or close a cycle. A child whose parent is gone goes to the root stack.
pub fn put_in_order(resources: Vec<Arc<Resource>>) -> Vec<Arc<Resource>> {
    let mut by_urn: HashMap<&Urn, usize> = HashMap::with_capacity(resources.len());
    let mut by_reference: HashMap<ProviderRef, usize> = HashMap::new();
    for (index, resource) in resources.iter().enumerate().rev() {
        by_urn.insert(&resource.urn, index);
        by_reference.extend(resource.as_provider_ref().map(|reference| (reference, index)));
    }
    let needs = |index: usize| {
        let resource = &resources[index];
        let provider = resource.provider.as_ref().and_then(|reference| by_reference.get(reference));
        provider.into_iter().chain(resource.edges().filter_map(|urn| by_urn.get(urn))).copied()
    };

    let mut ordered = Vec::with_capacity(resources.len());
    let mut placed: HashSet<&Urn> = HashSet::with_capacity(resources.len());
    let mut visited = vec![false; resources.len()];
    let mut root = None;
    // A stack of our own, since a chain of dependencies can be as long as the state.
    let mut trail = Vec::new();
    for start in 0..resources.len() {
        if !std::mem::replace(&mut visited[start], true) {
            trail.push((start, needs(start)));
        }
        while let Some((index, remaining)) = trail.last_mut() {
            if let Some(next) = remaining.find(|&next| !visited[next]) {
                visited[next] = true;
                trail.push((next, needs(next)));
                continue;
            }
            let original = &resources[*index];
            let mut resource = original.clone();
            if original.edges().any(|urn| !placed.contains(urn)) {
                let mended = Arc::make_mut(&mut resource);
                mended.retarget(|urn| placed.contains(urn).then(|| urn.clone()));
                if original.parent.is_some() && mended.parent.is_none() {
                    mended.parent.clone_from(&root);
                }
            }
            if root.is_none() && original.urn.is_root_stack() {
                root = Some(original.urn.clone());
            }
            placed.insert(&original.urn);
            ordered.push(resource);
            trail.pop();
        }
    }
    ordered
}
