//! Renders a chart into objects.

use std::io;
use std::path::Path;
use std::sync::Arc;

use plumb_core::{Diagnostic, Value};
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;
use tempfile::TempDir;

use super::chart::{Chart, entries};
use super::{Invocation, is_version_3};
use crate::manifests::secrecy::{self, Manifest};
use crate::manifests::{flatten, yaml};
use crate::program::{self, scratch_failed};
use crate::session::{Session, Target};

/// How Helm 4 says, after it has rendered a chart, that it could not install the objects as the cluster is now.
const NOT_INSTALLABLE: [&str; 2] = ["unable to build kubernetes objects", "unable to continue with install"];

#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    None,
    AllButTests,
    All,
}

/// What a chart is told of the cluster.
#[derive(Clone, PartialEq)]
pub enum View<'a> {
    /// All of it: `lookup` finds its objects.
    Live,
    /// Only its version and its APIs. Those given here take the place of the real ones.
    Capabilities { version: Option<&'a str>, apis: Vec<&'a str> },
}

impl View<'_> {
    pub const OFFLINE: Self = Self::Capabilities { version: None, apis: Vec::new() };
}

#[derive(Clone)]
pub struct Template<'a> {
    pub session: &'a Session,
    pub chart: Arc<Chart>,
    pub release: &'a str,
    pub namespace: &'a str,
    pub values: Value,
    pub view: View<'a>,
    /// With the objects in `crds/`.
    pub definitions: bool,
    pub hooks: Hooks,
    pub is_upgrade: bool,
    /// A program and its arguments, or nothing.
    pub post_renderer: Vec<&'a str>,
}

impl<'a> Template<'a> {
    pub fn new(
        session: &'a Session,
        chart: Arc<Chart>,
        release: &'a str,
        namespace: &'a str,
        values: Value,
    ) -> Self {
        let view = if matches!(session.target, Target::Folder(_)) { View::OFFLINE } else { View::Live };
        let (definitions, hooks, is_upgrade, post_renderer) = (false, Hooks::None, false, Vec::new());
        Self {
            session,
            chart,
            release,
            namespace,
            values,
            view,
            definitions,
            hooks,
            is_upgrade,
            post_renderer,
        }
    }

    pub async fn objects(&self) -> ProviderResult<Vec<Json>> {
        self.session.events.hide_secrets_of(&[(String::new(), self.values.clone())].into());
        self.render(&self.values.to_revealed_json(), false).await
    }

    pub async fn manifests(&self) -> ProviderResult<Vec<Manifest>> {
        Ok(self.trace(self.objects().await?).await)
    }

    /// Finds what is secret in `objects`, which this template gave. If the chart refuses other secrets, all is.
    pub async fn trace(&self, objects: Vec<Json>) -> Vec<Manifest> {
        let objects = flatten(objects);
        if !self.values.contains_secret() {
            return objects.into_iter().map(Manifest::from).collect();
        }
        let disguised = self.render(&secrecy::disguised(&self.values), true).await.unwrap_or_default();
        secrecy::trace(objects, &flatten(disguised))
    }

    async fn render(&self, values: &Json, is_disguised: bool) -> ProviderResult<Vec<Json>> {
        let (session, values) = (self.session, values.to_string());
        let mut rendered = match self.helm(is_disguised).await?.run(values.as_bytes()).await {
            // Told to write files, Helm renders with the same view and has nothing left to install.
            Err(error) if NOT_INSTALLABLE.iter().any(|words| error.message.contains(words)) => {
                let folder = memory_folder().map_err(scratch_failed)?;
                let helm = self.helm(is_disguised).await?.option("output-dir", Some(folder.path().display()));
                helm.run(values.as_bytes()).await?;
                all_text(folder.path()).map_err(scratch_failed)?
            }
            rendered => rendered?,
        };
        if let [command, arguments @ ..] = &self.post_renderer[..] {
            let mut command = session.environment.command(command);
            rendered = program::run(command.args(arguments), rendered.as_bytes(), &session.stop).await?;
        }
        Ok(yaml::read(&rendered, "the rendered chart")?)
    }

    async fn helm(&self, is_disguised: bool) -> ProviderResult<Invocation<'a>> {
        let (session, old_helm) = (self.session, is_version_3(self.session).await?);
        let helm = match &self.view {
            View::Capabilities { version, apis } => {
                let helm = Invocation::new(session, &["template"]).option("namespace", Some(self.namespace));
                self.with_capabilities(helm, *version, apis).await?
            }
            View::Live => {
                let helm = Invocation::in_cluster(session, &["template", "--dry-run=server"], self.namespace)
                    .await?;
                match old_helm {
                    true => self.with_capabilities(helm, None, &[]).await?,
                    false => helm.flag("take-ownership", true).flag("disable-openapi-validation", true),
                }
            }
        };
        Ok(helm
            .flag("include-crds", self.definitions)
            .flag("no-hooks", self.hooks == Hooks::None)
            .flag("skip-tests", self.hooks != Hooks::All)
            .flag("is-upgrade", self.is_upgrade)
            .flag("skip-schema-validation", is_disguised && !old_helm)
            .option("values", Some("-"))
            .operand(self.release)
            .operand(&self.chart.path))
    }

    async fn with_capabilities(
        &self,
        helm: Invocation<'a>,
        version: Option<&str>,
        apis: &[&str],
    ) -> Result<Invocation<'a>, Diagnostic> {
        let found = match self.session.cluster() {
            Some(cluster) => {
                Some(cluster.discovery.capabilities().await.map_err(|error| error.diagnostic())?)
            }
            None => None,
        };
        let served =
            found.iter().flat_map(|found| &found.apis).map(String::as_str).filter(|_| apis.is_empty());
        let helm =
            helm.option("kube-version", version.or(found.as_ref().map(|found| found.version.as_str())));
        Ok(served.chain(apis.iter().copied()).fold(helm, |helm, api| helm.option("api-versions", Some(api))))
    }
}

/// A folder that only its owner can enter and, where the system has such a place, that never reaches a disk.
fn memory_folder() -> io::Result<TempDir> {
    let builder = plumb_base::file::temporary(plumb_base::file::PRIVATE_FOLDER);
    builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir())
}

fn all_text(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        return entries(path)?.iter().map(|entry| all_text(entry)).collect();
    }
    Ok(String::from_utf8_lossy(&fs_err::read(path)?).into_owned() + "\n")
}
