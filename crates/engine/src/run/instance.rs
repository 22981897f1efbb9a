//! One provider of a run, and the error that it is if it cannot be used.

use super::config::{PROVIDER_SETTINGS, settings_name};
use super::{Done, Stop};
use crate::pool::Configured;
use crate::provider::{Provider, ProviderError};
use parking_lot::Mutex;
use plumb_core::diagnostic::shell_word;
use plumb_core::guard::errors::is_bad_credentials;
use plumb_core::{Diagnostic, PropertyPath, Resource, SourcePosition, Urn, codes};
use std::collections::HashSet;
use std::sync::Arc;
use tokio::sync::OnceCell;

pub(super) struct Instance {
    pub resource: Arc<Resource>,
    /// The program has not registered it, so its settings are as old as the last update.
    pub from_state: bool,
    source: Option<SourcePosition>,
    /// What checks and compares its settings.
    pub started: OnceCell<Result<Arc<dyn Provider>, Diagnostic>>,
    /// What serves its resources, or why it cannot be used.
    pub configured: OnceCell<Result<Configured, Diagnostic>>,
    pub blocked: Mutex<HashSet<Urn>>,
}

impl Instance {
    pub fn new(
        resource: Arc<Resource>,
        provider: Option<Arc<dyn Provider>>,
        source: Option<SourcePosition>,
    ) -> Arc<Self> {
        Arc::new(Self {
            resource,
            from_state: provider.is_none(),
            source,
            started: OnceCell::new_with(provider.map(Ok)),
            configured: OnceCell::new(),
            blocked: Mutex::default(),
        })
    }

    pub fn fault(&self) -> Option<&Diagnostic> {
        self.configured.get()?.as_ref().err()
    }

    /// Counts `user` among the resources that this provider's fault holds up, if it has one.
    pub fn block(&self, user: &Urn) -> Done {
        if self.fault().is_none() {
            return Ok(());
        }
        self.blocked.lock().insert(user.clone());
        Err(Stop::Blocked)
    }

    /// The error of one call for `user`, with the way to fresh credentials if it sounds as if the stored ones are stale.
    pub fn explain(&self, user: &Urn, error: ProviderError) -> Diagnostic {
        let is_stale = self.from_state && is_bad_credentials(&error.diagnostic.message);
        if is_stale { self.settings_fault(&error.diagnostic) } else { error.diagnostic }.on(user)
    }

    pub fn settings_fault(&self, cause: &Diagnostic) -> Diagnostic {
        let urn = &self.resource.urn;
        let name = settings_name(urn);
        if !self.from_state {
            let message = format!("the provider `{name}` cannot be configured: {}", cause.message);
            let mut fault =
                Diagnostic::error(codes::PROVIDER_SETTINGS, message).at_source(self.source.clone());
            let place = if urn.is_default_provider() { "the stack's config" } else { "the program" };
            fault.remedy = cause.remedy.clone().or_else(|| Some(format!("correct its settings in {place}")));
            (fault.path, fault.notes) = (cause.path.clone(), cause.notes.clone());
            return fault;
        }
        let what = if is_bad_credentials(&cause.message) {
            "credentials may have expired"
        } else {
            "settings no longer work"
        };
        let key = shell_word(&format!(
            "plumb:{}",
            PropertyPath::root(&PROVIDER_SETTINGS["plumb:".len()..]).key(name).key("SETTING")
        ));
        Diagnostic::error(
            codes::STORED_CREDENTIALS,
            format!(
                "the provider `{name}` is started from the state, and its stored {what}: {}",
                cause.message
            ),
        )
        .note("the program has not registered this provider in this run")
        .remedy(format!(
            "lay a fresh value over the stored one:\n  plumb config set --secret --path {key} VALUE\n\
                 or keep the provider in the program, with working settings, until its resources are gone \
                 (`destroy` and `refresh` run the program with `--run-program`)"
        ))
    }
}
