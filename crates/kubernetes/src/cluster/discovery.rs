//! Which kinds the cluster serves, and at which paths. Each API version is asked for when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use plumb_base::retry::{Patience, retrying};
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

    /// An object outlives the API version that it was written in. `None` is proof that the kind has no objects.
    pub async fn find_in_any_version(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        match self.find(kind).await? {
            None => settled(|| self.search(kind)).await,
            found => Ok(found),
        }
    }

    /// Succeeds if the kind, whose path has just given `error`, has gone from the cluster with all its objects.
    pub async fn confirm_removal(&self, kind: &Kind, error: ApiError) -> Result<(), ApiError> {
        settled(|| async { self.search(kind).await?.map_or(Ok(()), |_| Err(error.clone())) }).await
    }

    /// Looks through the server's own lists, and takes no 404 for an answer.
    async fn search(&self, kind: &Kind) -> Result<Option<Resource>, ApiError> {
        let groups = self.expect(Call::get("/apis".into()), "APIGroupList").await?;
        let groups = items(&groups["groups"]).iter().filter(|group| kind.may_be_in(text(&group["name"])));
        let versions = groups.flat_map(|group| items(&group["versions"])).map(|it| text(&it["groupVersion"]));
        let versions: Vec<_> = versions.chain(kind.may_be_in("").then_some("v1")).collect();
        for version in versions {
            let kind = Kind::new(version, &kind.name);
            let list = self.expect(Call::get(root(&kind)), "APIResourceList").await?;
            if let Some(found) = served(&kind, &list).get(&kind.name) {
                return Ok(Some(found.clone()));
            }
        }
        if kind.built_in().is_none() && self.is_defined(kind).await? {
            let message = format!("the cluster still defines {}, but serves no version of it", kind.name);
            return Err(ApiError::unanswered(message, false, false));
        }
        Ok(None)
    }

    /// A definition keeps its objects while it serves them in no version.
    async fn is_defined(&self, kind: &Kind) -> Result<bool, ApiError> {
        const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let all = match self.client.send(&Call::names(DEFINITIONS.into())).await {
            Err(error) if error.is_lack_of_rights() => return Ok(false),
            all => all?.body,
        };
        let names = items(&all["items"]).iter().map(|definition| text(&definition["metadata"]["name"]));
        let names: Vec<_> =
            names.filter(|name| name.split_once('.').is_some_and(|it| it.1 == kind.group)).collect();
        for name in names {
            let definition = self.client.send(&Call::get(format!("{DEFINITIONS}/{}", escape(name)))).await?;
            if definition.body["spec"]["names"]["kind"] == kind.name.as_str() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn expect(&self, call: Call, kind: &str) -> Result<Json, ApiError> {
        let body = self.client.send(&call).await?.body;
        if body["kind"] == kind { Ok(body) } else { Err(self.client.stranger()) }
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
        // A chart that took silence for a cluster without kinds would leave out objects, and so delete them.
        let (version, groups) = futures::try_join!(
            self.optional(Call::get("/version".into())),
            self.expect(Call::get("/apis".into()), "APIGroupList")
        )?;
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
        Ok(served(of, &self.optional(call).await?))
    }

    /// A 404 gives null, which proves nothing.
    async fn optional(&self, call: Call) -> Result<Json, ApiError> {
        match self.client.send(&call).await {
            Err(error) if error.is(404) => Ok(Json::Null),
            other => other.map(|reply| reply.body),
        }
    }
}

fn served(of: &Kind, list: &Json) -> Served {
    let whole = items(&list["resources"]).iter().filter(|resource| !text(&resource["name"]).contains('/'));
    let resources = whole.map(|resource| Resource {
        kind: Kind { name: text(&resource["kind"]).into(), ..of.clone() },
        namespaced: resource["namespaced"] == true,
        patchable: items(&resource["verbs"]).contains(&"patch".into()),
        plural: text(&resource["name"]).into(),
    });
    Arc::new(resources.map(|resource| (resource.kind.name.clone(), resource)).collect())
}

/// The server's lists disagree with each other for a moment while a definition comes or goes.
async fn settled<T, F: Future<Output = Result<T, ApiError>>>(ask: impl FnMut() -> F) -> Result<T, ApiError> {
    retrying(Patience::For(Duration::from_secs(1)), |error: &ApiError| !error.transient, ask).await
}
