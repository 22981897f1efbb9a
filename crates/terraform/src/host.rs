//! Turns declarations into packages, and packages into providers.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Events, Monitor, Provider, ProviderHost};

use crate::plugin::Binary;
use crate::provider::TerraformProvider;
use crate::registry::{Declaration, Installer};
use crate::{ForeignObjects, ResourceTypes};

/// Starts the providers of packages whose plugin is [`crate::PLUGIN`].
pub struct Host {
    installer: Installer,
    foreign: OnceLock<ForeignObjects>,
}

impl Host {
    /// Providers run in `environment`, whose folder is the project's. Downloads and schema indexes are kept in its Pulumi home.
    pub fn new(environment: Environment) -> Self {
        Self { installer: Installer::new(environment), foreign: OnceLock::new() }
    }

    /// An import of one of these starts from its state, and not from an id. Only the first call counts.
    pub fn expect(&self, objects: ForeignObjects) {
        self.foreign.get_or_init(|| objects);
    }

    /// The resource types of `package`, which is downloaded if need be.
    pub async fn resource_types(
        &self,
        package: &Package,
        events: &Events,
    ) -> Result<ResourceTypes, Diagnostic> {
        let provider = self.open(package, events).await?;
        provider.close().await;
        Ok(ResourceTypes::new(provider.catalog()))
    }

    /// The package that the entry `name` of `packages:` declares with these `parameters`.
    ///
    /// Only a range of versions that the project has not pinned yet needs the registry.
    pub async fn package(&self, name: &str, parameters: &[String]) -> Result<Package, Diagnostic> {
        let mut declaration = Declaration::parse(name, parameters)?;
        self.installer.settle_version(&mut declaration).await?;
        declaration.to_package()
    }

    /// [`ProviderHost::launch`] outside a run. The provider's process starts when a call first needs it.
    pub async fn provider(
        &self,
        package: &Package,
        events: &Events,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(
            self.open(package, events).await?.expecting(self.foreign.get().cloned().unwrap_or_default()),
        ))
    }

    async fn open(&self, package: &Package, events: &Events) -> Result<TerraformProvider, Diagnostic> {
        let declaration = Declaration::of_package(package)?;
        let environment = &self.installer.environment;
        let binary = Binary {
            path: self.installer.binary(&declaration, events).await?,
            name: declaration.provider_type().to_owned(),
            environment: environment.clone().with_all(package.mapped_variables(|name| environment.raw(name))),
        };
        let indexes = self.installer.cache_dir.join("schemas");
        let wanted = |type_name: &str| declaration.wants(type_name);
        TerraformProvider::open(package, binary, &indexes, wanted, events).await
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.provider(package, monitor.events()).await
    }
}
