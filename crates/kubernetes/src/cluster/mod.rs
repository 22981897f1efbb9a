//! One cluster, as the provider talks to it.

pub mod client;
pub mod discovery;
pub mod error;
pub mod identity;
pub mod kubeconfig;
mod login;
mod transport;
pub mod watch;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_base::Environment;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use self::client::{Call, Client};
use self::discovery::{Discovery, Resource};
use self::error::ApiError;
use self::identity::Identity;
use self::kubeconfig::Access;
use self::watch::Watches;
use crate::rules::names::Id;
use crate::settings::Settings;

pub struct Cluster {
    pub access: Access,
    pub identity: Identity,
    pub client: Arc<Client>,
    pub discovery: Discovery,
    pub watches: Watches,
    /// The workloads of a namespace, each with its pods' spec. They serve only to give hints.
    pub workloads: Memo<String, Arc<[(String, Json)]>>,
}

impl Cluster {
    pub async fn connect(
        access: Access,
        environment: &Environment,
        settings: &Settings,
    ) -> Result<Self, ApiError> {
        let client = Arc::new(Client::new(access.clone(), environment.clone(), settings.limits));
        let identity =
            Identity::ask(&client, settings.namespace.as_ref().unwrap_or(&access.namespace)).await?;
        let (discovery, watches) = (Discovery::new(client.clone()), Watches::new(client.clone()));
        Ok(Self { access, identity, client, discovery, watches, workloads: Memo::default() })
    }

    /// `None` only if the API server says that there is no such object.
    pub async fn get(&self, resource: &Resource, id: &Id) -> Result<Option<Json>, ApiError> {
        let live = self.ask_about(resource, id, &Call::get(resource.object_path(id))).await?;
        if live.as_ref().is_some_and(|live| Id::of(live).name != id.name) {
            return Err(self.client.stranger());
        }
        Ok(live)
    }

    /// Sends a call to an object's path. `None` only if the API server says that there is no such object.
    pub async fn ask_about(
        &self,
        resource: &Resource,
        id: &Id,
        call: &Call,
    ) -> Result<Option<Json>, ApiError> {
        match self.client.send(call).await {
            Ok(reply) => Ok(Some(reply.body)),
            Err(error) if error.is_gone(&id.name) => Ok(None),
            Err(error) if error.is(404) => {
                self.discovery.confirm_removal(&resource.kind, error).await.map(|()| None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Answers that are fetched once, however many ask at the same time. A failure is not kept.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub async fn get<E>(&self, key: K, fetch: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_try_init(|| fetch).await.cloned()
    }

    pub fn forget(&self, which: impl Fn(&K) -> bool) {
        self.0.lock().retain(|key, _| !which(key));
    }
}
