//! What a deployment command asks for, whichever command it is.

use std::sync::Arc;

use plumb_core::{Diagnostic, Snapshot};
use plumb_display::{Display, Format, Settings};
use plumb_engine::deployment::Options;
use plumb_engine::{Operation, Program};

use super::flags::RunFlags;
use super::review::Review;
use super::runner::Runner;
use crate::arguments::Consent;
use crate::exit::Exit;
use crate::stack::Stack;
use crate::wiring::config::RunConfig;
use crate::wiring::policy::PolicyFlags;
use crate::{commands, env};

pub struct Job {
    pub operation: Operation,
    /// What the history calls it.
    pub kind: &'static str,
    pub stages: Stages,
    pub program: ProgramSource,
    pub options: Options,
    pub policies: PolicyFlags,
    pub expect_no_changes: bool,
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
        let (options, policies, review) = Default::default();
        Self {
            operation,
            kind,
            stages,
            program: ProgramSource::None,
            options,
            policies,
            expect_no_changes: false,
            review,
            flags,
        }
    }

    /// Gives the state as the job left it, or as it would leave it.
    pub async fn run(self, stack: &Stack<'_>) -> Result<Snapshot, Exit> {
        if let Stages::PreviewThenApply(consent) | Stages::Apply(consent) = self.stages {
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
                true if stack.context.environment.is_on(env::STREAMING_JSON_PREVIEW) => Format::JsonEvents,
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
            live: stack.context.is_live(),
            all_on_stdout: self.flags.automation.wants_diagnostics_on_stdout(),
            config: config.masked(),
            ..Settings::default()
        })
    }
}
