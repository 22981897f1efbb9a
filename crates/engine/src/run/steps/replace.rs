//! Replacement, in both orders.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use plumb_core::decide::{self, Decision};
use plumb_core::deletes::Disposition;
use plumb_core::diagnostic::shell_word;
use plumb_core::diff::Diff;
use plumb_core::guard::unkept;
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::{Diagnostic, Resource, Role, Status, Urn, codes, ignore};
use tokio::sync::MutexGuard;

use super::{Job, Reached, Steps};
use crate::provider::DiffRequest;
use crate::run::Done;
use crate::run::entries::stored;
use crate::run::registry::Stage;
use crate::run::state::{Entry, Position, condemn};

/// A dependent that must go before the resource that it depends on can.
struct Dependent<'a> {
    old: Entry,
    upstream: Urn,
    _lock: MutexGuard<'a, ()>,
}

impl Steps {
    pub(super) async fn replace(
        &self,
        job: &Job<'_>,
        mut old: Entry,
        cause: ReplaceCause,
        mut diff: Diff,
    ) -> Done<Reached> {
        let wanted = &job.goal.resource;
        if let Some(obstacle) = self.obstacle(&old, wanted) {
            return Err(obstacle.into());
        }
        if let Some(reached) = self.promote_spare(job, &old, &cause, &diff).await? {
            return Ok(reached);
        }
        // All that can refuse the new object is asked before the old one is touched.
        let mut draft = self.draft(job).await?;
        if cause == ReplaceCause::Properties {
            Arc::make_mut(&mut draft.resource).notes.lost_before =
                unkept::missing(&old.resource, &draft.resource, &diff);
        } else {
            diff = self.forced_diff(job, &old.resource, &draft.resource, &cause).await;
        }
        let is_gone = old.resource.status == Status::AwaitingReplacement;
        let goes_first =
            job.goal.declared.delete_before_replace.unwrap_or(diff.delete_before_replace || draft.fixed_name);
        let delete_first = is_gone || goes_first && old.resource.role == Role::Managed;
        // The option that is written along with the replacing edit is meant for the object that is there.
        if wanted.retain_on_delete {
            Arc::make_mut(&mut old.resource).retain_on_delete = true;
        }
        let (replacement, diff) = (Replacement { cause, delete_first }, Arc::new(diff));
        let step = |op| Step {
            diff: diff.clone(),
            replacement: Some(replacement.clone()),
            ..Step::new(op, wanted.urn.clone(), Some(old.resource.clone()), Some(draft.resource.clone()))
        };
        let (marker, creation) = (step(Op::Replace), step(Op::CreateReplacement));
        self.executor.admit(&marker).await?;
        self.state.note_replacement(old.id, replacement.clone());

        // A provider is no object, and resources that stay refer to it until the end of the run.
        let stays = !delete_first || wanted.urn.is_provider() && !is_gone;
        if delete_first && !is_gone {
            let new = &draft.resource;
            let request = DiffRequest {
                urn: &new.urn,
                old: stored(&old.resource),
                inputs: &new.inputs,
                ignore_changes: &[],
            };
            job.provider.rehearse(request).await?;
            self.take_down(&old, (!stays).then_some(replacement)).await?;
        }
        let position = if stays { Position::Beside(old.id) } else { Position::Over(old.id) };
        let reached = self.create(job, creation, draft, position).await?;
        self.progress.instant_step(Step { new: reached.step.new.clone(), ..marker });
        Ok(Reached { stage: Stage::Replaced, ..reached })
    }

    fn obstacle(&self, old: &Entry, wanted: &Resource) -> Option<Diagnostic> {
        // A dependent is deleted before the program has registered it, so only a preview sees its new options in time.
        let ignore_protect = self.config.options.ignore_protect;
        let is_saved =
            wanted.retain_on_delete && !old.resource.retain_on_delete || wanted.protect && !ignore_protect;
        match self.state.replacement(old.id).map(|replacement| replacement.cause) {
            Some(ReplaceCause::Upstream(upstream)) if is_saved && self.config.is_preview() => {
                let message = format!(
                    "the replacement of `{}` would delete this object before its new `retainOnDelete` or `protect` is known",
                    upstream.name()
                );
                Some(
                    Diagnostic::error(codes::PROTECTED, message)
                        .remedy("add the option in an update of its own first"),
                )
            }
            _ => decide::replacement_obstacle(&old.resource, wanted, ignore_protect),
        }
    }

    /// What to show for a replacement that no diff has caused, and whether the provider wants the old object gone first.
    async fn forced_diff(&self, job: &Job<'_>, old: &Resource, new: &Resource, cause: &ReplaceCause) -> Diff {
        let mut diff = Diff::of_inputs(&old.inputs, &new.inputs, |_| false);
        let moves = async || match old.provider.as_ref().zip(new.provider.as_ref()) {
            Some((from, to)) => {
                *cause == ReplaceCause::Provider || self.providers.moves(from, to).await.unwrap_or(true)
            }
            None => false,
        };
        if old.status == Status::Live && old.role == new.role && !moves().await {
            let asked = self.differ.diff(&*job.provider, new, stored(old), &new.ignore_changes).await;
            diff.delete_before_replace = asked.is_ok_and(|asked| asked.delete_before_replace);
        }
        diff
    }

    /// Uses the object that an interrupted replacement has made, if it fits the goal.
    async fn promote_spare(
        &self,
        job: &Job<'_>,
        old: &Entry,
        cause: &ReplaceCause,
        diff: &Diff,
    ) -> Done<Option<Reached>> {
        let wanted = &job.goal.resource;
        for spare in
            self.state.old_entries(&job.goal.old_urn).into_iter().filter(|entry| entry.resource.notes.spare)
        {
            if let (Some(from), Some(to)) = (&spare.resource.provider, &wanted.provider)
                && self.providers.moves(from, to).await?
            {
                continue;
            }
            let (new, _) = self.checker.check(job, &wanted.inputs, &spare.resource.inputs).await?;
            let mut comparison = self.compare(job, &spare, &new).await?;
            let decision = decide::decide(&spare.resource, &new, &mut comparison.diff);
            if matches!(decision, Decision::Replace(_)) {
                continue;
            }
            let mut resource =
                Resource { urn: wanted.urn.clone(), status: Status::Live, ..(*spare.resource).clone() };
            (resource.notes.spare, resource.retain_on_delete) = (false, wanted.retain_on_delete);
            let promoted = Entry { id: spare.id, resource: Arc::new(resource) };
            let replacement = Replacement { cause: cause.clone(), delete_first: false };
            let marker = Step {
                diff: diff.clone().into(),
                replacement: Some(replacement.clone()),
                ..Step::new(
                    Op::Replace,
                    wanted.urn.clone(),
                    Some(old.resource.clone()),
                    Some(promoted.resource.clone()),
                )
            };
            self.executor.admit(&marker).await?;
            self.state.note_replacement(old.id, replacement);
            let displaced = match old.resource.status {
                Status::AwaitingReplacement => Change::Remove { entry: old.id },
                _ => condemn(old, &wanted.urn),
            };
            self.state.record(vec![
                displaced,
                Change::Put { entry: spare.id, resource: promoted.resource.clone() },
            ])?;
            self.progress.instant_step(marker);
            let reached = match decision {
                Decision::Update => self.update(job, promoted, new, comparison).await?,
                _ => self.keep(promoted, new, true)?,
            };
            return Ok(Some(Reached { stage: Stage::Replaced, ..reached }));
        }
        Ok(None)
    }

    /// Deletes the dependents that cannot outlive `root`, and then, under `replacement`, `root` itself.
    async fn take_down(&self, root: &Entry, replacement: Option<Replacement>) -> Done {
        let dependents = self.bound_dependents(root).await?;
        let mut doomed = Vec::new();
        for Dependent { old, upstream, .. } in &dependents {
            self.check_dependent(&old.resource, &root.resource.urn)?;
            doomed.push((
                old.clone(),
                Replacement { cause: ReplaceCause::Upstream(upstream.clone()), delete_first: true },
            ));
        }
        doomed.extend(replacement.map(|replacement| (root.clone(), replacement)));
        self.deleter.delete_first(doomed, root.id).await
    }

    fn check_dependent(&self, dependent: &Resource, root: &Urn) -> Done {
        let because = format!("it must be deleted first, for the replacement of {root}");
        if dependent.status == Status::Condemned {
            Ok(())
        } else if dependent.protect && !self.config.options.ignore_protect {
            Err(decide::protected(dependent, "replaced").note(because).into())
        } else if !self.registry.is_in_scope(&dependent.urn) {
            Err(Diagnostic::error(codes::TARGET, "the resource would be replaced, but is not a target")
                .on(&dependent.urn)
                .note(because)
                .remedy(format!(
                    "add `--target-dependents`, or `--target {}`",
                    shell_word(dependent.urn.as_str())
                ))
                .into())
        } else {
            Ok(())
        }
    }

    /// Walks the old dependents in the state's order, which is the order that their locks must be taken in.
    async fn bound_dependents(&self, root: &Entry) -> Done<Vec<Dependent<'_>>> {
        let graph = self.state.graph();
        let mut found = Vec::new();
        let mut going = HashSet::from([root.resource.urn.clone()]);
        let mut queue: BTreeSet<usize> = graph.dependents(root.id.0).iter().copied().collect();
        while let Some(index) = queue.pop_first() {
            let id = EntryId(index);
            self.recovery.settle_stand_in(id, None).await?;
            let lock = self.state.lock(id).await;
            let is_current = matches!(self.state.disposition(id), Some(Disposition::Registered));
            let Some(old) =
                self.state.entry(id).filter(|old| !is_current && old.resource.role == Role::Managed)
            else {
                continue;
            };
            let is_gone = old.resource.status == Status::AwaitingReplacement;
            let upstream = if is_gone { None } else { self.forcing_upstream(&old, &going).await? };
            if is_gone || upstream.is_some() {
                going.insert(self.state.prior()[index].urn.clone());
                queue.extend(graph.dependents(index));
            }
            // A provider has nothing to delete: its resources go, and it is replaced when its turn comes.
            if let Some(upstream) = upstream.filter(|_| !old.resource.urn.is_provider()) {
                found.push(Dependent { old, upstream, _lock: lock });
            }
        }
        Ok(found)
    }

    /// The resource among `going` without which `old` would be replaced, if there is one.
    async fn forcing_upstream(&self, old: &Entry, going: &HashSet<Urn>) -> Done<Option<Urn>> {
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
            Some(reference) => self.providers.would_move(&reference, &new.inputs).await?,
            None => {
                let provider = self.providers.of(dependent).await?;
                let mut diff = self.differ.compare(&*provider, old, &new, &new.inputs).await?.diff;
                matches!(decide::decide(dependent, &new, &mut diff), Decision::Replace(_))
            }
        };
        let mut sources = dependent.property_dependencies.values().flatten();
        Ok(sources.find(|urn| replaces && going.contains(urn)).cloned())
    }
}
