//! The other stacks of the backend, read only when this run needs them.

use std::sync::Arc;

use plumb_core::guard::users::OtherStack;
use plumb_core::guard::{Guard, Level};
use plumb_core::{Diagnostic, Properties, Resource, codes};
use tokio::sync::OnceCell;

use super::index::{By, Index};
use super::progress::Progress;
use super::slow::waiting_for;
use crate::deployment::OtherStacks;

pub(super) struct Neighbours {
    stacks: Arc<dyn OtherStacks>,
    progress: Arc<Progress>,
    first_reading: OnceCell<Arc<Others>>,
}

/// The other stacks at one moment. The indexes give a stack's position with each of its entries.
pub(super) struct Others {
    pub stacks: Vec<OtherStack>,
    by_id: Index<(usize, Arc<Resource>)>,
    by_parent: Index<(usize, Arc<Resource>)>,
}

impl Neighbours {
    pub fn new(stacks: Arc<dyn OtherStacks>, progress: Arc<Progress>) -> Self {
        Self { stacks, progress, first_reading: OnceCell::new() }
    }

    pub async fn outputs(&self, name: &str) -> Result<Properties, Diagnostic> {
        let halted = || {
            Err(Diagnostic::error(
                codes::IMPORT,
                format!("the run has stopped before it could read the stack {name}"),
            ))
        };
        let outputs = waiting_for(|| format!("the outputs of the stack {name}"), self.stacks.outputs(name));
        self.progress.unless_halted(outputs).await.unwrap_or_else(halted)
    }

    /// As they were when the run first asked.
    pub async fn cached(&self) -> Arc<Others> {
        self.first_reading.get_or_init(|| self.fresh()).await.clone()
    }

    pub async fn fresh(&self) -> Arc<Others> {
        let unlisted = |error| {
            vec![OtherStack {
                name: "list".into(),
                snapshot: Err(error),
                references: Vec::new(),
                declared: false,
            }]
        };
        let stacks = match self.progress.level(Guard::OtherStacks) {
            Level::Off => Vec::new(),
            Level::On | Level::Warn => {
                waiting_for(|| "the other stacks to be read".into(), self.stacks.all())
                    .await
                    .unwrap_or_else(unlisted)
            }
        };
        Arc::new(Others::new(stacks))
    }
}

impl Others {
    pub fn new(stacks: Vec<OtherStack>) -> Self {
        let index = |by| {
            let entries = stacks
                .iter()
                .enumerate()
                .flat_map(|(at, stack)| stack.entries().map(move |entry| (at, entry)));
            Index::new(by, entries.map(|(at, entry)| ((at, entry.clone()), &**entry)))
        };
        Self { by_id: index(By::Id), by_parent: index(By::Parent), stacks }
    }

    /// The managed entries that have this id, in any case of letters, or whose masked id may be it.
    pub fn holders(&self, id: &str) -> impl Iterator<Item = (&OtherStack, &Arc<Resource>)> {
        self.by_id.get(id).map(|(at, entry)| (&self.stacks[*at], entry))
    }

    /// The entries that name `parent`, or have an id beneath its own. A mere name counts only in a stack that stands
    /// on this one: any other may mean a namesake in another account.
    pub fn possible_children(&self, parent: &Resource) -> Vec<Arc<Resource>> {
        let is_drawn = parent.inputs.values().all(|value| value.as_str() != parent.id.as_deref());
        let named = self.by_parent.under(parent).filter(|(at, _)| self.stacks[*at].is_downstream());
        let by_id = self.by_parent.get(parent.id_str());
        let by_id = by_id.filter(|(_, child)| is_drawn || child.urn.project() != parent.urn.project());
        named.chain(by_id).map(|(_, child)| child.clone()).collect()
    }

    /// The entries that may name `parent` in a secret. A secret id reaches another stack as one, which cannot be read from here.
    pub fn hidden_children(&self, parent: &Resource) -> Vec<Arc<Resource>> {
        let stacks = self.stacks.iter().filter(|_| parent.masked_id().is_some());
        stacks.flat_map(OtherStack::with_hidden_references).cloned().collect()
    }

    pub fn has_unreadable(&self) -> bool {
        self.stacks.iter().any(|stack| stack.snapshot.is_err())
    }
}
