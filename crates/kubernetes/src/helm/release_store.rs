//! What Helm has on record about a release, and the two edits of that record for which it has no command.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use plumb_core::{Diagnostic, Properties};
use plumb_engine::provider::ProviderResult;
use serde_json::{Value as Json, json};

use super::Invocation;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::codes;
use crate::manifests::arguments::Arguments;
use crate::manifests::{flatten, yaml};
use crate::rules::names::{Id, Kind};
use crate::rules::{items, text};
use crate::session::Session;

/// Labels on each revision that we make. Helm copies labels to later revisions, whoever makes them, so only
/// a revision that bears its own number is known to be ours.
pub const OWNER_LABEL: &str = "plumb-owner";
pub const REVISION_LABEL: &str = "plumb-revision";

pub struct Store<'a> {
    pub session: &'a Session,
    pub id: Id,
}

/// The first line of a manifest from which objects have been struck.
const HAS_SHED: &str = "# Some objects have passed to another holder.\n";

/// One revision of a release.
pub struct Record {
    /// As `helm get metadata` prints it.
    pub metadata: Json,
    pub values: Json,
    pub objects: Vec<Json>,
    /// It had more objects, which live on under another holder.
    pub has_shed: bool,
}

impl Record {
    pub fn revision(&self) -> u64 {
        self.metadata["revision"].as_u64().unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        text(&self.metadata["status"])
    }

    /// Whether it is the revision that these outputs describe.
    pub fn is_stored_in(&self, outputs: &Properties) -> bool {
        Arguments(outputs).nested("status").number("revision") == Some(self.revision() as f64)
    }

    /// The output `resourceNames`.
    pub fn names(&self) -> Json {
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        for object in &self.objects {
            let Kind { group, version, name } = Kind::of(object);
            let key = if group.is_empty() {
                format!("{name}/{version}")
            } else {
                format!("{name}.{group}/{group}/{version}")
            };
            names.entry(key).or_default().insert(Id::of(object).to_string());
        }
        json!(names)
    }
}

impl<'a> Store<'a> {
    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().or(self.session.default_namespace()).unwrap_or("default")
    }

    pub(super) async fn helm(&self, words: &[&str]) -> Result<Invocation<'a>, Diagnostic> {
        Invocation::in_cluster(self.session, words, self.namespace()).await
    }

    /// It answers after Ctrl-C too, so that what an interrupted install left can be recorded.
    async fn query(&self, words: &[&str]) -> Result<Invocation<'a>, Diagnostic> {
        Ok(self.helm(words).await?.uninterrupted())
    }

    pub async fn newest(&self) -> Result<Option<Record>, Diagnostic> {
        self.at(None).await
    }

    pub async fn at(&self, revision: Option<f64>) -> Result<Option<Record>, Diagnostic> {
        let get = async |what: &str| {
            Ok::<_, Diagnostic>(
                self.query(&["get", what]).await?.option("revision", revision).operand(&self.id.name),
            )
        };
        let metadata = match get("metadata").await?.json().await {
            Err(error) if error.message.ends_with("release: not found") => return Ok(None),
            Ok(metadata) if metadata["status"] == "uninstalled" => return Ok(None),
            other => other?,
        };
        let (values, manifest) =
            futures::try_join!(get("values").await?.json(), get("manifest").await?.run(&[]))?;
        let values = if values.is_null() { json!({}) } else { values };
        let objects = flatten(yaml::read(&manifest, "the release's manifest")?);
        Ok(Some(Record { metadata, values, objects, has_shed: manifest.starts_with(HAS_SHED) }))
    }

    /// Whether the newest revision has labels that match `selector`.
    pub async fn matches(&self, selector: &str) -> Result<bool, Diagnostic> {
        let list = self.query(&["list", "--deployed", "--failed", "--pending", "--uninstalling"]).await?;
        let found = list.option("selector", Some(format!("name={},{selector}", self.id.name))).json().await?;
        Ok(!items(&found).is_empty())
    }

    /// Helm refuses to touch a release whose newest revision is pending. The stack's lock proves that no run of
    /// ours is at work, so a pending revision of ours is marked as failed, which is what Helm does on Ctrl-C.
    pub async fn close_interrupted(&self, record: &Record) -> ProviderResult<()> {
        let revision = record.revision();
        let fail = |labels: &mut Json, release: &mut Json| {
            (text(&labels[REVISION_LABEL]).parse() == Ok(revision)).then_some(())?;
            labels["status"] = "failed".into();
            let info = release.get_mut("info")?.as_object_mut()?;
            info.extend([("status".into(), "failed".into()), ("description".into(), "Interrupted".into())]);
            Some(())
        };
        if !record.status().starts_with("pending") || self.edit(revision, fail).await? {
            return Ok(());
        }
        let message = format!("revision {revision} of the release {} is {}", self.id, record.status());
        let rollback = format!("helm rollback -n {} {}", self.namespace(), self.id.name);
        Err(Diagnostic::error(codes::PROGRAM_FAILED, message)
            .remedy(format!("if no `helm` is at work on it, run `{rollback}`"))
            .into())
    }

    /// Makes these objects the whole manifest of `record`. Helm deletes what a manifest lists, whoever holds it.
    pub async fn keep_only(
        &self,
        record: &Record,
        objects: impl Iterator<Item = &Json>,
    ) -> ProviderResult<()> {
        let manifest: String = objects.map(|object| format!("---\n{object}\n")).collect();
        let replace = |_: &mut Json, release: &mut Json| {
            *release.get_mut("manifest")? = format!("{HAS_SHED}{manifest}").into();
            Some(())
        };
        if self.edit(record.revision(), replace).await? {
            return Ok(());
        }
        let message =
            format!("Helm would delete objects of the release {} that another resource holds", self.id);
        Err(Diagnostic::error(codes::NOT_OURS, message)
            .remedy("remove the release's record from Helm's storage by hand, and run `plumb refresh`")
            .into())
    }

    /// Lets `change` at the labels and the contents of a stored revision. False if it declines, or cannot have them.
    async fn edit(
        &self,
        revision: u64,
        change: impl FnOnce(&mut Json, &mut Json) -> Option<()>,
    ) -> ProviderResult<bool> {
        let set = self.session.settings.helm.iter().find(|(name, _)| *name == "HELM_DRIVER");
        let driver = set.map(|(_, driver)| driver.as_str()).or(self.session.environment.get("HELM_DRIVER"));
        let (resource, layers) = match driver.unwrap_or_default() {
            "" | "secret" | "secrets" => (Resource::standard("v1", "Secret", "secrets"), 2),
            "configmap" | "configmaps" => (Resource::standard("v1", "ConfigMap", "configmaps"), 1),
            _ => return Ok(false),
        };
        let cluster = self.session.destination()?;
        let id = Id {
            namespace: Some(self.namespace().into()),
            name: format!("sh.helm.release.v1.{}.v{revision}", self.id.name),
        };
        let patch = cluster.get(&resource, &id).await?.and_then(|stored| {
            let mut labels = stored["metadata"]["labels"].clone();
            let mut release = unpack(text(&stored["data"]["release"]), layers)?;
            change(&mut labels, &mut release)?;
            let metadata =
                json!({ "resourceVersion": stored["metadata"]["resourceVersion"], "labels": labels });
            Some(json!({ "metadata": metadata, "data": { "release": pack(&release, layers)? } }))
        });
        let Some(patch) = patch else { return Ok(false) };
        cluster.client.send(&Call::merge(resource.object_path(&id), &patch)).await?;
        Ok(true)
    }
}

/// A stored release is gzipped JSON under `layers` of base64.
fn unpack(stored: &str, layers: usize) -> Option<Json> {
    let packed = (0..layers).try_fold(Vec::from(stored), |bytes, _| BASE64_STANDARD.decode(bytes).ok())?;
    let mut json = Vec::new();
    GzDecoder::new(&*packed).take(yaml::LARGEST as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

fn pack(release: &Json, layers: usize) -> Option<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(release.to_string().as_bytes()).ok()?;
    String::from_utf8(
        (0..layers).fold(encoder.finish().ok()?, |bytes, _| BASE64_STANDARD.encode(bytes).into()),
    )
    .ok()
}
