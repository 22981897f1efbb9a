//! The provider instances of a run: the program's, the default ones, and those that only the state still has.

use std::collections::{BTreeMap, HashMap, HashSet};

use std::sync::{Arc, OnceLock, Weak};

use futures::future::join_all;
use parking_lot::Mutex;
use plumb_core::guard::reach;
use plumb_core::package::{Extensions, Parameterization, settings_of};
use plumb_core::{
    CollectMap, Diagnostic, Package, Properties, ProviderRef, Resource, SourcePosition, Status, Urn, codes,
};
use tokio_util::task::AbortOnDropHandle;

use super::builtin::{Builtin, diff_settings};
use super::config::{Config, PROVIDER_SETTINGS};
use super::entries::stored;
use super::instance::Instance;
use super::memo::Memo;
use super::neighbours::Neighbours;
use super::progress::Progress;
use super::reuse::Reused;
use super::slow::waiting_for;
use super::state::{Impact, State};
use super::{Done, Stop, internal};
use crate::monitor::Monitor;
use crate::pool::{Configured, ProviderPool};
use crate::provider::{ConfigureRequest, MOST_STARTED_EARLY, Provider, ProviderHost};

type Launch = AbortOnDropHandle<Result<Arc<dyn Provider>, Diagnostic>>;

pub(super) struct Providers {
    config: Arc<Config>,
    progress: Arc<Progress>,
    state: Arc<State>,
    neighbours: Arc<Neighbours>,
    host: Arc<dyn ProviderHost>,
    /// What providers log to and register with. It holds this, and so is made later.
    monitor: OnceLock<Weak<dyn Monitor>>,
    in_state: HashMap<ProviderRef, Arc<Resource>>,
    instances: Mutex<BTreeMap<ProviderRef, Arc<Instance>>>,
    /// Started, or starting, and not yet taken by an instance.
    idle: Mutex<HashMap<Package, Vec<Launch>>>,
    /// All that this run must close.
    started: Arc<Mutex<Vec<Arc<dyn Provider>>>>,
    reused: Reused,
    /// Those that the state has, and those that the program has used.
    extensions: Mutex<Extensions>,
    moves: Memo<(ProviderRef, ProviderRef), Done<bool>>,
}

impl Providers {
    pub fn new(
        config: &Arc<Config>,
        progress: &Arc<Progress>,
        state: &Arc<State>,
        neighbours: &Arc<Neighbours>,
        host: Arc<dyn ProviderHost>,
        pool: Option<ProviderPool>,
    ) -> Self {
        let in_state =
            state.old_state().iter().filter_map(|entry| Some((entry.as_provider_ref()?, entry.clone())));
        let reused = Reused::new(pool);
        Self {
            config: config.clone(),
            progress: progress.clone(),
            state: state.clone(),
            neighbours: neighbours.clone(),
            host,
            monitor: OnceLock::new(),
            in_state: in_state.collect(),
            instances: Mutex::default(),
            idle: Mutex::default(),
            started: Arc::new(Mutex::new(reused.all())),
            reused,
            extensions: Mutex::new(
                state.old_state().iter().flat_map(|old| (*old.extensions).clone()).collect_map(),
            ),
            moves: Memo::default(),
        }
    }

    pub fn serve_with(&self, monitor: &Arc<dyn Monitor>) {
        self.reused.all().iter().for_each(|provider| provider.join(monitor));
        self.monitor.get_or_init(|| Arc::downgrade(monitor));
    }

    /// Starts the state's providers beside the program, as it will most likely ask for the same ones.
    pub fn start_early(&self) {
        let used: HashSet<_> =
            self.state.prior().iter().filter_map(|resource| resource.provider.as_ref()).collect();
        let is_used = |entry: &Resource| entry.as_provider_ref().is_some_and(|own| used.contains(&own));
        let wanted =
            self.state.old_state().iter().filter(|entry| entry.status == Status::Live && is_used(entry));
        let packages = wanted.map(|entry| (&entry.urn, Package::of_provider(entry)));
        let missing = packages.filter(|(urn, package)| self.reused.named(urn, package).is_none());
        for (_, package) in missing.take(MOST_STARTED_EARLY) {
            let launch = self.spawn_launch(&package);
            self.idle.lock().entry(package).or_default().push(launch);
        }
    }

    fn spawn_launch(&self, package: &Package) -> Launch {
        let (package, host, started) = (package.clone(), self.host.clone(), self.started.clone());
        let (neighbours, monitor) = (self.neighbours.clone(), self.monitor.get().and_then(Weak::upgrade));
        AbortOnDropHandle::new(tokio::spawn(async move {
            if package.plugin == "pulumi" {
                return Ok(Arc::new(Builtin::Pulumi(neighbours)) as Arc<dyn Provider>);
            }
            let monitor = monitor.ok_or_else(|| internal(&"a provider was asked for after the run"))?;
            let what = || format!("the provider {} to start", package.name());
            let provider = waiting_for(what, host.launch(&package, &monitor)).await?;
            started.lock().push(provider.clone());
            Ok(provider)
        }))
    }

    /// An unconfigured provider of `package`.
    async fn launch(&self, package: &Package) -> Result<Arc<dyn Provider>, Diagnostic> {
        let warm = self.idle.lock().get_mut(package).and_then(Vec::pop);
        warm.unwrap_or_else(|| self.spawn_launch(package)).await.unwrap_or_else(|panic| Err(internal(&panic)))
    }

    /// A provider of `package` that can check and compare the settings of `urn`.
    pub async fn named(&self, urn: &Urn, package: &Package) -> Result<Arc<dyn Provider>, Diagnostic> {
        match self.reused.named(urn, package) {
            Some(provider) => Ok(provider),
            None => self.launch(package).await,
        }
    }

    /// Asks what every provider of `package` knows. One that is started for it is kept for the first instance.
    pub async fn ask_any<F: Future>(
        &self,
        package: &Package,
        ask: impl FnOnce(Arc<dyn Provider>) -> F,
    ) -> Result<F::Output, Diagnostic> {
        if let Some(provider) = self.reused.any_of(package) {
            return Ok(ask(provider).await);
        }
        let provider = self.launch(package).await?;
        let answer = ask(provider.clone()).await;
        let launched = AbortOnDropHandle::new(tokio::spawn(async { Ok(provider) }));
        self.idle.lock().entry(package.clone()).or_default().push(launched);
        Ok(answer)
    }

    /// Makes a provider that the program has registered available to resources.
    pub fn install(
        &self,
        resource: Arc<Resource>,
        provider: Arc<dyn Provider>,
        source: Option<SourcePosition>,
    ) {
        if let Some(reference) = resource.as_provider_ref() {
            self.instances.lock().insert(reference, Instance::new(resource, Some(provider), source));
        }
    }

    pub fn instance(&self, reference: &ProviderRef) -> Done<Arc<Instance>> {
        let key = ProviderRef { urn: self.state.current_urn(&reference.urn), id: reference.id.clone() };
        let mut instances = self.instances.lock();
        if let Some(instance) = instances.get(&key) {
            return Ok(instance.clone());
        }
        let resource = self.in_state.get(reference).ok_or_else(|| {
            Diagnostic::error(codes::INVALID_REGISTRATION, format!("there is no provider {reference}"))
                .remedy("pass a provider that the program has made")
        })?;
        Ok(instances.entry(key).or_insert(Instance::new(resource.clone(), None, None)).clone())
    }

    pub fn instance_of(&self, resource: &Resource) -> Done<Arc<Instance>> {
        self.instance(resource.provider.as_ref().ok_or_else(|| {
            Diagnostic::error(codes::BROKEN_STATE, "the state names no provider for this resource")
                .on(&resource.urn)
                .remedy("take it out with `plumb state delete URN`, and import it again")
        })?)
    }

    async fn started(&self, instance: &Instance) -> Result<Arc<dyn Provider>, Diagnostic> {
        let resource = &instance.resource;
        let launch = async || self.named(&resource.urn, &Package::of_provider(resource)).await;
        instance.started.get_or_init(launch).await.clone()
    }

    /// The provider, configured. One that nothing uses is never configured, and so cannot fail a run.
    pub async fn ready(&self, instance: &Instance, user: &Urn) -> Done<Arc<dyn Provider>> {
        let configured = instance.configured.get_or_init(|| Box::pin(self.configure(instance))).await;
        instance.block(user)?;
        configured.as_ref().map(|configured| configured.provider.clone()).map_err(|_| Stop::Blocked)
    }

    /// [`Self::ready`] for the provider of `resource`, which is also told of the resource's extension package.
    pub async fn of(&self, resource: &Resource) -> Done<Arc<dyn Provider>> {
        let provider = self.ready(&*self.instance_of(resource)?, &resource.urn).await?;
        if let Some(key) = &resource.extension_ref {
            let extension = self.extensions.lock().get(key).cloned().ok_or_else(|| {
                Diagnostic::error(
                    codes::BROKEN_STATE,
                    "the state lacks the extension package of this resource",
                )
                .on(&resource.urn)
                .remedy("run `plumb up` with the resource in the program, which stores the package again")
            })?;
            provider.extend(&extension).await?;
        }
        Ok(provider)
    }

    /// Makes an extension package known to [`Self::of`], and gives its key.
    pub fn note_extension(&self, extension: &Arc<Parameterization>) -> String {
        let mut known = self.extensions.lock();
        // The parameter may be large, and comes with each resource.
        let found = known.iter().find(|(_, other)| *other == extension).map(|(key, _)| key.clone());
        found.unwrap_or_else(|| {
            known.insert(extension.key(), extension.clone());
            extension.key()
        })
    }

    async fn configure(&self, instance: &Instance) -> Result<Configured, Diagnostic> {
        let mut provider = self.started(instance).await?;
        let resource = &instance.resource;
        let mut settings = settings_of(&resource.inputs);
        if let Some(fresh) = self.config.fresh_settings(&resource.urn).filter(|_| instance.from_state) {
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
        let package = Package::of_provider(resource);
        if let Some(reused) = self.reused.configuration_of(&provider) {
            // After the update's first change, to configure it might tell it something new: that change may have
            // written a kubeconfig, or logged in.
            if self.state.impact() == Impact::None
                && reused.reference == reference
                && reused.settings == settings
            {
                return Ok(reused);
            }
            provider = self.launch(&package).await?;
        }
        let request = ConfigureRequest { reference: &reference, settings: &settings };
        let what = || format!("{} to be configured", resource.urn);
        waiting_for(what, provider.configure(request))
            .await
            .map_err(|error| instance.settings_fault(&error.diagnostic))?;
        Ok(Configured { provider, package, reference, settings })
    }

    /// The settings and variables that differ between `from`, as its objects were made under it, and `to` as it is now.
    pub fn settings_between(&self, from: &ProviderRef, to: &ProviderRef) -> Done<Vec<String>> {
        let new = self.instance(to)?;
        let configured = new.configured.get().and_then(|configured| configured.as_ref().ok());
        let now = configured.map_or(&new.resource.inputs, |configured| &configured.settings);
        let before = match self.in_state.get(from) {
            Some(before) => before.clone(),
            None => self.instance(from)?.resource.clone(),
        };
        let mut changed = reach::changed_settings(&before.inputs, now);
        changed.extend(reach::changed_variables(&before, &new.resource, &self.config.variables));
        Ok(changed)
    }

    /// The settings of its provider that have changed since the object of `entry` was last seen.
    pub fn changed_settings(&self, entry: &Resource) -> Vec<String> {
        // The state has a note of those that an update has changed, and none of those that are only lent to this run.
        let is_lent = |reference: &&ProviderRef| {
            self.config.operation != crate::Operation::Update
                || self.instance(reference).is_ok_and(|instance| instance.from_state)
        };
        let lent =
            entry.provider.as_ref().filter(is_lent).and_then(|own| self.settings_between(own, own).ok());
        let mut changed = [entry.notes.changed_settings.clone(), lent.unwrap_or_default()].concat();
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    /// Whether objects that were made through `from` are out of the reach of `to`.
    pub async fn moves(&self, from: &ProviderRef, to: &ProviderRef) -> Done<bool> {
        if from == to {
            return Ok(false);
        }
        let (old, new) = (self.instance(from)?, self.instance(to)?);
        if Arc::ptr_eq(&old, &new) || from.package() != to.package() {
            return Ok(from.package() != to.package());
        }
        // The settings that the objects were made with, even if this run has updated the old provider since.
        let before = self.in_state.get(from).unwrap_or(&old.resource);
        let ask = async {
            let provider = self.started(&new).await?;
            Ok(diff_settings(&*provider, &to.urn, stored(before), &new.resource.inputs).await?.replaces())
        };
        self.moves.get((from.clone(), to.clone()), Box::pin(ask)).await
    }

    /// Whether the provider's objects would be out of its reach under other `inputs`.
    pub async fn would_move(&self, reference: &ProviderRef, inputs: &Properties) -> Done<bool> {
        let instance = self.instance(reference)?;
        let provider = self.started(&instance).await?;
        Ok(diff_settings(&*provider, &reference.urn, stored(&instance.resource), inputs).await?.replaces())
    }

    pub fn any_blocked(&self) -> bool {
        self.instances.lock().values().any(|instance| instance.fault().is_some())
    }

    /// One error for each provider that could not be used.
    pub fn report_blocked(&self) {
        let instances: Vec<_> = self.instances.lock().values().cloned().collect();
        for instance in instances {
            if let Some(fault) = instance.fault() {
                let blocked = instance.blocked.lock();
                let note = match blocked.iter().filter(|urn| **urn != instance.resource.urn).count() {
                    0 => "it blocks a function call".to_owned(),
                    1 => "it blocks 1 resource".to_owned(),
                    count => format!("it blocks {count} resources"),
                };
                self.progress.report_step_error(fault.clone().on(&instance.resource.urn).note(note));
            }
        }
    }

    pub async fn cancel(&self) {
        let started = self.started.lock().clone();
        join_all(started.iter().map(|provider| provider.cancel())).await;
    }

    /// Ends all providers, but for those that a preview can leave to its update.
    pub async fn close(&self) {
        let idle: Vec<Launch> = self.idle.lock().drain().flat_map(|(_, launches)| launches).collect();
        idle.iter().for_each(Launch::abort);
        join_all(idle).await;
        // Providers hold the monitor, which holds these.
        let (mut started, instances) =
            (std::mem::take(&mut *self.started.lock()), std::mem::take(&mut *self.instances.lock()));
        self.reused.clear();
        if self.config.is_preview() && !self.progress.is_halted() && !self.progress.has_failed() {
            let configured =
                instances.values().filter_map(|instance| instance.configured.get()?.clone().ok());
            let left = self.reused.leave(configured.collect());
            started.retain(|provider| !left.iter().any(|other| Arc::ptr_eq(provider, other)));
        }
        join_all(started.iter().map(|provider| provider.close())).await;
    }
}
