//! The stacks beside the one that runs.

use async_trait::async_trait;
use plumb_core::Properties;
use plumb_engine::deployment::Surroundings;

use crate::{Result, Stack};

pub(crate) struct Neighbourhood {
    pub plugins: plumb_plugin::Host,
    pub stack: Stack,
}

#[async_trait]
impl Surroundings for Neighbourhood {
    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.plugins.hash_assets(properties).await
    }

    async fn stack_outputs(&self, name: &str) -> Result<Properties> {
        let backend = self.stack.stored.backend();
        let other = backend.stack(backend.parse_name(name, Some(self.stack.project_name()?))?);
        other.read().await?.outputs(Some(self.stack.workspace.keyring())).await
    }
}
