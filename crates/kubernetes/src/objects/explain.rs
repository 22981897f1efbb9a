//! Gathers, from pods, logs and events, why an object is not ready.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::cluster::watch::Mirror;
use crate::rules::names::Id;
use crate::rules::pods::{self, Log};
use crate::rules::readiness::explanation;

const MOST_CAUSES: usize = 5;
/// An explanation is not worth a long wait.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Explainer<'a> {
    cluster: &'a Cluster,
    /// The last words that were fetched, by trouble.
    last_words: HashMap<String, String>,
}

fn pod_resource() -> Resource {
    Resource::standard("v1", "Pod", "pods")
}

impl<'a> Explainer<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, last_words: HashMap::new() }
    }

    pub async fn causes(&mut self, object: &Json) -> Vec<String> {
        let Some(namespace) = Id::of(object).namespace else { return Vec::new() };
        let pods =
            self.pods(object).map(|pods| pods.matching(|pod| pods::selects(object, pod))).unwrap_or_default();
        let mut causes = BTreeSet::new();
        for trouble in pods.iter().flat_map(|pod| pods::troubles(pod)) {
            if let Some(log) = trouble.log.filter(|_| !self.last_words.contains_key(&trouble.summary)) {
                let words =
                    self.fetch(&namespace, &log).await.map(|words| format!("; its last words: {words}"));
                self.last_words.insert(trouble.summary.clone(), words.unwrap_or_default());
            }
            let words = self.last_words.get(&trouble.summary).map_or("", String::as_str);
            causes.insert(format!("{}{words}", trouble.summary));
        }
        if causes.is_empty() {
            causes = self.warnings(&namespace, object, &pods);
        }
        causes.into_iter().take(MOST_CAUSES).collect()
    }

    /// Like [`Self::causes`], but gives a watch that has only now begun the time to hear of the pods.
    pub async fn last_causes(&mut self, object: &Json) -> Vec<String> {
        if let Some(pods) = self.pods(object) {
            timeout(PATIENCE, pods.filled()).await.ok();
        }
        self.causes(object).await
    }

    fn pods(&self, object: &Json) -> Option<Arc<Mirror>> {
        pods::has_pods(object)
            .then(|| self.cluster.watches.mirror(&pod_resource(), Id::of(object).namespace.as_deref()))
    }

    /// Some causes, such as a volume that cannot be mounted, show nowhere but in events.
    fn warnings(&self, namespace: &str, object: &Json, pods: &[Arc<Json>]) -> BTreeSet<String> {
        let unready = pods.iter().filter(|pod| pod["status"]["phase"] == "Pending").map(|pod| &**pod);
        let uids: Vec<_> =
            unready.chain([object]).filter_map(|subject| subject["metadata"]["uid"].as_str()).collect();
        let events =
            self.cluster.watches.mirror(&Resource::standard("v1", "Event", "events"), Some(namespace));
        let about_them =
            events.matching(|event| uids.iter().any(|uid| event["involvedObject"]["uid"] == *uid));
        about_them.iter().map(|event| explanation(event)).collect()
    }

    async fn fetch(&self, namespace: &str, log: &Log) -> Option<String> {
        let pod = Id { namespace: Some(namespace.into()), name: log.pod.clone() };
        let call = Call::get(format!("{}/log", pod_resource().object_path(&pod)))
            .query("container", &log.container)
            .query_if(log.previous, "previous", "true")
            .query("tailLines", "3")
            .query("limitBytes", "1000");
        let reply = timeout(PATIENCE, self.cluster.client.send_raw(&call)).await.ok()?.ok()?;
        let lines = String::from_utf8_lossy(&reply.body).trim().lines().collect::<Vec<_>>().join(" | ");
        Some(lines).filter(|lines| !lines.is_empty())
    }
}
