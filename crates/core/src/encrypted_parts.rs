//! The stored form of an entry whose id holds a secret, or that repeats such an id.
//!
//! Pulumi's format cannot mark an id. A mark on the inputs that repeat one would reach providers, and some take that for
//! a change. So an entry is whole and unmarked in memory, and only its stored form has those parts encrypted.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::value::SIGNATURE_KEY;
use crate::{Properties, Resource, Value};

/// The stored output that holds the id, and says which marks were added. Pulumi Cloud keeps outputs, and drops fields that it does not know.
pub const OUTPUT: &str = "__plumbEncrypted";
/// The field of [`OUTPUT`] that has all that, as one secret.
pub(crate) const PARTS: &str = "parts";
/// Pulumi would send the masked id to a provider, and take the object for gone. It refuses a state with a signature
/// that it does not know, and quotes it.
const SIGNATURE: &str = "an id is encrypted: see `plumb explain secret-id`";

/// Which parts of an entry are stored encrypted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EncryptedParts {
    /// What is stored in the place of the id: the id with its secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masked_id: Option<String>,
    /// The names of the inputs and outputs that repeat a secret id.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

fn values_of(entry: &mut Resource) -> [(&'static str, &mut Properties); 3] {
    [("inputs", &mut entry.inputs), ("outputs", &mut entry.outputs), ("unkept", &mut entry.notes.unkept)]
}

fn ids_of(entry: &mut Resource) -> [(&'static str, &mut Option<String>); 2] {
    [("id", &mut entry.id), ("importID", &mut entry.import_id)]
}

/// The entry as it is stored. One that was read without being decrypted is in that form already.
pub fn stored_form(entry: &Resource) -> Cow<'_, Resource> {
    let Some(encrypted) = entry.notes.encrypted.as_ref().filter(|_| !entry.outputs.contains_key(OUTPUT))
    else {
        return Cow::Borrowed(entry);
    };
    let (mut stored, mut parts) = (entry.clone(), Properties::new());
    for (name, values) in values_of(&mut stored) {
        // The notes are by path, and may repeat any part of an output.
        let is_listed = |key: &String| name == "unkept" || encrypted.keys.contains(key);
        let mut marked = Vec::new();
        for (key, value) in values.iter_mut().filter(|(key, value)| is_listed(key) && !value.is_secret()) {
            *value = Value::secret(std::mem::take(value));
            marked.push(key.clone().into());
        }
        parts.insert(name.into(), Value::Array(marked));
    }
    if let Some(masked) = &encrypted.masked_id {
        for (name, id) in ids_of(&mut stored) {
            parts.extend(id.as_mut().map(|id| (name.into(), std::mem::replace(id, masked.clone()).into())));
        }
    }
    let output = [(SIGNATURE_KEY.into(), SIGNATURE.into()), (PARTS.into(), Value::secret(parts))];
    stored.outputs.insert(OUTPUT.into(), Properties::from(output).into());
    Cow::Owned(stored)
}

/// The reverse of [`stored_form`], for an entry without its [`OUTPUT`]. If the `parts` are unknown for want of a key,
/// the id stays masked.
pub(crate) fn restore(entry: &mut Resource, parts: &Value) {
    let Some(parts) = parts.as_object() else { return };
    for (name, values) in values_of(entry) {
        let marked = parts.get(name).and_then(Value::as_array).into_iter().flatten();
        for key in marked.filter_map(Value::as_str) {
            if let Some(value) = values.get_mut(key) {
                *value = value.unwrapped().clone();
            }
        }
    }
    for (name, id) in ids_of(entry) {
        *id = parts.get(name).and_then(Value::as_str).map(str::to_owned).or(id.take());
    }
}

impl Resource {
    /// The id with its secrets masked, if it holds any.
    pub fn masked_id(&self) -> Option<&str> {
        self.notes.encrypted.as_ref()?.masked_id.as_deref()
    }

    /// The id as it may be shown, or the empty string where there is none.
    pub fn shown_id(&self) -> &str {
        self.masked_id().unwrap_or(self.id_str())
    }
}
