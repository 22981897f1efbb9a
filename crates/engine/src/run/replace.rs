//! Replacement, in both orders.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use plumb_core::diagnostic::shell_word;
use plumb_core::diff::Diff;
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::sweep::Standing;
use plumb_core::{Diagnostic, Resource, Role, Status, Urn, codes, decide, ignore};
use tokio::sync::MutexGuard;

use super::book::Fate;
use super::change::{Slot, condemn};
use super::converge::{Job, Old, Reached};
use super::delete::Removal;
use super::perform::stored;
use super::{Done, Run};

/// A dependent that must go before the resource that it depends on can.
struct Casualty<'a> {
    old: Old,
    upstream: Urn,
    _turn: MutexGuard<'a, ()>,
}

impl Run {
    pub(super) async fn replace(
        &self,
        job: &Job<'_>,
        old: Old,
        cause: ReplaceCause,
        mut diff: Diff,
    ) -> Done<Reached> {
        let wanted = &job.goal.resource;
        if let Some(obstacle) = decide::replacement_obstacle(&old.resource, wanted) {
            return Err(obstacle.into());
        }
        if let Some(reached) = self.promote_spare(job, &old, &cause, &diff).await? {
            return Ok(reached);
        }
        // All that can refuse the new object is asked before the old one is touched.
        let draft = self.draft(job).await?;
        if cause != ReplaceCause::Properties {
            diff = self.forced_diff(job, &old.resource, &draft.resource).await;
        }
        let is_gone = old.resource.status == Status::AwaitingReplacement;
        let goes_first =
            job.goal.delete_before_replace.unwrap_or(diff.delete_before_replace || draft.fixed_name);
        let delete_first = is_gone || goes_first && old.resource.role == Role::Managed;
        let replacement = Replacement { cause, delete_first };
        let step = |op| Step {
            diff: diff.clone(),
            replacement: Some(replacement.clone()),
            ..Step::new(op, wanted.urn.clone(), Some(old.resource.clone()), Some(draft.resource.clone()))
        };
        let (marker, creation) = (step(Op::Replace), step(Op::CreateReplacement));
        self.admit(&marker).await?;
        self.book.lock().replacements.insert(old.entry, replacement.clone());

        // A provider is no object, and resources that stay refer to it until the end of the run.
        let stays = !delete_first || wanted.urn.is_provider() && !is_gone;
        if delete_first && !is_gone {
            self.take_down(&old, (!stays).then_some(replacement)).await?;
        }
        let slot = if stays { Slot::Beside(old.entry) } else { Slot::Over(old.entry) };
        let reached = self.create(job, creation, draft, slot).await?;
        self.instant(Step { new: reached.step.new.clone(), ..marker });
        Ok(Reached { fate: Fate::Replaced, ..reached })
    }

    /// What to show for a replacement that no diff has caused, and whether the provider wants the old object gone first.
    async fn forced_diff(&self, job: &Job<'_>, old: &Resource, new: &Resource) -> Diff {
        let mut diff = Diff::of_inputs(&old.inputs, &new.inputs, |_| false);
        if old.status == Status::Live && old.role == new.role && old.provider == new.provider {
            let asked = self.diff(&*job.provider, new, stored(old), &new.ignore_changes).await;
            diff.delete_before_replace = asked.is_ok_and(|asked| asked.delete_before_replace);
        }
        diff
    }

    /// Uses the object that an interrupted replacement has made, if it fits the goal.
    async fn promote_spare(
        &self,
        job: &Job<'_>,
        old: &Old,
        cause: &ReplaceCause,
        diff: &Diff,
    ) -> Done<Option<Reached>> {
        let wanted = &job.goal.resource;
        let spares: Vec<Old> = {
            let book = self.book.lock();
            let spares = book.old_entries(&job.goal.old_urn).filter(|(_, entry)| entry.notes.spare);
            spares.map(|(entry, resource)| Old { entry, resource: resource.clone() }).collect()
        };
        for spare in spares {
            if let (Some(from), Some(to)) = (&spare.resource.provider, &wanted.provider)
                && self.moves(from, to).await?
            {
                continue;
            }
            let (new, _) = self.check(job, &wanted.inputs, &spare.resource.inputs).await?;
            let mut comparison = self.compare(job, &spare, &new).await?;
            let decision = decide::decide(&spare.resource, &new, &mut comparison.diff);
            if matches!(decision, decide::Decision::Replace(_)) {
                continue;
            }
            let mut resource =
                Resource { urn: wanted.urn.clone(), status: Status::Live, ..(*spare.resource).clone() };
            resource.notes.spare = false;
            let promoted = Old { entry: spare.entry, resource: Arc::new(resource) };
            let replacement = Replacement { cause: cause.clone(), delete_first: false };
            let marker = Step {
                diff: diff.clone(),
                replacement: Some(replacement.clone()),
                ..Step::new(
                    Op::Replace,
                    wanted.urn.clone(),
                    Some(old.resource.clone()),
                    Some(promoted.resource.clone()),
                )
            };
            self.admit(&marker).await?;
            self.book.lock().replacements.insert(old.entry, replacement);
            let displaced = match old.resource.status {
                Status::AwaitingReplacement => Change::Remove { entry: old.entry },
                _ => condemn(old.entry, &old.resource, &wanted.urn),
            };
            self.record(vec![
                displaced,
                Change::Put { entry: spare.entry, resource: promoted.resource.clone() },
            ])?;
            self.instant(marker);
            let reached = match decision {
                decide::Decision::Update => self.update(job, promoted, new, comparison).await?,
                _ => self.keep(promoted, new, true)?,
            };
            return Ok(Some(Reached { fate: Fate::Replaced, ..reached }));
        }
        Ok(None)
    }

    /// Deletes the dependents that cannot outlive `root`, and then, under `replacement`, `root` itself.
    async fn take_down(&self, root: &Old, replacement: Option<Replacement>) -> Done {
        let casualties = self.casualties_of(root).await?;
        let mut doomed: Vec<(&Old, Replacement)> = Vec::new();
        for Casualty { old, upstream, .. } in casualties.iter().rev() {
            self.check_casualty(&old.resource, &root.resource.urn)?;
            doomed.push((
                old,
                Replacement { cause: ReplaceCause::Upstream(upstream.clone()), delete_first: true },
            ));
        }
        doomed.extend(replacement.map(|replacement| (root, replacement)));
        let going: HashSet<EntryId> = doomed.iter().map(|(old, _)| old.entry).collect();
        let mut removals = Vec::new();
        for (old, replacement) in doomed {
            let step = Step {
                replacement: Some(replacement),
                ..Step::new(Op::DeleteReplaced, old.resource.urn.clone(), Some(old.resource.clone()), None)
            };
            let removal =
                Removal { old: old.clone(), step, awaits_replacement: old.resource.status == Status::Live };
            self.prepare_removal(&removal, &|entry| going.contains(&entry)).await?;
            if old.entry != root.entry {
                self.admit(&removal.step).await?;
            }
            removals.push(removal);
        }
        for removal in removals {
            self.book
                .lock()
                .replacements
                .extend(removal.step.replacement.clone().map(|cause| (removal.old.entry, cause)));
            self.remove(removal, &|entry| going.contains(&entry)).await?;
        }
        Ok(())
    }

    fn check_casualty(&self, casualty: &Resource, root: &Urn) -> Done {
        let because = format!("it must be deleted first, for the replacement of {root}");
        if casualty.status == Status::Condemned {
            Ok(())
        } else if casualty.protect {
            Err(decide::protected(casualty, "replaced").note(because).into())
        } else if !self.book.lock().scope.includes(&casualty.urn) {
            Err(Diagnostic::error(codes::TARGET, "the resource would be replaced, but is not a target")
                .on(&casualty.urn)
                .note(because)
                .remedy(format!(
                    "add `--target-dependents`, or `--target {}`",
                    shell_word(casualty.urn.as_str())
                ))
                .into())
        } else {
            Ok(())
        }
    }

    /// Walks the old dependents in the state's order, which is the order that their locks must be taken in.
    async fn casualties_of(&self, root: &Old) -> Done<Vec<Casualty<'_>>> {
        let mut casualties = Vec::new();
        let mut going = HashSet::from([root.resource.urn.clone()]);
        let mut queue: BTreeSet<usize> = self.graph().dependents(root.entry.0).iter().copied().collect();
        while let Some(index) = queue.pop_first() {
            let entry = EntryId(index);
            self.settle_stand_in(entry, None).await?;
            let turn = self.locks[index].lock().await;
            let is_current = matches!(self.book.lock().standings.get(&entry), Some(Standing::Current));
            let Some(resource) =
                self.entry(entry).filter(|resource| !is_current && resource.role == Role::Managed)
            else {
                continue;
            };
            let old = Old { entry, resource };
            let is_gone = old.resource.status == Status::AwaitingReplacement;
            let upstream = if is_gone { None } else { self.forcing_upstream(&old, &going).await? };
            if is_gone || upstream.is_some() {
                going.insert(self.prior[index].urn.clone());
                queue.extend(self.graph().dependents(index));
            }
            // A provider has nothing to delete: its resources go, and it is replaced when its turn comes.
            if let Some(upstream) = upstream.filter(|_| !old.resource.urn.is_provider()) {
                casualties.push(Casualty { old, upstream, _turn: turn });
            }
        }
        Ok(casualties)
    }

    /// The resource among `going` without which `old` would be replaced, if there is one.
    async fn forcing_upstream(&self, old: &Old, going: &HashSet<Urn>) -> Done<Option<Urn>> {
        let dependent = &*old.resource;
        let provider = dependent.provider.iter().map(|provider| &provider.urn);
        let mut bound = provider.chain(&dependent.deleted_with).chain(&dependent.replace_with);
        if let Some(upstream) = bound.find(|urn| going.contains(urn)) {
            return Ok(Some(upstream.clone()));
        }
        let Some(mut inputs) = decide::inputs_without(dependent, |urn| going.contains(urn)) else {
            return Ok(None);
        };
        ignore::ignore_changes(&dependent.inputs, &mut inputs, &dependent.ignore_changes);
        let new = Resource { inputs, ..dependent.clone() };
        let replaces = match dependent.as_provider_ref() {
            Some(reference) => self.would_move(&reference, &new.inputs).await?,
            None => {
                let provider = self.provider_of(dependent).await?;
                self.compare_with(&*provider, old, &new, &new.inputs).await?.0.diff.replaces()
            }
        };
        let mut sources = dependent.property_dependencies.values().flatten();
        Ok(sources.find(|urn| replaces && going.contains(urn)).cloned())
    }
}
