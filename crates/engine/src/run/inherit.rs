//! When an update goes on with a provider that its preview has started.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use plumb_core::value::contains_unknown;
use plumb_core::{Package, Properties, ProviderRef, Urn};

use super::Run;
use crate::handover::{Configured, Handover};
use crate::monitor::Monitor;
use crate::provider::Provider;

pub(super) struct Inheritance {
    handover: Option<Handover>,
    providers: Mutex<HashMap<Urn, Configured>>,
}

impl Inheritance {
    pub fn new(handover: Option<Handover>) -> Self {
        Self { handover, providers: Mutex::default() }
    }

    pub fn named(&self, urn: &Urn, package: &Package) -> Option<Configured> {
        self.providers.lock().get(urn).filter(|inherited| inherited.package == *package).cloned()
    }

    pub fn any_of(&self, package: &Package) -> Option<Arc<dyn Provider>> {
        let providers = self.providers.lock();
        Some(providers.values().find(|inherited| inherited.package == *package)?.provider.clone())
    }

    /// What `provider` was configured with in the preview, if it comes from there.
    pub fn holding(&self, provider: &Arc<dyn Provider>) -> Option<Configured> {
        self.providers.lock().values().find(|inherited| Arc::ptr_eq(&inherited.provider, provider)).cloned()
    }

    pub fn clear(&self) {
        self.providers.lock().clear();
    }
}

impl Run {
    pub(super) fn inherit_providers(&self) {
        let Inheritance { handover: Some(handover), providers } = &self.providers.inheritance else { return };
        let (inherited, monitor): (_, Arc<dyn Monitor>) = (handover.take(), self.shared());
        for Configured { provider, .. } in inherited.values() {
            provider.join(&monitor);
            self.providers.started.lock().push(provider.clone());
        }
        *providers.lock() = inherited;
    }

    /// Takes the providers that the update can use out of those that a preview closes.
    pub(super) fn hand_over_providers(&self) {
        let has_update = self.info.preview && !self.halt.is_cancelled() && !self.has_failed();
        let Some(handover) = self.providers.inheritance.handover.as_ref().filter(|_| has_update) else {
            return;
        };
        // While a provider is being replaced, two have its URN.
        let by_urn: HashMap<_, _> =
            self.providers.configured().into_iter().map(|one| (one.reference.urn.clone(), one)).collect();
        for configured in by_urn.into_values() {
            if configured.provider.outlasts_preview() && !contains_unknown(&configured.settings) {
                self.providers.started.lock().retain(|other| !Arc::ptr_eq(other, &configured.provider));
                handover.put(configured);
            }
        }
    }

    /// Whether to configure it now would tell the provider nothing new. After the update's first change it might:
    /// that change may have written a kubeconfig, or logged in.
    pub(super) fn still_fits(
        &self,
        inherited: &Configured,
        reference: &ProviderRef,
        settings: &Properties,
    ) -> bool {
        !self.has_acted.load(SeqCst) && inherited.reference == *reference && inherited.settings == *settings
    }
}
