//! Takes entries out of the state, each after all that depended on it, and only once its object has gone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use plumb_core::Status;
use plumb_core::deletes::Method;
use plumb_core::evidence::Answer;
use plumb_core::journal::Change;
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::{OperationKind, PendingOperation};
use plumb_core::step::{Op, Step};

use super::Deleter;
use super::assess::runs_hooks;
use crate::provider::DeleteRequest;
use crate::run::Done;
use crate::run::entries::{after_failed_change, stored, timeout};
use crate::run::perform::Attempt;
use crate::run::progress::Phase;
use crate::run::state::Entry;

pub(super) struct Removal {
    pub old: Entry,
    pub step: Step,
    pub method: Method,
    /// The entry stays, marked as deleted, until its replacement takes its place.
    pub awaits_replacement: bool,
}

impl Removal {
    fn change(&self) -> Change {
        match self.awaits_replacement {
            true => Change::Mark { entry: self.old.id, status: Status::AwaitingReplacement },
            false => Change::Remove { entry: self.old.id },
        }
    }
}

/// The removals that go with another's object, by the position of that other.
type Followers = HashMap<usize, Vec<Removal>>;

fn split_off_followers(removals: &mut BTreeMap<usize, Removal>) -> Followers {
    let mut followers = Followers::new();
    for (_, removal) in removals.extract_if(.., |_, removal| matches!(removal.method, Method::With(_))) {
        if let Method::With(owner) = removal.method {
            followers.entry(owner).or_default().push(removal);
        }
    }
    followers
}

impl Deleter {
    /// Marks the entries whose objects may go by another entry's delete, in case the run ends between the two.
    pub(super) fn distrust_shared(&self, removals: &mut BTreeMap<usize, Removal>) -> Done {
        let deleted = || {
            removals
                .values()
                .filter(|removal| removal.method == Method::Delete)
                .map(|removal| &removal.old.resource)
        };
        let mut seen = HashSet::new();
        let repeated: HashSet<_> = deleted()
            .filter(|old| !seen.insert((old.urn.type_token(), &old.id)))
            .map(|old| old.id.clone())
            .collect();
        let mut changes = Vec::new();
        for Removal { old, method, .. } in removals.values_mut() {
            if matches!(method, Method::With(_))
                || *method == Method::Delete && repeated.contains(&old.resource.id)
            {
                Arc::make_mut(&mut old.resource).notes.unverified = true;
                changes.push(Change::Edit { entry: old.id, resource: old.resource.clone() });
            }
        }
        self.state.record(changes)
    }

    /// One after another, the last of the state first. It stops at the first failure.
    pub(super) async fn remove_in_turn(&self, mut removals: BTreeMap<usize, Removal>) -> Done {
        let mut followers = split_off_followers(&mut removals);
        for (index, removal) in removals.into_iter().rev() {
            self.remove(removal, followers.remove(&index).unwrap_or_default()).await?;
        }
        Ok(())
    }

    /// An entry that stays, or that waits for another's object, takes no time, but orders those on either side of it.
    pub(super) async fn remove_in_parallel(&self, mut removals: BTreeMap<usize, Removal>) {
        let (prior, graph) = (self.state.prior(), self.state.graph());
        let mut followers = split_off_followers(&mut removals);
        // A follower may stay, and then needs its provider, which often depends on the follower's owner.
        let needed: HashSet<_> = followers
            .values()
            .flatten()
            .filter_map(|follower| follower.old.resource.provider.clone())
            .collect();
        let is_needed = |_: &usize, removal: &mut Removal| {
            removal
                .old
                .resource
                .as_provider_ref()
                .is_some_and(|own| needed.iter().any(|used| used.id == own.id))
        };
        let providers: Vec<_> = removals.extract_if(.., is_needed).map(|(_, removal)| removal).collect();

        let mut waiting: Vec<usize> = (0..prior.len()).map(|index| graph.dependents(index).len()).collect();
        let mut ready: Vec<usize> = (0..prior.len()).filter(|&index| waiting[index] == 0).collect();
        let mut running = FuturesUnordered::new();
        // Enough to keep every slot busy while results are being synced.
        let most_running = self.config.info.parallel.saturating_mul(4);
        loop {
            let index = match ready.pop_if(|_| running.len() < most_running && !self.progress.is_halted()) {
                Some(index) => match removals.remove(&index) {
                    Some(removal) => {
                        let followers = followers.remove(&index).unwrap_or_default();
                        running.push(async move { (index, self.remove(removal, followers).await) });
                        continue;
                    }
                    None => index,
                },
                None => match running.next().await {
                    Some((index, Ok(()))) => index,
                    Some((index, Err(stop))) => {
                        self.progress.fail(stop.located(&prior[index].urn, None));
                        if !self.config.options.continue_on_error {
                            self.progress.advance(Phase::Halted);
                        }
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
        let left = if providers.is_empty() { Vec::new() } else { self.state.entries() };
        for provider in providers.into_iter().rev() {
            let is_used = left.iter().any(|entry| {
                entry
                    .resource
                    .provider
                    .as_ref()
                    .is_some_and(|used| *used.id == *provider.old.resource.id_str())
            });
            if !is_used && let Err(stop) = self.remove(provider, Vec::new()).await {
                self.progress.fail(stop);
            }
        }
    }

    /// The `followers` leave the state in the same record as the entry that they go with.
    async fn remove(&self, removal: Removal, followers: Vec<Removal>) -> Done {
        let Removal { old: Entry { id: entry, resource }, step, method, .. } = &removal;
        if !runs_hooks(resource) {
            self.views.remove_all(resource, Op::Delete)?;
            self.state.record(vec![removal.change()])?;
            self.progress.instant_step(removal.step);
            return Ok(());
        }
        for follower in followers.iter().rev() {
            self.progress.step_started(&follower.step);
            self.executor.callbacks.run_hooks(&follower.step, HookPoint::BeforeDelete).await?;
        }
        let provider = match method {
            Method::Delete if !self.config.is_preview() => Some(self.providers.of(resource).await?),
            _ => None,
        };
        let intent = provider
            .as_ref()
            .map(|_| PendingOperation { kind: OperationKind::Deleting, resource: resource.clone() });
        let request = DeleteRequest {
            urn: &resource.urn,
            old: stored(resource),
            timeout: timeout(resource.custom_timeouts.delete),
        };
        let call = || async {
            let Some(provider) = &provider else { return Ok(()) };
            let result = provider.delete(request).await;
            // Some providers refuse to delete what an interrupted delete has removed.
            let may_be_gone = result.is_err() && resource.notes.unverified;
            if may_be_gone && matches!(self.reader.exists(&**provider, resource).await, Ok(Answer::No(_))) {
                Ok(())
            } else {
                result
            }
        };
        let Attempt { operation, result, .. } =
            self.executor.perform(step, HookPoint::BeforeDelete, intent, call).await?;
        // A failure here has halted the run, and must not keep the result from being recorded.
        let _ = self.views.after_change(resource);
        if let Err(error) = result {
            let after = after_failed_change(&self.progress.events, resource, &error);
            self.executor
                .commit(
                    operation,
                    after.map(|after| Change::Edit { entry: *entry, resource: Arc::new(after) }),
                )
                .await?;
            let diagnostic = self.providers.instance_of(resource)?.explain(&resource.urn, error);
            return Err(self.progress.step_failed(step, diagnostic));
        }
        for gone in followers.iter().chain([&removal]) {
            let _ = self.views.remove_all(&gone.old.resource, Op::Delete);
        }
        let changes = followers.iter().chain([&removal]).map(Removal::change);
        self.executor
            .commit(operation, changes.collect::<Vec<_>>())
            .await
            .map_err(|stop| self.progress.step_failed(step, stop))?;
        let steps: Vec<_> = followers
            .into_iter()
            .rev()
            .chain([removal])
            .map(|gone| self.progress.step_finished(gone.step))
            .collect();
        for step in steps {
            self.executor.callbacks.run_hooks(&step, HookPoint::AfterDelete).await?;
        }
        Ok(())
    }
}
