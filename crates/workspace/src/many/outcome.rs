//! What came of a run of many stacks.

use plumb_core::Diagnostic;

use crate::{Outcome, Stack};

/// How one stack's part in a run of many has ended. Each text says why.
#[derive(Clone, Debug)]
pub enum Ending {
    /// It has done all that it had to, or its preview shows all of that.
    Succeeded,
    /// It cannot be previewed until a stack that it needs is deployed. An update previews it then.
    Deferred(String),
    /// Its creates and updates are made. Its deletes are left to a later run.
    Incomplete(String),
    /// It did not run, or not to its end, on account of another stack.
    Skipped(String),
    /// With its first error.
    Failed(Diagnostic),
    /// An interrupt came before its end.
    Interrupted,
}

impl Ending {
    /// Its name in reports.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Deferred(_) => "deferred",
            Self::Incomplete(_) => "incomplete",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::Interrupted => "interrupted",
        }
    }

    /// Why the stack did not simply succeed.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Deferred(reason) | Self::Incomplete(reason) | Self::Skipped(reason) => Some(reason),
            Self::Failed(error) => Some(&error.message),
            Self::Succeeded | Self::Interrupted => None,
        }
    }
}

/// One stack's part in a run of many.
#[derive(Clone)]
pub struct StackOutcome {
    /// Whose it is.
    pub stack: Stack,
    /// How it has ended.
    pub ending: Ending,
    /// The [`Stack::title`] of each stack of the run that it reads or declares.
    pub needs: Vec<String>,
    /// Its run, if it had one.
    pub outcome: Option<Outcome>,
}

/// What a preview of many stacks found, or what their update did.
#[derive(Clone)]
pub struct StacksOutcome {
    /// Nothing was changed. An update whose preview failed gives that preview's outcome.
    pub is_preview: bool,
    /// Each after those that it needs, or in a destroy before them.
    pub stacks: Vec<StackOutcome>,
}

impl StacksOutcome {
    /// Whether every stack succeeded or, in a preview, is deferred.
    pub fn succeeded(&self) -> bool {
        self.stacks.iter().all(|own| matches!(own.ending, Ending::Succeeded | Ending::Deferred(_)))
    }

    /// Whether an interrupt ended the run.
    pub fn is_interrupted(&self) -> bool {
        self.stacks.iter().any(|own| matches!(own.ending, Ending::Interrupted))
    }

    /// Whether anything was, would be or may be changed.
    pub fn has_changes(&self) -> bool {
        self.stacks.iter().any(|own| {
            matches!(own.ending, Ending::Deferred(_))
                || own.outcome.as_ref().is_some_and(|outcome| outcome.summary.has_changes())
        })
    }
}
