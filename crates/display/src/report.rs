//! All that a run has told, gathered for a look at the whole.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use plumb_core::step::{Op, Step};
use plumb_core::value::json::Secrets;
use plumb_core::value::same_content;
use plumb_core::{Diagnostic, Properties, Resource, Severity, Urn, codes};
use plumb_engine::event::Summary;
use plumb_engine::{Event, Operation};

use crate::conceal::Concealed;
use crate::context::{Context, Options};
use crate::diagnostic::{self, Cause, Ledger};
use crate::{json, review, share};

/// One run, as its events told it.
#[derive(Clone)]
pub struct Report {
    pub(crate) context: Context,
    pub(crate) operation: Operation,
    pub(crate) preview: bool,
    /// `<project>/<stack>`.
    pub(crate) stack: String,
    /// In the order in which they finished.
    pub(crate) steps: Vec<Arc<Step>>,
    pub(crate) failed: Vec<Arc<Step>>,
    /// The refreshes that found a difference.
    pub(crate) drifted: HashMap<Urn, Arc<Step>>,
    /// The stack's outputs, before and after.
    pub(crate) outputs: Option<(Properties, Properties)>,
    pub(crate) ledger: Ledger,
    pub(crate) summary: Option<Summary>,
}

impl Report {
    pub(crate) fn new(context: Context) -> Self {
        Self {
            context,
            operation: Operation::Update,
            preview: false,
            stack: String::new(),
            steps: Vec::new(),
            failed: Vec::new(),
            drifted: HashMap::new(),
            outputs: None,
            ledger: Ledger::default(),
            summary: None,
        }
    }

    /// The steps that finished, in that order.
    pub fn steps(&self) -> &[Arc<Step>] {
        &self.steps
    }

    /// Whether the run found drift, or anything to change in an object, in the state or in the stack's outputs.
    pub fn has_changes(&self) -> bool {
        let outputs_change = self.outputs.as_ref().is_some_and(|(old, new)| !same_content(old, new));
        outputs_change || review::changes_resources(self)
    }

    /// A comment for a pull request, within GitHub's size limit.
    pub fn markdown(&self) -> String {
        share::markdown(&self.for_sharing())
    }

    /// One page with search, filters, diffs and the dependency graph, which loads nothing from elsewhere.
    pub fn html(&self) -> String {
        share::html(&self.for_sharing())
    }

    /// `--show-secrets` is for the person at the screen, not for a file that is passed around.
    pub(crate) fn for_sharing(&self) -> Self {
        let mut report = self.clone();
        report.context.options.show_secrets = false;
        report
    }

    /// The inputs that `step` sets, as JSON that is safe to pass around.
    pub fn masked_inputs(&self, step: &Step) -> serde_json::Value {
        let context = Context { options: Options::default(), ..self.context.clone() };
        json::properties(&Concealed::of(step, false).new.inputs, Secrets::Masked, &context)
    }

    /// Takes in an event. Returns the cause that it brought, if that is a new one.
    pub(crate) fn observe(&mut self, event: &Event) -> Option<&Cause> {
        match event {
            Event::Started { operation, preview, project, stack } => {
                let (operation, preview, stack) = (*operation, *preview, format!("{project}/{stack}"));
                let ledger = self.ledger.sequel();
                *self = Self { operation, preview, stack, ledger, ..Self::new(self.context.clone()) };
            }
            Event::StepFinished(step) => {
                if step.op == Op::Refresh && step.counts_as().is_some_and(|op| op != Op::Same) {
                    self.drifted.insert(step.urn.clone(), step.clone());
                }
                self.steps.push(step.clone());
            }
            Event::StepFailed(step) => self.failed.push(step.clone()),
            Event::Outputs { urn, old, new } if urn.is_root_stack() => {
                self.outputs = Some((old.clone(), new.clone()));
            }
            Event::Diagnostic(diagnostic) if !is_chatter(diagnostic) => return self.ledger.add(diagnostic),
            Event::Violation(violation) => return self.ledger.add(&diagnostic::of_violation(violation)),
            Event::Finished(summary) => self.summary = Some(summary.clone()),
            _ => {}
        }
        None
    }

    /// The resource behind `step` as it was before this run found that it had drifted.
    pub(crate) fn unrefreshed(&self, step: &Step) -> Option<&Resource> {
        self.drifted.get(&step.old.as_ref()?.urn)?.old.as_deref()
    }

    /// The resources that have been given a new object.
    pub(crate) fn made(&self) -> HashSet<&Urn> {
        let is_made = |step: &&Arc<Step>| match step.op {
            Op::Create | Op::CreateReplacement | Op::ImportReplacement | Op::ReadReplacement => true,
            op => op == Op::Replace && self.preview,
        };
        self.steps.iter().filter(is_made).flat_map(|step| old_and_new_urn(step)).collect()
    }

    /// The deletes that made way for a replacement that did not follow.
    pub(crate) fn unreplaced(&self) -> Vec<&Arc<Step>> {
        let made = self.made();
        let deleted_first = |step: &&Arc<Step>| {
            step.op == Op::DeleteReplaced
                && !review::is_retained(step)
                && step.replacement.as_ref().is_some_and(|how| how.delete_first)
        };
        self.steps.iter().filter(deleted_first).filter(|step| !made.contains(&step.urn)).collect()
    }
}

fn old_and_new_urn(step: &Step) -> impl Iterator<Item = &Urn> {
    step.old.iter().map(|old| &old.urn).chain([&step.urn])
}

/// Whether it is a line of a log, which may well repeat, and not a finding.
pub fn is_chatter(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Debug
        || diagnostic.severity == Severity::Info && diagnostic.code == codes::LOG
}
