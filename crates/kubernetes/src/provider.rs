//! The [`Provider`] itself: its own settings, and which part serves which type.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::diff::Diff;
use plumb_core::evidence::Answer;
use plumb_core::package::settings_of;
use plumb_core::schema::Schema;
use plumb_core::{Properties, Urn, Value};
use plumb_engine::provider::{
    CheckRequest, Checked, ConfigureRequest, ConstructRequest, Constructed, CreateRequest, DeleteRequest,
    DiffRequest, Identity, ObjectState, ProviderResult, ReadRequest, Search, Stored, UpdateRequest,
};
use plumb_engine::{Monitor, Provider, ProviderError};
use semver::Version;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::cluster::kubeconfig::{self, Access};
use crate::helm::release::{self, Releases};
use crate::objects::Objects;
use crate::past::{Past, Sighting};
use crate::rules::inputs::has;
use crate::rules::names::Type;
use crate::rules::{ignore, state};
use crate::session::{Session, Target};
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

    async fn rehearse(&self, _request: DiffRequest<'_>) -> ProviderResult<()> {
        Ok(())
    }
}

pub struct Kubernetes {
    environment: Environment,
    /// The engine holds its providers.
    monitor: Weak<dyn Monitor>,
    version: Option<Version>,
    stop: CancellationToken,
    session: OnceLock<Session>,
}

impl Kubernetes {
    pub fn new(environment: Environment, version: Option<Version>, monitor: &Arc<dyn Monitor>) -> Self {
        let monitor = Arc::downgrade(monitor);
        Self { environment, monitor, version, stop: CancellationToken::new(), session: OnceLock::new() }
    }

    fn monitor(&self) -> ProviderResult<Arc<dyn Monitor>> {
        self.monitor.upgrade().ok_or_else(|| ProviderError::refused("the run is over"))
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

    /// Whether the objects of the provider `id` are proved not to be in the cluster of the new settings.
    async fn leads_elsewhere(&self, id: &str, both: [&Properties; 2]) -> Option<bool> {
        // The ambient kubeconfig may have changed too, so it says nothing of where the old settings led.
        let [old, new] = both.map(|given| {
            let settings = Settings::from_environment(given, &self.environment).ok();
            let settings = settings.filter(|settings| settings.kubeconfig.is_some())?;
            Some((Access::find(&settings, &self.environment).ok().flatten(), settings))
        });
        let ((old_access, old), (new_access, new)) = old.zip(new)?;
        // SDKs copy the variable into the settings, and a shell must not move a stack.
        let is_shells = new.kubeconfig.as_deref() == self.environment.get("KUBECONFIG")
            && (&old.context, &old.cluster) == (&new.context, &new.cluster);
        if is_shells || old_access.as_ref().map(Access::server) == new_access.as_ref().map(Access::server) {
            return Some(false);
        }
        let connect =
            async |access: Option<Access>| Cluster::connect(access?, &self.environment, &new).await.ok();
        let past = Past::new(&self.monitor().ok()?.old_state(), |provider| provider == id);
        let new = connect(new_access).await?;
        match past.survey(&new).await {
            (Answer::Yes(_), _) => Some(false),
            (Answer::No(_), _) => Some(true),
            (Answer::Unknown(_), sighting) => {
                let old = connect(old_access).await?;
                match old.identity.uid.as_ref().zip(new.identity.uid.as_ref()) {
                    Some((old, new)) => Some(old != new),
                    None => {
                        Some(sighting == Some(Sighting::None) && past.look_in(&old).await == Sighting::One)
                    }
                }
            }
        }
    }
}

pub async fn ambient_schema(environment: &Environment) -> ProviderResult<String> {
    let settings = Settings::from_environment(&Properties::new(), environment)?;
    let access = Access::find(&settings, environment)?.ok_or_else(kubeconfig::none_found)?;
    schema::of_cluster(&Cluster::connect(access, environment, &settings).await?).await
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
        let unknown = CLUSTER_KEYS.iter().any(|key| new.get(key).is_some_and(Value::contains_unknown));
        let identified = has(&old, "clusterIdentifier") && has(&new, "clusterIdentifier");
        let moves = !identified
            && (unknown || self.leads_elsewhere(request.old.id, [&old, &new]).await == Some(true));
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
        let (environment, version) = (self.environment.clone(), self.version.clone());
        let session =
            Session::open(request, environment, version, &self.monitor()?, self.stop.clone()).await?;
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
        let mut checked = self.lifecycle(request.urn, request.inputs)?.check(request).await?;
        session.helm.handed_out.restore(session, request.urn, &mut checked.inputs).await?;
        Ok(checked)
    }

    async fn diff(&self, request: DiffRequest<'_>) -> ProviderResult<Diff> {
        self.lifecycle(request.urn, request.inputs)?.diff(request).await
    }

    async fn rehearse(&self, request: DiffRequest<'_>) -> ProviderResult<()> {
        self.session()?.admit_new().await?;
        self.lifecycle(request.urn, request.inputs)?.rehearse(request).await
    }

    async fn create(&self, request: CreateRequest<'_>) -> ProviderResult<ObjectState> {
        self.session()?.admit_new().await?;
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
        self.session()?.admit_new().await?;
        self.lifecycle(urn, inputs)?.search(inputs).await
    }

    /// A patch holds only the fields of its manager.
    fn identity(&self, urn: &Urn, object: Stored<'_>) -> Identity {
        let Some(uid) = state::uid(object.outputs) else { return Identity::Unknown };
        let manager = state::string(object.outputs, state::FIELD_MANAGER).unwrap_or_default();
        let is_patch = Type::of(urn, object.inputs).is_ok_and(|of| of.is_patch);
        Identity::Key(if is_patch { format!("{uid} {manager}") } else { uid.into() })
    }

    fn reads_are_conclusive(&self) -> bool {
        true
    }

    fn adopts_in_create(&self) -> bool {
        true
    }

    fn as_declared(&self, urn: &Urn, stored: &Properties, declared: &Properties) -> Option<Properties> {
        if urn.type_token() == release::TOKEN {
            return Some(release::as_declared(stored));
        }
        Some(ignore::as_declared(&Type::of(urn, stored).ok()?.kind, stored, declared))
    }

    fn is_taken_over(&self, _: &Urn, old: Stored<'_>) -> bool {
        self.session.get().is_some_and(|session| session.helm.wanted.is_handed_over(old))
    }

    async fn invoke(&self, token: &str, arguments: &Properties) -> ProviderResult<Option<Properties>> {
        manifests::invoke(self.session()?, token, arguments).await
    }

    async fn construct(&self, request: ConstructRequest) -> ProviderResult<Constructed> {
        manifests::construct(self.session()?, &*self.monitor()?, request).await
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
