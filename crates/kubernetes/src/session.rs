//! A configured provider: its settings, its cluster, and its line to the user.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Properties, ProviderRef, Urn};
use plumb_engine::provider::{ConfigureRequest, ProviderResult};
use plumb_engine::{Event, Events};
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::cluster::identity::Whereabouts;
use crate::cluster::kubeconfig::{self, Access};
use crate::codes;
use crate::helm::Helm;
use crate::rules::names::Kind;
use crate::rules::openapi::Shapes;
use crate::rules::text;
use crate::settings::{CLUSTER_KEYS, Settings};

/// Where objects go.
pub enum Target {
    Cluster(Box<Cluster>),
    /// A folder of YAML files.
    Folder(PathBuf),
    /// In a preview, a cluster that the same run has yet to make.
    Unknown,
    /// There is no cluster to talk to, which matters only to what needs one.
    Unreachable(Diagnostic),
}

/// A kind that a CustomResourceDefinition in this run defines.
#[derive(Clone)]
pub struct Definition {
    pub namespaced: bool,
    /// Its schema, if this run changes it. In a preview the cluster still has the old one, or none.
    pub changed: Option<Arc<Shapes>>,
}

pub struct Session {
    pub reference: ProviderRef,
    pub settings: Settings,
    pub target: Target,
    /// In the program's folder.
    pub environment: Environment,
    pub events: Events,
    /// Fires on Ctrl-C.
    pub stop: CancellationToken,
    pub helm: Helm,
    /// By group and kind.
    definitions: Mutex<HashMap<(String, String), Definition>>,
    /// Set once an object of the state has turned out to live in another cluster.
    wrong_cluster: OnceLock<Diagnostic>,
}

/// What to do about an object of the state.
pub enum Reach<'a> {
    In(&'a Cluster),
    /// Take it as the state has it.
    Skip,
    /// Its cluster is gone, and the settings say to forget it.
    Forget,
}

impl Session {
    pub async fn open(
        request: ConfigureRequest<'_>,
        environment: Environment,
        events: Events,
        stop: CancellationToken,
    ) -> Result<Self, Diagnostic> {
        let settings = Settings::from_environment(request.settings, &environment)?;
        let mut decisive = request.settings.clone();
        decisive.retain(|key, _| {
            CLUSTER_KEYS.contains(&key.as_str())
                || matches!(key.as_str(), "namespace" | "renderYamlToDirectory")
        });
        let target = if contains_unknown(&decisive) {
            Target::Unknown
        } else if let Some(folder) = &settings.render_to {
            Target::Folder(environment.absolute(folder))
        } else {
            match connect(&settings, &environment).await {
                Ok(Some(cluster)) => Target::Cluster(Box::new(cluster)),
                Ok(None) => Target::Unreachable(kubeconfig::none_found()),
                Err(why) if settings.delete_unreachable || settings.skip_unreachable => {
                    let warning = Diagnostic::warning(why.code, &why.message).on(&request.reference.urn);
                    events.report(
                        warning.note("going on without the cluster, as the provider's settings allow"),
                    );
                    Target::Unreachable(why)
                }
                Err(why) => return Err(why),
            }
        };
        let (reference, definitions, wrong_cluster) =
            (request.reference.clone(), Mutex::default(), OnceLock::new());
        Ok(Self {
            reference,
            settings,
            target,
            environment,
            events,
            stop,
            helm: Helm::default(),
            definitions,
            wrong_cluster,
        })
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        if let Target::Cluster(cluster) = &self.target { Some(cluster) } else { None }
    }

    /// The cluster in which to make something.
    pub fn destination(&self) -> Result<&Cluster, Diagnostic> {
        match (&self.target, self.wrong_cluster.get()) {
            (_, Some(why)) | (Target::Unreachable(why), _) => Err(why.clone()),
            (Target::Cluster(cluster), _) => Ok(cluster),
            _ => {
                Err(Diagnostic::error(codes::UNREACHABLE, "this needs a cluster, and the provider has none")
                    .remedy("use a provider that has a kubeconfig and no `renderYamlToDirectory`"))
            }
        }
    }

    /// Makes sure that the object with these outputs lives in our cluster. `is_here` looks for the very object.
    pub async fn reach(
        &self,
        outputs: &Properties,
        is_here: impl Future<Output = ProviderResult<bool>>,
    ) -> ProviderResult<Reach<'_>> {
        let cluster = match &self.target {
            Target::Cluster(cluster) => cluster,
            Target::Unreachable(_) if self.settings.delete_unreachable => return Ok(Reach::Forget),
            Target::Unreachable(why) if !self.settings.skip_unreachable => return Err(why.clone().into()),
            _ => return Ok(Reach::Skip),
        };
        let other = match cluster.identity.locate(outputs) {
            Whereabouts::Here => return Ok(Reach::In(cluster)),
            Whereabouts::Readdressed(_) if is_here.await? => return Ok(Reach::In(cluster)),
            Whereabouts::Elsewhere(other) | Whereabouts::Readdressed(other) => other,
        };
        if self.settings.delete_unreachable {
            return Ok(Reach::Forget);
        }
        let message = format!(
            "the kubeconfig now leads to another cluster, at {}; this stack's objects are in {other}",
            cluster.identity.server
        );
        let why = Diagnostic::error(codes::OTHER_CLUSTER, message).on(&self.reference.urn).remedy(
            "switch the context back, or set the provider's `context`; if that cluster is gone for good, run \
             `PULUMI_K8S_DELETE_UNREACHABLE=true plumb refresh`",
        );
        Err(self.wrong_cluster.get_or_init(|| why).clone().into())
    }

    pub fn default_namespace(&self) -> Option<&str> {
        self.settings
            .namespace
            .as_deref()
            .or(self.cluster().map(|cluster| &*cluster.access.config.default_namespace))
    }

    /// `None` if nothing defines the kind yet.
    pub async fn is_namespaced(&self, kind: &Kind) -> ProviderResult<Option<bool>> {
        let served = match self.cluster() {
            Some(cluster) => cluster.discovery.find_known(kind).await?.map(|resource| resource.namespaced),
            None => None,
        };
        Ok(served.or(kind.built_in_scope()).or_else(|| Some(self.definition(kind)?.namespaced)))
    }

    pub fn definition(&self, kind: &Kind) -> Option<Definition> {
        self.definitions.lock().get(&(kind.group.clone(), kind.name.clone())).cloned()
    }

    /// Takes note of `object` if it is a CustomResourceDefinition.
    pub fn learn(&self, object: &Json, changes: bool) {
        let spec = &object["spec"];
        if !Kind::of(object).is("CustomResourceDefinition") || spec["versions"].is_null() {
            return;
        }
        let mut definitions = self.definitions.lock();
        let key = (text(&spec["group"]).into(), text(&spec["names"]["kind"]).into());
        let known = Definition { namespaced: spec["scope"] != "Cluster", changed: None };
        let definition = definitions.entry(key).or_insert(known);
        if changes {
            definition.changed = Some(Arc::new(Shapes::of_definition(object)));
        }
    }

    pub fn status(&self, urn: &Urn, message: String) {
        self.events.emit(Event::Status { urn: urn.clone(), message });
    }

    pub fn notice(&self, urn: &Urn, message: impl Into<String>) {
        self.events.report(Diagnostic::warning(codes::NOTICE, message).on(urn));
    }
}

/// `None` if there is no kubeconfig.
pub async fn connect(settings: &Settings, environment: &Environment) -> Result<Option<Cluster>, Diagnostic> {
    let Some(access) = Access::find(settings, environment)? else { return Ok(None) };
    Cluster::connect(access, settings.limits).await.map(Some)
}
