//! Charts and releases, through the real `helm`.

mod chart;
pub mod components;
mod deploy;
pub mod holders;
mod inspect;
mod parts;
mod proof;
pub mod release;
mod release_inputs;
mod release_store;
mod template;
mod values;

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use plumb_core::Diagnostic;
use serde_json::Value as Json;
use tokio::process::Command;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use self::chart::{Chart, Source};
use self::holders::Wanted;
use crate::cluster::Memo;
use crate::codes;
use crate::manifests::handed_out::HandedOut;
use crate::program::{self, PrivateFile};
use crate::session::Session;

/// Each `helm` takes some tens of megabytes.
const MOST_AT_ONCE: usize = 8;

/// The annotation by which a chart asks, with `keep`, that an object outlive it.
pub const POLICY: &str = "helm.sh/resource-policy";

/// What a run learns of its charts and releases.
pub struct Helm {
    is_version_3: OnceCell<bool>,
    charts: Memo<Source, Arc<Chart>>,
    slots: Semaphore,
    pub wanted: Wanted,
    pub handed_out: HandedOut,
}

impl Default for Helm {
    fn default() -> Self {
        Self {
            is_version_3: OnceCell::new(),
            charts: Memo::default(),
            slots: Semaphore::new(MOST_AT_ONCE),
            wanted: Wanted::default(),
            handed_out: HandedOut::default(),
        }
    }
}

impl Helm {
    /// Removes the charts that were downloaded.
    pub fn clear(&self) {
        self.charts.forget(|_| true);
    }
}

/// Helm 4 renamed some flags.
async fn is_version_3(session: &Session) -> Result<bool, Diagnostic> {
    let ask =
        || async { Ok(Invocation::new(session, &["version", "--short"]).run(&[]).await?.starts_with("v3.")) };
    session.helm.is_version_3.get_or_try_init(ask).await.copied()
}

/// One run of `helm`. Flags are written `--flag=value`, so that no value can pass for a flag.
struct Invocation<'a> {
    session: &'a Session,
    command: Command,
    operands: Vec<OsString>,
    files: Vec<PrivateFile>,
    stop: CancellationToken,
}

impl<'a> Invocation<'a> {
    fn new(session: &'a Session, words: &[&str]) -> Self {
        let mut command = session.environment.command("helm");
        command.args(words).envs(session.settings.helm.iter().cloned());
        Self { session, command, operands: Vec::new(), files: Vec::new(), stop: session.stop.clone() }
    }

    /// Points it at the provider's cluster, whatever the environment says.
    async fn in_cluster(session: &'a Session, words: &[&str], namespace: &str) -> Result<Self, Diagnostic> {
        let mut helm = Self::new(session, words).option("namespace", Some(namespace));
        for (name, _) in session
            .environment
            .variables()
            .filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE"))
        {
            helm.command.env_remove(name);
        }
        let kubeconfig =
            session.destination()?.client.kubeconfig().await.map_err(|error| error.diagnostic())?;
        helm.file("kubeconfig", kubeconfig.map(|it| it.to_string()).as_deref().map(str::as_bytes))
    }

    fn uninterrupted(self) -> Self {
        Self { stop: CancellationToken::new(), ..self }
    }

    fn flag(mut self, name: &str, wanted: bool) -> Self {
        self.command.args(wanted.then(|| format!("--{name}")));
        self
    }

    fn option(mut self, name: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.command.args(value.map(|value| format!("--{name}={value}")));
        self
    }

    fn file(mut self, name: &str, contents: Option<&[u8]>) -> Result<Self, Diagnostic> {
        let file = contents.map(PrivateFile::new).transpose()?;
        self = self.option(name, file.as_ref().map(|file| file.path.display()));
        self.files.extend(file);
        Ok(self)
    }

    fn operand(mut self, operand: impl AsRef<OsStr>) -> Self {
        self.operands.push(operand.as_ref().into());
        self
    }

    async fn run(self, input: &[u8]) -> Result<String, Diagnostic> {
        let _slot = self.session.helm.slots.acquire().await;
        self.run_at_once(input).await
    }

    /// For a run that waits for the cluster, and so perhaps for another run.
    async fn run_at_once(mut self, input: &[u8]) -> Result<String, Diagnostic> {
        program::run(self.command.arg("--").args(&self.operands), input, &self.stop).await
    }

    async fn json(self) -> Result<Json, Diagnostic> {
        let printed = self.option("output", Some("json")).run(&[]).await?;
        serde_json::from_str(&printed).map_err(|error| {
            Diagnostic::error(codes::PROGRAM_FAILED, format!("helm did not print JSON: {error}"))
                .remedy("check that `helm version` says 3.13 or later")
        })
    }
}
