//! A configured provider: its settings, its cluster, and its line to the user.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use plumb_base::Environment;
use plumb_core::evidence::Answer;
use plumb_core::guard::{Guard, Level};
use plumb_core::value::contains_unknown;
use plumb_core::{Diagnostic, Properties, ProviderRef, Urn};
use plumb_engine::provider::{ConfigureRequest, ProviderResult};
use plumb_engine::{Event, Events, Monitor};
use semver::Version;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::cluster::identity::recorded;
use crate::cluster::kubeconfig::{self, Access};
use crate::cluster::{Cluster, Memo};
use crate::codes;
use crate::helm::Helm;
use crate::past::{Past, Sighting};
pub use crate::reach::Reach;
use crate::rules::names::{Id, Kind};
use crate::rules::openapi::Shapes;
use crate::rules::{state, text};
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
    pub past: Past,
    pub is_preview: bool,
    /// `plumb:unknownFields`.
    pub stray_fields: Level,
    /// `plumb:hiddenInputs`.
    pub hidden_inputs: Level,
    /// The objects that this run deletes to make room for their replacements, by uid.
    pub going: Mutex<HashMap<String, Json>>,
    /// The resource that this preview has creating each group, kind and id.
    pub planned: Mutex<HashMap<(String, String, Id), Urn>>,
    /// The namespaces in which objects stay although the kubeconfig has another.
    kept_namespaces: Mutex<HashSet<String>>,
    /// The version of Pulumi's provider that the program asks for.
    version: Option<Version>,
    monitor: Weak<dyn Monitor>,
    /// By group and kind.
    definitions: Mutex<HashMap<(String, String), Definition>>,
    told: Mutex<HashSet<(Option<Urn>, String)>>,
    /// The kubeconfig's address, if nothing answers there.
    pub(super) silent_server: Option<String>,
    /// Whether the cluster is that of the state's objects.
    pub(super) surveyed: OnceCell<(Answer, Option<Sighting>)>,
    pub(super) probes: Memo<String, bool>,
    /// Set once an object of the state has turned out to live in another cluster.
    pub(super) wrong_cluster: OnceLock<Diagnostic>,
}

impl Session {
    pub async fn open(
        request: ConfigureRequest<'_>,
        environment: Environment,
        version: Option<Version>,
        monitor: &Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<Self, Diagnostic> {
        let level = |guard: Guard| {
            let given = monitor.info().config.get(guard.config_key());
            given
                .and_then(|level| serde_json::from_value(level.text.as_str().into()).ok())
                .unwrap_or_default()
        };
        let mut session = Self {
            reference: request.reference.clone(),
            settings: Settings::from_environment(request.settings, &environment)?,
            target: Target::Unknown,
            environment,
            events: monitor.events().clone(),
            stop,
            helm: Helm::default(),
            past: Past::of_provider(&monitor.old_state(), request.reference, request.settings),
            is_preview: monitor.info().preview,
            // The engine has refused a value that is no level.
            stray_fields: level(Guard::UnknownFields),
            hidden_inputs: level(Guard::HiddenInputs),
            going: Mutex::default(),
            planned: Mutex::default(),
            kept_namespaces: Mutex::default(),
            version,
            monitor: Arc::downgrade(monitor),
            definitions: Mutex::default(),
            told: Mutex::default(),
            silent_server: None,
            surveyed: OnceCell::new(),
            probes: Memo::default(),
            wrong_cluster: OnceLock::new(),
        };
        let mut decisive = request.settings.clone();
        decisive.retain(|key, _| {
            CLUSTER_KEYS.contains(&key.as_str())
                || matches!(key.as_str(), "namespace" | "renderYamlToDirectory")
        });
        if !contains_unknown(&decisive) {
            session.target = match &session.settings.render_to {
                Some(folder) => Target::Folder(session.environment.absolute(folder)),
                None => session.connect().await?,
            };
        }
        Ok(session)
    }

    async fn connect(&mut self) -> Result<Target, Diagnostic> {
        let why = match Access::find(&self.settings, &self.environment) {
            Ok(None) => return Ok(Target::Unreachable(kubeconfig::none_found())),
            Ok(Some(access)) => {
                match Cluster::connect(access.clone(), &self.environment, &self.settings).await {
                    Ok(mut cluster) => {
                        let namespace = self.past.default_namespace().unwrap_or(&access.namespace);
                        cluster.identity.namespace =
                            self.settings.namespace.is_none().then(|| namespace.into());
                        return Ok(Target::Cluster(Box::new(cluster)));
                    }
                    Err(error) => {
                        self.silent_server = error.silent.then(|| access.server());
                        error.diagnostic()
                    }
                }
            }
            Err(why) => why,
        };
        if !(self.settings.skip_unreachable
            || self.settings.delete_unreachable && self.silent_server.is_some())
        {
            return Err(why);
        }
        let warning = Diagnostic::warning(why.code, &why.message).on(&self.reference.urn);
        self.events.report(warning.note("going on without the cluster, as the provider's settings allow"));
        Ok(Target::Unreachable(why))
    }

    /// `None` once the run is over.
    pub fn monitor(&self) -> Option<Arc<dyn Monitor>> {
        self.monitor.upgrade()
    }

    /// Whether `--adopt` lets this resource take an object that exists.
    pub fn adopts(&self, urn: &Urn) -> bool {
        self.monitor().is_some_and(|monitor| monitor.adopts(urn))
    }

    /// Whether the program asks for a version of Pulumi's provider before this one.
    pub fn is_before(&self, major: u64, minor: u64) -> bool {
        self.version.as_ref().is_some_and(|version| (version.major, version.minor) < (major, minor))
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

    /// The provider's `namespace`, or else the one that the kubeconfig had when the stack was first deployed.
    pub fn default_namespace(&self) -> Option<&str> {
        self.settings.namespace.as_deref().or_else(|| self.cluster()?.identity.namespace.as_deref())
    }

    /// The namespace for what `urn` declares without one. Only the provider's setting moves what exists.
    pub fn namespace_for(&self, urn: &Urn) -> Option<&str> {
        self.namespace_keeping(self.past.namespace_of(urn))
    }

    /// [`Self::namespace_for`] the objects of a component, which may have had another name.
    pub fn namespace_for_children(&self, component: &Urn) -> Option<&str> {
        let child = self.monitor().and_then(|monitor| monitor.stored_children(component).pop());
        let former = child.as_ref().and_then(|child| child.parent.as_ref());
        let default = self.default_namespace();
        self.namespace_keeping(former.and_then(|former| self.past.namespace_of_children(former, default)))
    }

    /// Notes in `outputs` where the object is. `old` has the outputs that it had, if any.
    ///
    /// The kubeconfig's namespace is noted only for an object that went by it: any other would follow it next time.
    pub fn record_cluster(&self, id: &Id, old: &Properties, outputs: &mut Properties) {
        let Some(Cluster { identity, .. }) = self.cluster() else { return };
        let is_kept = || id.namespace.as_ref().is_some_and(|it| self.kept_namespaces.lock().contains(it));
        let is_new = !old.contains_key(state::INPUTS);
        let went_by_it = id.namespace == identity.namespace || is_new && !is_kept();
        identity.record(
            outputs,
            recorded(old, "namespace").or(identity.namespace.as_deref().filter(|_| went_by_it)),
        );
    }

    /// [`Self::namespace_for`] something that has been in `kept`.
    pub fn namespace_keeping<'a>(&'a self, kept: Option<&'a str>) -> Option<&'a str> {
        if self.settings.namespace.is_some() || matches!(self.target, Target::Folder(_)) {
            return self.default_namespace();
        }
        let other = kept.filter(|_| kept != self.default_namespace());
        self.kept_namespaces.lock().extend(other.map(Into::into));
        kept.or(self.default_namespace())
    }

    /// Says so if `namespace` is used where the kubeconfig has another.
    pub fn explain_namespace(&self, namespace: &str) {
        let Some(current) = self.cluster().map(|cluster| &cluster.access.namespace) else { return };
        if self.settings.namespace.is_none() && current != namespace {
            let message = format!(
                "objects that name no namespace stay in `{namespace}`, although the kubeconfig's is `{current}`"
            );
            let notice = Diagnostic::warning(codes::NOTICE, message).on(&self.reference.urn);
            self.report_once(notice.remedy("set the provider's `namespace` to the one that you mean"));
        }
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
        self.report_once(Diagnostic::warning(codes::NOTICE, message).on(urn));
    }

    /// A dry run and the write itself find the same things.
    pub fn report_once(&self, diagnostic: Diagnostic) {
        if self.told.lock().insert((diagnostic.urn.clone(), diagnostic.message.clone())) {
            self.events.report(diagnostic);
        }
    }
}
