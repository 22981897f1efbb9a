//! What a provider's answers make of an entry.

use std::time::Duration;

use plumb_core::guard::errors::{self, Cause};
use plumb_core::guard::unkept;
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Properties, Resource, Value};

use crate::event::Events;
use crate::provider::{Effect, ObjectState, Partial, ProviderError, Stored};

/// The output in which a bridged provider records the layout of all the others.
const RAW_STATE_DELTA: &str = "__pulumi_raw_state_delta";

pub(super) fn now() -> Option<String> {
    Some(jiff::Timestamp::now().to_string())
}

pub(super) fn stored(resource: &Resource) -> Stored<'_> {
    Stored { id: resource.id_str(), inputs: &resource.inputs, outputs: &resource.outputs }
}

pub(super) fn timeout(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())
}

/// A copy of `outputs` after `edit`. A bridged provider panics on outputs that do not fit its record of their layout,
/// and reads them by its schema if there is none.
pub(super) fn edited(outputs: &Properties, edit: impl FnOnce(&mut Properties)) -> Properties {
    let mut copy = outputs.clone();
    edit(&mut copy);
    if copy != *outputs {
        copy.remove(RAW_STATE_DELTA);
    }
    copy
}

/// Marks every output and note of `entry` that is a secret or holds one.
pub(super) fn mark_secrets(events: &Events, entry: &mut Resource) {
    entry.mark_secret_outputs();
    if entry.has_object() {
        events.mark_secrets(&mut entry.outputs, &entry.inputs);
        unkept::follow_secrecy(entry);
    } else {
        events.hide_secrets_of(&entry.outputs);
    }
}

/// For an entry that keeps its old inputs although `sent` may have reached the object. A later run that reads it may
/// know none of the secrets among those.
pub(super) fn expect_secrets(entry: &mut Resource, sent: &Properties) {
    let is_new =
        |key: &String, value: &Value| value.contains_secret() && entry.inputs.get(key) != Some(value);
    let keys: Vec<_> =
        sent.iter().filter(|(key, value)| is_new(key, value)).map(|(key, _)| key.clone()).collect();
    for key in keys {
        if !entry.additional_secret_outputs.contains(&key) {
            entry.additional_secret_outputs.push(key);
        }
    }
}

/// `new`, with what its provider has answered.
pub(super) fn with_answer(events: &Events, mut new: Resource, state: ObjectState) -> Resource {
    if !state.id.is_empty() {
        new.id = Some(state.id);
    } else if new.id.is_none() && new.urn.is_provider() {
        new.id = Some(UNKNOWN_STRING.to_owned());
    }
    (new.outputs, new.refresh_before_update) = (state.outputs, state.refresh_before_update);
    new.modified = now();
    new.created = new.created.or_else(|| new.modified.clone());
    mark_secrets(events, &mut new);
    new
}

/// [`with_answer`] for an object that is there, and perhaps not ready.
pub(super) fn with_partial(events: &Events, new: Resource, partial: Partial) -> Resource {
    let mut new = Resource { init_errors: partial.reasons, ..with_answer(events, new, partial.state) };
    // They are stored in the clear.
    new.init_errors.iter_mut().for_each(|reason| events.mask(reason));
    new
}

/// [`with_answer`] for an object whose change has failed half-way.
pub(super) fn unready(events: &Events, new: Resource, mut partial: Partial) -> Resource {
    if partial.reasons.is_empty() {
        partial.reasons.push("the last change failed".into());
    }
    let mut new = with_partial(events, new, partial);
    new.notes.unverified = true;
    new
}

/// The entry after an update or delete that failed, if the object may have changed. It keeps its old inputs,
/// whatever the provider has sent back, so that the next run sees the change as still to be made.
pub(super) fn after_failed_change(
    events: &Events,
    old: &Resource,
    error: &ProviderError,
) -> Option<Resource> {
    let mut after = old.clone();
    after.notes.unkept = unkept::notes_of(old);
    after.notes.unverified = true;
    match &error.effect {
        Effect::None | Effect::Unsupported => None,
        Effect::Unstated => {
            (errors::cause(old, &error.diagnostic.message) == Cause::Unclear).then_some(after)
        }
        Effect::Unknown => Some(after),
        Effect::Partial(partial) => {
            let mut partial = (**partial).clone();
            if partial.state.outputs.is_empty() {
                partial.state.outputs.clone_from(&old.outputs);
            }
            Some(unready(events, after, partial))
        }
    }
}
