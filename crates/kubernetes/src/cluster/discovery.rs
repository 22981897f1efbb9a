//! Which kinds the cluster serves, and at which paths. Each API version is asked for when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value as Json;

use super::Memo;
use super::client::{Call, Client, escape};
use super::error::ApiError;
use crate::rules::names::{Id, Kind};
use crate::rules::openapi::Shapes;
use crate::rules::{items, text};

/// A kind that the cluster serves.
#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    pub namespaced: bool,
    /// Some kinds, such as reviews, can only be created.
    pub patchable: bool,
    plural: String,
}

impl Resource {
    /// A kind that every cluster has, and that lives in namespaces.
    pub fn standard(api_version: &str, name: &str, plural: &str) -> Self {
        Self { kind: Kind::new(api_version, name), namespaced: true, patchable: true, plural: plural.into() }
    }

    pub fn collection_path(&self, namespace: Option<&str>) -> String {
        let scope = namespace.filter(|_| self.namespaced).map(|name| format!("/namespaces/{}", escape(name)));
        format!("{}{}/{}", root(&self.kind), scope.unwrap_or_default(), self.plural)
    }

    pub fn object_path(&self, id: &Id) -> String {
        format!("{}/{}", self.collection_path(id.namespace.as_deref()), escape(&id.name))
    }
}

fn root(kind: &Kind) -> String {
    match kind.group.as_str() {
        "" => format!("/api/{}", escape(&kind.version)),
        group => format!("/apis/{}/{}", escape(group), escape(&kind.version)),
    }
}

/// What a chart may ask about the cluster.
pub struct Capabilities {
    pub version: String,
    /// `apps/v1` and `apps/v1/Deployment`.
    pub apis: Vec<String>,
}

type Served = Arc<HashMap<String, Resource>>;

pub struct Discovery {
    client: Arc<Client>,
    served: Memo<String, Served>,
    shapes: Memo<String, Arc<Shapes>>,
}

impl Discovery {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, served: Memo::default(), shapes: Memo::default() }
    }

    /// A kind that is missing is asked for again, as it may have been defined since.
    pub async fn find(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        if let Some(found) = self.find_known(kind).await? {
            return Ok(Some(found));
        }
        self.served.forget(|path| *path == root(kind));
        self.find_known(kind).await
    }

    /// Like [`Self::find`], but content with an earlier answer.
    pub async fn find_known(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        let fetch = self.fetch_served(kind, Call::get(root(kind)));
        Ok(self.served.get(root(kind), fetch).await?.get(&kind.name).cloned())
    }

    /// An object outlives the API version that it was written in.
    pub async fn find_in_any_version(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        if let Some(found) = self.find(kind).await? {
            return Ok(Some(found));
        }
        let group = self.optional(Call::get(format!("/apis/{}", escape(&kind.group)))).await?;
        for version in items(&group["versions"]) {
            if let Some(found) = self.find(&Kind::new(text(&version["groupVersion"]), &kind.name)).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub async fn shapes(&self, kind: &Kind) -> Result<Arc<Shapes>, ApiError> {
        let fetch = async {
            let document = self.optional(Call::get(format!("/openapi/v3{}", root(kind)))).await?;
            Ok(Arc::new(Shapes::of_document(&document)))
        };
        self.shapes.get(root(kind), fetch).await
    }

    /// A definition of this group has changed.
    pub fn forget(&self, group: &str) {
        let prefix = format!("/apis/{}/", escape(group));
        self.served.forget(|path| path.starts_with(&prefix));
        self.shapes.forget(|path| path.starts_with(&prefix));
    }

    pub async fn capabilities(&self) -> Result<Capabilities, ApiError> {
        let get = |path: &str| self.optional(Call::get(path.into()));
        let (version, groups) = futures::try_join!(get("/version"), get("/apis"))?;
        let versions = items(&groups["groups"]).iter().flat_map(|group| items(&group["versions"]));
        let versions: Vec<_> = versions.map(|version| text(&version["groupVersion"])).chain(["v1"]).collect();
        let kinds_of = |version| async move {
            let any = Kind::new(version, "");
            // An extension server that is down must not stop every chart.
            let fetch = self.fetch_served(&any, Call::get(root(&any)).patience(Duration::from_secs(1)));
            let served = self.served.get(root(&any), fetch).await.unwrap_or_default();
            served.keys().map(|kind| format!("{version}/{kind}")).chain([version.into()]).collect::<Vec<_>>()
        };
        let apis = join_all(versions.into_iter().map(kinds_of)).await.concat();
        Ok(Capabilities { version: text(&version["gitVersion"]).into(), apis })
    }

    async fn fetch_served(&self, of: &Kind, call: Call) -> Result<Served, ApiError> {
        let list = self.optional(call).await?;
        let whole =
            items(&list["resources"]).iter().filter(|resource| !text(&resource["name"]).contains('/'));
        let resources = whole.map(|resource| Resource {
            kind: Kind { name: text(&resource["kind"]).into(), ..of.clone() },
            namespaced: resource["namespaced"] == true,
            patchable: items(&resource["verbs"]).contains(&"patch".into()),
            plural: text(&resource["name"]).into(),
        });
        Ok(Arc::new(resources.map(|resource| (resource.kind.name.clone(), resource)).collect()))
    }

    async fn optional(&self, call: Call) -> Result<Json, ApiError> {
        match self.client.send(&call).await {
            Err(error) if error.is_not_found() => Ok(Json::Null),
            other => other.map(|reply| reply.body),
        }
    }
}
