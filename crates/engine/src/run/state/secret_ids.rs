//! Decides, as entries are recorded, which of their parts are stored encrypted for holding a secret id.

use std::sync::Arc;

use plumb_core::guard::{Guard, Level, secret_ids};
use plumb_core::journal::Change;
use plumb_core::{Properties, Resource, Urn};

use super::{Inner, State};
use crate::run::Done;

impl State {
    fn encrypts_ids(&self) -> bool {
        self.progress.level(Guard::SecretIds) == Level::On
    }

    /// Sets the encrypted parts of each entry in `changes`, and gives a resource whose id is newly found to hold a secret.
    pub(super) fn choose_encrypted_parts(&self, inner: &mut Inner, changes: &mut [Change]) -> Option<Urn> {
        let Inner { ledger, old, secret_ids, .. } = inner;
        let mut found = None;
        for change in changes {
            let (before, resource) = match change {
                Change::Put { entry, resource } | Change::Edit { entry, resource } => {
                    (ledger.get(*entry).map(|before| &**before), resource)
                }
                Change::Begin { resource, .. } => (None, resource),
                _ => continue,
            };
            let is_stored = || {
                let old = old.get(&resource.urn).into_iter().flatten().filter_map(|id| self.prior.get(id.0));
                old.map(|old| &**old).chain(before).any(|stored: &Resource| stored.id == resource.id)
            };
            if self
                .progress
                .events
                .with_secrets(|known| secret_ids.observe(resource, ledger, known, is_stored))
            {
                found = Some(resource.urn.clone());
            }
            let encrypted = secret_ids.parts_to_encrypt(resource, before).filter(|_| self.encrypts_ids());
            if resource.notes.encrypted != encrypted {
                Arc::make_mut(resource).notes.encrypted = encrypted;
            }
        }
        found
    }

    /// Once in a run, since all that lies beneath such an object has its id too.
    pub(super) fn warn_of_secret_id(&self, urn: &Urn) {
        self.secret_id_warning.call_once(|| match self.encrypts_ids() {
            true => self.progress.report(secret_ids::warning(true).on(urn).note(format!(
                "to store ids in the clear: plumb config set {} warn",
                Guard::SecretIds.config_key()
            ))),
            false => self.progress.warn(Guard::SecretIds, secret_ids::warning(false).on(urn)),
        });
    }

    /// With the guard lowered, puts the encrypted ids into the clear, so that Pulumi can open the stack again.
    pub fn reveal_ids_if_asked(&self) -> Done {
        if self.encrypts_ids() {
            return Ok(());
        }
        self.edit_all(|entry| entry.notes.encrypted.is_some(), |entry| entry.notes.encrypted = None)
    }

    /// Marks the outputs of the stack that repeat a secret id.
    pub fn mark_secret_ids(&self, outputs: &mut Properties) {
        if self.encrypts_ids() {
            self.inner.lock().secret_ids.mark_outputs(outputs);
        }
    }
}
