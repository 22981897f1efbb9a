//! One command's runs of the engine: the preview, the question and the update, under one lock.

use std::sync::Arc;

use plumb_core::{Diagnostic, Snapshot};
use plumb_display::{Display, Format, Settings};
use plumb_engine::deployment::{Journal, Options, Surroundings, Verdict};
use plumb_engine::event::Summary;
use plumb_engine::monitor::RunInfo;
use plumb_engine::{Deployment, Operation, Program};
use plumb_state::{Update, UpdateResult};
use serde_json::json;

use super::flags::RunFlags;
use crate::arguments::Consent;
use crate::exit::{self, Exit, Outcome};
use crate::stack::{Revision, Stack};
use crate::wiring::Hosts;
use crate::wiring::config::RunConfig;
use crate::wiring::policy::PolicyFlags;
use crate::{codes, commands, env, signals};

pub struct Job {
    pub operation: Operation,
    /// What the history calls it.
    pub kind: &'static str,
    pub stages: Stages,
    pub program: ProgramSource,
    pub options: Options,
    pub policies: PolicyFlags,
    pub expect_no_changes: bool,
    pub flags: RunFlags,
}

#[derive(Clone, Copy)]
pub enum Stages {
    Preview,
    PreviewThenApply(Consent),
    Apply,
}

impl Stages {
    /// As in Pulumi, to skip the preview is to skip its question.
    pub fn of(preview_only: bool, skip_preview: bool, consent: Consent) -> Self {
        match (preview_only, skip_preview) {
            (true, _) => Self::Preview,
            (false, true) => Self::Apply,
            (false, false) => Self::PreviewThenApply(consent),
        }
    }
}

pub enum ProgramSource {
    None,
    /// The project's, or the inline one of `--client`.
    Project,
    Given(Arc<dyn Program>),
}

impl Job {
    pub fn new(operation: Operation, stages: Stages, flags: RunFlags) -> Self {
        let kind = match operation {
            Operation::Update => "update",
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
        };
        let (options, policies) = Default::default();
        Self {
            operation,
            kind,
            stages,
            program: ProgramSource::None,
            options,
            policies,
            expect_no_changes: false,
            flags,
        }
    }

    /// Gives the state as the job left it, or as it would leave it.
    pub async fn run(mut self, stack: &Stack<'_>) -> Result<Snapshot, Exit> {
        self.options.seed = Some(rand::random());
        if let Stages::PreviewThenApply(consent) = self.stages {
            consent.check_possible(stack.context)?;
        }
        commands::config::save_assignments(stack, &self.flags.config, self.flags.config_path).await?;
        let checks_config =
            matches!(self.program, ProgramSource::Project) && !self.flags.skip_config_validation;
        let config = RunConfig::load(stack, checks_config).await?;
        let (event_log, relay) = self.flags.automation.open_event_log().await?;
        let display = Display::start(Settings { event_log, ..self.display_settings(stack, &config)? });
        let result = async { Runner::new(self, stack, config, display).await?.run().await }.await;
        relay.finish().await;
        result
    }

    fn display_settings(&self, stack: &Stack<'_>, config: &RunConfig) -> Result<Settings, Diagnostic> {
        let (project, output) = (stack.find_project()?, &self.flags.output);
        let runtime = project.and_then(|project| project.runtime.as_ref());
        Ok(Settings {
            format: match output.json {
                true if env::streaming_json_preview() => Format::JsonEvents,
                true => Format::Json,
                false => Format::Text,
            },
            options: plumb_display::Options {
                diff: output.diff,
                show_secrets: output.show_secrets,
                show_sames: output.show_sames,
                show_urns: output.show_urns,
                suppress_outputs: output.suppress_outputs,
                debug: output.debug,
                runtime: runtime.map(|runtime| runtime.name.clone()).unwrap_or_default(),
            },
            project_dir: project.map(|project| project.root().to_owned()),
            live: stack.context.interactive,
            config: config.masked(),
            ..Settings::default()
        })
    }
}

/// A job with all that its runs share.
struct Runner<'a> {
    job: Job,
    stack: &'a Stack<'a>,
    config: RunConfig,
    display: Display,
    hosts: Hosts,
    program: Option<Arc<dyn Program>>,
    surroundings: Arc<dyn Surroundings>,
}

impl<'a> Runner<'a> {
    async fn new(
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
        Ok(Self { job, stack, config, display, hosts, program, surroundings })
    }

    async fn run(self) -> Result<Snapshot, Exit> {
        let keyring = &self.stack.context.keyring;
        if let Stages::Preview = self.job.stages {
            let snapshot = self.stack.stored.read().await?.snapshot(Some(keyring)).await?;
            snapshot.verify()?;
            let outcome = self.deploy(snapshot, None).await?;
            return self.judge(&outcome.summary).map(|()| outcome.snapshot);
        }
        // Before any change, so that no result is ever lost for want of a key.
        let key = self.stack.key().await?;
        let mut result = Err(Exit::Status(exit::FAILED));
        let apply = async |session: &mut plumb_state::Session| {
            let snapshot = session.load(keyring).await?;
            snapshot.verify()?;
            if let Stages::PreviewThenApply(consent) = self.job.stages {
                self.judge(&self.deploy(snapshot.clone(), None).await?.summary)?;
                let _pause = self.display.pause();
                consent.obtain(self.stack.context, "Go ahead?").await?;
            }
            let update =
                self.stack.update(self.job.kind, self.job.flags.message.clone().unwrap_or_default())?;
            let outcome = self.deploy(snapshot, Some(session.journal(key).await?)).await?;
            result = self.judge(&outcome.summary).map(|()| outcome.snapshot.clone());
            Ok(Some(Revision { update: self.record(update, &outcome.summary), snapshot: outcome.snapshot }))
        };
        self.stack.change(apply).await?;
        result
    }

    /// One run of the engine. Without a journal it is a preview.
    async fn deploy(
        &self,
        snapshot: Snapshot,
        journal: Option<Arc<dyn Journal>>,
    ) -> Result<plumb_engine::Outcome, Diagnostic> {
        let info = RunInfo {
            organization: "organization".to_owned(),
            project: self.stack.project_name()?.to_owned(),
            stack: self.stack.name().stack().to_owned(),
            config: self.config.values.clone(),
            preview: journal.is_none(),
            parallel: self.job.flags.parallel(),
        };
        let events = self.display.events();
        self.config.hide_secrets(&events);
        let deployment = Deployment {
            operation: self.job.operation,
            options: self.job.options.clone(),
            snapshot,
            program: self.program.clone(),
            providers: self.hosts.providers.clone(),
            surroundings: self.surroundings.clone(),
            journal,
            gate: None,
            policies: self.job.policies.start(&self.hosts, &info, &events).await?,
            interrupt: signals::interrupt(),
            info,
            events,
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
