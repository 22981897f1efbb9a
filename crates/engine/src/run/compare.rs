//! The diff of a resource, without the differences that are not the program's to mend.

use std::sync::Arc;

use plumb_core::diff::Diff;
use plumb_core::guard::{Guard, Level, inline, unkept};
use plumb_core::path::Segment;
use plumb_core::{Diagnostic, Properties, PropertyPath, Resource, decide};

use super::Done;
use super::config::Config;
use super::entries::{edited, stored};
use super::owners::Owners;
use super::progress::Progress;
use super::slow::waiting_for;
use super::state::Entry;
use crate::provider::{DiffRequest, Effect, Provider, Stored};

pub(super) struct Differ {
    pub config: Arc<Config>,
    pub progress: Arc<Progress>,
    pub owners: Arc<Owners>,
}

#[derive(Default)]
pub(super) struct Comparison {
    pub diff: Diff,
    /// The unkept inputs that the diff was made to overlook. An update must overlook them too.
    pub excused: Properties,
    /// The unkept inputs that alone would replace the resource.
    unkept: Properties,
}

impl Comparison {
    pub fn warning(&self) -> Option<Diagnostic> {
        let consequence = if self.excused.is_empty() {
            "the replacement will lose it in the same way"
        } else {
            "Plumb does not replace the resource for it, as the same create would give the same result"
        };
        (!self.unkept.is_empty()).then(|| unkept::diagnostic(&self.unkept, consequence))
    }
}

impl Differ {
    /// The provider's diff, or the engine's where the provider has none.
    pub async fn diff(
        &self,
        provider: &dyn Provider,
        new: &Resource,
        old: Stored<'_>,
        ignore_changes: &[String],
    ) -> Done<Diff> {
        let _slot = self.config.planning_slot().await;
        let call = provider.diff(DiffRequest { urn: &new.urn, old, inputs: &new.inputs, ignore_changes });
        let diff = match waiting_for(|| format!("the provider's diff of {}", new.urn), call).await {
            Err(error) if error.effect == Effect::Unsupported => Diff::default(),
            answer => answer?,
        };
        Ok(decide::complete(diff, old.inputs, &new.inputs))
    }

    /// `declared` is what the program wrote.
    pub async fn compare(
        &self,
        provider: &dyn Provider,
        old: &Entry,
        new: &Resource,
        declared: &Properties,
    ) -> Done<Comparison> {
        let diff = self.diff(provider, new, stored(&old.resource), &new.ignore_changes).await?;
        if !diff.has_changes() || !new.has_object() {
            return Ok(Comparison { diff, ..Comparison::default() });
        }
        let level = self.progress.level(Guard::UnkeptInputs);
        let mut unkept = Properties::new();
        if diff.replaces() && level != Level::Off {
            unkept = unkept::blamed(&unkept::still_unkept(&old.resource, &new.inputs), &diff);
        }
        let excused = if level == Level::On { unkept.clone() } else { Properties::new() };
        let shared = self.owners.shared(old, new, declared).await;
        let mut overlooked = excused.clone();
        overlooked.extend(shared.unchanged().map(|mix| (mix.pair.property.clone(), Default::default())));
        if overlooked.is_empty() && shared.foreign.is_empty() {
            return Ok(Comparison { diff, excused, unkept });
        }

        // Ask again, as if the object had kept its inputs and had no children but its own.
        let mut inputs = old.resource.inputs.clone();
        shared.foreign.iter().for_each(|foreign| inline::hide(&mut inputs, foreign));
        let outputs = edited(&old.resource.outputs, |outputs| {
            shared.foreign.iter().for_each(|foreign| inline::hide(outputs, foreign));
            unkept::restore(outputs, &new.inputs, &overlooked);
        });
        let ignore_changes: Vec<String> =
            new.ignore_changes.iter().chain(overlooked.keys()).cloned().collect();
        let as_if = Stored { id: old.resource.id_str(), inputs: &inputs, outputs: &outputs };
        // A provider may fill in defaults beneath an excused input. If it still names the input itself, it has a
        // reason of its own, such as a renewal.
        let beneath = excused.keys().map(|path| PropertyPath::parse_or_key(path).join(Segment::Any));
        let paths: Vec<_> = beneath.chain(shared.unchanged().map(|mix| mix.pair.path())).collect();
        let diff = self.diff(provider, new, as_if, &ignore_changes).await?.without(&paths);
        if diff.replaces() && level == Level::On {
            unkept.clear();
        }
        Ok(Comparison { diff, excused, unkept })
    }

    /// The warning, straight after a create or update, that the next run's diff would replace the resource again.
    pub async fn unkept_warning(&self, provider: &dyn Provider, resource: &Resource) -> Option<Diagnostic> {
        if resource.notes.unkept.is_empty() || self.progress.level(Guard::UnkeptInputs) == Level::Off {
            return None;
        }
        let diff = self.diff(provider, resource, stored(resource), &resource.ignore_changes).await.ok()?;
        let blamed = unkept::blamed(&resource.notes.unkept, &diff);
        let consequence = "the object does not have what the program asks for";
        (diff.has_changes() && !blamed.is_empty()).then(|| unkept::diagnostic(&blamed, consequence))
    }
}
