//! The end of a run: deletes what the program no longer has, each after all that depended on it.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use plumb_core::journal::EntryId;
use plumb_core::step::{Op, Step};
use plumb_core::sweep::{self, Leave, Standing, Sweep};
use plumb_core::{Diagnostic, Resource, Role, Status, Urn, codes};

use super::book::{Book, Fate};
use super::converge::Old;
use super::delete::Removal;
use super::{Run, Stop};
use crate::deployment::Operation;

impl Run {
    pub(super) async fn sweep(&self) {
        if let Err(stop) = self.settle_leftovers().await {
            self.fail(stop);
        }
        let Some(Sweep { doomed, errors, spared }) = self.plan_sweep() else { return };
        if errors.is_empty() && spared > 0 && self.has_failed() {
            let message = format!(
                "{spared} resources that the program no longer has were not deleted, because of the failures"
            );
            self.events.report(Diagnostic::warning(codes::DELETES_HELD, message));
        }
        errors.into_iter().for_each(|error| self.fail(error.into()));
        let going = |entry: EntryId| doomed.get(entry.0).is_some_and(Option::is_some);

        // Everything that can be known to fail is found before the first delete.
        let mut removals: Vec<Option<Removal>> = Vec::with_capacity(doomed.len());
        for (index, resource) in doomed.iter().enumerate() {
            let removal =
                resource.clone().map(|resource| self.removal_of(Old { entry: EntryId(index), resource }));
            if let Some(removal) =
                removal.as_ref().filter(|_| !self.halt.is_cancelled() && !self.options.continue_on_error)
                && let Err(stop) = self.prepare_removal(removal, &going).await
            {
                self.fail(stop);
            }
            removals.push(removal);
        }
        if !self.may_go_on() {
            return;
        }
        // The delete of what this run has replaced was admitted with its replacement.
        for removal in removals.iter().flatten().filter(|removal| removal.step.replacement.is_none()) {
            if self.admit(&removal.step).await.is_err() {
                return;
            }
        }
        self.remove_all(removals, &going).await;
    }

    /// `None` if nothing is to be deleted.
    fn plan_sweep(&self) -> Option<Sweep> {
        let book = self.book.lock();
        let has_run = book.nodes.keys().any(Urn::is_root_stack);
        if self.operation == Operation::Update
            && !has_run
            && self.prior.iter().any(|old| old.urn.is_root_stack())
        {
            drop(book);
            let message = "the program ended without registering its stack, so nothing is deleted";
            self.abort(
                Diagnostic::error(codes::INVALID_REGISTRATION, message)
                    .remedy("to remove everything, run `plumb destroy`"),
            );
            return None;
        }
        let standings: Vec<_> =
            (0..self.prior.len()).map(|index| self.standing(&book, EntryId(index))).collect();
        // A resource that was there before and has failed may have been the way to others, inside an `apply`.
        let failed = book.nodes.iter().filter(|(_, node)| node.fate == Fate::Failed);
        let unregistered =
            book.is_partial || failed.into_iter().any(|(urn, _)| !book.old_ids(urn).is_empty());
        drop(book);
        let leave = Leave { protected: self.options.exclude_protected, unregistered };
        let any_unwanted = standings.iter().any(|standing| matches!(standing, Standing::Unwanted(_)));
        (any_unwanted && self.may_go_on()).then(|| sweep::plan(&self.prior, self.graph(), standings, leave))
    }

    fn standing(&self, book: &Book, entry: EntryId) -> Standing {
        let noted = book.standings.get(&entry).cloned();
        let Some(resource) = book.ledger.get(entry) else { return noted.unwrap_or(Standing::Gone) };
        match noted {
            Some(standing) => standing,
            None if book.replacements.contains_key(&entry) || book.scope.includes(&resource.urn) => {
                Standing::Unwanted(resource.clone())
            }
            None if book.scope.excludes.contains(&resource.urn) => Standing::Unsettled,
            None => Standing::Untargeted,
        }
    }

    fn removal_of(&self, old: Old) -> Removal {
        let book = self.book.lock();
        let Resource { urn, role, status, .. } = &*old.resource;
        let replacement = book.replacements.get(&old.entry);
        let op = match (role, status) {
            (Role::External, Status::Condemned) => Op::DiscardReplaced,
            (Role::External, _) => Op::Discard,
            (_, Status::Condemned) => Op::DeleteReplaced,
            (_, Status::AwaitingReplacement) if replacement.is_none() => Op::RemovePendingReplace,
            _ => Op::Delete,
        };
        let step = Step {
            replacement: replacement.filter(|_| *status == Status::Condemned).cloned(),
            uncertain: op == Op::Delete && book.gave_unknowns && !urn.is_default_provider(),
            ..Step::new(op, urn.clone(), Some(old.resource.clone()), None)
        };
        Removal { old, step, awaits_replacement: false }
    }

    /// An entry that stays takes no time, but still orders those on either side of it.
    async fn remove_all(&self, mut removals: Vec<Option<Removal>>, going: super::delete::Going<'_>) {
        let graph = self.graph();
        let mut waiting: Vec<usize> =
            (0..removals.len()).map(|index| graph.dependents(index).len()).collect();
        let mut ready: Vec<usize> = (0..removals.len()).filter(|&index| waiting[index] == 0).collect();
        let mut running = FuturesUnordered::new();
        // Enough to keep every slot busy while results are being synced.
        let most_running = self.info.parallel.saturating_mul(4).max(1);
        loop {
            let index = match ready.pop_if(|_| running.len() < most_running && !self.halt.is_cancelled()) {
                Some(index) => match removals[index].take() {
                    Some(removal) => {
                        running.push(async move { (index, self.remove(removal, going).await) });
                        continue;
                    }
                    None => index,
                },
                None => match running.next().await {
                    Some((index, Ok(()))) => index,
                    Some((index, Err(stop))) => {
                        self.fail_delete(stop.located(&self.prior[index].urn, None));
                        continue;
                    }
                    None => break,
                },
            };
            for &dependency in graph.dependencies(index) {
                waiting[dependency] -= 1;
                ready.extend((waiting[dependency] == 0).then_some(dependency));
            }
        }
        // Those that were never tried count among what a broken provider blocks.
        for Removal { old, .. } in
            removals.iter().flatten().filter(|removal| removal.old.resource.has_object())
        {
            let _ = self.instance_of(&old.resource).and_then(|instance| instance.block(&old.resource.urn));
        }
    }

    fn fail_delete(&self, stop: Stop) {
        self.fail(stop);
        if !self.options.continue_on_error {
            self.halt.cancel();
        }
    }
}
