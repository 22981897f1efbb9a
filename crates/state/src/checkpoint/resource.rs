//! A stored resource, and the secrets in it.

use plumb_core::Resource;
pub(super) use plumb_core::stored::{OPERATION, stash, stashed};
use plumb_core::stored::{StoredResource, Written};
use plumb_core::value::json::{self, Cipher, Secrets};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Crypter, Decoding};
use crate::Result;

/// The resource as a checkpoint, an export or `--json` output has it.
pub fn resource_to_json(resource: &Resource, secrets: Secrets<'_>) -> serde_json::Result<Json> {
    serde_json::to_value(Written(resource, secrets))
}

impl Decoding {
    pub fn resource(&self, stored: StoredResource) -> Result<Resource> {
        let urn = stored.urn.clone();
        let decoded = match self {
            Self::Verbatim => stored.decode_with(&|json| Ok(json.into())),
            Self::Masked => stored.decode_with(&|value| json::decode(value, None)),
            Self::Decrypted(crypter) => {
                let cipher = crypter.for_resource(&urn);
                stored.decode_with(&|value| json::decode(value, Some(&cipher as &dyn Cipher)))
            }
        };
        decoded.map_err(|error| error.on(&urn))
    }
}

/// A resource that serde writes with its secrets encrypted or, with no crypter, as marked plaintext.
pub(crate) struct Sealed<'a>(pub &'a Resource, pub Option<&'a Crypter>);

impl Serialize for Sealed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(crypter) = self.1 else { return Written(self.0, Secrets::Marked).serialize(serializer) };
        let written = Written(self.0, Secrets::Encrypted(&crypter.for_resource(&self.0.urn))).to_compact();
        written.map_err(S::Error::custom)?.serialize(serializer)
    }
}
