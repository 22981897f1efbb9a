//! What a run is asked to do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use plumb_engine::deployment::Options;
use plumb_engine::{Operation, Program};
use plumb_plan::Plan;

/// What to do with a stack. Start from [`Self::new`].
#[derive(Clone)]
pub struct RunOptions {
    /// An update, a refresh or a destroy.
    pub operation: Operation,
    /// Targets, replacements and the engine's other options.
    pub engine: Options,
    /// Read every object first. `None` leaves it to the project's `options.refresh`.
    pub refresh: Option<bool>,
    /// An update needs one. A refresh or a destroy may have one, for its hooks and its providers' settings.
    pub program: ProgramSource,
    /// How many objects may be changed at once.
    pub parallel: usize,
    /// The resources are held to these.
    pub policies: Vec<PolicyPack>,
    /// Apply with no preview and no question, and so allow any delete or replacement.
    pub skip_preview: bool,
    /// Apply only what this plan holds.
    pub plan: Option<Plan>,
    /// Apply nothing if the preview finds a change.
    pub expect_no_changes: bool,
    /// Do not hold the config to the project's declarations.
    pub skip_config_validation: bool,
    /// Programs are to send their debug messages.
    pub debug: bool,
    /// A note for the history.
    pub message: String,
    /// What the history records of who ran the update, such as `exec.kind`.
    pub metadata: BTreeMap<String, String>,
    /// What an import takes over from a state of Terraform.
    pub terraform_objects: plumb_terraform::ForeignObjects,
}

/// Where the program comes from.
#[derive(Clone)]
pub enum ProgramSource {
    /// No program is run.
    None,
    /// The project's own.
    Project,
    /// An inline program of Pulumi's Automation API, which waits at this address.
    Served(String),
    /// One that talks to the engine directly.
    Given(Arc<dyn Program>),
    /// A function that uses the Rust SDK, and is called once for each preview and each update. See [`Self::rust`].
    #[cfg(feature = "rust-programs")]
    Rust(Arc<dyn Fn() -> plumb::Result + Send + Sync>),
}

#[cfg(feature = "rust-programs")]
impl ProgramSource {
    /// A Rust program in this process: what a `main` would give to `plumb::run`.
    pub fn rust(program: impl Fn() -> plumb::Result + Send + Sync + 'static) -> Self {
        Self::Rust(Arc::new(program))
    }
}

/// A policy pack on this machine.
#[derive(Clone)]
pub struct PolicyPack {
    /// The folder of its `PulumiPolicy.yaml`.
    pub folder: PathBuf,
    /// Its JSON config.
    pub config: Option<PathBuf>,
}

impl RunOptions {
    /// What the command of that name does with no flags.
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            engine: Options::default(),
            refresh: None,
            program: if operation == Operation::Update {
                ProgramSource::Project
            } else {
                ProgramSource::None
            },
            // Calls wait on clouds, not on cores, and concurrent steps share each write to the journal.
            parallel: std::thread::available_parallelism().map_or(1, usize::from).saturating_mul(4).max(32),
            policies: Vec::new(),
            skip_preview: false,
            plan: None,
            expect_no_changes: false,
            skip_config_validation: false,
            debug: false,
            message: String::new(),
            metadata: BTreeMap::new(),
            terraform_objects: Arc::default(),
        }
    }

    /// What the history calls the run.
    pub(crate) fn kind(&self) -> &'static str {
        match self.operation {
            Operation::Update if self.engine.keep_unregistered => "resource-import",
            Operation::Update => "update",
            Operation::Refresh => "refresh",
            Operation::Destroy => "destroy",
        }
    }

    /// A plan is checked against a preview.
    pub(crate) fn previews(&self) -> bool {
        !self.skip_preview || self.plan.is_some()
    }

    pub(crate) fn checks_config(&self) -> bool {
        !self.skip_config_validation && !matches!(self.program, ProgramSource::None | ProgramSource::Given(_))
    }
}
