//! The provider instances of a run: the program's, the default ones, and those that only the state still has.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use parking_lot::Mutex;
use plumb_core::diagnostic::shell_word;
use plumb_core::guard::errors::is_bad_credentials;
use plumb_core::package::settings_of;
use plumb_core::{
    Diagnostic, Package, PropertyPath, ProviderRef, Resource, Snapshot, SourcePosition, Status, Urn, codes,
};
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use super::builtin::{Builtin, diff_settings};
use super::inherit::Inheritance;
use super::perform::stored;
use super::settings::{PROVIDER_SETTINGS, settings_name};
use super::{Done, Run, Stop, internal};
use crate::handover::{Configured, Handover};
use crate::monitor::Monitor;
use crate::provider::{ConfigureRequest, Provider, ProviderError, ProviderHost};

/// How many of the state's providers are started before anything has asked for them.
const MOST_WARMED_UP: usize = 8;

type Launch = JoinHandle<Result<Arc<dyn Provider>, Diagnostic>>;
/// Each is worked out once, by the first task that asks.
type Answers<K, V> = Mutex<HashMap<K, Arc<OnceCell<Done<V>>>>>;

pub(super) struct Providers {
    host: Arc<dyn ProviderHost>,
    in_state: HashMap<ProviderRef, Arc<Resource>>,
    instances: Mutex<BTreeMap<ProviderRef, Arc<Instance>>>,
    /// Started, or starting, and not yet taken by an instance.
    idle: Mutex<HashMap<Package, Vec<Launch>>>,
    /// All that this run must close.
    pub started: Mutex<Vec<Arc<dyn Provider>>>,
    pub inheritance: Inheritance,
    pub defaults: Answers<(String, String), ProviderRef>,
    moves: Answers<(ProviderRef, ProviderRef), bool>,
}

pub(super) struct Instance {
    pub resource: Arc<Resource>,
    /// The program has not registered it, so its settings are as old as the last update.
    from_state: bool,
    source: Option<SourcePosition>,
    /// What checks and compares its settings.
    started: OnceCell<Result<Arc<dyn Provider>, Diagnostic>>,
    /// What serves its resources, unless there is a fault.
    configured: OnceCell<Option<Configured>>,
    /// Why it cannot be used.
    fault: OnceLock<Diagnostic>,
    blocked: Mutex<HashSet<Urn>>,
}

impl Instance {
    fn new(
        resource: Arc<Resource>,
        provider: Option<Arc<dyn Provider>>,
        source: Option<SourcePosition>,
    ) -> Arc<Self> {
        Arc::new(Self {
            resource,
            from_state: provider.is_none(),
            source,
            started: OnceCell::new_with(provider.map(Ok)),
            configured: OnceCell::new(),
            fault: OnceLock::new(),
            blocked: Mutex::default(),
        })
    }

    /// Counts `user` among the resources that this provider's fault holds up, if it has one.
    pub fn block(&self, user: &Urn) -> Done {
        if self.fault.get().is_none() {
            return Ok(());
        }
        self.blocked.lock().insert(user.clone());
        Err(Stop::Blocked)
    }

    /// Stored credentials that are refused are the provider's fault, and not that of each resource in turn.
    pub fn blame(&self, user: &Urn, error: ProviderError) -> Stop {
        if self.from_state && is_bad_credentials(&error.diagnostic.message) {
            self.fault.get_or_init(|| self.settings_fault(&error.diagnostic));
            self.blocked.lock().insert(user.clone());
            return Stop::Blocked;
        }
        Stop::Failed(error.diagnostic.on(user))
    }

    fn settings_fault(&self, cause: &Diagnostic) -> Diagnostic {
        let urn = &self.resource.urn;
        let name = settings_name(urn);
        if !self.from_state {
            let message = format!("the provider `{name}` cannot be configured: {}", cause.message);
            let mut fault =
                Diagnostic::error(codes::PROVIDER_SETTINGS, message).at_source(self.source.clone());
            let place = if urn.is_default_provider() { "the stack's config" } else { "the program" };
            fault.remedy = cause.remedy.clone().or_else(|| Some(format!("correct its settings in {place}")));
            (fault.path, fault.notes) = (cause.path.clone(), cause.notes.clone());
            return fault;
        }
        let what = if is_bad_credentials(&cause.message) {
            "credentials have expired or are refused"
        } else {
            "settings no longer work"
        };
        let key = shell_word(&format!(
            "plumb:{}",
            PropertyPath::root(&PROVIDER_SETTINGS["plumb:".len()..]).key(name).key("SETTING")
        ));
        Diagnostic::error(
            codes::STORED_CREDENTIALS,
            format!(
                "the provider `{name}` is started from the state, and its stored {what}: {}",
                cause.message
            ),
        )
        .note("the program has not registered this provider in this run")
        .remedy(format!(
            "lay a fresh value over the stored one:\n  plumb config set --secret --path {key} VALUE\n\
                 or keep the provider in the program, with working settings, until its resources are gone \
                 (`destroy` and `refresh` run the program with `--run-program`)"
        ))
    }
}

impl Providers {
    pub fn new(host: Arc<dyn ProviderHost>, snapshot: &Snapshot, handover: Option<Handover>) -> Self {
        let providers =
            snapshot.resources.iter().filter_map(|entry| Some((entry.as_provider_ref()?, entry.clone())));
        Self {
            host,
            in_state: providers.collect(),
            instances: Mutex::default(),
            idle: Mutex::default(),
            started: Mutex::default(),
            inheritance: Inheritance::new(handover),
            defaults: Mutex::default(),
            moves: Mutex::default(),
        }
    }

    pub fn any_blocked(&self) -> bool {
        self.instances.lock().values().any(|instance| instance.fault.get().is_some())
    }

    pub fn configured(&self) -> Vec<Configured> {
        self.instances.lock().values().filter_map(|instance| instance.configured.get()?.clone()).collect()
    }

    pub async fn cancel(&self) {
        let started = self.started.lock().clone();
        join_all(started.iter().map(|provider| provider.cancel())).await;
    }

    pub async fn close(&self) {
        let idle: Vec<Launch> = self.idle.lock().drain().flat_map(|(_, launches)| launches).collect();
        idle.iter().for_each(JoinHandle::abort);
        join_all(idle).await;
        let started = std::mem::take(&mut *self.started.lock());
        join_all(started.iter().map(|provider| provider.close())).await;
        // Providers hold the monitor, which holds these.
        self.instances.lock().clear();
        self.inheritance.clear();
    }
}

pub(super) fn package_of_provider(provider: &Resource) -> Package {
    Package::load(provider.urn.provided_package().unwrap_or_default(), &provider.inputs)
}

impl Run {
    /// Starts the state's providers beside the program, as it will most likely ask for the same ones.
    pub(super) fn warm_up_providers(&self) {
        let used: HashSet<_> = self.prior.iter().filter_map(|resource| resource.provider.as_ref()).collect();
        let wanted = self
            .providers
            .in_state
            .iter()
            .filter(|(reference, entry)| entry.status == Status::Live && used.contains(reference));
        let packages = wanted.map(|(reference, entry)| (&reference.urn, package_of_provider(entry)));
        let missing =
            packages.filter(|(urn, package)| self.providers.inheritance.named(urn, package).is_none());
        for (_, package) in missing.take(MOST_WARMED_UP) {
            let launch = self.spawn_launch(&package);
            self.providers.idle.lock().entry(package).or_default().push(launch);
        }
    }

    fn spawn_launch(&self, package: &Package) -> Launch {
        let (run, package) = (self.shared(), package.clone());
        tokio::spawn(async move {
            if package.plugin == "pulumi" {
                return Ok(Arc::new(Builtin::Pulumi(run.surroundings.clone())) as Arc<dyn Provider>);
            }
            let monitor: Arc<dyn Monitor> = run.clone();
            let provider = run.providers.host.launch(&package, &monitor).await?;
            run.providers.started.lock().push(provider.clone());
            Ok(provider)
        })
    }

    /// An unconfigured provider of `package`.
    pub(super) async fn launch(&self, package: &Package) -> Result<Arc<dyn Provider>, Diagnostic> {
        let warm = self.providers.idle.lock().get_mut(package).and_then(Vec::pop);
        warm.unwrap_or_else(|| self.spawn_launch(package)).await.unwrap_or_else(|panic| Err(internal(&panic)))
    }

    /// A provider of `package` that can check and compare the settings of `urn`.
    pub(super) async fn provider_named(
        &self,
        urn: &Urn,
        package: &Package,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        match self.providers.inheritance.named(urn, package) {
            Some(inherited) => Ok(inherited.provider),
            None => self.launch(package).await,
        }
    }

    /// Hands back a provider that has not been configured.
    pub(super) fn shelve(&self, package: &Package, provider: Arc<dyn Provider>) {
        self.providers
            .idle
            .lock()
            .entry(package.clone())
            .or_default()
            .push(tokio::spawn(async { Ok(provider) }));
    }

    /// Makes a provider that the program has registered available to resources.
    pub(super) fn install(
        &self,
        resource: Arc<Resource>,
        provider: Arc<dyn Provider>,
        source: Option<SourcePosition>,
    ) {
        if let Some(reference) = resource.as_provider_ref() {
            self.providers
                .instances
                .lock()
                .insert(reference, Instance::new(resource, Some(provider), source));
        }
    }

    pub(super) fn instance(&self, reference: &ProviderRef) -> Done<Arc<Instance>> {
        let urn = self.book.lock().ledger.current_urn(&reference.urn).clone();
        let key = ProviderRef { urn, id: reference.id.clone() };
        let mut instances = self.providers.instances.lock();
        if let Some(instance) = instances.get(&key) {
            return Ok(instance.clone());
        }
        let resource = self.providers.in_state.get(reference).ok_or_else(|| {
            Diagnostic::error(codes::INVALID_REGISTRATION, format!("there is no provider {reference}"))
                .remedy("pass a provider that the program has made")
        })?;
        Ok(instances.entry(key).or_insert(Instance::new(resource.clone(), None, None)).clone())
    }

    pub(super) fn instance_of(&self, resource: &Resource) -> Done<Arc<Instance>> {
        self.instance(resource.provider.as_ref().ok_or_else(|| {
            Diagnostic::error(codes::BROKEN_STATE, "the state names no provider for this resource")
                .on(&resource.urn)
                .remedy("take it out with `plumb state delete URN`, and import it again")
        })?)
    }

    async fn started(&self, instance: &Instance) -> Result<Arc<dyn Provider>, Diagnostic> {
        let resource = &instance.resource;
        let launch = async || self.provider_named(&resource.urn, &package_of_provider(resource)).await;
        instance.started.get_or_init(launch).await.clone()
    }

    /// The provider, configured. One that nothing uses is never configured, and so cannot fail a run.
    pub(super) async fn ready(&self, instance: &Instance, user: &Urn) -> Done<Arc<dyn Provider>> {
        let configure = async || {
            self.configure(instance).await.map_err(|fault| instance.fault.get_or_init(|| fault)).ok()
        };
        let configured = instance.configured.get_or_init(|| Box::pin(configure())).await;
        instance.block(user)?;
        configured.as_ref().map(|configured| configured.provider.clone()).ok_or(Stop::Blocked)
    }

    /// [`Self::ready`] for the provider of `resource`.
    pub(super) async fn provider_of(&self, resource: &Resource) -> Done<Arc<dyn Provider>> {
        self.ready(&*self.instance_of(resource)?, &resource.urn).await
    }

    async fn configure(&self, instance: &Instance) -> Result<Configured, Diagnostic> {
        let mut provider = self.started(instance).await?;
        let resource = &instance.resource;
        let mut settings = settings_of(&resource.inputs);
        if let Some(fresh) = self.settings.fresh_settings(&resource.urn).filter(|_| instance.from_state) {
            settings.extend(fresh.clone());
            settings.retain(|_, value| !value.is_null());
            let diff = diff_settings(&*provider, &resource.urn, stored(resource), &settings).await;
            if let Some(key) = diff.map_err(|error| error.diagnostic)?.replace_keys.first() {
                let message = format!(
                    "`{PROVIDER_SETTINGS}` changes `{key}`, which would point the provider at other objects"
                );
                return Err(
                    Diagnostic::error(codes::INVALID_SETTING, message).remedy("give only credentials there")
                );
            }
        }
        let reference = ProviderRef { urn: resource.urn.clone(), id: resource.id_str().into() };
        let package = package_of_provider(resource);
        if let Some(inherited) = self.providers.inheritance.holding(&provider) {
            if self.still_fits(&inherited, &reference, &settings) {
                return Ok(inherited);
            }
            provider = self.launch(&package).await?;
        }
        let request = ConfigureRequest { reference: &reference, settings: &settings };
        provider.configure(request).await.map_err(|error| instance.settings_fault(&error.diagnostic))?;
        Ok(Configured { provider, package, reference, settings })
    }

    /// Whether objects that were made through `from` are out of the reach of `to`.
    pub(super) async fn moves(&self, from: &ProviderRef, to: &ProviderRef) -> Done<bool> {
        if from == to {
            return Ok(false);
        }
        let (old, new) = (self.instance(from)?, self.instance(to)?);
        if Arc::ptr_eq(&old, &new) || from.package() != to.package() {
            return Ok(from.package() != to.package());
        }
        // The settings that the objects were made with, even if this run has updated the old provider since.
        let before = self.providers.in_state.get(from).unwrap_or(&old.resource);
        let ask = async || {
            let provider = self.started(&new).await?;
            Ok(diff_settings(&*provider, &to.urn, stored(before), &new.resource.inputs).await?.replaces())
        };
        let cell = self.providers.moves.lock().entry((from.clone(), to.clone())).or_default().clone();
        cell.get_or_init(|| Box::pin(ask())).await.clone()
    }

    /// Whether the provider's objects would be out of its reach under other `inputs`.
    pub(super) async fn would_move(
        &self,
        reference: &ProviderRef,
        inputs: &plumb_core::Properties,
    ) -> Done<bool> {
        let instance = self.instance(reference)?;
        let provider = self.started(&instance).await?;
        Ok(diff_settings(&*provider, &reference.urn, stored(&instance.resource), inputs).await?.replaces())
    }

    /// One error for each provider that could not be used.
    pub(super) fn report_blocked_providers(&self) {
        let instances: Vec<_> = self.providers.instances.lock().values().cloned().collect();
        for instance in instances {
            if let Some(fault) = instance.fault.get() {
                let blocked = instance.blocked.lock();
                let note = match blocked.iter().filter(|urn| **urn != instance.resource.urn).count() {
                    0 => "it blocks a function call".to_owned(),
                    1 => "it blocks 1 resource".to_owned(),
                    count => format!("it blocks {count} resources"),
                };
                self.report_step_error(fault.clone().on(&instance.resource.urn).note(note));
            }
        }
    }
}
