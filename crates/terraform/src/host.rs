//! Turns declarations into packages, and packages into running providers.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use plumb_engine::{Monitor, Provider, ProviderHost};

use crate::codes;

/// Starts the providers of packages whose plugin is [`crate::PLUGIN`].
pub struct Host {
    project_dir: PathBuf,
    pulumi_home: PathBuf,
}

impl Host {
    /// Providers run in `project_dir`. Downloads and schema indexes are kept under `pulumi_home`.
    pub fn new(project_dir: impl Into<PathBuf>, pulumi_home: impl Into<PathBuf>) -> Self {
        Self { project_dir: project_dir.into(), pulumi_home: pulumi_home.into() }
    }

    /// The package that the entry `name` of `packages:` declares with these `parameters`.
    pub async fn package(&self, name: &str, _parameters: &[String]) -> Result<Package, Diagnostic> {
        Err(self.unsupported(name))
    }

    fn unsupported(&self, name: &str) -> Diagnostic {
        let _ = (&self.project_dir, &self.pulumi_home);
        Diagnostic::error(codes::INVALID_TERRAFORM_PACKAGE, format!("`{name}` cannot be hosted yet"))
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(&self, package: &Package, _: &Arc<dyn Monitor>) -> Result<Arc<dyn Provider>, Diagnostic> {
        Err(self.unsupported(package.name()))
    }
}
