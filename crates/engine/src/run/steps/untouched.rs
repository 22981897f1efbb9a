//! Resources that the program registers and the run does not touch.

use super::{Ending, Goal, Job, Steps};

use crate::run::Done;
use crate::run::state::Entry;
use plumb_core::deletes::Disposition;
use plumb_core::journal::Change;
use plumb_core::step::{Op, Step};
use plumb_core::value::{self, UNKNOWN_STRING};
use plumb_core::{Properties, Status};
use std::sync::Arc;

impl Steps {
    /// A resource that the run is not to touch keeps its entry, and takes only its new name.
    pub(super) async fn leave_alone(&self, goal: &Goal) -> Done<Ending> {
        let wanted = &goal.resource;
        let (Some(Entry { id: entry, resource: old }), _lock) = self.lock_old_entry(goal).await else {
            return Ok(Ending::LeftOut);
        };
        let mut new = old.clone();
        if old.urn != wanted.urn {
            let renamed = Arc::make_mut(&mut new);
            (renamed.urn, renamed.parent) = (wanted.urn.clone(), wanted.parent.clone());
            self.state.record(vec![Change::Edit { entry, resource: new.clone() }])?;
        }
        let is_gone = old.status == Status::AwaitingReplacement;
        let is_excluded = self.registry.is_excluded(&wanted.urn);
        self.state
            .set_disposition(entry, if is_excluded { Disposition::Kept } else { Disposition::NotTargeted });
        self.progress.instant_step(Step::new(Op::Same, wanted.urn.clone(), Some(old), Some(new)));
        Ok(if is_gone { Ending::LeftOut } else { Ending::Untouched(entry) })
    }

    /// In a destroy or a refresh, the program is answered from the state. Only its providers' settings are taken,
    /// and only where they reach the same objects as the stored ones.
    pub(super) async fn lend_provider(&self, goal: &Goal) -> Done<Ending> {
        let wanted = &goal.resource;
        let (old, _lock) = self.lock_old_entry(goal).await;
        let ending = old.as_ref().map_or(Ending::LeftOut, |old| Ending::Untouched(old.id));
        if !wanted.urn.is_provider() || value::contains_unknown(&wanted.inputs) {
            return Ok(ending);
        }
        let (provider, Some(plugin)) = self.provider_for(wanted).await? else { return Ok(ending) };
        let job = Job { goal, provider };
        let no_inputs = Properties::new();
        let (mut new, _) = self
            .checker
            .check(&job, &wanted.inputs, old.as_ref().map_or(&no_inputs, |old| &old.resource.inputs))
            .await?;
        new.id = Some(UNKNOWN_STRING.to_owned());
        if let Some(old) = old.filter(|old| old.resource.urn == wanted.urn) {
            if self.compare(&job, &old, &new).await?.diff.replaces() {
                return Ok(ending);
            }
            new.id.clone_from(&old.resource.id);
        }
        self.providers.install(Arc::new(new), plugin, goal.source.clone());
        Ok(ending)
    }
}
