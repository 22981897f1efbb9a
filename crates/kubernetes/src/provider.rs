//! The [`Provider`] itself: its own settings, and which part serves which type.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::diff::Diff;
use plumb_core::package::settings_of;
use plumb_core::schema::Schema;
use plumb_core::{Properties, Urn, Value};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest, DeleteRequest,
    DiffRequest, ObjectState, ProviderResult, ReadRequest, Search, Stored, UpdateRequest,
};
use plumb_engine::{Events, Monitor, Provider, ProviderError};
use tokio_util::sync::CancellationToken;

use crate::cluster::kubeconfig::{self, Access};
use crate::helm::release::{self, Releases};
use crate::objects::Objects;
use crate::rules::inputs::has;
use crate::rules::state;
use crate::session::{self, Session, Target};
use crate::settings::{self, CLUSTER_KEYS, Settings};
use crate::{manifests, schema};

/// The life of one family of resource types.
#[async_trait]
pub trait Lifecycle: Send + Sync {
    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked>;
    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff>;
    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState>;
    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>>;
    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState>;
    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()>;
    async fn search(&self, inputs: &Properties) -> ProviderResult<Search>;
}

pub struct Kubernetes {
    environment: Environment,
    /// The engine holds its providers.
    monitor: Weak<dyn Monitor>,
    events: Events,
    stop: CancellationToken,
    session: OnceLock<Session>,
}

impl Kubernetes {
    pub fn new(environment: Environment, monitor: &Arc<dyn Monitor>) -> Self {
        let (events, monitor) = (monitor.events().clone(), Arc::downgrade(monitor));
        Self { environment, monitor, events, stop: CancellationToken::new(), session: OnceLock::new() }
    }

    fn session(&self) -> ProviderResult<&Session> {
        self.session.get().ok_or_else(|| ProviderError::refused("the Kubernetes provider is not configured"))
    }

    fn lifecycle<'a>(&'a self, urn: &'a Urn, inputs: &Properties) -> ProviderResult<Box<dyn Lifecycle + 'a>> {
        let session = self.session()?;
        Ok(match urn.type_token() {
            release::TOKEN => Box::new(Releases { session, urn }),
            _ => Box::new(Objects::new(session, urn, inputs)?),
        })
    }

    /// Whether two sets of settings are known to lead to different clusters.
    async fn lead_apart(&self, both: [&Properties; 2]) -> bool {
        // The ambient kubeconfig may have changed too, so it says nothing of where the old settings led.
        let access = |given| {
            let settings = Settings::from_environment(given, &self.environment)
                .ok()
                .filter(|settings| settings.kubeconfig.is_some())?;
            Some((Access::find(&settings, &self.environment).ok()??.server(), settings))
        };
        let [Some((old_server, old)), Some((new_server, new))] = both.map(access) else { return false };
        if old_server == new_server {
            return false;
        }
        let uid = async |settings| session::connect(settings, &self.environment).await.ok()??.identity.uid;
        let (old, new) = futures::join!(uid(&old), uid(&new));
        old.is_none() || old != new
    }
}

pub async fn ambient_schema(environment: &Environment) -> ProviderResult<String> {
    let cluster =
        session::connect(&Settings::from_environment(&Properties::new(), environment)?, environment).await?;
    schema::of_cluster(&cluster.ok_or_else(kubeconfig::none_found)?).await
}

#[async_trait]
impl Provider for Kubernetes {
    async fn schema(&self) -> Option<Arc<dyn Schema>> {
        Some(Arc::new(schema::Components))
    }

    async fn schema_json(&self) -> ProviderResult<String> {
        if let Some(session) = self.session.get() {
            return schema::of_cluster(session.destination()?).await;
        }
        ambient_schema(&self.environment).await
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let failures = match Settings::from_environment(request.inputs, &self.environment) {
            Err(failure) => vec![failure],
            Ok(settings) if settings.strict && request.urn.is_default_provider() => {
                vec![
                    settings::invalid("strictMode", "forbids the default provider")
                        .remedy("declare a provider"),
                ]
            }
            Ok(settings) => (["kubeconfig", "context"].into_iter())
                .filter(|key| settings.strict && !has(request.inputs, key))
                .map(|key| {
                    settings::invalid(key, "is required by `strictMode`").remedy("set it in the provider")
                })
                .collect(),
        };
        Ok(Checked { inputs: request.inputs.clone(), failures })
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        let (old, new) = (settings_of(request.old.inputs), settings_of(request.inputs));
        let unknown = CLUSTER_KEYS.iter().any(|key| new.get(*key).is_some_and(Value::contains_unknown));
        let identified = has(&old, "clusterIdentifier") && has(&new, "clusterIdentifier");
        let moves = !identified && (unknown || self.lead_apart([&old, &new]).await);
        let mut diff = Diff::of_inputs(&old, &new, |path| match path.root_key().unwrap_or_default() {
            "clusterIdentifier" => identified,
            "renderYamlToDirectory" => true,
            key => moves && CLUSTER_KEYS.contains(&key),
        });
        // What else differs, such as the version, is for the engine to judge.
        diff.changed = diff.changed.filter(|changed| *changed);
        Ok(diff)
    }

    async fn configure(&self, request: ConfigureRequest<'_>) -> ProviderResult<()> {
        let session =
            Session::open(request, self.environment.clone(), self.events.clone(), self.stop.clone()).await?;
        self.session
            .set(session)
            .map_err(|_| ProviderError::refused("the Kubernetes provider is configured already"))
    }

    async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let session = self.session()?;
        let skipped = matches!(session.target, Target::Unreachable(_)) && session.settings.skip_unreachable;
        if skipped && !request.old_inputs.is_empty() {
            return Ok(Checked { inputs: request.old_inputs.clone(), failures: Vec::new() });
        }
        self.lifecycle(request.urn, request.inputs)?.check(request).await
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        self.lifecycle(request.urn, request.inputs)?.diff(request).await
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        self.lifecycle(request.urn, request.inputs)?.create(request).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        self.lifecycle(request.urn, request.known.inputs)?.read(request).await
    }

    async fn update(&self, request: UpdateRequest<'_>) -> ProviderResult<ObjectState> {
        self.lifecycle(request.urn, request.inputs)?.update(request).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> ProviderResult<()> {
        self.lifecycle(request.urn, request.old.inputs)?.delete(request).await
    }

    async fn search(&self, urn: &Urn, inputs: &Properties) -> ProviderResult<Search> {
        self.lifecycle(urn, inputs)?.search(inputs).await
    }

    /// Two patches of one object each hold their own fields.
    fn same_object(&self, one: Stored<'_>, other: Stored<'_>) -> bool {
        let is_patch = |stored: Stored<'_>| stored.inputs.contains_key(state::PATCH);
        let manager = |stored: Stored<'_>| stored.outputs.get(state::FIELD_MANAGER).cloned();
        !(is_patch(one) || is_patch(other)) || manager(one) == manager(other)
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        manifests::invoke(self.session()?, token, arguments).await
    }

    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        let monitor = self.monitor.upgrade().ok_or_else(|| ProviderError::refused("the run is over"))?;
        manifests::construct(self.session()?, &*monitor, request).await
    }

    async fn cancel(&self) {
        self.stop.cancel();
    }

    async fn close(&self) {
        self.stop.cancel();
        if let Some(session) = self.session.get() {
            session.helm.clear();
            session.cluster().inspect(|cluster| cluster.watches.stop());
        }
    }
}
