//! Keeps the entries of views in step with what their owners' providers report.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::journal::{Change, EntryId};
use plumb_core::step::{Op, ReplaceCause, Replacement, Step};
use plumb_core::{Diagnostic, Resource, Role, Status, Urn, codes};

use super::Done;
use super::progress::Progress;
use super::registry::Registry;
use super::state::{Entry, Position, State};
use crate::view::{ViewSource, ViewStep};

pub(super) struct Views {
    progress: Arc<Progress>,
    state: Arc<State>,
    registry: Arc<Registry>,
    /// By the URN under which the old state has their owner.
    entries: Mutex<HashMap<Urn, Vec<EntryId>>>,
    /// They wait here until the result of the owner's call is recorded.
    reported: Mutex<HashMap<(Urn, ViewSource), Vec<ViewStep>>>,
}

impl Views {
    pub fn new(progress: &Arc<Progress>, state: &Arc<State>, registry: &Arc<Registry>) -> Self {
        let mut entries: HashMap<Urn, Vec<EntryId>> = HashMap::new();
        for (index, old) in state.old_state().iter().enumerate() {
            if let Some(owner) = &old.view_of {
                entries.entry(owner.clone()).or_default().push(EntryId(index));
            }
        }
        let (progress, state, registry) = (progress.clone(), state.clone(), registry.clone());
        Self { progress, state, registry, entries: Mutex::new(entries), reported: Mutex::default() }
    }

    /// The views of an object that has been replaced are condemned, as it is.
    fn with_status(&self, owner: &Urn, status: Status) -> Vec<Entry> {
        if self.entries.lock().is_empty() {
            return Vec::new();
        }
        let old_urn = self.registry.old_urn(owner);
        let ids = self.entries.lock().get(&old_urn).cloned().unwrap_or_default();
        let views = ids.into_iter().filter_map(|id| self.state.entry(id));
        views
            .filter(|view| (view.resource.status == Status::Condemned) == (status == Status::Condemned))
            .collect()
    }

    pub fn of(&self, owner: &Urn, id: &str) -> Vec<Arc<Resource>> {
        let stored = || Some(self.state.live(&self.registry.old_urn(owner))?.resource);
        let is_live = self.registry.current(owner).or_else(stored).is_some_and(|live| live.id_str() == id);
        let views = self.with_status(owner, if is_live { Status::Live } else { Status::Condemned });
        views.into_iter().map(|view| view.resource).collect()
    }

    pub fn report(&self, owner: &Urn, source: ViewSource, steps: Vec<ViewStep>) {
        let mut reported = self.reported.lock();
        let waiting = reported.entry((owner.clone(), source)).or_default();
        // A read tells all anew. A change that is tried again adds to the earlier tries.
        waiting.retain(|_| source == ViewSource::Change);
        waiting.extend(steps);
    }

    /// Shows the views of a resource that does not change.
    pub fn keep(&self, owner: &Urn) {
        for Entry { resource, .. } in self.with_status(owner, Status::Live) {
            self.progress.instant_step(Step::new(
                Op::Same,
                resource.urn.clone(),
                Some(resource.clone()),
                Some(resource),
            ));
        }
    }

    /// The views that the resource had belong to the object that `made` takes over from.
    pub fn after_create(&self, made: &Resource, position: Position) -> Done {
        let displace = |Entry { id: entry, .. }| match position {
            Position::Beside(_) => Change::Mark { entry, status: Status::Condemned },
            Position::New | Position::Over(_) => Change::Remove { entry },
        };
        self.state.record(self.with_status(&made.urn, Status::Live).into_iter().map(displace).collect())?;
        self.after_change(made)
    }

    pub fn after_change(&self, owner: &Resource) -> Done {
        self.take_in(owner, ViewSource::Change)
    }

    pub fn after_read(&self, owner: &Resource) -> Done {
        self.take_in(owner, ViewSource::Read)
    }

    /// Takes out the views of an owner that leaves the state, each with a step of `op`.
    pub fn remove_all(&self, owner: &Resource, op: Op) -> Done {
        for Entry { id: entry, resource } in self.with_status(&owner.urn, owner.status) {
            self.state.record(vec![Change::Remove { entry }])?;
            let step = Step::new(op, resource.urn.clone(), Some(resource), None);
            self.progress.instant_step(Step { retained: op == Op::Delete && owner.retain_on_delete, ..step });
        }
        Ok(())
    }

    fn take_in(&self, owner: &Resource, source: ViewSource) -> Done {
        let Some(steps) = self.reported.lock().remove(&(owner.urn.clone(), source)) else { return Ok(()) };
        let urn_of = |kind: &str, name: &str| {
            Urn::new(owner.urn.stack(), owner.urn.project(), Some(&owner.urn), kind, name)
        };
        let views = self.with_status(&owner.urn, owner.status).into_iter();
        let mut views: HashMap<_, _> = views
            .map(|view| (urn_of(view.resource.urn.type_token(), view.resource.urn.name()), view))
            .collect();
        let mut made = HashSet::new();
        for ViewStep { op, type_token, name, new, diff, failure } in steps {
            let urn = urn_of(&type_token, &name);
            let old = views.get(&urn).cloned();
            let is_removal =
                matches!(op, Op::Delete | Op::DeleteReplaced | Op::Discard | Op::DiscardReplaced)
                    || op == Op::RemovePendingReplace
                    || op == Op::Refresh && new.is_none();
            let new = new.filter(|_| !is_removal).map(|(inputs, outputs)| {
                let (parent, status) = (Some(owner.urn.clone()), owner.status);
                let blank = Resource::new(urn.clone(), Role::Component);
                let mut view = Resource { inputs, outputs, view_of: parent.clone(), parent, status, ..blank };
                self.progress.events.mark_secrets(&mut view.inputs, &owner.inputs);
                self.progress.events.mark_secrets(&mut view.outputs, &owner.inputs);
                Arc::new(view)
            });
            let is_replacement = matches!(op, Op::Replace | Op::CreateReplacement | Op::DeleteReplaced);
            let step = Step {
                diff: diff.into(),
                replacement: (is_replacement && source == ViewSource::Change)
                    .then_some(Replacement { cause: ReplaceCause::Properties, delete_first: false }),
                ..Step::new(
                    if source == ViewSource::Read { Op::Refresh } else { op },
                    urn.clone(),
                    old.as_ref().map(|old| old.resource.clone()),
                    new.clone(),
                )
            };
            self.progress.step_started(&step);
            if let Some(failure) = failure {
                self.progress.step_failed(&step, super::Stop::Told);
                self.progress.report_step_error(Diagnostic::error(codes::PROVIDER_FAILED, failure).on(&urn));
                continue;
            }
            if let Some(new) = new {
                made.insert(urn.clone());
                views.extend(self.store(owner, old, new)?.map(|view| (urn, view)));
            // The delete of what has just been replaced is not the replacement's.
            } else if let Some(old) = old.filter(|_| is_removal && !(is_replacement && made.contains(&urn))) {
                views.remove(&urn);
                self.state.record(vec![Change::Remove { entry: old.id }])?;
            }
            self.progress.step_finished(step);
        }
        Ok(())
    }

    /// `None` if the view's URN is another resource's.
    fn store(&self, owner: &Resource, old: Option<Entry>, resource: Arc<Resource>) -> Done<Option<Entry>> {
        let urn = &resource.urn;
        let is_own = old.as_ref().is_some_and(|old| old.resource.urn == *urn);
        if !is_own && (self.state.live(urn).is_some() || !self.registry.reserve_for_view(urn, &owner.urn)) {
            let message =
                format!("its view `{}` is not stored, as another resource has that URN", urn.name());
            self.progress.report(Diagnostic::warning(codes::DUPLICATE_URN, message).on(&owner.urn));
            return Ok(None);
        }
        let id = old.as_ref().map_or_else(|| self.state.new_entry(), |old| old.id);
        if old.as_ref().is_none_or(|old| old.resource != resource) {
            self.state.record(vec![Change::Edit { entry: id, resource: resource.clone() }])?;
        }
        if old.is_none() {
            let old_urn = self.registry.old_urn(&owner.urn);
            self.entries.lock().entry(old_urn).or_default().push(id);
        }
        Ok(Some(Entry { id, resource }))
    }
}
