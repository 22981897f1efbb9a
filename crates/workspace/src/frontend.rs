//! How the library reaches whoever uses it. Every method has a default that suits a program with no user.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plumb_core::step::Step;
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::{Event, Events};
use plumb_state::StackName;
use tokio_util::sync::CancellationToken;

use crate::{Result, Stack, StacksOutcome, errors};

/// What a [`Workspace`](crate::Workspace) needs of its user, whatever the operation.
pub trait Frontend: Send + Sync {
    /// Takes a warning or a notice that belongs to no run.
    fn notice(&self, _notice: &Diagnostic) {}

    /// Whether [`Self::passphrase`] may wait for a person.
    fn is_interactive(&self) -> bool {
        false
    }

    /// Asked when the environment has no passphrase, and again after each wrong one, until it gives `None`.
    fn passphrase(&self, _attempt: u32) -> Result<Option<String>> {
        Err(errors::no_passphrase())
    }

    /// Asked for when work begins that must end in good order. When it fires, calls in flight finish and no others start.
    fn interrupt(&self) -> CancellationToken {
        CancellationToken::new()
    }
}

/// Sees what one operation does, and answers its questions.
#[async_trait]
pub trait Reviewer: Send + Sync {
    /// Comes before a stack's first event. `config` has its secrets masked.
    fn prepare(&self, _stack: &Stack, _config: BTreeMap<String, String>) {}

    /// Gives a stream whose [`Events::mask`] knows the stack's secrets, for whoever renders values.
    fn secrets(&self, _stack: &StackName, _known: &Events) {}

    /// Takes an event of a stack's run, from any task. It must not block.
    fn event(&self, _stack: &StackName, _event: Event) {}

    /// Takes a whole preview of one of many stacks. They run side by side, and come here one after another.
    fn replay(&self, stack: &StackName, events: Vec<Event>) {
        events.into_iter().for_each(|event| self.event(stack, event));
    }

    /// Takes the preview of many stacks that is about to be put to [`Question::Apply`].
    fn previewed(&self, _all: &StacksOutcome) {}

    /// Whether [`Question::Apply`] may wait for a person. If not, an update reuses the providers of its preview.
    fn may_pause(&self) -> bool {
        false
    }

    /// An error is a no. By default all that was shown goes ahead, and nothing else.
    async fn confirm(&self, question: Question<'_>) -> Result<()> {
        match question {
            Question::Unpreviewed { .. } | Question::Deferred(_) => Err(errors::declined()),
            _ => Ok(()),
        }
    }
}

/// What a [`Reviewer`] is asked.
pub enum Question<'a> {
    /// Whether to do what the preview showed.
    Apply,
    /// Whether to take a step that deletes or replaces, and that the preview did not show.
    Unpreviewed {
        /// Whose step it is.
        stack: &'a StackName,
        /// It has not started.
        step: &'a Step,
        /// How it differs from the preview.
        deviation: &'a Diagnostic,
    },
    /// Whether to update a stack whose preview had to wait for its turn, and has now shown a delete or a replacement.
    Deferred(&'a Stack),
    /// Whether to save an edit of a state.
    Edit(Proposal<'a>),
    /// Whether to put a state in the place of one that cannot be read.
    ReplaceDamaged(Proposal<'a>),
    /// Whether to move resources: the edits of the source and of the destination.
    Move([Proposal<'a>; 2]),
}

/// An edit of a state that has not been saved.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    /// Whose state it is.
    pub stack: &'a Stack,
    /// The state as it is.
    pub old: &'a Snapshot,
    /// The state as it would be.
    pub new: &'a Snapshot,
}

/// The defaults of [`Frontend`] and [`Reviewer`].
pub struct Unattended;

impl Frontend for Unattended {}

impl Reviewer for Unattended {}
