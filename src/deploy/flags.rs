//! The flags that the deployment commands share.

use clap::Args;
use plumb_engine::deployment::Options;
use plumb_project::Project;

use super::ProgramSource;
use crate::arguments::Ignored;
use crate::context::Context;
use crate::env;
use crate::wiring::automation::AutomationFlags;
use crate::wiring::policy::PolicyFlags;

/// For every run of the engine.
#[derive(Args, Default)]
#[command(next_help_heading = None::<&str>)]
pub struct RunFlags {
    /// A note to keep with the update in the history
    #[arg(short, long, allow_hyphen_values = true)]
    pub message: Option<String>,
    /// How many objects may be changed at once
    #[arg(short, long, value_name = "N", env = env::PARALLEL, allow_negative_numbers = true)]
    parallel: Option<i64>,
    /// Set a config value first, and save it
    #[arg(short, long, value_name = "KEY=VALUE")]
    pub config: Vec<String>,
    /// Read the keys of --config as paths
    #[arg(long, hide_short_help = true)]
    pub config_path: bool,
    /// Do not hold the config to the project's declarations
    #[arg(long, hide_short_help = true)]
    pub skip_config_validation: bool,
    #[command(flatten)]
    pub automation: AutomationFlags,
    #[command(flatten)]
    _ignored: Ignored,
    #[command(flatten)]
    pub output: OutputFlags,
}

impl RunFlags {
    pub fn parallel(&self) -> usize {
        // Calls wait on clouds, not on cores, and concurrent steps share each write to the journal.
        let default =
            || std::thread::available_parallelism().map_or(1, usize::from).saturating_mul(4).max(32);
        match self.parallel {
            Some(limit @ 1..) => limit.min(i32::MAX.into()) as usize,
            Some(_) => i32::MAX as usize,
            None => default(),
        }
    }

    /// For the commands that run the program only on request.
    pub fn program_if(&self, run_program: bool, context: &Context) -> ProgramSource {
        if run_program || context.environment.is_on(env::RUN_PROGRAM) {
            ProgramSource::Project
        } else {
            ProgramSource::None
        }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Show every property of every change
    #[arg(long)]
    pub diff: bool,
    /// Print JSON, in Pulumi's shapes
    #[arg(short, long)]
    pub json: bool,
    /// Show secret values
    #[arg(long)]
    pub show_secrets: bool,
    /// List the resources that do not change too
    #[arg(long)]
    pub show_sames: bool,
    /// Name resources by their URNs
    #[arg(long, alias = "urns")]
    pub show_urns: bool,
    /// Leave out the stack's outputs
    #[arg(long)]
    pub suppress_outputs: bool,
    /// Show debug messages too
    #[arg(short, long)]
    pub debug: bool,
}

/// Which resources a run may touch.
#[derive(Args)]
#[command(next_help_heading = "Targets (a URN may hold * and **)")]
pub struct TargetFlags {
    /// Touch only this resource
    #[arg(short, long, value_name = "URN")]
    target: Vec<String>,
    /// And all that depends on a target
    #[arg(long)]
    target_dependents: bool,
    /// Leave this resource alone
    #[arg(short = 'x', long, value_name = "URN", conflicts_with = "target")]
    exclude: Vec<String>,
    /// And all that depends on an excluded one
    #[arg(long)]
    exclude_dependents: bool,
}

impl TargetFlags {
    pub fn into_options(self) -> Options {
        let Self { target: targets, target_dependents, exclude: excludes, exclude_dependents } = self;
        Options { targets, target_dependents, excludes, exclude_dependents, ..Options::default() }
    }
}

#[derive(Args)]
pub struct RefreshFlag {
    /// Read every object first
    #[arg(short, long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    refresh: Option<bool>,
}

impl RefreshFlag {
    pub fn is_on(&self, project: Option<&Project>) -> bool {
        self.refresh.unwrap_or(project.is_some_and(|project| project.always_refresh))
    }
}

/// What `up` and `preview` share.
#[derive(Args)]
pub struct UpdateFlags {
    /// Fail if anything would change
    #[arg(long)]
    pub expect_no_changes: bool,
    #[command(flatten)]
    refresh: RefreshFlag,
    /// An update always runs the program
    #[arg(long, hide = true)]
    run_program: bool,
    #[command(flatten)]
    pub policies: PolicyFlags,
    /// Replace this resource even if nothing calls for it
    #[arg(long, value_name = "URN")]
    replace: Vec<String>,
    /// As --target and --replace together
    #[arg(long, value_name = "URN", hide_short_help = true, conflicts_with = "exclude")]
    target_replace: Vec<String>,
    #[command(flatten)]
    targets: TargetFlags,
}

impl UpdateFlags {
    pub fn into_parts(self, project: &Project) -> (Options, PolicyFlags) {
        let mut options = self.targets.into_options();
        options.refresh = self.refresh.is_on(Some(project));
        options.targets.extend(self.target_replace.clone());
        options.replace = [self.replace, self.target_replace].concat();
        (options, self.policies)
    }
}
