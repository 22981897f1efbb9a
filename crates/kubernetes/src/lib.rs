//! The built-in Kubernetes and Helm provider.
//!
//! It serves the types of Pulumi's v4 Kubernetes SDKs, and keeps the state layout of Pulumi's provider. `rules`
//! decides, `cluster` talks to the API server, and `objects`, `manifests` and `helm` put the two together.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod cluster;
pub mod codes;
mod helm;
mod manifests;
mod objects;
mod past;
mod program;
mod provider;
mod reach;
mod rules;
mod schema;
mod session;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Monitor, Provider, ProviderHost};

/// Starts providers of the package `kubernetes`.
pub struct Host {
    environment: Environment,
}

impl Host {
    /// Relative paths to charts, manifests and kubeconfigs start from the folder of `environment`.
    pub fn new(environment: Environment) -> Self {
        Self { environment }
    }

    /// The schema of the cluster that the environment's kubeconfig names, in Pulumi's JSON format.
    pub async fn schema_json(&self) -> Result<String, Diagnostic> {
        provider::ambient_schema(&self.environment).await.map_err(|error| error.diagnostic)
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(
        &self,
        package: &Package,
        monitor: &Arc<dyn Monitor>,
    ) -> Result<Arc<dyn Provider>, Diagnostic> {
        let mapped = package.mapped_variables(|name| self.environment.raw(name));
        let environment = self.environment.clone().with_all(mapped);
        Ok(Arc::new(provider::Kubernetes::new(environment, package.version.clone(), monitor)))
    }
}
