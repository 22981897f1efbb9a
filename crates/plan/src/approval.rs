//! The gate: no delete, replacement or adoption that the preview did not show.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::step::{ReplaceCause, Step};
use plumb_core::{Diagnostic, Urn};
use plumb_engine::deployment::Gate;
use tokio::sync::Mutex;

use crate::action::{Action, target};
use crate::codes;

/// Somebody who can be asked in the middle of a run.
#[async_trait]
pub trait Approver: Send + Sync {
    /// `deviation` says how `step` differs from the preview. Never called twice at once.
    async fn approve(&self, step: &Step, deviation: &Diagnostic) -> bool;
}

#[derive(Default)]
struct Actions(HashSet<(Urn, Action)>);

impl Actions {
    fn on<'a>(&'a self, urn: &'a Urn) -> impl Iterator<Item = Action> + 'a {
        Action::ALL.into_iter().filter(|action| self.0.contains(&(urn.clone(), *action)))
    }

    fn cover(&self, urn: &Urn, action: Action) -> bool {
        self.on(urn).any(|approved| approved.covers(action))
    }
}

struct Conversation {
    /// Gone after the first no, since that ends the run.
    approver: Option<Arc<dyn Approver>>,
    granted: Actions,
}

/// What a preview showed, as the gate of the run that follows it.
pub struct Approval {
    shown: Actions,
    conversation: Mutex<Conversation>,
}

impl Approval {
    /// Without an `approver`, any deviation stops the run.
    pub fn new(previewed: &[Arc<Step>], approver: Option<Arc<dyn Approver>>) -> Self {
        let shown = previewed.iter().filter_map(|step| Some((target(step).clone(), Action::of(step)?)));
        let conversation = Mutex::new(Conversation { approver, granted: Actions::default() });
        Self { shown: Actions(shown.collect()), conversation }
    }

    fn deviation(&self, step: &Step, action: Action) -> Diagnostic {
        let message = format!("this run would {}, which its preview did not show", action.phrase(&step.urn));
        let shown = match self.shown.on(target(step)).next() {
            Some(Action::Replace) => "the preview showed a replacement that makes the new object first",
            Some(Action::ReplaceDeletingFirst) => "the preview showed a replacement",
            Some(Action::Update) => "the preview showed an update in place",
            Some(Action::Create) => "the preview showed a create",
            _ => "the preview left it alone",
        };
        let cause = match step.replacement.as_ref().map(|replacement| &replacement.cause) {
            Some(ReplaceCause::Upstream(urn)) => Some(format!("it goes down with `{}`", urn.name())),
            Some(ReplaceCause::Provider) => {
                Some("its provider changed, and cannot reach the old object".into())
            }
            Some(ReplaceCause::Trigger) => Some("its replacementTrigger changed".into()),
            _ if step.diff.replace_keys.is_empty() => None,
            _ => Some(format!("the replacement is forced by `{}`", step.diff.replace_keys.join("`, `"))),
        };
        let deviation = Diagnostic::error(codes::NOT_PREVIEWED, message).on(&step.urn).note(shown);
        cause.into_iter().fold(deviation, Diagnostic::note)
    }
}

#[async_trait]
impl Gate for Approval {
    async fn admit(&self, step: &Step) -> Result<(), Diagnostic> {
        let is_risky = |action: &Action| action.destroys() || *action == Action::Import;
        // A default provider is no object, and no preview shows it.
        let action = Action::of(step).filter(|action| is_risky(action) && !step.urn.is_default_provider());
        let urn = target(step);
        let Some(action) = action.filter(|action| !self.shown.cover(urn, *action)) else { return Ok(()) };

        let mut conversation = self.conversation.lock().await;
        if conversation.granted.cover(urn, action) {
            return Ok(());
        }
        let deviation = self.deviation(step, action);
        if let Some(approver) = conversation.approver.take()
            && approver.approve(step, &deviation).await
        {
            conversation.approver = Some(approver);
            conversation.granted.0.insert((urn.clone(), action));
            return Ok(());
        }
        Err(deviation.remedy(
            "run the command again to review it in a new preview, or add `--skip-preview` to allow it",
        ))
    }
}
