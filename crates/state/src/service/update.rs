//! An update as the service knows it: announced, started with a lease, fed with events, and completed.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use plumb_core::{Diagnostic, Severity};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, Failure, HICCUP, Request};
use super::{Service, history, stack_path};
use crate::{Result, StackName, Tags, Update, UpdateResult, codes};

/// The longest lease that the service gives, in seconds.
const LEASE: i64 = 300;
const EVENTS_IN_BATCH: usize = 50;
const BATCHES_IN_FLIGHT: usize = 3;
/// How long a first event waits for others.
const GATHERING: Duration = Duration::from_millis(50);

/// A policy pack that the organization requires. Only the client enforces it.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequiredPolicy {
    pub name: String,
    #[serde(default)]
    pub version: u64,
    #[serde(default)]
    pub version_tag: String,
    /// A signed URL of its tarball. It is fetched with no token.
    #[serde(default)]
    pub pack_location: String,
    /// Levels and settings, by policy.
    pub config: Option<Map<String, Json>>,
    /// The environments that it takes further settings from.
    pub environments: Option<Vec<String>>,
}

/// The backend's side of one run of the engine. A self-managed backend asks nothing, and hears nothing.
#[derive(Default)]
#[must_use]
pub struct Reporter {
    /// The run must be held to each of these, or not be made.
    pub required_policies: Vec<RequiredPolicy>,
    /// What the user should be told.
    pub notices: Vec<Diagnostic>,
    events: Option<UnboundedSender<Option<String>>>,
    preview: Option<Running>,
}

impl Reporter {
    pub(super) fn of_preview(self, preview: Running) -> Self {
        Self { preview: Some(preview), ..self }
    }

    /// Takes the lines of an event log, with secrets masked, if the backend keeps events. It never blocks.
    pub fn event_sink(&self) -> Option<impl Fn(String) + Send + Sync + use<>> {
        self.events.clone().map(|events| move |line| drop(events.send(Some(line))))
    }

    /// Ends a preview. An update ends with its session. A preview holds nothing, so this cannot fail it.
    pub async fn finish(self, result: UpdateResult) {
        if let Some(preview) = self.preview {
            let _ = preview.complete(result).await;
        }
    }
}

/// An update that the service has heard of. It holds nothing yet.
pub(super) struct Announced {
    pub id: String,
    service: Service,
    name: StackName,
    tags: Tags,
    /// `None` ends them.
    events: (UnboundedSender<Option<String>>, UnboundedReceiver<Option<String>>),
}

impl Announced {
    pub async fn new(
        service: &Service,
        name: &StackName,
        update: &Update,
        is_dry_run: bool,
    ) -> Result<(Self, Reporter)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            #[serde(rename = "updateID", alias = "updateId")]
            id: String,
            required_policies: Option<Vec<RequiredPolicy>>,
            messages: Option<Vec<Json>>,
        }
        let (route, mut body) = history::encode(update, name, is_dry_run);
        // An edit runs no program, and goes by that of the last update.
        if update.project.runtime.is_empty() {
            let tags = service.info(name).await?.tags.unwrap_or_default();
            body["runtime"] = tags.get("pulumi:runtime").cloned().unwrap_or_default().into();
        }
        // A second one holds nothing, like the first.
        let request = service.client.post(format!("{}/{route}", stack_path(name))).json(body).repeatable();
        let answer: Answer = request.answer().await.map_err(|failure| service.of_stack(name, failure))?;
        let messages = answer.messages.into_iter().flatten().map(|each| {
            let severity = if each["severity"] == "info" { Severity::Info } else { Severity::Warning };
            Diagnostic::new(
                severity,
                codes::SERVICE_MESSAGE,
                each["message"].as_str().unwrap_or_default().trim(),
            )
        });
        let events = mpsc::unbounded_channel();
        let reporter = Reporter {
            required_policies: answer.required_policies.unwrap_or_default(),
            notices: messages.chain(service.client.take_warnings()).collect(),
            events: Some(events.0.clone()),
            preview: None,
        };
        let tags = if is_dry_run { Tags::new() } else { update.project.all_tags(name) };
        Ok((Self { id: answer.id, service: service.clone(), name: name.clone(), tags, events }, reporter))
    }

    /// Takes the stack's lock, unless this is a dry run.
    pub async fn start(self, offers_journal: bool) -> Result<Running> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            version: usize,
            journal_version: Option<u64>,
            #[serde(flatten)]
            token: Token,
        }
        let Self { id, service, name, tags: own_tags, events } = self;
        let info = service.info(&name).await?;
        if info.config["environment"].as_str().is_some_and(|name| !name.is_empty()) {
            let message =
                format!("the config of {name} is kept in the service, which Plumb does not support");
            return Err(Diagnostic::error(codes::UNSUPPORTED_STATE, message)
                .remedy("keep the stack's config in its file, or use Pulumi for this stack"));
        }
        // Those that are sent replace all that the stack has.
        let mut body = json!({ "tags": info.tags.into_iter().flatten().chain(own_tags).collect::<Tags>() });
        if offers_journal {
            body["journalVersion"] = 1.into();
        }
        let path = format!("{}/update/{id}", stack_path(&name));
        let answer: Answer = match service.client.post(&path).json(body).answer().await {
            Ok(answer) => answer,
            Err(failure) => {
                // It may have started all the same, and nobody has its token.
                if failure.status.is_none_or(|status| status >= 500) {
                    let _ = service.cancel_update(&name, &id).await;
                }
                return Err(service.of_stack(&name, failure));
            }
        };
        let lease = Arc::new(Lease { client: service.client, path, token: answer.token.token.into() });
        Ok(Running {
            version: answer.version,
            has_journal: offers_journal && answer.journal_version == Some(1),
            renewer: AbortOnDropHandle::new(tokio::spawn(lease.clone().keep(answer.token.token_expiration))),
            uploader: AbortOnDropHandle::new(tokio::spawn(lease.clone().upload(events.1))),
            events: events.0,
            lease,
        })
    }
}

/// A started update. Dropping it leaves the stack held, as a crash does.
pub(super) struct Running {
    pub lease: Arc<Lease>,
    /// Its place in the history.
    pub version: usize,
    /// Its state goes as journal entries, and not as checkpoints.
    pub has_journal: bool,
    events: UnboundedSender<Option<String>>,
    renewer: AbortOnDropHandle<()>,
    uploader: AbortOnDropHandle<()>,
}

impl Running {
    /// Sends the last events, from which the service counts the changes, and frees the stack.
    pub async fn complete(self, result: UpdateResult) -> Result<()> {
        let _ = self.events.send(None);
        let _ = tokio::time::timeout(self.lease.client.patience, self.uploader).await;
        let status = if result == UpdateResult::Succeeded { "succeeded" } else { "failed" };
        let request = self.lease.request(Method::POST, "complete").json(json!({ "status": status }));
        let completed = request.repeatable().send().await;
        drop(self.renewer);
        completed.map(drop).map_err(of_lease)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    token: String,
    token_expiration: Option<i64>,
}

/// The right to write for one update.
pub(super) struct Lease {
    client: Arc<Client>,
    path: String,
    token: Mutex<String>,
}

impl Lease {
    pub fn request(&self, method: Method, route: &str) -> Request<'_> {
        self.client.request(method, format!("{}/{route}", self.path)).leased(&self.token)
    }

    /// Renews it whenever a third of what is left has gone. A write finds out if it is lost.
    async fn keep(self: Arc<Self>, mut expiry: Option<i64>) {
        loop {
            let left = expiry.filter(|time| *time > 0).map_or(LEASE, |time| time - self.client.now());
            tokio::time::sleep(Duration::from_secs(left.clamp(1, LEASE).unsigned_abs()) / 3).await;
            let request =
                self.request(Method::POST, "renew_lease").json(json!({ "token": "", "duration": LEASE }));
            match request.repeatable().answer::<Token>().await {
                Ok(renewed) => (*self.token.lock(), expiry) = (renewed.token, renewed.token_expiration),
                Err(failure) if matches!(failure.status, Some(401 | 403)) => return,
                Err(_) => expiry = Some(self.client.now() + left.min(LEASE) / 2),
            }
        }
    }

    /// Events only feed the console. One batch that is lost ends the retries, so that none holds up the end.
    async fn upload(self: Arc<Self>, lines: UnboundedReceiver<Option<String>>) {
        let batches = stream::unfold((lines, 0), |(mut lines, mut sequence)| async move {
            let mut batch = Vec::from_iter(lines.recv().await?);
            if !batch.is_empty() && lines.is_empty() {
                tokio::time::sleep(GATHERING).await;
            }
            let mut is_last = batch.is_empty();
            while batch.len() < EVENTS_IN_BATCH
                && let Ok(line) = lines.try_recv()
            {
                is_last |= line.is_none();
                batch.extend(line);
            }
            if is_last {
                lines.close();
            }
            let mut events: Vec<_> = batch.iter().filter_map(|line| event_to_keep(line)).collect();
            for event in &mut events {
                event.insert("sequence".into(), sequence.into());
                sequence += 1_u64;
            }
            Some((events, (lines, sequence)))
        });
        let patience = &Mutex::new(HICCUP.min(self.client.patience));
        let lease = &*self;
        let send = |events: Vec<_>| async move {
            let request = lease.request(Method::POST, "events/batch").repeat_for(*patience.lock());
            if !events.is_empty()
                && request.zipped(json!({ "events": events }).to_string()).send().await.is_err()
            {
                *patience.lock() = Duration::ZERO;
            }
        };
        batches.for_each_concurrent(BATCHES_IN_FLIGHT, send).await;
    }
}

fn event_to_keep(line: &str) -> Option<Map<String, Json>> {
    let event: Map<String, Json> = serde_json::from_str(line).ok()?;
    let is_debug = event.get("diagnosticEvent").is_some_and(|diagnostic| diagnostic["severity"] == "debug");
    (!is_debug && !event.contains_key("progressEvent") && !event.contains_key("cancelEvent")).then_some(event)
}

/// The failure of a request that carried a lease.
pub(super) fn of_lease(failure: Failure) -> Diagnostic {
    match failure.status {
        Some(401 | 403 | 404 | 409) => {
            crate::stack::lock_lost().note(Diagnostic::from(failure).message.clone())
        }
        _ => failure.into(),
    }
}
