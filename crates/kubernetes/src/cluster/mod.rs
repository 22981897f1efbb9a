//! One cluster, as the provider talks to it.

pub mod client;
pub mod discovery;
pub mod error;
pub mod identity;
pub mod kubeconfig;
pub mod watch;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::Diagnostic;
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use self::client::{Call, Client};
use self::discovery::{Discovery, Resource};
use self::error::ApiError;
use self::identity::Identity;
use self::kubeconfig::Access;
use self::watch::Watches;
use crate::rules::names::Id;
use crate::settings::Limits;

pub struct Cluster {
    pub access: Access,
    pub identity: Identity,
    pub client: Arc<Client>,
    pub discovery: Discovery,
    pub watches: Watches,
}

impl Cluster {
    pub async fn connect(access: Access, limits: Limits) -> Result<Self, Diagnostic> {
        let client = Arc::new(Client::new(access.config.clone(), limits));
        let identity = Identity::ask(&client).await.map_err(|error| error.diagnostic())?;
        let (discovery, watches) = (Discovery::new(client.clone()), Watches::new(client.clone()));
        Ok(Self { access, identity, client, discovery, watches })
    }

    /// `None` only if the server says that there is no such object.
    pub async fn get(&self, resource: &Resource, id: &Id) -> Result<Option<Json>, ApiError> {
        match self.client.send(&Call::get(resource.object_path(id))).await {
            Ok(reply) => Ok(Some(reply.body)),
            Err(error) if error.is_not_found() => Ok(None),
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
