//! Runs a resource's state migrations, before it or any of its descendants is looked up in the state.

use std::collections::HashSet;
use std::sync::Arc;

use plumb_core::migration::{Subtree, refusal};
use plumb_core::{Diagnostic, Resource, Status, Urn, codes};

use super::Requests;
use crate::deployment::Operation;
use crate::monitor::{Alias, Migration};
use crate::run::state::Entry;
use crate::run::steps::Steps;
use crate::run::{Done, Stop};

impl Requests {
    pub(super) async fn migrate(
        &self,
        wanted: &Resource,
        aliases: &[Alias],
        migrations: &[Arc<dyn Migration>],
    ) -> Done {
        let Steps { config, progress, state, registry, .. } = &self.steps;
        let root = state.live(&registry.find(wanted, aliases));
        let Some(root) = root.filter(|_| config.operation == Operation::Update) else { return Ok(()) };
        let (condemned, old): (Vec<_>, Vec<_>) =
            self.subtree(root).into_iter().partition(|entry| entry.resource.status == Status::Condemned);
        let inside: HashSet<&Urn> = old.iter().map(|old| &old.resource.urn).collect();
        let exists =
            |urn: &Urn| !inside.contains(urn) && (state.live(urn).is_some() || registry.stage(urn).is_some());

        let mut subtree = Subtree::new(old.iter().map(|old| (*old.resource).clone()).collect());
        for migration in migrations {
            let rewrite = progress.unless_halted(migration.apply(&wanted.urn, &subtree.resources)).await;
            if let Some(rewrite) = rewrite.ok_or(Stop::Told)?? {
                subtree.apply(rewrite, exists)?;
            }
        }
        let is_stored = |new: &Resource| state.live(&new.urn).is_some_and(|old| *old.resource == *new);
        let changed = subtree.resources.iter().filter(|new| !is_stored(new)).count();
        if changed == 0 && subtree.successors.is_empty() {
            return Ok(());
        }
        let root = &subtree.resources[0].urn;
        if *root != wanted.urn && *root != old[0].resource.urn {
            return Err(refusal(format!("it renames the resource to {root}, which is not its URN")).into());
        }
        self.check_timing(&old, &condemned, &inside)?;
        for new in &mut subtree.resources {
            progress.events.mark_secrets(&mut new.inputs, &wanted.inputs);
            progress.events.mark_secrets(&mut new.outputs, &new.inputs);
        }
        let mut notice =
            Diagnostic::info(codes::STATE_MIGRATION, "a migration rewrites its state").on(&wanted.urn);
        notice.notes.extend(subtree.successors.iter().map(|(old, new)| format!("{old} becomes {new}")));
        progress.report(notice);
        registry.retire(&subtree.successors);
        state.migrate(&old, subtree)
    }

    /// The entries of a resource and its descendants, parents first.
    fn subtree(&self, root: Entry) -> Vec<Entry> {
        let mut entries = self.steps.state.old_entries(&root.resource.urn);
        entries.sort_by_key(|entry| entry.id != root.id);
        let mut next = 0;
        while let Some(Entry { resource, .. }) = entries.get(next).cloned() {
            if resource.status != Status::Condemned {
                entries.extend(self.steps.state.old_children(&resource.urn));
            }
            next += 1;
        }
        entries
    }

    /// A migration does not see what is half done, and what it renames would be taken for unwanted where it is not
    /// registered.
    fn check_timing(
        &self,
        old: &[Entry],
        condemned: &[Entry],
        inside: &HashSet<&Urn>,
    ) -> Result<(), Diagnostic> {
        let Steps { config, state, registry, .. } = &self.steps;
        if !config.options.targets.is_empty() || !config.options.excludes.is_empty() {
            return Err(refusal("the run is limited to some resources")
                .remedy("run once without `--target` and `--exclude`"));
        }
        if let Some(taken) = old.iter().find(|old| registry.is_claimed(&old.resource.urn)) {
            return Err(refusal(format!("{} has been registered already", taken.resource.urn))
                .remedy("migrate in one update, and move that resource in another"));
        }
        let pending =
            state.stand_ins().filter_map(|(_, operation)| Some(state.operation(operation)?.resource));
        let mut unfinished = pending
            .filter(|pending| {
                [&pending.urn].into_iter().chain(&pending.parent).any(|urn| inside.contains(urn))
            })
            .chain(condemned.iter().map(|entry| entry.resource.clone()));
        match unfinished.next() {
            Some(resource) => Err(refusal(format!("an earlier change of {} is unfinished", resource.urn))
                .remedy("run `plumb up` with the program as it was before the migration")),
            None => Ok(()),
        }
    }
}
