//! Pulumi's checkpoint and export files, versions 1 to 4. Only 3 and 4 are written.
//!
//! A file is read in two steps: first its frame, with each resource left as text, and then the resources one
//! by one. So no more than one resource is ever held as a JSON tree.

mod codec;
mod compression;
mod extensions;
mod resource;
mod write;

use std::sync::Arc;

use bytes::Bytes;
use memchr::memmem;
use plumb_core::snapshot::{OperationKind, PendingOperation};
pub(crate) use plumb_core::stored::StoredResource;
use plumb_core::value::{BYTES_SIGNATURE, MAX_DEPTH, SIGNATURE_KEY};
use plumb_core::{Diagnostic, Resource, Snapshot, Value};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};

pub(crate) use self::codec::{Crypter, Decoding, Encoding};
pub(crate) use self::compression::{Compression, expand};
pub(crate) use self::resource::Sealed;
pub use self::resource::resource_to_json;
pub(crate) use self::write::unwritable;
use crate::{Result, SecretsProvider, codes};

/// The nesting of JSON around and inside a resource. Each level of an archive takes two.
pub(crate) const MAX_JSON_DEPTH: usize = 2 * MAX_DEPTH + 8;

type Uses = fn(&Resource) -> bool;

/// The features of version 4 that Plumb supports, each with the test of whether a resource needs it.
const FEATURES: [(&str, Uses); 7] = [
    ("byteString", holds_bytes),
    ("extensionParameterization", |resource| resource.extension_ref.is_some()),
    ("hooks", |resource| !resource.hooks.is_empty()),
    ("refreshBeforeUpdate", |resource| resource.refresh_before_update),
    ("replaceWith", |resource| !resource.replace_with.is_empty()),
    ("taint", |resource| resource.taint),
    ("views", |resource| resource.view_of.is_some()),
];

fn holds_bytes(resource: &Resource) -> bool {
    let mut is_bytes = |value: &Value| match value {
        // As a verbatim decoding leaves them.
        Value::Object(fields) => fields.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(BYTES_SIGNATURE),
        other => matches!(other, Value::Bytes(_)),
    };
    let values = resource.inputs.values().chain(resource.outputs.values());
    values.chain([&resource.replacement_trigger]).any(|value| value.any(&mut is_bytes))
}

/// All of a file but its resources. The maps hold the fields that Plumb only passes on, level by level.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    pub secrets: Option<SecretsProvider>,
    /// The id of the last journal that went into the checkpoint.
    pub folded: Option<String>,
    pub file: Map<String, Json>,
    pub checkpoint: Map<String, Json>,
    pub deployment: Map<String, Json>,
    pub manifest: Map<String, Json>,
    pub secrets_extra: Map<String, Json>,
}

pub(crate) struct Checkpoint {
    pub frame: Frame,
    /// Where it came from, for messages.
    origin: String,
    version: u64,
    resources: Vec<Bytes>,
    pending: Vec<Operation<Bytes>>,
}

#[derive(Deserialize)]
struct File<'a> {
    version: u64,
    features: Option<Vec<String>>,
    #[serde(borrow)]
    checkpoint: Option<Body<'a>>,
    #[serde(borrow)]
    deployment: Option<Deployment<'a>>,
    #[serde(rename = "plumbJournal")]
    folded: Option<String>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

/// What a file says of its format, which can be read whatever the rest is.
#[derive(Deserialize)]
struct Format {
    version: u64,
    features: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Body<'a> {
    /// After an import or a state edit, Pulumi spells the keys of this level with capitals.
    #[serde(borrow, alias = "Latest")]
    latest: Option<Deployment<'a>>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

#[derive(Default, Deserialize)]
struct Deployment<'a> {
    manifest: Option<Map<String, Json>>,
    secrets_providers: Option<Map<String, Json>>,
    #[serde(borrow)]
    resources: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    pending_operations: Option<Vec<Operation<&'a RawValue>>>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

#[derive(Deserialize, serde::Serialize)]
struct Operation<R> {
    resource: R,
    #[serde(rename = "type")]
    kind: OperationKind,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

impl Checkpoint {
    /// Reads a checkpoint or an export.
    pub fn parse(text: &Bytes, origin: &str) -> Result<Self> {
        let file: File = serde_json::from_slice(text).or_else(|cause| {
            // A later format is not damage.
            if let Ok(Format { version, features }) = serde_json::from_slice(text) {
                check_support(version, features, origin)?;
            }
            Err(corrupt(origin, without_values(&cause)))
        })?;
        check_support(file.version, file.features, origin)?;
        let body = match (file.checkpoint, file.deployment) {
            (Some(body), _) => body,
            (None, latest @ Some(_)) => Body { latest, extra: Map::new() },
            (None, None) => return Err(corrupt(origin, "it has neither `checkpoint` nor `deployment`")),
        };
        let deployment = body.latest.unwrap_or_default();
        check_spelling(body.extra.keys().chain(deployment.extra.keys()), origin)?;
        let mut secrets_extra = deployment.secrets_providers.unwrap_or_default();
        let slice = |raw: &RawValue| text.slice_ref(raw.get().as_bytes());
        let pending = deployment.pending_operations.into_iter().flatten();
        Ok(Self {
            origin: origin.to_owned(),
            version: file.version,
            resources: deployment.resources.into_iter().flatten().map(slice).collect(),
            pending: pending
                .map(|Operation { resource, kind, extra }| Operation {
                    resource: slice(resource),
                    kind,
                    extra,
                })
                .collect(),
            frame: Frame {
                secrets: SecretsProvider::take_from(&mut secrets_extra),
                folded: file.folded,
                file: file.extra,
                checkpoint: body.extra,
                deployment: deployment.extra,
                manifest: deployment.manifest.unwrap_or_default(),
                secrets_extra,
            },
        })
    }

    /// With the text of each resource replaced, where `rewrite` gives another.
    pub fn rewritten(mut self, rewrite: impl Fn(&Bytes) -> Option<Bytes>) -> Self {
        let pending = self.pending.iter_mut().map(|operation| &mut operation.resource);
        for text in self.resources.iter_mut().chain(pending) {
            if let Some(rewritten) = rewrite(text) {
                *text = rewritten;
            }
        }
        self
    }

    pub fn resource_count(&self) -> usize {
        self.resources.len()
    }

    /// The text of every resource, pending ones included.
    pub fn texts(&self) -> impl Iterator<Item = &Bytes> {
        self.resources.iter().chain(self.pending.iter().map(|operation| &operation.resource))
    }

    pub fn resources(&self, decoding: &Decoding) -> impl Iterator<Item = Result<Arc<Resource>>> {
        let (mut parent, mut provider) = (None, None);
        self.resources.iter().enumerate().map(move |(index, text)| {
            let mut resource = self.decode("resource", index, text, decoding)?;
            let fields = Arc::make_mut(&mut resource);
            share(&mut fields.parent, &mut parent);
            share(&mut fields.provider, &mut provider);
            Ok(resource)
        })
    }

    /// The entries of providers, with their secrets masked. Damaged ones are left out, and no other entry is decoded.
    pub fn providers(&self) -> impl Iterator<Item = Arc<Resource>> {
        let type_token = memmem::Finder::new("\"pulumi:providers:");
        let likely = self.resources.iter().filter(move |text| type_token.find(text).is_some());
        let entries = likely.filter_map(|text| self.decode("resource", 0, text, &Decoding::Masked).ok());
        entries.filter(|entry| entry.urn.is_provider())
    }

    pub fn snapshot(&self, decoding: &Decoding) -> Result<Snapshot> {
        // First, so that a live resource has the last word on which ciphertext is remembered.
        let pending = self.pending.iter().enumerate().map(|(index, operation)| {
            let mut resource = self.decode("pending operation", index, &operation.resource, decoding)?;
            resource::stash(
                &mut Arc::make_mut(&mut resource).extra,
                resource::OPERATION,
                operation.extra.clone(),
            );
            Ok(PendingOperation { kind: operation.kind, resource })
        });
        let mut snapshot = Snapshot {
            pending: pending.collect::<Result<_>>()?,
            resources: self.resources(decoding).collect::<Result<_>>()?,
        };
        extensions::hand_to_providers(&self.frame.deployment, &mut snapshot);
        Ok(snapshot)
    }

    fn decode(&self, what: &str, index: usize, text: &[u8], decoding: &Decoding) -> Result<Arc<Resource>> {
        let stored = StoredResource::parse(text, MAX_JSON_DEPTH).map_err(|cause| {
            corrupt(&self.origin, format!("in {what} {}, {}", index + 1, without_values(&cause)))
        })?;
        let mut resource = decoding.resource(stored)?;
        if self.version < 3 {
            upgrade(&mut resource);
        }
        Ok(Arc::new(resource))
    }
}

/// Before version 3 a state did not say which input came from which dependency, so each may have come from any.
fn upgrade(resource: &mut Resource) {
    resource.extra.remove("defaults");
    let edges = resource.inputs.keys().map(|key| (key.clone(), resource.dependencies.clone()));
    resource.property_dependencies = edges.collect();
}

/// Pulumi reads keys whatever their case. To pass over one of these would be to take the stack for empty.
fn check_spelling<'a>(mut unknown: impl Iterator<Item = &'a String>, origin: &str) -> Result<()> {
    let vital = ["latest", "resources", "pending_operations", "secrets_providers"];
    match unknown.find(|key| vital.iter().any(|name| key.eq_ignore_ascii_case(name))) {
        Some(key) => Err(corrupt(origin, format!("the key {key:?} is misplaced, or is not in lower case"))),
        None => Ok(()),
    }
}

fn check_support(version: u64, features: Option<Vec<String>>, origin: &str) -> Result<()> {
    let unsupported =
        |reason: String| Diagnostic::error(codes::UNSUPPORTED_STATE, format!("{origin} {reason}"));
    if !(1..=4).contains(&version) {
        return Err(unsupported(format!("has version {version}, and Plumb reads versions 1 to 4"))
            .remedy("upgrade Plumb, or use the tool that wrote this state"));
    }
    let is_unknown = |feature: &&String| FEATURES.iter().all(|(name, _)| name != feature);
    let unknown: Vec<_> =
        features.iter().flatten().filter(is_unknown).map(|name| format!("{name:?}")).collect();
    if !unknown.is_empty() {
        return Err(unsupported(format!(
            "needs features that Plumb does not support: {}",
            unknown.join(", ")
        ))
        .remedy("upgrade Plumb, or keep using Pulumi for this stack"));
    }
    Ok(())
}

/// The parser's message, less any string that it quotes: an export may hold secrets in the clear.
pub(crate) fn without_values(cause: &serde_json::Error) -> String {
    let message = cause.to_string();
    match (message.split_once('"'), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{}{after}", before.trim_end()),
        _ => message,
    }
}

pub(crate) fn corrupt(origin: &str, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::CORRUPT_STATE, format!("{origin} is corrupt: {reason}")).remedy(
        "mend the file, or bring back a good one with `plumb stack import --file FILE`; earlier checkpoints \
         are under .pulumi/history and .pulumi/backups",
    )
}

/// Neighbours mostly have one parent and one provider, whose names are then held once.
fn share<T: Clone + PartialEq>(own: &mut T, last: &mut T) {
    if own == last { own.clone_from(last) } else { last.clone_from(own) }
}
