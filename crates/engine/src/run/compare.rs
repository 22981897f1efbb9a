//! The diff of a resource, without the differences that are not the program's to mend.

use plumb_core::diff::Diff;
use plumb_core::guard::{Guard, Level, inline, unkept};
use plumb_core::path::Segment;
use plumb_core::{Properties, PropertyPath, Resource, decide};

use super::converge::{Job, Old};
use super::perform::stored;
use super::{Done, Run};
use crate::provider::{DiffRequest, Effect, Provider, Stored};

pub(super) struct Comparison {
    pub diff: Diff,
    /// The unkept inputs that the diff was made to overlook. An update must overlook them too.
    pub excused: Properties,
}

impl Run {
    /// The provider's diff, or the engine's where the provider has none.
    pub(super) async fn diff(
        &self,
        provider: &dyn Provider,
        new: &Resource,
        old: Stored<'_>,
        ignore_changes: &[String],
    ) -> Done<Diff> {
        let _slot = self.planning.acquire().await;
        let diff = match provider
            .diff(DiffRequest { urn: &new.urn, old, inputs: &new.inputs, ignore_changes })
            .await
        {
            Err(error) if error.effect == Effect::Unsupported => Diff::default(),
            answer => answer?,
        };
        Ok(decide::complete(diff, old.inputs, &new.inputs))
    }

    pub(super) async fn compare(&self, job: &Job<'_>, old: &Old, new: &Resource) -> Done<Comparison> {
        let (comparison, unkept) =
            self.compare_with(&*job.provider, old, new, &job.goal.resource.inputs).await?;
        if !unkept.is_empty() {
            let consequence = if comparison.excused.is_empty() {
                "the replacement will lose it in the same way"
            } else {
                "Plumb does not replace the resource for it, as the same create would give the same result"
            };
            self.warn(Guard::UnkeptInputs, job.goal.locate(unkept::diagnostic(&unkept, consequence)));
        }
        Ok(comparison)
    }

    /// Also returns the unkept inputs that alone would replace the resource. `declared` is what the program wrote.
    pub(super) async fn compare_with(
        &self,
        provider: &dyn Provider,
        old: &Old,
        new: &Resource,
        declared: &Properties,
    ) -> Done<(Comparison, Properties)> {
        let diff = self.diff(provider, new, stored(&old.resource), &new.ignore_changes).await?;
        let plain = |diff| Comparison { diff, excused: Properties::new() };
        if !diff.has_changes() || !new.has_object() {
            return Ok((plain(diff), Properties::new()));
        }
        let level = self.settings.level(Guard::UnkeptInputs);
        let mut unkept = Properties::new();
        if diff.replaces() && level != Level::Off {
            unkept = unkept::blamed(&unkept::still_unkept(&old.resource, &new.inputs), &diff);
        }
        let excused = if level == Level::On { unkept.clone() } else { Properties::new() };
        let shared = self.shared_parts(old, new, declared, &old.resource.outputs);
        let mut overlooked = excused.clone();
        overlooked.extend(shared.unchanged().map(|mix| (mix.pair.property.clone(), Default::default())));
        if overlooked.is_empty() && shared.foreign.is_empty() {
            return Ok((plain(diff), unkept));
        }

        // Ask again, as if the object had kept its inputs and had no children but its own.
        let (mut inputs, mut outputs) = (old.resource.inputs.clone(), old.resource.outputs.clone());
        for foreign in &shared.foreign {
            inline::hide(&mut inputs, foreign);
            inline::hide(&mut outputs, foreign);
        }
        unkept::restore(&mut outputs, &new.inputs, &overlooked);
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
        Ok((Comparison { diff, excused }, unkept))
    }

    /// Warns, straight after a create or update, if the next run's diff would replace the resource again.
    pub(super) async fn warn_of_unkept(&self, job: &Job<'_>, resource: &Resource) {
        if resource.notes.unkept.is_empty() || self.settings.level(Guard::UnkeptInputs) == Level::Off {
            return;
        }
        let Ok(diff) = self.diff(&*job.provider, resource, stored(resource), &resource.ignore_changes).await
        else {
            return;
        };
        let blamed = unkept::blamed(&resource.notes.unkept, &diff);
        if diff.has_changes() && !blamed.is_empty() {
            let consequence = "the object does not have what the program asks for";
            self.warn(Guard::UnkeptInputs, job.goal.locate(unkept::diagnostic(&blamed, consequence)));
        }
    }
}
