//! One watch for each kind and namespace, shared by all who wait there.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::client::{Call, Client};
use super::discovery::Resource;
use crate::rules::names::Id;
use crate::rules::{remove, text};

/// The server ends each watch after this long, so a connection that is silent for much longer is dead.
const WATCH_TIME: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_secs(1);

/// The objects of one collection, as last heard.
pub struct Mirror {
    /// `None` while the watch is down, or if it is not permitted.
    objects: Mutex<Option<HashMap<String, Arc<Json>>>>,
    /// The name of each object that changes. An empty name stands for all.
    changes: broadcast::Sender<Arc<str>>,
}

impl Mirror {
    /// `None` proves nothing: the mirror may be behind, or down.
    pub fn get(&self, name: &str) -> Option<Arc<Json>> {
        self.objects.lock().as_ref()?.get(name).cloned()
    }

    pub fn matching(&self, test: impl Fn(&Json) -> bool) -> Vec<Arc<Json>> {
        self.objects.lock().iter().flat_map(HashMap::values).filter(|object| test(object)).cloned().collect()
    }

    pub fn follow(&self, name: &str) -> Follower {
        Follower { name: name.into(), changes: self.changes.subscribe() }
    }

    /// Returns when the mirror holds the collection.
    pub async fn filled(&self) {
        let mut follower = self.follow("");
        while self.objects.lock().is_none() {
            follower.changed().await;
        }
    }

    fn announce(&self, name: &str) {
        // It fails only if nobody is waiting.
        self.changes.send(name.into()).ok();
    }
}

pub struct Follower {
    name: String,
    changes: broadcast::Receiver<Arc<str>>,
}

impl Follower {
    /// Returns when the object may have changed.
    pub async fn changed(&mut self) {
        while self.changes.recv().await.is_ok_and(|name| !name.is_empty() && *name != self.name) {}
    }
}

pub struct Watches {
    client: Arc<Client>,
    mirrors: Mutex<HashMap<String, Arc<Mirror>>>,
    tasks: Mutex<JoinSet<()>>,
}

impl Watches {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, mirrors: Mutex::default(), tasks: Mutex::default() }
    }

    pub fn mirror(&self, resource: &Resource, namespace: Option<&str>) -> Arc<Mirror> {
        let mut mirrors = self.mirrors.lock();
        let mirror = mirrors.entry(resource.collection_path(namespace)).or_insert_with_key(|path| {
            let mirror =
                Arc::new(Mirror { objects: Mutex::default(), changes: broadcast::Sender::new(1024) });
            let watch = Watch {
                client: self.client.clone(),
                resource: resource.clone(),
                path: path.clone(),
                mirror: mirror.clone(),
            };
            self.tasks.lock().spawn(watch.run());
            mirror
        });
        mirror.clone()
    }

    pub fn stop(&self) {
        self.tasks.lock().abort_all();
    }
}

struct Watch {
    client: Arc<Client>,
    resource: Resource,
    path: String,
    mirror: Arc<Mirror>,
}

impl Watch {
    async fn run(self) {
        loop {
            match self.client.send(&self.call().patience(Duration::ZERO)).await {
                Ok(list) => {
                    let mut version = self.fill(list.body);
                    while timeout(WATCH_TIME + 15 * PAUSE, self.follow(&mut version)).await == Ok(Some(())) {
                        sleep(PAUSE / 10).await;
                    }
                }
                // Those who wait read their objects one by one instead.
                Err(error) if error.is(403) || error.is(405) => return,
                Err(_) => {}
            }
            *self.mirror.objects.lock() = None;
            sleep(PAUSE).await;
        }
    }

    fn call(&self) -> Call {
        // Of the many events, only warnings explain anything.
        Call::get(self.path.clone()).query_if(self.resource.kind.is("Event"), "fieldSelector", "type=Warning")
    }

    /// Returns the version from which to watch.
    fn fill(&self, mut list: Json) -> String {
        let items =
            list.get_mut("items").and_then(Json::as_array_mut).map(std::mem::take).unwrap_or_default();
        *self.mirror.objects.lock() = Some(items.into_iter().filter_map(|item| self.entry(item)).collect());
        self.mirror.announce("");
        text(&list["metadata"]["resourceVersion"]).into()
    }

    /// `None` if the watch broke, so that changes may have been missed.
    async fn follow(&self, version: &mut String) -> Option<()> {
        let call = (self.call().query("watch", "true").query("allowWatchBookmarks", "true"))
            .query("resourceVersion", version)
            .query("timeoutSeconds", &WATCH_TIME.as_secs().to_string());
        let mut lines = std::pin::pin!(self.client.stream(&call).await?.lines());
        while let Some(line) = lines.next().await {
            let mut event: Json = serde_json::from_str(&line.ok()?).ok()?;
            let (name, object) = self.entry(remove(&mut event, "/object")?)?;
            *version = text(&object["metadata"]["resourceVersion"]).into();
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => self.mirror.objects.lock().as_mut()?.insert(name.clone(), object),
                "DELETED" => self.mirror.objects.lock().as_mut()?.remove(&name),
                "BOOKMARK" => continue,
                _ => return None,
            };
            self.mirror.announce(&name);
        }
        Some(())
    }

    fn entry(&self, mut object: Json) -> Option<(String, Arc<Json>)> {
        remove(&mut object, "/metadata/managedFields");
        // The items of a list do not say what they are.
        let kind = &self.resource.kind;
        object.as_object_mut()?.extend([
            ("apiVersion".into(), kind.api_version().into()),
            ("kind".into(), kind.name.clone().into()),
        ]);
        Some((Id::of(&object).name, Arc::new(object)))
    }
}
