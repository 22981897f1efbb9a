//! The stacks beside the one that runs.

use async_trait::async_trait;
use plumb_core::Properties;
use plumb_core::guard::users::OtherStack;
use plumb_engine::deployment::{Assets, OtherStacks};

use crate::{Result, Stack};

pub(crate) struct Neighbourhood {
    pub plugins: plumb_plugin::Host,
    pub stack: Stack,
}

#[async_trait]
impl Assets for Neighbourhood {
    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.plugins.hash_assets(properties).await
    }
}

#[async_trait]
impl OtherStacks for Neighbourhood {
    async fn all(&self) -> Result<Vec<OtherStack>> {
        Ok(Vec::new())
    }

    async fn outputs(&self, name: &str) -> Result<Properties> {
        let backend = self.stack.stored.backend();
        let other = backend.stack(backend.resolve_reference(name, self.stack.name()).await?);
        let (mut outputs, _) = other.read().await?.reference_outputs(self.stack.workspace.keyring()).await?;
        for output in outputs.values_mut() {
            output.rewrite(&mut |value| {
                if value.is_secret() && value.is_unknown() {
                    *value = plumb_core::guard::unreadable::placeholder(name);
                }
            });
        }
        Ok(outputs)
    }
}
