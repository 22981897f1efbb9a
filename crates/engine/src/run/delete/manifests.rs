//! Kubernetes' first `ConfigGroup` matches its patterns in the SDK, and takes no match for no objects. The provider
//! never hears of it, so only the engine can tell that a checkout lacks the manifests.

use plumb_core::{Diagnostic, Resource, Status, codes};

use super::Deleter;
use crate::deployment::Operation;
use crate::run::Done;

const GROUP: &str = "kubernetes:yaml:ConfigGroup";

impl Deleter {
    /// Refuses to delete an object of a group that the program still has, but with nothing in it.
    pub(super) fn check_group_of(&self, object: &Resource) -> Done {
        let is_removed = self.config.operation == Operation::Update && object.status == Status::Live;
        if !is_removed || !object.urn.qualified_type().split('$').any(|ancestor| ancestor == GROUP) {
            return Ok(());
        }
        let parent = |child: &Resource| Some(self.state.live(child.parent.as_ref()?)?.resource);
        let group = std::iter::successors(parent(object), |child| parent(child))
            .find(|ancestor| ancestor.urn.type_token() == GROUP)
            .filter(|group| {
                self.registry.stage(&group.urn).is_some() && self.registry.stage(&object.urn).is_none()
            });
        let has_children = |group: &Resource| {
            self.registry.registered_entries().iter().any(|entry| entry.parent.as_ref() == Some(&group.urn))
        };
        let Some(group) = group.filter(|group| !has_children(group)) else { return Ok(()) };
        let message =
            format!("the object is not deleted, as its group `{}` now finds no manifest", group.urn.name());
        let remedy = "check that the files are there; to delete all of the group's objects, remove the group";
        Err(Diagnostic::error(codes::DELETES_HELD, message).remedy(remedy).into())
    }
}
