//! Kubernetes' first `ConfigGroup` matches its patterns in the SDK, and takes no match for no objects. The provider
//! never hears of it, so only the engine can tell that a checkout lacks manifests.

use plumb_core::guard::Guard;
use plumb_core::guard::hidden::{self, GROUP};
use plumb_core::{Diagnostic, Resource, Status, Urn, codes};

use super::Deleter;
use crate::deployment::Operation;
use crate::run::Done;

impl Deleter {
    /// Refuses to delete an object of a group that the program still has, if a pattern may have missed its file.
    pub(super) fn check_group_of(&self, object: &Resource) -> Done {
        let is_in_group = object.urn.qualified_type().split('$').any(|ancestor| ancestor == GROUP);
        let is_registered = |urn: &Urn| self.registry.stage(urn).is_some();
        let is_removed = self.config.operation == Operation::Update && object.status == Status::Live;
        if !is_in_group || !is_removed || is_registered(&object.urn) {
            return Ok(());
        }
        let parent = |child: &Resource| Some(self.state.live(child.parent.as_ref()?)?.resource);
        let mut ancestors = std::iter::successors(parent(object), |child| parent(child));
        // If its file is still in the group, an edit of that has taken the object out.
        let nearest = ancestors.find(|ancestor| is_registered(&ancestor.urn));
        let Some(group) = nearest.filter(|nearest| nearest.urn.type_token() == GROUP) else { return Ok(()) };

        let (name, files) = (group.urn.name(), self.registry.children(&group.urn));
        let shown = self.registry.inherited_options(&group.urn).and_then(|own| own.shown_inputs.clone());
        let finding = match shown {
            Some(inputs) => {
                let files: Vec<_> = files.iter().map(Urn::name).collect();
                let Some(pattern) = hidden::unmatched_pattern(&inputs, &files) else { return Ok(()) };
                let message = format!(
                    "the object is not deleted, as its group `{name}` now finds no manifest for `{pattern}`"
                );
                Diagnostic::error(codes::DELETES_HELD, message)
                    .remedy("check that the files are there; to delete their objects, remove the pattern")
            }
            None => {
                let message =
                    format!("the object is not deleted, as its group `{name}` may only have missed its file");
                Diagnostic::error(codes::HIDDEN_INPUTS, message)
                    .note("this SDK does not show the group's patterns, and takes one that matches nothing for no objects")
                    .remedy("if it is to go, run `plumb destroy --target URN`; or move to `yaml.v2.ConfigGroup`")
            }
        };
        self.progress.raise(Guard::HiddenInputs, finding.on(&object.urn))
    }
}
