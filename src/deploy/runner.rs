//! A job's runs of the engine: the preview, the question and the update, under one lock.

use std::sync::Arc;

use futures::FutureExt;
use plumb_core::{Diagnostic, Snapshot};
use plumb_display::Display;
use plumb_engine::deployment::{Gate, Journal, Options, Surroundings, Verdict};
use plumb_engine::event::Summary;
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Deployment, Events, Handover, Program};
use plumb_plan::{Approval, Approver, Origin, Plan};
use plumb_state::{Update, UpdateResult};
use serde_json::json;

use super::{Job, ProgramSource, Stages, prompt, review};
use crate::arguments::Consent;
use crate::exit::{self, Exit, Outcome};
use crate::stack::{Revision, Stack};
use crate::wiring::Hosts;
use crate::wiring::config::RunConfig;
use crate::{codes, signals};

/// A job with all that its runs share.
pub struct Runner<'a> {
    job: Job,
    stack: &'a Stack<'a>,
    config: RunConfig,
    display: Arc<Display>,
    /// Shared by the preview and the update, so that they generate the same names.
    seed: [u8; 32],
    events: Events,
    /// Absent where a person is asked, since credentials and caches can go stale while they think.
    handover: Option<Handover>,
    hosts: Hosts,
    program: Option<Arc<dyn Program>>,
    surroundings: Arc<dyn Surroundings>,
}

impl<'a> Runner<'a> {
    pub async fn new(
        job: Job,
        stack: &'a Stack<'a>,
        config: RunConfig,
        display: Display,
    ) -> Result<Self, Diagnostic> {
        let hosts = Hosts::for_run(stack)?;
        let program = match (&job.program, &job.flags.automation.client) {
            (ProgramSource::None, _) => None,
            (ProgramSource::Given(program), _) => Some(program.clone()),
            (ProgramSource::Project, Some(address)) => Some(hosts.plugins.inline_program(address)),
            (ProgramSource::Project, None) => Some(hosts.program(stack.project()?).await?),
        };
        let surroundings = hosts.surroundings(stack.context, stack.project_name()?).await?;
        let seed = job.review.plan.as_ref().map_or_else(rand::random, Plan::seed);
        let events = display.events();
        config.hide_secrets(&events);
        crate::logging::mask_secrets_of(&events);
        let has_no_pause =
            matches!(job.stages, Stages::PreviewThenApply(consent) if consent.is_given(stack.context));
        let (display, handover) = (Arc::new(display), has_no_pause.then(Handover::default));
        Ok(Self { job, stack, config, display, events, handover, seed, hosts, program, surroundings })
    }

    pub async fn run(self) -> Result<Snapshot, Exit> {
        let keyring = &self.stack.context.keyring;
        if let Stages::Preview = self.job.stages {
            return self.preview_only(self.stack.stored.read().await?.snapshot(Some(keyring)).await?).await;
        }
        // Before any change, so that no result is ever lost for want of a key.
        let key = self.stack.key().shared();
        // It is derived while the state loads, unless a question or a long wait could come between.
        if self.stack.context.interactive || self.stack.context.globals.lock_timeout.is_some() {
            key.clone().await?;
        }
        let mut result = Err(Exit::Status(exit::FAILED));
        let apply = async |session: &mut plumb_state::Session| {
            let (key, snapshot) = futures::try_join!(key.clone(), session.load(keyring))?;
            snapshot.verify()?;
            let gate = match self.job.stages {
                Stages::PreviewThenApply(consent) => Some(self.approve(&snapshot, consent).await?),
                _ => None,
            };
            let update =
                self.stack.update(self.job.kind, self.job.flags.message.clone().unwrap_or_default())?;
            let outcome = self.deploy(snapshot, Some(session.journal(key).await?), gate).await?;
            result = self.judge(&outcome.summary).map(|()| outcome.snapshot.clone());
            Ok(Some(Revision { update: self.record(update, &outcome.summary), snapshot: outcome.snapshot }))
        };
        let (_, changed) = futures::join!(key.clone(), self.stack.change(apply));
        if let Some(handover) = &self.handover {
            handover.close().await;
        }
        changed.and(result)
    }

    async fn preview_only(&self, snapshot: Snapshot) -> Result<Snapshot, Exit> {
        snapshot.verify()?;
        let outcome = self.deploy(snapshot.clone(), None, None).await?;
        let report = self.display.report();
        let plan = || Ok(review::plan_of(&report, self.origin(&snapshot)?, self.seed));
        self.job.review.conclude(&report, self.judge(&outcome.summary), plan)?;
        Ok(outcome.snapshot)
    }

    /// Previews, checks the saved plan if there is one, and asks. Gives the gate that holds the run to all that.
    async fn approve(&self, snapshot: &Snapshot, consent: Consent) -> Result<Arc<dyn Gate>, Exit> {
        let saved = match &self.job.review.plan {
            Some(plan) => Some((plan, self.origin(snapshot)?)),
            None => None,
        };
        saved.iter().try_for_each(|(plan, origin)| plan.check_origin(origin))?;
        self.judge(&self.deploy(snapshot.clone(), None, None).await?.summary)?;
        let report = self.display.report();
        if let Some((plan, origin)) = saved {
            plan.check_changes(&review::plan_of(&report, origin, self.seed))?;
        }
        if !consent.is_given(self.stack.context) {
            prompt::confirm_preview(&self.display).await?;
        }
        let user = || Arc::new(prompt::User(self.display.clone())) as Arc<dyn Approver>;
        Ok(Arc::new(Approval::new(report.steps(), self.stack.context.interactive.then(user))))
    }

    fn origin(&self, snapshot: &Snapshot) -> Result<Origin, Diagnostic> {
        Ok(Origin::new(self.stack.project_name()?, self.stack.name().stack(), snapshot))
    }

    /// One run of the engine. Without a journal it is a preview.
    async fn deploy(
        &self,
        snapshot: Snapshot,
        journal: Option<Arc<dyn Journal>>,
        gate: Option<Arc<dyn Gate>>,
    ) -> Result<plumb_engine::Outcome, Diagnostic> {
        let info = RunInfo {
            organization: "organization".to_owned(),
            project: self.stack.project_name()?.to_owned(),
            stack: self.stack.name().stack().to_owned(),
            config: self.config.values.clone(),
            preview: journal.is_none(),
            parallel: self.job.flags.parallel(),
            debug: self.job.flags.output.debug,
        };
        let deployment = Deployment {
            operation: self.job.operation,
            options: Options { seed: Some(self.seed), ..self.job.options.clone() },
            snapshot,
            program: self.program.clone(),
            providers: self.hosts.providers.clone(),
            handover: self.handover.clone(),
            surroundings: self.surroundings.clone(),
            journal,
            gate,
            policies: self.job.policies.start(&self.hosts, &info, &self.events).await?,
            interrupt: signals::interrupt(),
            info,
            events: self.events.clone(),
        };
        let outcome = deployment.run().await;
        self.display.flush();
        Ok(outcome)
    }

    fn judge(&self, summary: &Summary) -> Outcome {
        match summary.verdict {
            Verdict::Failed => Err(Exit::Status(exit::FAILED)),
            Verdict::Interrupted => Err(Exit::Status(exit::CANCELLED)),
            Verdict::Succeeded if self.job.expect_no_changes && summary.has_changes() => Err(
                Diagnostic::error(codes::UNEXPECTED_CHANGES, "no changes were expected, but there are some")
                    .into(),
            ),
            Verdict::Succeeded => Ok(()),
        }
    }

    fn record(&self, update: Update, summary: &Summary) -> Update {
        let name = |op| json!(op).as_str().unwrap_or_default().to_owned();
        Update {
            result: if summary.verdict == Verdict::Succeeded {
                UpdateResult::Succeeded
            } else {
                UpdateResult::Failed
            },
            resource_changes: summary.changes.iter().map(|(op, count)| (name(op), *count)).collect(),
            environment: self.job.flags.automation.environment(),
            ..update
        }
    }
}
