//! A resource that has an object: whether that stays, is updated or is replaced.

use super::{Job, Reached, Steps};

use crate::run::Done;
use crate::run::compare::Comparison;
use crate::run::entries::mark_secrets;
use crate::run::registry::Stage;
use crate::run::state::Entry;
use plumb_core::decide::{self, Decision};
use plumb_core::diff::Diff;
use plumb_core::guard::{Guard, reach};
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, ReplaceCause, Step};
use plumb_core::value::{self};
use plumb_core::{Diagnostic, Resource, Status};
use std::sync::Arc;

impl Steps {
    /// Decides between leaving, updating and replacing `old`, and does it.
    pub(super) async fn revise(&self, job: &Job<'_>, mut old: Entry, announced: bool) -> Done<Reached> {
        let wanted = &job.goal.resource;
        let inputs = self.checker.without_ignored_changes(job, &old.resource);
        let inputs = inputs.as_ref().unwrap_or(&wanted.inputs);
        let findings = self.checker.inspect(job, inputs, Some(&old.resource)).await?;
        if let Some(cause) = self.forced_replacement(&old, wanted).await? {
            self.progress.raise_all(findings, true)?;
            return self.replace(job, old, cause, Diff::default()).await;
        }
        let new = match self.checker.check(job, inputs, &old.resource.inputs).await {
            Ok((new, _)) => new,
            // Our account of a stray field says more than the provider's.
            Err(stop) => return self.progress.raise_all(findings, true).and(Err(stop)),
        };
        let mut comparison = self.compare(job, &old, &new).await?;
        let decision = decide::decide(&old.resource, &new, &mut comparison.diff);
        // A stray field that the check drops is never in the state, so nothing tells whether it is new.
        let is_kept = |(_, finding): &(Guard, Diagnostic)| {
            finding.path.as_ref().is_some_and(|path| path.get(&new.inputs).is_some())
        };
        let is_harmful =
            decision != Decision::Same || findings.iter().any(|found| found.1.is_error() && is_kept(found));
        self.progress.raise_all(findings, is_harmful)?;
        if !matches!(decision, Decision::Replace(_)) && !job.provider.reads_are_conclusive() {
            self.note_changed_settings(&mut old, &new)?;
        }
        match decision {
            Decision::Same => self.keep(old, new, announced),
            Decision::Update => self.update(job, old, new, comparison).await,
            Decision::Replace(cause) => self.replace(job, old, cause, comparison.diff).await,
        }
    }

    pub(super) async fn compare(&self, job: &Job<'_>, old: &Entry, new: &Resource) -> Done<Comparison> {
        let comparison = self.differ.compare(&*job.provider, old, new, &job.goal.resource.inputs).await?;
        comparison
            .warning()
            .into_iter()
            .for_each(|warning| self.progress.warn(Guard::UnkeptInputs, job.goal.locate(warning)));
        Ok(comparison)
    }

    /// Remembers which objects have not been seen under a provider's new settings: all those of a provider that
    /// changes in place, or the one of a resource that goes to another provider.
    fn note_changed_settings(&self, old: &mut Entry, new: &Resource) -> Done {
        let add = |entry: &mut Resource, changed: &[String]| {
            let noted = &mut entry.notes.changed_settings;
            noted.extend(changed.iter().filter(|key| !noted.contains(key)).cloned().collect::<Vec<_>>());
        };
        if let Some(own) = old.resource.as_provider_ref() {
            let mut changed = reach::changed_settings(&old.resource.inputs, &new.inputs);
            changed.extend(reach::changed_variables(&old.resource, new, &self.config.variables));
            let is_served = |entry: &Resource| {
                entry.has_object() && entry.provider.as_ref().is_some_and(|provider| provider.id == own.id)
            };
            return if changed.is_empty() {
                Ok(())
            } else {
                self.state.edit_all(is_served, |entry| add(entry, &changed))
            };
        }
        if let Some((from, to)) =
            old.resource.provider.as_ref().zip(new.provider.as_ref()).filter(|(from, to)| from.id != to.id)
        {
            let changed = self.providers.settings_between(from, to)?;
            add(Arc::make_mut(&mut old.resource), &changed);
        }
        Ok(())
    }

    /// Comes after [`Self::note_changed_settings`], so that no change is lost between the two.
    pub(super) fn record_variables(&self, provider: EntryId) -> Done {
        self.state.edit(provider, |old| {
            let mut new = old.clone();
            new.notes.variables = Some(reach::variables(old, &self.config.variables));
            Some(new).filter(|new| new != old)
        })
    }

    async fn forced_replacement(&self, old: &Entry, wanted: &Resource) -> Done<Option<ReplaceCause>> {
        let requested =
            [&wanted.urn, &old.resource.urn].into_iter().any(|urn| self.registry.is_to_be_replaced(urn));
        let taken_down =
            self.state.replacement(old.id).filter(|_| old.resource.status == Status::AwaitingReplacement);
        let was_replaced = |urn: &_| self.registry.stage(urn) == Some(Stage::Replaced);
        let cause = taken_down
            .map(|replacement| replacement.cause)
            .or_else(|| decide::forced_replacement(&old.resource, wanted, requested, was_replaced));
        match (cause, &old.resource.provider, &wanted.provider) {
            (None, Some(from), Some(to)) => {
                Ok(self.providers.moves(from, to).await?.then_some(ReplaceCause::Provider))
            }
            (cause, ..) => Ok(cause),
        }
    }

    /// The step that changes nothing but what the state says of the resource.
    pub(super) fn keep(&self, old: Entry, mut new: Resource, announced: bool) -> Done<Reached> {
        let Entry { id: entry, resource: old } = old;
        new.take_state_from(&old);
        if new.inputs != old.inputs {
            value::inherit_secrecy(&mut new.outputs, &new.inputs);
        }
        mark_secrets(&self.progress.events, &mut new);
        let (change, new) = if new == *old {
            (Change::Keep { entry }, old.clone())
        } else {
            let resource = Arc::new(new);
            (Change::Put { entry, resource: resource.clone() }, resource)
        };
        self.state.record(vec![change])?;
        let step = Step {
            diff: Diff::unchanged().into(),
            ..Step::new(Op::Same, new.urn.clone(), Some(old), Some(new))
        };
        let step = if announced { Arc::new(step) } else { self.progress.instant_step(step) };
        self.views.keep(&step.urn);
        Ok(Reached { entry, stage: Stage::Done, step })
    }
}
