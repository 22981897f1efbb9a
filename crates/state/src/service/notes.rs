//! Takes the guards' notes through a server that drops the fields that Pulumi does not know.
//!
//! A resource's `plumb` travels as the last frame of its `stackTrace`, which no provider or program ever sees.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use memchr::memmem;
use plumb_core::resource::Notes;
use plumb_core::value::json::{Secrets, parse_bounded};
use plumb_core::{Resource, Snapshot};
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::checkpoint::{Crypter, MAX_JSON_DEPTH, resource_to_json, unwritable};

const NOTES: &str = "plumb";
const TRACE: &str = "stackTrace";
const POSITION: &str = "sourcePosition";
/// Then come the digest of the resource's ciphertexts, a slash, and the notes in base64.
const PREFIX: &str = "plumb:///notes/";

/// The resource as the service is sent it.
pub(super) fn pack(resource: &Arc<Resource>, crypter: &Crypter) -> Result<Arc<Resource>> {
    if *resource.notes == Notes::default() && !resource.extra.contains_key(NOTES) {
        return Ok(resource.clone());
    }
    // Here, since what is sent has no notes to say which parts are encrypted.
    let resource = plumb_core::encrypted_parts::stored_form(resource);
    let written = resource_to_json(&resource, Secrets::Encrypted(&crypter.for_resource(&resource.urn)))
        .map_err(unwritable)?;
    let notes = BASE64_STANDARD.encode(written[NOTES].to_string());
    let mut frames = written[TRACE].as_array().cloned().unwrap_or_default();
    frames.retain(|frame| payload(frame).is_none());
    frames.push(json!({ POSITION: format!("{PREFIX}{}/{notes}", key_digest(&written)) }));
    let mut packed = Resource { notes: Default::default(), ..resource.into_owned() };
    packed.extra.remove(NOTES);
    packed.extra.insert(TRACE.into(), frames.into());
    Ok(packed.into())
}

pub(super) fn pack_all(snapshot: &Snapshot, crypter: &Crypter) -> Result<Snapshot> {
    let mut packed = snapshot.clone();
    let pending = packed.pending.iter_mut().map(|operation| &mut operation.resource);
    for resource in packed.resources.iter_mut().chain(pending) {
        *resource = pack(resource, crypter)?;
    }
    Ok(packed)
}

/// The text of a resource with its notes in their place, if it carries any.
pub(super) fn unpack(text: &Bytes) -> Option<Bytes> {
    // A server may escape the slashes.
    memmem::find(text, b"\"plumb:")?;
    let mut resource: Json = parse_bounded(text, MAX_JSON_DEPTH).ok()?;
    let frames = resource.get_mut(TRACE)?.as_array_mut()?;
    let frame = frames.remove(frames.iter().position(|frame| payload(frame).is_some())?);
    if frames.is_empty() {
        resource.as_object_mut()?.remove(TRACE);
    }
    let (digest, notes) = payload(&frame)?.split_once('/')?;
    let mut notes: Map<String, Json> =
        parse_bounded(&BASE64_STANDARD.decode(notes).ok()?, MAX_JSON_DEPTH).ok()?;
    // Pulumi does not see the secrets in the notes when it encrypts the others anew. A note that holds one is dropped.
    if digest != key_digest(&resource) {
        notes.retain(|_, note| ciphertexts(note).is_empty());
    }
    resource[NOTES] = notes.into();
    Some(resource.to_string().into())
}

fn payload(frame: &Json) -> Option<&str> {
    frame[POSITION].as_str()?.strip_prefix(PREFIX)
}

fn key_digest(resource: &Json) -> String {
    let mut texts = [ciphertexts(&resource["inputs"]), ciphertexts(&resource["outputs"])].concat();
    texts.sort_unstable();
    hex::encode(&Sha256::digest(texts.concat())[..8])
}

fn ciphertexts(value: &Json) -> Vec<&str> {
    match (value["ciphertext"].as_str(), value) {
        (Some(text), _) => vec![text],
        (None, Json::Array(items)) => items.iter().flat_map(ciphertexts).collect(),
        (None, Json::Object(fields)) => fields.values().flat_map(ciphertexts).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_note_with_a_secret_is_lost_when_pulumi_changes_the_key() {
        let under = |key: &str| json!({ "password": { "ciphertext": key } });
        let notes = json!({ "maybeShared": true, "unkept": under("old") });
        let digest = key_digest(&json!({ "inputs": under("old") }));
        let frame =
            json!({ POSITION: format!("{PREFIX}{digest}/{}", BASE64_STANDARD.encode(notes.to_string())) });
        let unpacked = |key| {
            let text = unpack(&json!({ "inputs": under(key), TRACE: [frame] }).to_string().into()).unwrap();
            serde_json::from_slice::<Json>(&text).unwrap()[NOTES].take()
        };
        assert_eq!([unpacked("old"), unpacked("new")], [notes, json!({ "maybeShared": true })]);
    }
}
