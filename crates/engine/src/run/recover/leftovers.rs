//! Pending creates that the program no longer asks for, and those that the user settles.

use super::{Finding, Recovery};
use crate::deployment::{Operation, Settlement};
use crate::provider::{Effect, ObjectState, Partial};
use crate::run::Done;
use plumb_core::deletes::Disposition;
use plumb_core::guard::Guard;
use plumb_core::guard::recovery::IdForm;
use plumb_core::journal::{Change, EntryId};
use plumb_core::{Diagnostic, Urn, codes};
use std::collections::HashSet;

impl Recovery {
    /// The pending creates that no registration has dealt with. What is adopted here is then refreshed or deleted.
    pub async fn settle_leftovers(&self, is_in_scope: impl Fn(&Urn) -> bool) {
        let mut told = HashSet::new();
        let leftovers: Vec<_> = self
            .state
            .stand_ins()
            .map(|(stand_in, _)| stand_in)
            .filter(|&id| self.state.disposition(id).is_none())
            .collect();
        let is_in_scope = |stand_in: EntryId| is_in_scope(&self.state.prior()[stand_in.0].urn);
        for &stand_in in &leftovers {
            if is_in_scope(stand_in) {
                // An error is remembered, and told below.
                let _ = self.settle_stand_in(stand_in, None).await;
            }
        }
        for stand_in in leftovers {
            let settled =
                if is_in_scope(stand_in) { self.settle_leftover(stand_in, &mut told).await } else { Ok(()) };
            if let Err(stop) = settled {
                self.state.set_disposition(stand_in, Disposition::Kept);
                self.progress.fail(stop);
            } else if self.open(stand_in).is_some() {
                self.state.set_disposition(stand_in, Disposition::InDoubt);
            }
        }
    }

    async fn settle_leftover(&self, stand_in: EntryId, told: &mut HashSet<Urn>) -> Done {
        self.settle_stand_in(stand_in, None).await?;
        let Some((operation, pending, Some(finding))) = self.open(stand_in) else { return Ok(()) };
        let mut finding = finding.clone();
        // What this run has made or adopted since the first look may show how the type's ids are formed.
        if matches!(finding, Finding::NotFound(_, IdForm::Guessed | IdForm::Unseen)) {
            self.searcher.reader.wait_out_lag(pending.modified.as_deref()).await;
            finding = self.search(stand_in, operation, None).await?;
        }
        if let Finding::NotFound(name, IdForm::Guessed) = &finding {
            self.tell(
                &pending.urn,
                format!("an interrupted create left nothing: there is no object called `{}`", name.text),
            );
            return self.state.record(vec![Change::End { operation }]);
        }
        let Some(doubt) = finding.doubt().map(|reason| self.in_doubt(&pending, &reason)) else {
            return Ok(());
        };
        // Only a destroy is harmed: it would leave the object behind with nothing to find it by.
        if self.config.operation == Operation::Destroy {
            self.progress.raise(Guard::PendingCreates, doubt)?;
        } else if told.insert(pending.urn.clone()) {
            self.progress.warn(Guard::PendingCreates, doubt);
        }
        Ok(())
    }

    /// `plumb recover`: the user's word takes the place of proof.
    pub async fn settle_as_told(&self) {
        for settlement in &self.config.options.settlements {
            if let Err(stop) = self.settle_one_as_told(settlement).await {
                self.progress.fail(stop.located(&settlement.urn, None));
            }
        }
    }

    /// An id settles one of the resource's pending creates, and `--not-created` all of them.
    async fn settle_one_as_told(&self, Settlement { urn, id }: &Settlement) -> Done {
        let open =
            self.state.old_ids(urn).into_iter().filter_map(|stand_in| Some((stand_in, self.open(stand_in)?)));
        let open: Vec<_> =
            open.map(|(stand_in, (operation, pending, _))| (stand_in, operation, pending)).collect();
        let Some((stand_in, operation, pending)) = open.first() else {
            return Err(Diagnostic::error(codes::PENDING_CREATE, "the resource has no pending create")
                .remedy("`plumb recover` lists them")
                .into());
        };
        let Some(id) = id else {
            return self
                .state
                .record(open.iter().map(|&(_, operation, _)| Change::End { operation }).collect());
        };
        let provider = self.providers.of(pending).await?;
        let found = match self.searcher.reader.read_by_id(&*provider, pending, id).await {
            Err(error) if error.effect == Effect::Unsupported => Some(Partial {
                state: ObjectState { id: id.clone(), ..Default::default() },
                reasons: Vec::new(),
            }),
            answer => answer?,
        };
        let found = found.ok_or_else(|| {
            Diagnostic::error(codes::IMPORT, format!("there is no object with the id `{id}`"))
                .remedy("check the id; if the create left nothing, use `--not-created`")
        })?;
        self.adopt(*stand_in, *operation, found)
    }
}
