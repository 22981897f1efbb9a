//! The removal of one entry, and the cases in which its object must be left alone.

use std::sync::Arc;

use plumb_core::guard::{Guard, Level, inline};
use plumb_core::journal::{Change, EntryId};
use plumb_core::package::settings_of;
use plumb_core::resource::HookPoint;
use plumb_core::snapshot::OperationKind;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Resource, Role, Status, codes, value};

use super::converge::Old;
use super::perform::{Attempt, Intent, stored, timeout};
use super::{Done, Run, Stop};
use crate::provider::{DeleteRequest, Provider};

/// Says which other entries go in the same run of deletes.
pub(super) type Going<'a> = &'a (dyn Fn(EntryId) -> bool + Sync);

pub(super) struct Removal {
    pub old: Old,
    pub step: Step,
    /// The entry stays, marked as deleted, until its replacement takes its place.
    pub awaits_replacement: bool,
}

impl Run {
    /// Whether the provider is to be asked for a delete at all.
    fn needs_call(&self, old: &Old, going: Going) -> bool {
        let resource = &old.resource;
        let goes_with_another = resource.deleted_with.as_ref().is_some_and(|urn| {
            // The entries of that name that this one may have been made under.
            let owners =
                self.graph().dependencies(old.entry.0).iter().filter(|&&index| self.prior[index].urn == *urn);
            let mut owners = owners.map(|&index| EntryId(index)).peekable();
            owners.peek().is_some() && owners.all(going)
        });
        resource.role == Role::Managed
            && resource.has_object()
            && resource.status != Status::AwaitingReplacement
            && !resource.retain_on_delete
            && !goes_with_another
    }

    /// Finds, before anything is deleted, what would make this removal fail half-way.
    pub(super) async fn prepare_removal(&self, removal: &Removal, going: Going<'_>) -> Done {
        let resource = &removal.old.resource;
        if is_real_delete(resource) {
            self.hooks_at(resource, HookPoint::BeforeDelete)?;
            self.hooks_at(resource, HookPoint::AfterDelete)?;
        }
        if self.needs_call(&removal.old, going) {
            self.provider_of(resource).await?;
        }
        Ok(())
    }

    pub(super) async fn remove(&self, removal: Removal, going: Going<'_>) -> Done {
        let Removal { old, step, awaits_replacement } = removal;
        let Old { entry, resource } = &old;
        let gone = match awaits_replacement {
            true => Change::Mark { entry: *entry, status: Status::AwaitingReplacement },
            false => Change::Remove { entry: *entry },
        };
        if !is_real_delete(resource) {
            self.record(vec![gone])?;
            self.instant(step);
            return Ok(());
        }
        let provider = self.deleter_of(&old, going).await?.filter(|_| !self.info.preview);
        let intent = provider.as_ref().map(|_| Intent {
            kind: OperationKind::Deleting,
            resource: resource.clone(),
            supersedes: None,
        });
        let request = DeleteRequest {
            urn: &resource.urn,
            old: stored(resource),
            timeout: timeout(resource.custom_timeouts.delete),
        };
        let call = || async {
            match &provider {
                Some(provider) => provider.delete(request).await,
                None => Ok(()),
            }
        };
        let Attempt { end, result, .. } = self.perform(&step, HookPoint::BeforeDelete, intent, call).await?;
        if let Err(error) = result {
            let after = self.after_failed_change(resource, &error);
            self.commit(end, after.map(|after| Change::Edit { entry: *entry, resource: Arc::new(after) }))
                .await?;
            return Err(self.step_failed(&step, self.instance_of(resource)?.blame(&resource.urn, error)));
        }
        self.commit(end, [gone]).await.map_err(|stop| self.step_failed(&step, stop))?;
        self.run_hooks(&self.finished(step), HookPoint::AfterDelete).await
    }

    /// The provider that is to delete the object, unless the object is gone already or is to live on.
    async fn deleter_of(&self, old: &Old, going: Going<'_>) -> Done<Option<Arc<dyn Provider>>> {
        if !self.needs_call(old, going) {
            return Ok(None);
        }
        let resource = &old.resource;
        let provider = self.provider_of(resource).await?;
        for (guard, heir) in [
            (Guard::SharedIds, self.other_holder(&*provider, old, going).await?),
            (Guard::TwoOwners, self.inline_heir(old, going)),
        ] {
            let Some(heir) = heir else { continue };
            let spared = self.settings.level(guard) == Level::On;
            let outcome = if spared {
                "so it is dropped from the state and not deleted"
            } else {
                "and loses it by this delete"
            };
            let message = format!("`{}` now holds this resource's object, {outcome}", heir.urn.name());
            let code = if guard == Guard::SharedIds { codes::SHARED_ID } else { codes::TWO_OWNERS };
            self.warn(
                guard,
                Diagnostic::warning(code, message)
                    .on(&resource.urn)
                    .note(format!("its id is {}", resource.id_str())),
            );
            if spared {
                return Ok(None);
            }
        }
        // Some providers refuse to delete what an interrupted delete has removed.
        let is_gone = resource.notes.unverified && matches!(self.read(&*provider, resource).await, Ok(None));
        Ok((!is_gone).then_some(provider))
    }

    /// A resource that stays, and stands for the same object as `old`.
    async fn other_holder(
        &self,
        provider: &dyn Provider,
        old: &Old,
        going: Going<'_>,
    ) -> Done<Option<Arc<Resource>>> {
        let resource = &old.resource;
        let Some(id) = &resource.id else { return Ok(None) };
        // Where all ids are one placeholder, listing their holders for each delete would take quadratic time.
        if !provider.same_object(stored(resource), stored(resource)) {
            return Ok(None);
        }
        let holders = self.book.lock().holders_of(id);
        for (entry, holder) in holders {
            let is_twin = entry != old.entry
                && !going(entry)
                && holder.id == resource.id
                && holder.urn.type_token() == resource.urn.type_token()
                && provider.same_object(stored(resource), stored(&holder));
            if is_twin && self.is_same_place(resource, entry, &holder, going).await? {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    /// Whether one id means one object to both resources' providers.
    async fn is_same_place(
        &self,
        resource: &Resource,
        entry: EntryId,
        holder: &Resource,
        going: Going<'_>,
    ) -> Done<bool> {
        let (Some(own), Some(theirs)) = (&resource.provider, &holder.provider) else { return Ok(false) };
        let is_new = self.book.lock().created.contains(&entry);
        // A dynamic resource brings its provider's code with it.
        if !is_new && resource.inputs.get("__provider") != holder.inputs.get("__provider") {
            return Ok(false);
        }
        let settings = |reference| {
            let mut settings = settings_of(&self.instance(reference)?.resource.inputs);
            settings.remove("version");
            Ok::<_, Stop>(settings)
        };
        if value::same_content(&settings(own)?, &settings(theirs)?) {
            return Ok(true);
        }
        // Two providers that stand side by side are two places. One that takes over from the other may not be.
        let own_is_going = self.book.lock().old_ids(&own.urn).iter().any(|&entry| going(entry));
        let differs = |key| {
            resource.outputs.get(key).zip(holder.outputs.get(key)).is_some_and(|(a, b)| !a.same_content(b))
        };
        Ok((is_new || own_is_going)
            && !differs("arn")
            && !differs("selfLink")
            && !self.moves(own, theirs).await?)
    }

    /// The parent that now declares this child inline.
    fn inline_heir(&self, old: &Old, going: Going) -> Option<Arc<Resource>> {
        let parents = self.graph().dependencies(old.entry.0).iter().map(|&index| EntryId(index));
        let mut staying = parents.filter(|&entry| !going(entry)).filter_map(|entry| self.entry(entry));
        staying.find(|parent| {
            old.resource.status == Status::Live && inline::has_taken_over(parent, &old.resource)
        })
    }
}

/// To forget somebody else's object, or one that has been deleted already, is no delete: it runs no hooks.
fn is_real_delete(resource: &Resource) -> bool {
    resource.role != Role::External && resource.status != Status::AwaitingReplacement
}
