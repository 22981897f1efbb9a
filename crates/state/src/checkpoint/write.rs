//! Writes checkpoints and exports, straight from resources to text.

use std::sync::Arc;

use plumb_core::{Diagnostic, Resource, Snapshot};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use super::resource::{OPERATION, stashed};
use super::{Crypter, FEATURES, Frame, Operation, Sealed, extensions};
use crate::{Result, StackName, codes};

const WRITER: &str = concat!("plumb-", env!("CARGO_PKG_VERSION"));

#[derive(Serialize)]
struct File<'a> {
    version: u8,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'static str>,
    #[serde(rename = "plumbJournal", skip_serializing_if = "Option::is_none")]
    folded: Option<&'a str>,
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(flatten)]
    extra: &'a Map<String, Json>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Content<'a> {
    Checkpoint(Body<'a>),
    Deployment(Deployment<'a>),
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    extra: &'a Map<String, Json>,
    latest: Deployment<'a>,
}

#[derive(Serialize)]
struct Deployment<'a> {
    manifest: &'a Map<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secrets_providers: Option<Map<String, Json>>,
    #[serde(skip_serializing_if = "Resources::is_empty")]
    resources: Resources<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pending_operations: Vec<Operation<Sealed<'a>>>,
    #[serde(flatten)]
    extra: Map<String, Json>,
}

struct Resources<'a>(&'a [Arc<Resource>], Option<&'a Crypter>);

impl Resources<'_> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Resources<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let resources: Vec<_> = self.0.iter().map(extensions::without).collect();
        serializer.collect_seq(resources.iter().map(|resource| Sealed(resource, self.1)))
    }
}

impl Frame {
    /// The checkpoint of `snapshot`. Its time makes it differ from every earlier one, which fencing needs.
    pub fn write_checkpoint(
        mut self,
        name: &StackName,
        snapshot: &Snapshot,
        crypter: &Crypter,
    ) -> Result<Vec<u8>> {
        self.checkpoint.remove("Stack");
        self.checkpoint.insert("stack".into(), name.to_string().into());
        self.sign();
        let body = Body { extra: &self.checkpoint, latest: self.deployment(snapshot, Some(crypter)) };
        let file = self.file(snapshot, Content::Checkpoint(body));
        // Room that is not written to takes no memory, and growing would hold the text twice.
        let mut text = Vec::with_capacity(snapshot.resources.len() * 1024);
        serde_json::to_writer(&mut text, &File { folded: self.folded.as_deref(), ..file })
            .map_err(unwritable)?;
        Ok(text)
    }

    /// What a service is sent. One that does not take `features` gets version 3, as from Pulumi.
    pub fn write_deployment(
        mut self,
        snapshot: &Snapshot,
        crypter: &Crypter,
        features: bool,
    ) -> Result<Vec<u8>> {
        self.sign();
        self.file.clear();
        let file = self.file(snapshot, Content::Deployment(self.deployment(snapshot, Some(crypter))));
        let file = if features { file } else { File { version: 3, features: Vec::new(), ..file } };
        serde_json::to_vec(&file).map_err(unwritable)
    }

    fn sign(&mut self) {
        self.manifest.insert("time".into(), jiff::Timestamp::now().to_string().into());
        self.manifest.insert("version".into(), WRITER.into());
        self.manifest.insert("magic".into(), hex::encode(Sha256::digest(WRITER)).into());
    }

    /// The export of `snapshot`, in which the secrets that were decrypted are marked plaintext.
    pub fn write_export(&self, snapshot: &Snapshot) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        let formatter = serde_json::ser::PrettyFormatter::with_indent(b"    ");
        let file = self.file(snapshot, Content::Deployment(self.deployment(snapshot, None)));
        file.serialize(&mut serde_json::Serializer::with_formatter(&mut text, formatter))
            .map_err(unwritable)?;
        text.push(b'\n');
        Ok(text)
    }

    /// Version 4 is written only when it is needed, since older releases of Pulumi refuse it.
    fn file<'a>(&'a self, snapshot: &Snapshot, content: Content<'a>) -> File<'a> {
        let all =
            || snapshot.resources.iter().chain(snapshot.pending.iter().map(|operation| &operation.resource));
        let in_use = FEATURES.iter().filter(|(_, uses)| all().any(|resource| uses(resource)));
        let features: Vec<_> = in_use.map(|(name, _)| *name).collect();
        File {
            version: if features.is_empty() { 3 } else { 4 },
            features,
            folded: None,
            content,
            extra: &self.file,
        }
    }

    fn deployment<'a>(&'a self, snapshot: &'a Snapshot, crypter: Option<&'a Crypter>) -> Deployment<'a> {
        let pending = snapshot.pending.iter();
        Deployment {
            manifest: &self.manifest,
            secrets_providers: self
                .secrets
                .as_ref()
                .map(|provider| provider.put_into(self.secrets_extra.clone())),
            resources: Resources(&snapshot.resources, crypter),
            pending_operations: pending
                .map(|operation| Operation {
                    resource: Sealed(&operation.resource, crypter),
                    kind: operation.kind,
                    extra: stashed(&operation.resource, OPERATION),
                })
                .collect(),
            extra: extensions::listed_in(&self.deployment, snapshot),
        }
    }
}

pub(crate) fn unwritable(cause: serde_json::Error) -> Diagnostic {
    Diagnostic::error(codes::BAD_SECRET, format!("cannot write the state: {cause}"))
}
