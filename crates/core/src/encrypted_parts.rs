//! The stored form of an entry whose id holds a secret, or that repeats such an id.
//!
//! Pulumi's format cannot mark an id. A mark on the inputs that repeat one would reach providers, and some take that for
//! a change. So an entry is whole and unmarked in memory, and only its stored form has those parts encrypted.

use serde::{Deserialize, Serialize};

use crate::value::SIGNATURE_KEY;
use crate::value::json::MASK;
use crate::{Properties, Resource, Value};

/// The stored output that holds the encrypted parts. Pulumi Cloud keeps outputs, and drops fields that it does not know.
pub const OUTPUT: &str = "__plumbEncrypted";
/// The field of [`OUTPUT`] that is a secret.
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

/// The entry as it is stored, if that differs. One that was read without being decrypted is in that form already.
pub fn stored_form(entry: &Resource) -> Option<Resource> {
    let encrypted = entry.notes.encrypted.as_ref().filter(|_| !entry.outputs.contains_key(OUTPUT))?;
    let mut stored = entry.clone();
    let hide = |properties: &mut Properties| {
        let hidden = properties.iter_mut().filter(|(key, _)| encrypted.keys.contains(key));
        Value::Object(
            hidden.map(|(key, value)| (key.clone(), std::mem::replace(value, MASK.into()))).collect(),
        )
    };
    let mut parts = Properties::from([
        ("inputs".into(), hide(&mut stored.inputs)),
        ("outputs".into(), hide(&mut stored.outputs)),
        ("unkept".into(), std::mem::take(&mut stored.notes.unkept).into()),
    ]);
    if let Some(masked) = &encrypted.masked_id {
        for (key, id) in [("id", &mut stored.id), ("importID", &mut stored.import_id)] {
            parts.extend(id.as_mut().map(|id| (key.into(), std::mem::replace(id, masked.clone()).into())));
        }
    }
    let output = [(SIGNATURE_KEY.into(), SIGNATURE.into()), (PARTS.into(), Value::secret(parts))];
    stored.outputs.insert(OUTPUT.into(), Properties::from(output).into());
    Some(stored)
}

/// The reverse of [`stored_form`], for an entry without its [`OUTPUT`]. If the `parts` are unknown for want of a key, the id
/// stays masked, and the hidden values are secret unknowns.
pub(crate) fn restore(entry: &mut Resource, parts: &Value) {
    let Some(parts) = parts.as_object() else {
        let keys = entry.notes.encrypted.clone().unwrap_or_default().keys;
        let hidden =
            entry.inputs.iter_mut().chain(entry.outputs.iter_mut()).filter(|(key, _)| keys.contains(key));
        return hidden.for_each(|(_, value)| *value = Value::secret(Value::Unknown));
    };
    let fields = |key| parts.get(key).and_then(Value::as_object).cloned().unwrap_or_default();
    entry.inputs.extend(fields("inputs"));
    entry.outputs.extend(fields("outputs"));
    entry.notes.unkept = fields("unkept");
    for (key, id) in [("id", &mut entry.id), ("importID", &mut entry.import_id)] {
        *id = parts.get(key).and_then(Value::as_str).map(str::to_owned).or(id.take());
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
