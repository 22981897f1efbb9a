//! A change to a stack of the service.
//!
//! The service has no lock but an update, and each update is an entry of the history. So a session holds nothing
//! while it reads, previews and asks. It starts its update when it has something to write, and goes on only if the
//! state is still the one that it read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use plumb_core::snapshot::OperationKind;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::deployment::Journal;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::backend::held;
use super::rescue::{self, RUN, Rescue};
use super::update::{Announced, Running};
use super::writer::{Writer, put_checkpoint};
use super::{Reporter, Service, stack_path};
use crate::checkpoint::{Decoding, Encoding};
use crate::queue::Queued;
use crate::{Result, StackName, State, Update, UpdateResult, codes, traits};

const LONGEST_POLL: Duration = Duration::from_secs(2);

pub(super) struct ServiceSession {
    service: Service,
    name: StackName,
    run: String,
    /// The export that the session began with.
    export: Bytes,
    state: Result<State>,
    notices: Vec<Diagnostic>,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    Reading,
    Announced(Box<Announced>),
    Updating(Running, Queued<Writer>),
}

impl ServiceSession {
    pub async fn begin(service: &Service, name: &StackName, timeout: Duration) -> Result<Self> {
        let (started, mut pause, mut notices) = (Instant::now(), Duration::from_millis(100), Vec::new());
        loop {
            notices.extend(rescue::recover(service, name).await?);
            match service.info(name).await?.holder() {
                None => break,
                Some(holder) if started.elapsed() >= timeout => return Err(held(Some(holder))),
                Some(_) => tokio::time::sleep(pause).await,
            }
            pause = LONGEST_POLL.min(pause * 2);
        }
        let export = service.export(name).await?;
        notices.extend(service.client.take_warnings());
        let (run, state) =
            (uuid::Uuid::new_v4().simple().to_string(), service.parse(name, export.clone()).await);
        Ok(Self {
            service: service.clone(),
            name: name.clone(),
            run,
            export,
            state,
            notices,
            phase: Phase::Reading,
        })
    }

    async fn announce_as(&self, update: &Update) -> Result<(Announced, Reporter)> {
        let mut update = update.clone();
        update.environment.insert(RUN.into(), self.run.clone());
        Announced::new(&self.service, &self.name, &update, false).await
    }

    /// Takes the lock, on the state that was read.
    async fn start(&self, announced: Announced, offers_journal: bool) -> Result<(Running, Rescue)> {
        let rescue = Rescue::new(&self.service, &self.name, &self.run, &announced).await;
        let running = match announced.start(offers_journal).await {
            Ok(running) => running,
            Err(error) => {
                rescue.close(error.code != codes::SERVICE_FAILED).await;
                return Err(error);
            }
        };
        match self.check_unchanged().await {
            Ok(()) => Ok((running, rescue)),
            Err(error) => {
                let _ = self.end(running, rescue, UpdateResult::Failed).await;
                Err(error)
            }
        }
    }

    async fn check_unchanged(&self) -> Result<()> {
        let export = self.service.export(&self.name).await?;
        if export == self.export {
            return Ok(());
        }
        // The service may write the same state in another way, and a journal counts on the order of its resources.
        let (old, new) = (self.state.clone()?, self.service.parse(&self.name, export).await?);
        let is_same_key = old.secrets_provider() == new.secrets_provider();
        let (old, new) =
            futures::try_join!(old.decode_aside(Decoding::Verbatim), new.decode_aside(Decoding::Verbatim))?;
        let is_same_pending = old.pending.len() == new.pending.len()
            && old.pending.iter().all(|each| new.pending.contains(each));
        if is_same_key && is_same_pending && old.resources == new.resources {
            return Ok(());
        }
        Err(Diagnostic::error(
            codes::STATE_CHANGED,
            format!("{} was changed after this command had read it", self.name),
        )
        .note("this command has changed nothing")
        .remedy("run it again, and so start from the state as it is now"))
    }

    /// Frees the stack: with the lease or, if that is no longer good, as the user.
    async fn end(&self, running: Running, rescue: Rescue, result: UpdateResult) -> Result<()> {
        let completed = running.complete(result).await;
        let is_free =
            completed.is_ok() || self.service.cancel_update(&self.name, rescue.update()).await.is_ok();
        rescue.close(is_free).await;
        completed
    }

    async fn finish_update(
        &self,
        running: Running,
        mut writer: Writer,
        snapshot: Snapshot,
        result: UpdateResult,
    ) -> Result<()> {
        let Err(error) = writer.finish(&snapshot).await else {
            writer.rescue.forget_state();
            let ended = self.end(running, writer.rescue, result).await;
            return ended.map_err(|error| error.note("the state itself was saved"));
        };
        let error = match writer.rescue.keep(snapshot, &writer.encoding).await {
            Ok(path) => crate::rescue::kept_in(error, path),
            Err(cause) => crate::rescue::not_kept(error, &cause.message, &writer.unsaved),
        };
        let _ = self.end(running, writer.rescue, UpdateResult::Failed).await;
        Err(error)
    }

    /// An edit is an update too, since only an update keeps others out between the check and the write.
    async fn finish_edit(&self, body: Vec<u8>, update: &Update) -> Result<()> {
        let (announced, reporter) = self.announce_as(update).await?;
        let (running, rescue) = self.start(announced, false).await?;
        if let Some(send) = reporter.event_sink().filter(|_| !update.resource_changes.is_empty()) {
            let summary = json!({ "resourceChanges": update.resource_changes });
            send(json!({ "timestamp": update.start_time, "summaryEvent": summary }).to_string());
        }
        let saved = put_checkpoint(&running.lease, body, self.service.client.patience).await;
        let result = if saved.is_ok() { update.result } else { UpdateResult::Failed };
        saved.and(self.end(running, rescue, result).await)
    }

    /// An import replaces whatever is there, and the service has a route for it.
    async fn finish_import(&self, body: Vec<u8>) -> Result<()> {
        self.check_unchanged().await?;
        let (client, path) = (&self.service.client, stack_path(&self.name));
        let answer = client.post(format!("{path}/import")).zipped(body).answer::<Json>().await;
        let answer = answer.map_err(|failure| self.service.of_stack(&self.name, failure))?;
        let id =
            answer["updateId"].as_str().or(answer["updateID"].as_str()).ok_or_else(|| client.unexpected())?;
        let (mut token, mut pause) = (None, Duration::from_millis(10));
        loop {
            let request = client.get(format!("{path}/update/{id}")).query("continuationToken", token);
            let progress: Json = request.answer().await?;
            token = progress["continuationToken"].as_str().map(str::to_owned);
            match (&token, progress["status"].as_str().unwrap_or_default()) {
                (Some(_), _) => tokio::time::sleep(pause).await,
                (None, "succeeded") => return Ok(()),
                (None, status) => {
                    return Err(Diagnostic::error(
                        codes::SERVICE_REFUSED,
                        format!("the import ended as {status:?}"),
                    )
                    .remedy("see why in the stack's history in the service's console"));
                }
            }
            pause = LONGEST_POLL.min(pause * 2);
        }
    }
}

#[async_trait]
impl traits::Session for ServiceSession {
    fn notices(&self) -> &[Diagnostic] {
        &self.notices
    }

    fn state(&self) -> Result<State> {
        self.state.clone()
    }

    async fn announce(&mut self, update: &Update) -> Result<Reporter> {
        let (announced, reporter) = self.announce_as(update).await?;
        if !matches!(self.phase, Phase::Updating(..)) {
            self.phase = Phase::Announced(announced.into());
        }
        Ok(reporter)
    }

    async fn journal(
        &mut self,
        base: Snapshot,
        encoding: &Encoding,
        is_new: bool,
    ) -> Result<Arc<dyn Journal>> {
        let announced = match std::mem::take(&mut self.phase) {
            Phase::Announced(announced) => *announced,
            _ => match self.announce_as(&Update::new("update", "")).await? {
                (announced, reporter) if reporter.required_policies.is_empty() => announced,
                _ => {
                    let message = "the organization requires policy packs, and this update runs none";
                    return Err(Diagnostic::error(codes::REQUIRED_POLICY, message)
                        .remedy("announce the update, and run them"));
                }
            },
        };
        // The service forgets each pending operation but a create as soon as a journal starts.
        let offers_journal = base.pending.iter().all(|operation| operation.kind == OperationKind::Creating)
            && !self.service.settings.environment.is_on("PULUMI_DISABLE_JOURNALING");
        let (running, mut rescue) = self.start(announced, offers_journal).await?;
        if let Some(key) = encoding.crypter.key()
            && let Err(error) = rescue.prepare(key).await
        {
            let _ = self.end(running, rescue, UpdateResult::Failed).await;
            return Err(error);
        }
        let queued =
            Queued::start(Writer::new(&self.service, &running, &base, encoding.clone(), is_new, rescue));
        let journal = queued.journal();
        self.phase = Phase::Updating(running, queued);
        Ok(journal)
    }

    async fn finish(
        mut self: Box<Self>,
        snapshot: Snapshot,
        encoding: Encoding,
        update: Update,
    ) -> Result<()> {
        if let Phase::Updating(running, queued) = std::mem::take(&mut self.phase) {
            return self.finish_update(running, queued.close().await?, snapshot, update.result).await;
        }
        let body = self.service.encode(snapshot, &encoding).await?;
        if update.kind == "import" {
            self.finish_import(body).await
        } else {
            self.finish_edit(body, &update).await
        }
    }

    async fn release(mut self: Box<Self>) -> Result<()> {
        let Phase::Updating(running, queued) = std::mem::take(&mut self.phase) else { return Ok(()) };
        let writer = queued.close().await?;
        let snapshot = writer.ledger.snapshot();
        self.finish_update(running, writer, snapshot, UpdateResult::Failed).await
    }

    /// The service keeps no backups.
    async fn remove(self: Box<Self>, _: bool) -> Result<()> {
        self.check_unchanged().await?;
        // Without force, the service itself refuses a stack that has gained resources since.
        let force = self.state.as_ref().map_or(Ok(1), State::resource_count)? > 0;
        let request = self.service.client.request(Method::DELETE, stack_path(&self.name));
        let removed = request.query("force", Some(force)).send().await;
        removed.map(drop).map_err(|failure| self.service.of_stack(&self.name, failure))
    }

    async fn rename(self: Box<Self>, name: StackName) -> Result<()> {
        if name.organization() != self.name.organization() {
            let message = format!("a stack of {} cannot be renamed to {name}", self.name.organization());
            return Err(Diagnostic::error(codes::INVALID_STACK_NAME, message)
                .remedy("keep the organization, or transfer the stack in the service's console"));
        }
        let body = json!({ "newName": name.stack(), "newProject": name.project() });
        let renamed =
            self.service.client.post(format!("{}/rename", stack_path(&self.name))).json(body).send().await;
        renamed.map(drop).map_err(|failure| self.service.of_stack(&name, failure))
    }
}
