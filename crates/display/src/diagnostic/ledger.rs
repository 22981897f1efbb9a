//! Gathers the diagnostics of a run by cause, so that none is printed twice.

use std::collections::{HashMap, HashSet};

use plumb_core::{Diagnostic, PropertyPath, Severity, Urn};

use super::{heading, names, render_as};
use crate::context::Context;
use crate::text::{Line, Tone, kind_and_name};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    severity: Severity,
    code: &'static str,
    message: String,
    path: Option<PropertyPath>,
}

/// The notes and the remedy. The same fault may need another command for each resource.
type Advice = (Vec<String>, Option<String>);

#[derive(Clone)]
pub struct Cause {
    pub first: Diagnostic,
    /// The other resources of which exactly this was said.
    pub others: Vec<Urn>,
    /// An earlier cause has the same message, with other advice.
    is_variant: bool,
}

impl Cause {
    pub fn render(&self, context: &Context) -> Vec<Line> {
        let message =
            if self.is_variant { "the same cause, on another resource" } else { &self.first.message };
        render_as(&self.first, message, &self.others, context)
    }

    /// For a cause that was printed before it had struck the other resources.
    pub fn render_others(&self) -> Option<Line> {
        let of = self.first.urn.as_ref().map_or(String::new(), |urn| format!(" of {}", kind_and_name(urn)));
        let line = Line::new(Tone::Plain, "The ").then(heading(&self.first));
        (!self.others.is_empty())
            .then(|| line.plain(format!("{of} also applies to {}.", names(&self.others))))
    }
}

#[derive(Clone, Default)]
pub struct Ledger {
    causes: Vec<Cause>,
    positions: HashMap<Identity, HashMap<Advice, usize>>,
    said: HashSet<(Identity, Option<Urn>)>,
}

impl Ledger {
    /// The ledger of the update that follows a preview: the warnings of the preview are not news.
    pub fn sequel(&self) -> Self {
        let warned = self.said.iter().filter(|(identity, _)| identity.severity < Severity::Error);
        Self { said: warned.cloned().collect(), ..Self::default() }
    }

    /// Returns the cause, if it is a new one.
    pub fn add(&mut self, diagnostic: &Diagnostic) -> Option<&Cause> {
        let identity = Identity {
            severity: diagnostic.severity,
            code: diagnostic.code.name,
            message: diagnostic.message.trim().to_owned(),
            path: diagnostic.path.clone(),
        };
        if !self.said.insert((identity.clone(), diagnostic.urn.clone())) {
            return None;
        }
        let variants = self.positions.entry(identity).or_default();
        let advice = (diagnostic.notes.clone(), diagnostic.remedy.clone());
        if let Some(&position) = variants.get(&advice) {
            self.causes[position].others.extend(diagnostic.urn.clone());
            return None;
        }
        let is_variant = !variants.is_empty();
        variants.insert(advice, self.causes.len());
        self.causes.push(Cause { first: diagnostic.clone(), others: Vec::new(), is_variant });
        self.causes.last()
    }

    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }
}
