//! What a plan was made from.

use plumb_core::value::json::{Encoded, Secrets};
use plumb_core::{Resource, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

/// A stack, and a fingerprint of its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub(crate) project: String,
    pub(crate) stack: String,
    pub(crate) state: String,
}

impl Origin {
    pub fn new(project: &str, stack: &str, snapshot: &Snapshot) -> Self {
        let resources = snapshot.resources.iter().map(|resource| digest("resource", resource));
        let pending = snapshot.pending.iter().map(|pending| digest("pending", &pending.resource));
        // An update that changes nothing may still put the resources in another order.
        let mut digests: Vec<_> = resources.chain(pending).collect();
        digests.sort_unstable();
        Self {
            project: project.into(),
            stack: stack.into(),
            state: hex::encode(Sha256::digest(digests.concat())),
        }
    }
}

/// Secrets are left out, so that nobody can test a guess against a plan. A change to one shows in `modified`.
///
/// What goes in here is part of the file format: with any other fields, saved plans would read as stale.
fn digest(role: &str, resource: &Resource) -> [u8; 32] {
    let resource = &*plumb_core::encrypted_parts::stored_form(resource);
    // Some providers use a generated secret as the id.
    let holds_secrets = resource.outputs.values().any(|output| output.contains_secret());
    let fields = json!([
        role,
        resource.urn,
        resource.id.as_ref().filter(|_| !holds_secrets),
        [resource.status as u8, resource.role as u8],
        [resource.protect, resource.retain_on_delete, resource.taint],
        resource.provider,
        resource.parent,
        resource.created,
        resource.modified,
        Encoded(&masked_inputs(resource), Secrets::Masked),
        Encoded(&resource.outputs, Secrets::Masked),
    ]);
    Sha256::digest(fields.to_string()).into()
}

/// An input is as secret as its output.
fn masked_inputs(resource: &Resource) -> plumb_core::Properties {
    let mut inputs = resource.inputs.clone();
    plumb_core::value::inherit_secrecy(&mut inputs, &resource.outputs);
    inputs
}
