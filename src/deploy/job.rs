//! What a deployment command asks for, whichever command it is.

use std::sync::Arc;

use plumb_core::Snapshot;
use plumb_engine::Operation;
use plumb_engine::deployment::RunStatus;
use plumb_workspace::{RunOptions, Stack, errors};

use super::flags::RunFlags;
use super::review::{self, Review};
use super::screen::Screen;
use crate::arguments::Consent;
use crate::commands;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome};

pub struct Job {
    pub options: RunOptions,
    pub stages: Stages,
    pub review: Review,
    pub flags: RunFlags,
}

#[derive(Clone, Copy)]
pub enum Stages {
    Preview,
    PreviewThenApply(Consent),
    Apply(Consent),
}

impl Stages {
    /// As in Pulumi, to skip the preview is to skip its question.
    pub fn of(preview_only: bool, skip_preview: bool, consent: Consent) -> Self {
        match (preview_only, skip_preview) {
            (true, _) => Self::Preview,
            (false, true) => Self::Apply(consent),
            (false, false) => Self::PreviewThenApply(consent),
        }
    }
}

impl Job {
    pub fn new(operation: Operation, stages: Stages, flags: RunFlags, context: &Context) -> Self {
        let skip_preview = matches!(stages, Stages::Apply(_));
        let options = RunOptions { skip_preview, ..flags.options(operation, context) };
        Self { options, stages, review: Review::default(), flags }
    }

    /// Whether the user is to be asked after the preview. Fails if they must be, and cannot.
    pub fn asks(&self, context: &Context) -> Result<bool, Exit> {
        let (Stages::PreviewThenApply(consent) | Stages::Apply(consent)) = self.stages else {
            return Ok(false);
        };
        consent.check_possible(context)?;
        Ok(!consent.is_given(context))
    }

    /// Gives the state as the job left it, or as it would leave it.
    pub async fn run(&self, context: &Context, stack: &Stack) -> Result<Snapshot, Exit> {
        let asks = self.asks(context)?;
        commands::config::save_assignments(stack, &self.flags.config, self.flags.config_path).await?;
        let (event_log, relay) = self.flags.automation.open_event_log().await?;
        let screen = Arc::new(Screen::new(context, &self.flags, event_log, asks));
        let result = self.run_on(&screen, stack).await;
        screen.close();
        relay.finish().await;
        result
    }

    async fn run_on(&self, screen: &Arc<Screen>, stack: &Stack) -> Result<Snapshot, Exit> {
        let (options, reviewer) = (self.options.clone(), screen.clone());
        let (outcome, plan) = match self.stages {
            Stages::Preview if self.review.save_plan.is_some() => stack.plan(options, reviewer).await?,
            Stages::Preview => (stack.preview(options, reviewer).await?, None),
            _ => (stack.apply(options, reviewer).await?, None),
        };
        let judged = self.judge(outcome.summary.status, outcome.summary.has_changes());
        if let (Some(path), Ok(())) = (&self.review.import_file, &judged) {
            review::write_json(path, &stack.import_request_for(&outcome).await?)?;
        }
        match screen.display(stack.name()).filter(|_| matches!(self.stages, Stages::Preview)) {
            Some(display) => {
                self.review.conclude(&display.report(), judged, plan.map(|plan| plan.to_json()))?
            }
            None => judged?,
        }
        Ok(outcome.snapshot)
    }

    pub fn judge(&self, status: RunStatus, has_changes: bool) -> Outcome {
        match status {
            RunStatus::Failed => Err(Exit::Status(exit::FAILED)),
            RunStatus::Interrupted => Err(Exit::Status(exit::CANCELLED)),
            RunStatus::Succeeded if self.options.expect_no_changes && has_changes => {
                Err(errors::unexpected_changes().into())
            }
            RunStatus::Succeeded => Ok(()),
        }
    }
}
