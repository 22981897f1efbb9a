//! The program that the engine runs for an import: it registers the objects, and nothing else.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};
use plumb_codegen::import::Schemas;
use plumb_core::urn::{STACK_TYPE, package_of};
use plumb_core::value::UNKNOWN_STRING;
use plumb_core::{Package, ProviderRef, Resource, Snapshot, Status, Urn};
use plumb_engine::monitor::{Failure, Kind, Registered, Registration};
use plumb_engine::{Monitor, Program};
use tokio_util::sync::CancellationToken;

use super::request::{Item, invalid};

pub(crate) struct ImportProgram {
    /// Parents first.
    items: Vec<Item>,
    protect: bool,
    /// The project's program. It is not run, but it knows which versions of the plugins to use.
    own: Option<Arc<dyn Program>>,
    schemas: OnceLock<Schemas>,
}

impl ImportProgram {
    pub fn new(items: Vec<Item>, protect: bool, own: Option<Arc<dyn Program>>) -> Self {
        Self { items, protect, own, schemas: OnceLock::new() }
    }

    /// The imported entries of `snapshot`, with the inputs that their code is to have.
    pub fn imported(&self, snapshot: &Snapshot) -> Vec<Arc<Resource>> {
        let live = snapshot.resources.iter().filter(|resource| resource.status == Status::Live);
        let by_urn: HashMap<&Urn, _> = live.map(|resource| (&resource.urn, resource)).collect();
        let entry = |item: &Item| {
            let mut resource = Arc::clone(by_urn.get(&item.urn)?);
            if !item.properties.is_empty() {
                Arc::make_mut(&mut resource).inputs.retain(|key, _| item.properties.contains(key));
            }
            Some(resource)
        };
        self.items.iter().filter(|item| !item.urn.is_provider()).filter_map(entry).collect()
    }

    pub fn schemas(&self) -> Schemas {
        self.schemas.get().cloned().unwrap_or_default()
    }

    async fn register_all(&self, monitor: &dyn Monitor) -> Result<(), Failure> {
        let info = monitor.info();
        let root = Registration::new(Kind::Component, STACK_TYPE, format!("{}-{}", info.project, info.stack));
        let root = monitor.register(root).await?.urn;
        let (mut waiting, mut providers) = (Vec::from_iter(&self.items), HashMap::new());
        while !waiting.is_empty() {
            let unmade: HashSet<_> = waiting.iter().map(|item| &item.urn).collect();
            let is_ready = |item: &&Item| {
                let mut needs = item.parent.iter().chain(&item.new_provider).chain(&item.dependencies);
                !needs.any(|urn| unmade.contains(urn))
            };
            let (ready, rest): (Vec<_>, _) = waiting.iter().copied().partition(is_ready);
            if ready.is_empty() {
                return Err(invalid("a provider to import is below a resource that it provides").into());
            }
            let made = ready.iter().map(|item| monitor.register(self.registration(item, &root, &providers)));
            for Registered { urn, id, .. } in try_join_all(made).await? {
                let id = id.as_deref().unwrap_or(UNKNOWN_STRING).into();
                providers.extend(urn.is_provider().then(|| (urn.clone(), ProviderRef { urn, id })));
            }
            waiting = rest;
        }
        if self.schemas.get().is_none() {
            let _ = self.schemas.set(self.find_schemas(monitor).await);
        }
        Ok(())
    }

    fn registration(&self, item: &Item, root: &Urn, providers: &HashMap<Urn, ProviderRef>) -> Registration {
        let kind = if item.id.is_some() || item.urn.is_provider() { Kind::Custom } else { Kind::Component };
        let mut registration = Registration::new(kind, item.urn.type_token(), item.urn.name());
        registration.parent = Some(item.parent.as_ref().unwrap_or(root).clone());
        registration.inputs.clone_from(&item.inputs);
        let provider = item.new_provider.as_ref().map_or(item.provider.as_ref(), |urn| providers.get(urn));
        let options = &mut registration.options;
        options.import_id = item.id.clone().filter(|_| !item.is_in_stack);
        (options.depends_on, options.protect) = (item.dependencies.clone(), Some(self.protect));
        (options.provider, options.plugin) = (provider.cloned(), item.plugin.clone());
        registration
    }

    /// A schema that cannot be had only makes the code less exact.
    async fn find_schemas(&self, monitor: &dyn Monitor) -> Schemas {
        let objects = self.items.iter().filter(|item| item.id.is_some());
        let packages: HashMap<_, _> =
            objects.map(|item| (package_of(item.urn.type_token()), &item.plugin)).collect();
        let schemas = packages.into_iter().map(async |(name, plugin)| {
            let chosen = Package {
                version: plugin.version.clone(),
                download_url: plugin.download_url.clone(),
                ..Package::named(name)
            };
            let required = self.required_package(name).await.filter(|_| plugin.version.is_none());
            let package = plugin.package.clone().or(required).unwrap_or(chosen);
            let shape = monitor.schema(&package).await.ok()??;
            // A large provider takes seconds to give the text, which only Go needs.
            let is_go = self.own.as_ref().is_some_and(|own| own.runtime() == Some("go"));
            Some((name, shape, if is_go { monitor.schema_json(&package).await } else { None }))
        });
        let mut found = Schemas::default();
        for (name, shape, text) in join_all(schemas.collect::<Vec<_>>()).await.into_iter().flatten() {
            found.shapes.insert(name.to_owned(), shape);
            found.texts.extend(text.map(|text| (name.to_owned(), text)));
        }
        found
    }
}

#[async_trait]
impl Program for ImportProgram {
    async fn run(&self, monitor: Arc<dyn Monitor>, stop: CancellationToken) -> Result<(), Failure> {
        stop.run_until_cancelled(self.register_all(&*monitor)).await.unwrap_or(Err(Failure::Reported))
    }

    async fn required_package(&self, name: &str) -> Option<Package> {
        self.own.as_ref()?.required_package(name).await
    }
}
