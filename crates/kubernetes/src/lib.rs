//! The built-in Kubernetes and Helm provider.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package, codes};
use plumb_engine::{Monitor, Provider, ProviderHost};

/// Starts providers of the package `kubernetes`.
pub struct Host {
    program_dir: PathBuf,
}

impl Host {
    /// Relative paths to charts, manifests and kubeconfigs start from `program_dir`.
    pub fn new(program_dir: impl Into<PathBuf>) -> Self {
        Self { program_dir: program_dir.into() }
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn launch(&self, _: &Package, _: &Arc<dyn Monitor>) -> Result<Arc<dyn Provider>, Diagnostic> {
        let message = format!("this build cannot deploy {} to Kubernetes", self.program_dir.display());
        Err(Diagnostic::error(codes::PROVIDER_FAILED, message))
    }
}
