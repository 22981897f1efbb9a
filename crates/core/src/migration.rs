//! State migrations: a program's own rewrite of the entries of a resource and its descendants.
//!
//! A migration may rename, retype and merge entries, add components, and rewrite properties. It must account for
//! every entry, and can neither lose an object, nor make one up, nor take away what guards one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::snapshot::put_in_order;
use crate::value::inherit_secrecy;
use crate::{Diagnostic, Resource, Role, Urn, Value, codes};

/// What a migration returns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrite {
    /// The whole subtree, changed or not.
    pub resources: Vec<Resource>,
    /// For each URN that is gone, the one that takes its place.
    pub successors: Successors,
}

/// New URNs by old ones.
pub type Successors = BTreeMap<Urn, Urn>;

/// A subtree as the migrations so far have left it.
#[derive(Clone, Debug)]
pub struct Subtree {
    /// The root comes first, and each entry after those that it refers to.
    pub resources: Vec<Resource>,
    /// What has become of each URN that the state has, and the subtree no longer.
    pub successors: Successors,
    original: Vec<Urn>,
}

/// The error for a migration whose result cannot be taken.
pub fn refusal(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::STATE_MIGRATION, format!("the state migration is refused: {reason}"))
        .remedy("mend the migration; the state is as it was")
}

/// Points all that `resource` refers to, also in its values, at the successors. Says whether anything changed.
pub fn follow(resource: &mut Resource, successors: &Successors) -> bool {
    let (own, mut changed) = (resource.urn.clone(), false);
    resource.retarget(|urn| {
        changed |= successors.contains_key(urn);
        // Of two that have been merged, one may have depended on the other.
        successors.get(urn).map_or(Some(urn), |new| Some(new).filter(|new| **new != own)).cloned()
    });
    let values = resource.inputs.values_mut().chain(resource.outputs.values_mut());
    for value in values.chain([&mut resource.replacement_trigger]) {
        value.rewrite(&mut |value| {
            if let Value::Reference(reference) = value
                && let Some(successor) = successors.get(&reference.urn)
            {
                (reference.urn, changed) = (successor.clone(), true);
            }
        });
    }
    changed
}

impl Subtree {
    /// `resources` starts with the root.
    pub fn new(resources: Vec<Resource>) -> Self {
        let original = resources.iter().map(|resource| resource.urn.clone()).collect();
        Self { resources, successors: Successors::new(), original }
    }

    /// Takes a migration's result, if it is sound. `exists` says whether the state has a URN outside the subtree.
    pub fn apply(&mut self, rewrite: Rewrite, exists: impl Fn(&Urn) -> bool) -> Result<(), Diagnostic> {
        let Rewrite { mut resources, successors } = rewrite;
        let mut positions = HashMap::new();
        for (position, resource) in resources.iter_mut().enumerate() {
            follow(resource, &successors);
            if positions.insert(resource.urn.clone(), position).is_some() {
                return Err(refusal(format!("it returns {} twice", resource.urn)));
            }
        }
        let old: HashMap<_, _> = self.resources.iter().map(|old| (&old.urn, old)).collect();
        if let Some(urn) = successors.keys().find(|urn| positions.contains_key(urn) || !old.contains_key(urn))
        {
            return Err(refusal(format!("it gives a successor to {urn}, which it does not remove")));
        }
        let mut is_accounted_for = vec![false; resources.len()];
        let mut root = None;
        for old in &self.resources {
            let urn = successors.get(&old.urn).unwrap_or(&old.urn);
            let lost = || refusal(format!("it returns neither {} nor a successor of it", old.urn));
            let position = *positions.get(urn).ok_or_else(lost)?;
            root.get_or_insert(position);
            inherit(&mut resources[position], old)?;
            is_accounted_for[position] |= old.role != Role::Component;
        }
        for (new, is_accounted_for) in resources.iter().zip(is_accounted_for) {
            let urn = &new.urn;
            let is_component = new.role == Role::Component && new.id.is_none() && new.provider.is_none();
            if !is_accounted_for && !is_component {
                return Err(refusal(format!("{urn} stands for an object that the state does not have")));
            }
            let home = &self.original[0];
            if exists(urn) || (urn.stack(), urn.project()) != (home.stack(), home.project()) {
                return Err(refusal(format!("{urn} is the name of something outside the resource")));
            }
            if let Some(missing) = new.edges().find(|edge| !positions.contains_key(edge) && !exists(edge)) {
                return Err(refusal(format!("{urn} refers to {missing}, which does not exist")));
            }
        }
        resources[..=root.unwrap_or_default()].rotate_right(1);
        self.resources = in_order(resources, |urn| positions.contains_key(urn))?;
        let trace = |urn: &Urn| {
            let before = self.successors.get(urn).unwrap_or(urn);
            (urn.clone(), successors.get(before).unwrap_or(before).clone())
        };
        self.successors = self.original.iter().map(trace).filter(|(old, new)| old != new).collect();
        match self.successors.keys().find(|urn| positions.contains_key(urn)) {
            Some(urn) => Err(refusal(format!("it gives the former name {urn} to another resource"))),
            None => Ok(()),
        }
    }
}

/// Checks that `new` stands for the object of `old`, and gives it what a migration does not see or must not drop.
fn inherit(new: &mut Resource, old: &Resource) -> Result<(), Diagnostic> {
    if old.role != Role::Component {
        let is_same_provider = || {
            let content = |it: &Resource| (it.urn.clone(), it.inputs.clone(), it.outputs.clone());
            content(new) == content(old)
        };
        let kept = [
            ("the provider", !(old.urn.is_provider() || new.urn.is_provider()) || is_same_provider()),
            ("`custom` or `external` of", new.role == old.role),
            ("the `id` of", new.id == old.id),
            ("the `provider` of", new.provider == old.provider),
            ("`extensionRef` of", new.extension_ref == old.extension_ref),
            ("`protect` of", new.protect == old.protect),
            ("`retainOnDelete` of", new.retain_on_delete == old.retain_on_delete),
            ("`taint` of", new.taint == old.taint),
        ];
        if let Some((what, _)) = kept.into_iter().find(|(_, is_kept)| !is_kept) {
            return Err(refusal(format!("it changes {what} {}", old.urn)));
        }
        (new.notes, new.extensions) = (old.notes.clone(), old.extensions.clone());
    }
    if new.status != old.status {
        return Err(refusal(format!("it changes `delete` or `pendingReplacement` of {}", old.urn)));
    }
    inherit_secrecy(&mut new.inputs, &old.inputs);
    inherit_secrecy(&mut new.outputs, &old.outputs);
    Ok(())
}

/// Sorts a subtree that starts with its root, and checks that it is one.
fn in_order(resources: Vec<Resource>, is_inside: impl Fn(&Urn) -> bool) -> Result<Vec<Resource>, Diagnostic> {
    if let Some(stray) = resources[1..].iter().find(|new| !new.parent.as_ref().is_some_and(&is_inside)) {
        return Err(refusal(format!("{} is not a descendant of the resource", stray.urn)));
    }
    let skeleton = |resource: &Resource| {
        let dependencies = resource.edges().filter(|urn| is_inside(urn)).cloned().collect();
        Arc::new(Resource { dependencies, ..Resource::new(resource.urn.clone(), Role::Component) })
    };
    let mut by_urn: HashMap<_, _> = resources.iter().map(|resource| (&resource.urn, resource)).collect();
    // Sorting drops the edges that close a cycle.
    let take = |sorted: Arc<Resource>| {
        let resource = by_urn.remove(&sorted.urn).filter(|resource| skeleton(resource) == sorted);
        resource.cloned().ok_or_else(|| refusal(format!("{} comes to depend on itself", sorted.urn)))
    };
    put_in_order(resources.iter().map(&skeleton).collect()).into_iter().map(take).collect()
}
