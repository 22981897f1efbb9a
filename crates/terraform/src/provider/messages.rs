//! A provider's diagnostics as Plumb's.

use std::collections::HashSet;

use parking_lot::Mutex;
use plumb_core::{Diagnostic, Properties, Severity, Urn};
use plumb_engine::Events;

use crate::convert::property_path;
use crate::schema::Type;
use crate::{codes, wire};

pub struct Messages {
    events: Events,
    /// A resource is checked and planned several times in a run, and gives the same warnings each time.
    warned: Mutex<HashSet<(Option<Urn>, String)>>,
}

impl Messages {
    pub fn new(events: &Events) -> Self {
        Self { events: events.clone(), warned: Mutex::default() }
    }

    /// Providers quote values in their messages, so secrets must be known before any call that takes them.
    pub fn hide_secrets_of(&self, properties: &Properties) {
        self.events.hide_secrets_of(properties);
    }

    /// Reports the warnings, and returns the errors. `ty` is the type that their paths lead into.
    pub fn sift(&self, diagnostics: &[wire::Diagnostic], ty: &Type, urn: Option<&Urn>) -> Vec<Diagnostic> {
        let all = diagnostics.iter().map(|diagnostic| translate(diagnostic, ty));
        let (errors, warnings): (Vec<_>, Vec<_>) = all.partition(Diagnostic::is_error);
        warnings.into_iter().for_each(|warning| self.warn(warning, urn));
        errors
    }

    pub fn warn(&self, mut warning: Diagnostic, urn: Option<&Urn>) {
        if self.warned.lock().insert((urn.cloned(), warning.message.clone())) {
            warning.urn = urn.cloned();
            self.events.report(warning);
        }
    }
}

pub fn text(diagnostic: &wire::Diagnostic) -> String {
    match (diagnostic.summary.trim(), diagnostic.detail.trim()) {
        (summary, detail) if detail.is_empty() || detail == summary => summary.to_owned(),
        (summary, detail) => format!("{summary}: {detail}"),
    }
}

fn translate(diagnostic: &wire::Diagnostic, ty: &Type) -> Diagnostic {
    let severity = if diagnostic.is_error() { Severity::Error } else { Severity::Warning };
    let mut translated = Diagnostic::new(severity, codes::TERRAFORM_PROVIDER_MESSAGE, text(diagnostic));
    translated.path =
        diagnostic.attribute.as_ref().map(|path| property_path(ty, path)).filter(|path| !path.0.is_empty());
    translated
}

/// One call is one failure: errors after the first become its notes.
pub fn merge(errors: Vec<Diagnostic>) -> Result<(), Diagnostic> {
    let note = |first: Diagnostic, next: Diagnostic| match &next.path {
        Some(path) => first.note(format!("{path}: {next}")),
        None => first.note(next.to_string()),
    };
    errors.into_iter().reduce(note).map_or(Ok(()), Err)
}

/// Whether the diagnostic says one of `phrases`, which are in lower case. Providers have no error codes.
pub fn says(diagnostic: &Diagnostic, phrases: &[&str]) -> bool {
    let mut texts =
        [&diagnostic.message].into_iter().chain(&diagnostic.notes).map(|text| text.to_lowercase());
    texts.any(|text| phrases.iter().any(|phrase| text.contains(phrase)))
}
