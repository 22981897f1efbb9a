//! Turns declarations into packages, and packages into providers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Events, Monitor, Provider, ProviderHost};

use crate::plugin::Binary;
use crate::provider::TerraformProvider;
use crate::registry::{Declaration, Installer};

/// Starts the providers of packages whose plugin is [`crate::PLUGIN`].
pub struct Host {
    installer: Installer,
}

/// The folders and variables that a host works with.
pub(crate) struct Surroundings {
    pub project_dir: PathBuf,
    /// Shared by all projects.
    pub cache_dir: PathBuf,
    /// Set on top of this process's environment.
    pub variables: BTreeMap<String, String>,
}

impl Surroundings {
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }
}

impl Host {
    /// Providers run in `project_dir`. Downloads and schema indexes are kept under `pulumi_home`.
    pub fn new(project_dir: impl Into<PathBuf>, pulumi_home: impl Into<PathBuf>) -> Self {
        let (project_dir, cache_dir) = (project_dir.into(), pulumi_home.into().join("plumb/terraform"));
        Self {
            installer: Installer::new(Surroundings { project_dir, cache_dir, variables: BTreeMap::new() }),
        }
    }

    /// Sets an environment variable for this host and its providers only.
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.installer.surroundings.variables.insert(name.into(), value.into());
        self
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
        let declaration = Declaration::of_package(package)?;
        let surroundings = &self.installer.surroundings;
        let binary = Binary {
            path: self.installer.binary(&declaration, events).await?,
            name: declaration.provider_type().to_owned(),
            working_dir: surroundings.project_dir.clone(),
            variables: surroundings.variables.clone(),
        };
        let indexes = surroundings.cache_dir.join("schemas");
        let wanted = |type_name: &str| declaration.wants(type_name);
        Ok(Arc::new(TerraformProvider::open(package, binary, &indexes, wanted, events).await?))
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
