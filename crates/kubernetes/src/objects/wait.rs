//! Waits until an object is ready, and says meanwhile why it is not.

use std::sync::Arc;
use std::time::Duration;

use plumb_core::{Diagnostic, Properties};
use plumb_engine::ProviderError;
use plumb_engine::provider::{Effect, ObjectState, Partial, ProviderResult};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::write::Write;
use super::{Explainer, Objects};
use crate::cluster::Cluster;
use crate::cluster::discovery::Resource;
use crate::cluster::watch::{Follower, Mirror};
use crate::codes;
use crate::rules::annotations::Options;
use crate::rules::names::{Id, Kind};
use crate::rules::readiness::{self, Readiness, Related};
use crate::rules::{items, state, text};
use crate::session::Session;

/// In outputs: the wait for this object has not ended well yet.
pub const UNFINISHED: &str = "__unready";

/// How often to look around, and to read an object that no watch reports on.
const TICK: Duration = Duration::from_secs(1);
/// How long a Service with no endpoints is given to get some. Its pods may well come only after it.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// The error for an object that exists and stays managed.
pub fn not_ready(mut state: ObjectState, message: String, reasons: Vec<String>) -> ProviderError {
    state.outputs.insert(UNFINISHED.into(), true.into());
    let diagnostic = reasons.iter().fold(Diagnostic::error(codes::NOT_READY, &message), Diagnostic::note);
    ProviderError {
        effect: Effect::Partial(Box::new(Partial { state, reasons: [vec![message], reasons].concat() })),
        diagnostic: diagnostic
            .remedy("it stays in the stack: mend the cause, and the next `plumb up` finishes it"),
    }
}

/// Follows one object through its collection's watch, or by reading it while the watch has nothing on it.
pub struct Tracker<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    id: Id,
    mirror: Arc<Mirror>,
    follower: Follower,
    /// The last that was seen of the object.
    pub live: Arc<Json>,
    deadline: Instant,
    limit: Duration,
}

pub enum Progress {
    Present,
    Gone,
    /// Why the wait is over.
    Over(String),
}

impl<'a> Tracker<'a> {
    pub fn new(cluster: &'a Cluster, resource: &'a Resource, live: Json, limit: Duration) -> Self {
        let id = Id::of(&live);
        let mirror = cluster.watches.mirror(resource, id.namespace.as_deref());
        let follower = mirror.follow(&id.name);
        let deadline = Instant::now() + limit.min(Duration::from_secs(u32::MAX.into()));
        Self { cluster, resource, id, mirror, follower, live: Arc::new(live), deadline, limit }
    }

    /// Returns when there is news, or after a tick.
    pub async fn next(&mut self, session: &Session) -> Progress {
        let (deadline, limit) = (self.deadline, self.limit);
        tokio::select! {
            biased;
            () = session.stop.cancelled() => Progress::Over("when the run was interrupted".into()),
            () = sleep_until(deadline) => Progress::Over(format!("after {} s", limit.as_secs())),
            progress = self.advance() => progress,
        }
    }

    async fn advance(&mut self) -> Progress {
        if self.take_news() {
            return Progress::Present;
        }
        timeout_at(Instant::now() + TICK, self.follower.changed()).await.ok();
        let same = |other: Arc<Json>| other["metadata"]["uid"] == self.live["metadata"]["uid"];
        if self.mirror.get(&self.id.name).is_some_and(same) {
            self.take_news();
            return Progress::Present;
        }
        match self.cluster.get(self.resource, &self.id).await {
            Ok(Some(live)) if live["metadata"]["uid"] == self.live["metadata"]["uid"] => {
                self.live = Arc::new(live)
            }
            Ok(_) => return Progress::Gone,
            // The server may come back before the deadline.
            Err(_) => {}
        }
        Progress::Present
    }

    /// The mirror may still hold the object as it was before our own write.
    fn take_news(&mut self) -> bool {
        let version = |object: &Json| text(&object["metadata"]["resourceVersion"]).to_owned();
        let is_newer = |other: &Arc<Json>| {
            let (theirs, ours) = (version(other), version(&self.live));
            other["metadata"]["uid"] == self.live["metadata"]["uid"]
                && (theirs.len(), &theirs) > (ours.len(), &ours)
        };
        self.mirror.get(&self.id.name).filter(is_newer).map(|newer| self.live = newer).is_some()
    }
}

impl Objects<'_> {
    /// `endpoints` says whether a Service's endpoints count. `finish` makes the state of the object as last seen.
    pub(super) async fn wait(
        &self,
        write: &Write<'_>,
        written: Json,
        timeout: Option<Duration>,
        endpoints: bool,
        finish: impl FnOnce(Json) -> ObjectState,
    ) -> ProviderResult<ObjectState> {
        let (cluster, options, start) = (write.cluster, &write.options, Instant::now());
        let assess = async |live: &Json| {
            let counts = !options.skip_await
                && options.wait_for.is_empty()
                && (endpoints || !self.of.kind.is("Service"));
            let around =
                if counts { related(cluster, live, start.elapsed()).await } else { Related::default() };
            self.readiness(live, options, around)
        };
        if assess(&written).await == Readiness::Ready {
            return Ok(self.ready(cluster, written, finish));
        }
        let mut tracker = Tracker::new(cluster, &write.resource, written, timeout.unwrap_or(options.timeout));
        let (mut explainer, mut told) = (Explainer::new(cluster), String::new());
        let (message, causes) = loop {
            let (lack, failed) = match assess(&tracker.live).await {
                Readiness::Ready => {
                    return Ok(self.ready(cluster, Arc::unwrap_or_clone(tracker.live), finish));
                }
                Readiness::Waiting(lack) => (lack, false),
                Readiness::Failed(why) => (why, true),
            };
            if failed {
                break (format!("failed: {lack}"), explainer.last_causes(&tracker.live).await);
            }
            // Most waits are too short to need an explanation, and so start no further watches.
            let causes =
                if start.elapsed() < TICK { Vec::new() } else { explainer.causes(&tracker.live).await };
            let status = [std::slice::from_ref(&lack), &causes].concat().join("; ");
            if status != told {
                self.session.status(self.urn, format!("waiting: {status}"));
                told = status;
            }
            match tracker.next(self.session).await {
                Progress::Present => {}
                Progress::Gone => break ("was deleted before it became ready".into(), causes),
                Progress::Over(when) => {
                    break (
                        format!("was not ready {when}: {lack}"),
                        explainer.last_causes(&tracker.live).await,
                    );
                }
            }
        };
        let message = format!("{} {} {message}", self.of.kind.name, Id::of(&tracker.live));
        Err(not_ready(finish(Arc::unwrap_or_clone(tracker.live)), message, causes))
    }

    /// Why an object is not ready at this moment, if it is not.
    pub(super) async fn lack(&self, cluster: &Cluster, live: &Json, inputs: &Properties) -> Option<String> {
        let options = Options::of(&state::revealed(inputs));
        if self.of.kind.is("Service") {
            timeout_at(Instant::now() + SETTLING_TIME, slices_beside(cluster, live).filled()).await.ok();
        }
        match self.readiness(live, &options, related(cluster, live, SETTLING_TIME).await) {
            Readiness::Ready => None,
            Readiness::Waiting(why) | Readiness::Failed(why) => Some(why),
        }
    }

    fn ready(&self, cluster: &Cluster, live: Json, finish: impl FnOnce(Json) -> ObjectState) -> ObjectState {
        if self.of.kind.is("CustomResourceDefinition") {
            cluster.discovery.forget(text(&live["spec"]["group"]));
        }
        finish(live)
    }
}

async fn related(cluster: &Cluster, object: &Json, waited: Duration) -> Related {
    match Kind::of(object).built_in() {
        Some("Service") if readiness::has_endpoints(object) => endpoints(cluster, object, waited),
        Some("PersistentVolumeClaim") if object["status"]["phase"] == "Pending" => {
            Related { binds_at_once: binds_at_once(cluster, object).await, ..Related::default() }
        }
        _ => Related::default(),
    }
}

fn slices_beside(cluster: &Cluster, service: &Json) -> Arc<Mirror> {
    let slices = Resource::standard("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    cluster.watches.mirror(&slices, Id::of(service).namespace.as_deref())
}

fn endpoints(cluster: &Cluster, service: &Json, waited: Duration) -> Related {
    let (slices, name) = (slices_beside(cluster, service), Id::of(service).name);
    let slices =
        slices.matching(|slice| slice["metadata"]["labels"]["kubernetes.io/service-name"] == name.as_str());
    let all =
        slices.iter().flat_map(|slice| items(&slice["endpoints"])).map(|endpoint| &endpoint["conditions"]);
    let staying: Vec<_> = all.filter(|conditions| conditions["terminating"] != true).collect();
    Related {
        unready_endpoints: staying.iter().filter(|conditions| conditions["ready"] == false).count(),
        settling: staying.is_empty() && waited < SETTLING_TIME,
        ..Related::default()
    }
}

/// A class that we may not read could be one that binds on first use, and to wait for that is to wait for ever.
async fn binds_at_once(cluster: &Cluster, claim: &Json) -> bool {
    let mut classes = Resource::standard("storage.k8s.io/v1", "StorageClass", "storageclasses");
    classes.namespaced = false;
    let Ok(class) = Id::parse(text(&claim["spec"]["storageClassName"])) else { return true };
    let class = cluster.get(&classes, &class).await;
    class.is_ok_and(|class| class.is_none_or(|class| class["volumeBindingMode"] != "WaitForFirstConsumer"))
}
