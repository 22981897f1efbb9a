//! The stacks of a service.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use plumb_core::{Diagnostic, Snapshot};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::client::Failure;
use super::session::ServiceSession;
use super::update::Announced;
use super::{Reporter, Service, notes, rescue, stack_path};
use crate::checkpoint::{Checkpoint, Crypter, Encoding, Frame};
use crate::traits::{self, UnfitJournal};
use crate::{Result, SecretsProvider, StackName, StackSummary, State, Tags, Update, blocking, codes, stack};

/// How many stacks are asked about at once.
const CONCURRENCY: usize = 32;

/// What the service says of a stack.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StackInfo {
    #[serde(default)]
    pub version: usize,
    /// It outlives its update.
    pub active_update: Option<String>,
    current_operation: Option<Operation>,
    pub tags: Option<Tags>,
    #[serde(default)]
    pub config: Json,
}

#[derive(Deserialize)]
pub(super) struct Operation {
    pub kind: String,
    pub author: String,
    pub started: i64,
}

impl StackInfo {
    /// The update that holds the stack.
    pub fn holder(&self) -> Option<&Operation> {
        self.current_operation.as_ref().filter(|operation| operation.kind != "preview")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    org_name: String,
    project_name: String,
    stack_name: String,
    /// 0 while an update runs.
    last_update: Option<i64>,
    resource_count: Option<usize>,
}

impl Service {
    async fn find_info(&self, name: &StackName) -> Result<Option<StackInfo>> {
        Ok(self.client.get(stack_path(name)).find().await?)
    }

    pub(super) async fn info(&self, name: &StackName) -> Result<StackInfo> {
        self.find_info(name).await?.ok_or_else(|| stack::not_found(name, self.url()))
    }

    pub(super) async fn export(&self, name: &StackName) -> Result<Bytes> {
        let exported = self.client.get(format!("{}/export", stack_path(name))).send().await;
        exported.map_err(|failure| self.of_stack(name, failure))
    }

    pub(super) async fn parse(&self, name: &StackName, export: Bytes) -> Result<State> {
        Ok(State::new(self.read_export(name, export).await?.into(), Vec::new()))
    }

    async fn read_export(&self, name: &StackName, export: Bytes) -> Result<Checkpoint> {
        let origin = format!("the state of {name} at {}", self.url());
        blocking(move || Ok(Checkpoint::parse(&export, &origin)?.rewritten(notes::unpack))).await
    }

    /// The body of a request that stores `snapshot`.
    pub(super) async fn encode(&self, snapshot: Snapshot, encoding: &Encoding) -> Result<Vec<u8>> {
        let (frame, features) = (encoding.frame.clone(), self.capabilities.features);
        let write = move |crypter: &Crypter| {
            frame.clone().write_deployment(&notes::pack_all(&snapshot, crypter)?, crypter, features)
        };
        encoding.crypter.run(write).await
    }

    /// The failure of a request about a stack.
    pub(super) fn of_stack(&self, name: &StackName, failure: Failure) -> Diagnostic {
        match failure.status {
            Some(404) => stack::not_found(name, self.url()),
            Some(409) if failure.says("already exists") => stack::already_exists(name),
            Some(409) if failure.says("in progress") => held(None),
            _ => failure.into(),
        }
    }

    /// Gives whether the update was still running.
    pub(super) async fn cancel_update(&self, name: &StackName, id: &str) -> Result<bool> {
        match self.client.post(format!("{}/update/{id}/cancel", stack_path(name))).repeatable().send().await {
            Err(failure) if matches!(failure.status, Some(404 | 409)) => Ok(false),
            answer => Ok(answer.map(|_| true)?),
        }
    }

    async fn listing(&self, organization: Option<&str>, project: Option<&str>) -> Result<Vec<StackSummary>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            stacks: Option<Vec<Listed>>,
            continuation_token: Option<String>,
        }
        let (mut stacks, mut token, mut tokens) = (Vec::new(), None, BTreeSet::new());
        loop {
            let request = self.client.get("/api/user/stacks").query("organization", organization);
            let page: Page =
                request.query("project", project).query("continuationToken", token).answer().await?;
            for listed in page.stacks.into_iter().flatten() {
                let written = listed.last_update.filter(|seconds| *seconds > 0);
                stacks.push(StackSummary {
                    name: StackName::new(&listed.org_name, Some(&listed.project_name), &listed.stack_name)?,
                    is_locked: listed.last_update == Some(0),
                    written: written.and_then(|seconds| Timestamp::from_second(seconds).ok()),
                    resources: listed.resource_count,
                });
            }
            token = page.continuation_token.filter(|token| !token.is_empty());
            match &token {
                None => break,
                Some(token) if !tokens.insert(token.clone()) => return Err(self.client.unexpected().into()),
                Some(_) => {}
            }
        }
        stacks.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(stacks)
    }
}

/// The Automation API knows this error by its words.
pub(super) fn held(holder: Option<&Operation>) -> Diagnostic {
    let error =
        Diagnostic::error(codes::STACK_LOCKED, "[409] Conflict: Another update is currently in progress.");
    let described = holder.map(|Operation { kind, author, started }| {
        let started = Timestamp::from_second(*started).unwrap_or_default();
        format!("{} started its {} at {started}", author.escape_debug(), kind.escape_debug())
    });
    described.into_iter().fold(error, Diagnostic::note).remedy(stack::WAIT_OR_CANCEL)
}

#[async_trait]
impl traits::Backend for Service {
    fn url(&self) -> &str {
        &self.client.url
    }

    fn service(&self) -> Option<&Service> {
        Some(self)
    }

    fn default_organization(&self) -> &str {
        &self.default_organization
    }

    fn parse_name(&self, text: &str, current_project: Option<&str>) -> Result<StackName> {
        StackName::parse(text, &self.default_organization, current_project)
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<StackName>> {
        Ok(self.listing(None, project).await?.into_iter().map(|summary| summary.name).collect())
    }

    async fn summaries(&self, project: Option<&str>) -> Result<Option<Vec<StackSummary>>> {
        self.listing(None, project).await.map(Some)
    }

    /// The listing gives times in whole seconds, which two updates may share. So each stack is asked.
    async fn stamps(&self, organization: &str) -> Result<Vec<(StackName, Option<String>)>> {
        let stamps = stream::iter(self.listing(Some(organization), None).await?).map(|listed| async move {
            let info = self.find_info(&listed.name).await?.filter(|info| info.holder().is_none());
            let stamp =
                info.map(|info| format!("{} {:?} {:?}", info.version, info.active_update, listed.written));
            Ok((listed.name, stamp))
        });
        stamps.buffered(CONCURRENCY).try_collect().await
    }

    async fn exists(&self, name: &StackName) -> Result<bool> {
        Ok(self.find_info(name).await?.is_some())
    }

    async fn create(&self, name: &StackName, secrets: Option<&SecretsProvider>) -> Result<()> {
        let frame = Frame { secrets: secrets.cloned(), ..Frame::default() };
        let state =
            self.encode(Snapshot::default(), &Encoding { frame, crypter: Crypter::without_key() }).await?;
        let state: Json = serde_json::from_slice(&state).unwrap_or_default();
        let project = name.project().unwrap_or_default();
        let body =
            json!({ "stackName": name.stack(), "tags": { "pulumi:project": project }, "state": state });
        match self
            .client
            .post(format!("/api/stacks/{}/{project}", name.organization()))
            .json(body)
            .send()
            .await
        {
            Err(failure) if failure.status != Some(404) => Err(self.of_stack(name, failure)),
            created => Ok(created.map(drop)?),
        }
    }

    async fn read(&self, name: &StackName) -> Result<State> {
        self.parse(name, self.export(name).await?).await
    }

    async fn read_version(&self, name: &StackName, version: usize) -> Result<State> {
        match self.client.get(format!("{}/export/{version}", stack_path(name))).send().await {
            Err(failure) if failure.status == Some(404) => {
                Err(stack::version_not_found(format!("the stack has no version {version}")))
            }
            export => {
                let mut checkpoint = self.read_export(name, export?).await?;
                // The key has followed the stack through any rename since.
                if let Some(SecretsProvider::Service { url, stack }) = &mut checkpoint.frame.secrets
                    && url == self.url()
                {
                    stack.clone_from(name);
                }
                Ok(State::new(checkpoint.into(), Vec::new()))
            }
        }
    }

    async fn history(&self, name: &StackName, range: Range<usize>) -> Result<Vec<Update>> {
        self.updates(name, range).await
    }

    async fn tags(&self, name: &StackName) -> Result<Tags> {
        Ok(self.find_info(name).await?.and_then(|info| info.tags).unwrap_or_default())
    }

    async fn set_tags(&self, name: &StackName, tags: &Tags) -> Result<()> {
        let request = self.client.request(Method::PATCH, format!("{}/tags", stack_path(name)));
        request
            .json(json!(tags))
            .repeatable()
            .send()
            .await
            .map(drop)
            .map_err(|failure| self.of_stack(name, failure))
    }

    async fn is_locked(&self, name: &StackName) -> Result<bool> {
        Ok(self.find_info(name).await?.is_some_and(|info| info.holder().is_some()))
    }

    async fn lock(&self, name: &StackName, timeout: Duration) -> Result<Box<dyn traits::Session>> {
        Ok(Box::new(ServiceSession::begin(self, name, timeout).await?))
    }

    /// The service keeps no journal that could fail to fit.
    async fn cancel(&self, name: &StackName, _: UnfitJournal) -> Result<Vec<Diagnostic>> {
        if let Some(id) = self.info(name).await?.active_update.filter(|id| !id.is_empty()) {
            self.cancel_update(name, &id).await?;
        }
        rescue::recover(self, name).await
    }

    async fn announce_preview(&self, name: &StackName, update: &Update) -> Result<Reporter> {
        let (announced, reporter) = Announced::new(self, name, update, true).await?;
        Ok(reporter.of_preview(announced.start(false).await?))
    }
}
