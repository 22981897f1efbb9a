//! The flags that the deployment commands share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use plumb_core::Diagnostic;
use plumb_engine::Operation;
use plumb_engine::deployment::Options;
use plumb_workspace::{PolicyPack, ProgramSource, RunOptions, Stack};

use super::automation::AutomationFlags;
use crate::context::Context;
use crate::{env, exit};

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
    /// Set by the commands that run the program only on request.
    #[arg(skip)]
    pub run_program: bool,
    #[command(flatten)]
    pub automation: AutomationFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

impl RunFlags {
    pub fn options(&self, operation: Operation, context: &Context) -> RunOptions {
        let usual = RunOptions::new(operation);
        let has_program = operation == Operation::Update
            || self.run_program
            || context.environment().is_on(env::RUN_PROGRAM);
        RunOptions {
            program: match self.automation.client.clone() {
                _ if !has_program => ProgramSource::None,
                Some(address) => ProgramSource::Served(address),
                None => ProgramSource::Project,
            },
            parallel: match self.parallel {
                Some(limit @ 1..) => limit.min(i32::MAX.into()) as usize,
                Some(_) => i32::MAX as usize,
                None => usual.parallel,
            },
            skip_config_validation: self.skip_config_validation,
            debug: self.output.debug,
            message: self.message.clone().unwrap_or_default(),
            metadata: self.automation.environment(),
            ..usual
        }
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Show every property of every change
    #[arg(long)]
    pub diff: bool,
    /// Print JSON, in Pulumi's shapes
    #[arg(short, long)]
    pub json: bool,
    /// With `json`, print one line that sums up the run
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    pub output: Option<OutputFormat>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OutputFormat {
    Default,
    Json,
}

impl OutputFlags {
    pub fn is_summary(&self) -> bool {
        self.output == Some(OutputFormat::Json)
    }
}

#[derive(Args)]
pub struct KeyFlag {
    /// The stack's secrets provider. A stack with no resources is given it, and any other must have it
    #[arg(long, value_name = "PROVIDER", hide_short_help = true)]
    secrets_provider: Option<String>,
}

impl KeyFlag {
    pub async fn apply_to(&self, stack: &Stack) -> Result<(), Diagnostic> {
        match self.secrets_provider.as_deref() {
            None | Some("" | "default") => Ok(()),
            Some(provider) => stack.require_secrets_provider(provider).await,
        }
    }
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
    pub refresh: Option<bool>,
}

/// What `up` and `preview` share.
#[derive(Args)]
pub struct UpdateFlags {
    /// Fail if anything would change
    #[arg(long)]
    expect_no_changes: bool,
    #[command(flatten)]
    refresh: RefreshFlag,
    /// An update always runs the program
    #[arg(long, hide = true)]
    run_program: bool,
    /// Hold the resources to the policy pack in this folder
    #[arg(long, value_name = "FOLDER", value_delimiter = ',')]
    policy_pack: Vec<PathBuf>,
    /// The JSON config of each policy pack, in the same order
    #[arg(long, value_name = "FILE", value_delimiter = ',', requires = "policy_pack")]
    policy_pack_config: Vec<PathBuf>,
    /// Replace this resource even if nothing calls for it
    #[arg(long, value_name = "URN")]
    replace: Vec<String>,
    /// Take over the object that has this resource's name, if there is one, in place of creating it
    #[arg(long, value_name = "URN")]
    adopt: Vec<String>,
    /// Delete and replace protected resources too
    #[arg(long)]
    ignore_protect: bool,
    /// As --target and --replace together
    #[arg(long, value_name = "URN", hide_short_help = true, conflicts_with = "exclude")]
    target_replace: Vec<String>,
    #[command(flatten)]
    targets: TargetFlags,
}

impl UpdateFlags {
    pub fn apply_to(self, options: &mut RunOptions) -> Result<(), Diagnostic> {
        if !self.policy_pack_config.is_empty() && self.policy_pack_config.len() != self.policy_pack.len() {
            let message = "the number of --policy-pack-config flags differs from that of --policy-pack";
            return Err(exit::usage(message, "give each pack a config file, which may hold `{}`"));
        }
        let mut configs = self.policy_pack_config.into_iter();
        options.policies = self
            .policy_pack
            .into_iter()
            .map(|folder| PolicyPack { folder, config: configs.next() })
            .collect();
        (options.refresh, options.expect_no_changes) = (self.refresh.refresh, self.expect_no_changes);
        options.engine = self.targets.into_options();
        (options.engine.adopt, options.engine.ignore_protect) = (self.adopt, self.ignore_protect);
        options.engine.targets.extend(self.target_replace.clone());
        options.engine.replace = [self.replace, self.target_replace].concat();
        Ok(())
    }
}
