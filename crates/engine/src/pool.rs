//! The providers that a preview leaves running for the update that follows it at once.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use plumb_core::{Package, Properties, ProviderRef, Urn};

use crate::provider::Provider;

/// A preview that succeeds puts its providers here, and the update takes them. Both runs must share their events.
#[derive(Clone, Default)]
pub struct ProviderPool(Arc<Mutex<HashMap<Urn, Configured>>>);

/// A running provider, with all that it has been told.
#[derive(Clone)]
pub(crate) struct Configured {
    pub provider: Arc<dyn Provider>,
    pub package: Package,
    pub reference: ProviderRef,
    pub settings: Properties,
}

impl ProviderPool {
    pub(crate) fn put(&self, configured: Configured) {
        self.0.lock().insert(configured.reference.urn.clone(), configured);
    }

    pub(crate) fn take(&self) -> HashMap<Urn, Configured> {
        std::mem::take(&mut self.0.lock())
    }

    /// Ends the providers that no update has taken.
    pub async fn close(&self) {
        join_all(self.take().values().map(|left| left.provider.close())).await;
    }
}
