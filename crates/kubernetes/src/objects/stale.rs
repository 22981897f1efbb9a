//! The warning that pods go on with the settings that a ConfigMap or Secret had before.

use std::time::Duration;

use futures::future::join_all;
use plumb_core::Diagnostic;
use serde_json::Value as Json;

use super::Objects;
use crate::cluster::Cluster;
use crate::cluster::client::Call;
use crate::cluster::discovery::Resource;
use crate::codes;
use crate::rules::names::Id;
use crate::rules::{fields, items, text};

const WORKLOADS: [(&str, &str); 3] =
    [("Deployment", "deployments"), ("StatefulSet", "statefulsets"), ("DaemonSet", "daemonsets")];

impl Objects<'_> {
    pub(super) async fn warn_of_stale_pods(&self, cluster: &Cluster, before: &Json, after: &Json) {
        let kind = &self.of.kind;
        let holds_settings = kind.is("ConfigMap") || kind.is("Secret");
        if !holds_settings || ["data", "binaryData"].iter().all(|key| before[key] == after[key]) {
            return;
        }
        let (Id { namespace, name }, prefix) =
            (Id::of(after), heck::AsLowerCamelCase(&kind.name).to_string());
        let namespace = namespace.unwrap_or_default();
        let list = cluster
            .workloads
            .get(namespace.clone(), async { Ok::<_, ()>(workloads(cluster, &namespace).await) });
        let all = list.await.unwrap_or_default();
        let users = all.iter().filter(|(_, pod)| refers_to(pod, &prefix, &name));
        let remedy = match users.map(|(user, _)| user.as_str()).collect::<Vec<_>>().join(" ") {
            none if none.is_empty() => "restart any that read it only at start".into(),
            users => {
                format!("if they read it only at start, run `kubectl rollout restart -n {namespace} {users}`")
            }
        };
        let message = format!("this {} changes in place, and pods that use it are not restarted", kind.name);
        self.session
            .report_once(Diagnostic::warning(codes::PODS_NOT_RESTARTED, message).on(self.urn).remedy(remedy));
    }
}

/// Each `kind/name` in the namespace that may be read, with its pods' spec.
async fn workloads(cluster: &Cluster, namespace: &str) -> std::sync::Arc<[(String, Json)]> {
    let list = async |(kind, plural): (&str, &str)| {
        let path = Resource::standard("apps/v1", kind, plural).collection_path(Some(namespace));
        let list = cluster.client.send(&Call::get(path).patience(Duration::ZERO)).await;
        let describe = |item: &Json| {
            let name = format!("{}/{}", kind.to_lowercase(), text(&item["metadata"]["name"]));
            (name, item["spec"]["template"]["spec"].clone())
        };
        list.map_or(Vec::new(), |list| items(&list.body["items"]).iter().map(describe).collect())
    };
    join_all(WORKLOADS.map(list)).await.concat().into()
}

/// Pods name a Secret under `secret`, `secretRef` or `secretKeyRef`, and a ConfigMap likewise.
fn refers_to(json: &Json, prefix: &str, name: &str) -> bool {
    items(json).iter().any(|item| refers_to(item, prefix, name))
        || fields(json).any(|(key, value)| {
            key.starts_with(prefix) && (value["name"] == name || value["secretName"] == name)
                || refers_to(value, prefix, name)
        })
}
