//! The providers that an update takes over from its preview, or that a preview leaves to its update.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::value::contains_unknown;
use plumb_core::{Package, Urn};

use crate::pool::{Configured, ProviderPool};
use crate::provider::Provider;

pub(super) struct Reused {
    pool: Option<ProviderPool>,
    taken: Mutex<HashMap<Urn, Configured>>,
}

impl Reused {
    pub fn new(pool: Option<ProviderPool>) -> Self {
        Self { taken: Mutex::new(pool.as_ref().map(ProviderPool::take).unwrap_or_default()), pool }
    }

    pub fn all(&self) -> Vec<Arc<dyn Provider>> {
        self.taken.lock().values().map(|taken| taken.provider.clone()).collect()
    }

    pub fn named(&self, urn: &Urn, package: &Package) -> Option<Arc<dyn Provider>> {
        Some(self.taken.lock().get(urn).filter(|taken| taken.package == *package)?.provider.clone())
    }

    pub fn any_of(&self, package: &Package) -> Option<Arc<dyn Provider>> {
        Some(self.taken.lock().values().find(|taken| taken.package == *package)?.provider.clone())
    }

    /// What `provider` was configured with in the preview, if it comes from there.
    pub fn configuration_of(&self, provider: &Arc<dyn Provider>) -> Option<Configured> {
        self.taken.lock().values().find(|taken| Arc::ptr_eq(&taken.provider, provider)).cloned()
    }

    /// Puts those of a preview's providers that its update can use into the pool, and returns them.
    pub fn leave(&self, configured: Vec<Configured>) -> Vec<Arc<dyn Provider>> {
        let Some(pool) = &self.pool else { return Vec::new() };
        // While a provider is being replaced, two have its URN.
        let by_urn: HashMap<_, _> =
            configured.into_iter().map(|one| (one.reference.urn.clone(), one)).collect();
        let usable = by_urn
            .into_values()
            .filter(|one| one.provider.outlasts_preview() && !contains_unknown(&one.settings));
        let put = |one: Configured| {
            let provider = one.provider.clone();
            pool.put(one);
            provider
        };
        usable.map(put).collect()
    }

    pub fn clear(&self) {
        self.taken.lock().clear();
    }
}
