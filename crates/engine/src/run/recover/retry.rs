//! A create that follows one whose outcome is not known, and a create that has just failed.

use super::{Finding, Recovery};
use crate::provider::{ObjectState, Provider, Search};
use crate::run::Done;
use crate::run::search::{Name, Sighting};
use plumb_core::deletes::Disposition;
use plumb_core::evidence::Answer;
use plumb_core::guard::Guard;
use plumb_core::guard::errors::{self, Cause};
use plumb_core::guard::recovery::{self, IdForm};
use plumb_core::journal::{Change, EntryId, OperationId};
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Urn, Value};
use std::sync::Arc;

/// A pending create that is tried again under its name.
pub(in crate::run) struct Retry {
    pub earlier: Arc<Resource>,
    pub name: Name,
    pub stand_in: EntryId,
    operation: OperationId,
}

impl Retry {
    /// Puts the earlier generated name among the `checked` inputs, unless the `program` now gives one of its own.
    pub fn lend_name(&self, program: &Properties, checked: &mut Properties) {
        if self.name.is_generated && self.name.path.get(program).is_none_or(Value::is_null) {
            self.name.path.set(checked, self.name.text.as_str().into());
        }
    }
}

impl Recovery {
    /// Before a create: stops it if an earlier one may have made the object, and finds those whose name it is to use.
    ///
    /// A create that its provider has reported as failed stops none, unless something bears its name. Its doubt stays.
    pub fn before_create(&self, old_urn: &Urn, wanted: &Resource) -> Done<Vec<Retry>> {
        let mut retries = Vec::new();
        for stand_in in self.state.old_ids(old_urn) {
            let Some((operation, earlier, Some(finding))) = self.open(stand_in) else { continue };
            let may_go_ahead = match finding {
                Finding::NotFound(_, IdForm::Guessed | IdForm::HoldsName) => true,
                Finding::NotFound(name, IdForm::Unseen) if name.is_generated => true,
                Finding::Namesake(_) => false,
                _ => earlier.notes.failed,
            };
            match (finding, finding.doubt()) {
                (_, Some(reason)) if !may_go_ahead => {
                    self.state.set_disposition(stand_in, Disposition::InDoubt);
                    self.progress.raise(Guard::PendingCreates, self.in_doubt(&earlier, &reason))?;
                }
                (Finding::NotFound(name, _), _) if self.is_same_place(&earlier, wanted) => {
                    retries.push(Retry { earlier, name: name.clone(), stand_in, operation })
                }
                _ => {}
            }
        }
        Ok(retries)
    }

    /// Whether `wanted` would be made where `earlier` was to be.
    fn is_same_place(&self, earlier: &Resource, wanted: &Resource) -> bool {
        let Some((from, to)) = earlier.provider.as_ref().zip(wanted.provider.as_ref()) else { return false };
        from.id == to.id || self.providers.settings_between(from, to).is_ok_and(|changed| changed.is_empty())
    }

    /// Those of `retries` that `new` repeats: under the same name, in the same parent.
    pub fn repeated_by(&self, new: &Resource, mut retries: Vec<Retry>) -> Vec<Retry> {
        retries.retain(|retry| recovery::has_same_scope(&retry.earlier, new, &retry.name.path));
        if let Some(retry) = retries.first() {
            self.tell(
                &new.urn,
                format!("an interrupted create is made again under the same name, `{}`", retry.name.text),
            );
        }
        retries
    }

    /// The object that an earlier try has made, if the refusal of this one leads to it.
    pub async fn earlier_object(
        &self,
        provider: &dyn Provider,
        retry: &Retry,
        refusal: &str,
    ) -> Option<ObjectState> {
        if !retry.name.is_generated || errors::cause(&retry.earlier, refusal) != Cause::Exists {
            return None;
        }
        let Sighting::Found(mut found) =
            self.searcher.look_in_error(provider, &retry.earlier, &retry.name, refusal).await
        else {
            return None;
        };
        inherit_secrecy(&mut found.state.outputs, &retry.earlier.inputs);
        Some(found.state)
    }

    /// What closes the earlier tries of `made`, and the doubt that stays of them. An id that ends in the name shows that
    /// the name can be had only once. With any other, each try may have made an object of its own.
    pub fn after_retries(&self, made: &Resource, retries: &[Retry]) -> (Vec<Change>, Option<Diagnostic>) {
        let (mut changes, mut doubt) = (Vec::new(), None);
        for Retry { earlier, name, stand_in, operation } in retries {
            let is_only_one =
                recovery::around_name(made.id_str(), &name.text).is_some_and(|(_, after)| after.is_empty());
            if is_only_one || self.config.is_preview() {
                self.state.set_disposition(*stand_in, Disposition::Gone);
                changes.push(Change::End { operation: *operation });
            } else if !earlier.notes.failed {
                self.state.set_disposition(*stand_in, Disposition::InDoubt);
                let reason = format!(
                    "the name `{}` may exist twice: the second try has made {}",
                    name.text,
                    made.id_str()
                );
                doubt = Some(self.in_doubt(earlier, &reason));
            }
        }
        (changes, doubt)
    }

    /// Whether the create `attempt`, which its provider has answered with `message` and nothing more, has left an object.
    pub async fn has_left_object(
        &self,
        provider: &dyn Provider,
        attempt: &Resource,
        message: &str,
    ) -> Answer {
        let cause = errors::cause(attempt, message);
        if errors::runs_user_code(attempt) {
            return Answer::no("the program's own code has failed");
        }
        match provider.search(&attempt.urn, &attempt.inputs).await {
            Ok(Search::Absent) => return Answer::no("nothing bears its mark"),
            Ok(Search::Found(_)) => return Answer::yes("an object bears its mark"),
            Ok(Search::CannotTell) | Err(_) => {}
        }
        if let Some(name) = self.searcher.name_of(provider, attempt, None).await {
            match self.searcher.look(provider, attempt, &name).await {
                Sighting::Found(_) if name.is_generated => {
                    return Answer::yes(format!("an object has its name, `{}`", name.text));
                }
                Sighting::Found(found) if self.searcher.is_managed(attempt, &name, &found) => {
                    return Answer::no("its name is another resource's");
                }
                Sighting::Found(_) if cause != Cause::Exists => {
                    return Answer::unknown(format!("an object has its name, `{}`", name.text));
                }
                // Nobody else has drawn that name, so the provider has sent its request twice.
                _ if cause == Cause::Exists && name.is_generated && message.contains(&name.text) => {
                    return Answer::unknown("its generated name is taken");
                }
                _ => {}
            }
        }
        match cause {
            Cause::Exists | Cause::Refused => {
                Answer::no("the cloud has refused it, and nothing of its own is found")
            }
            Cause::LostAnswer | Cause::Unclear => {
                Answer::unknown("the error does not say that the cloud has refused it")
            }
        }
    }
}
