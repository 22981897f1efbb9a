//! What the runs of one operation on one stack share, and the one place where the engine is started.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use plumb_core::step::Step;
use plumb_core::{CollectMap, Diagnostic, Properties, Snapshot};
use plumb_engine::deployment::{Gate, Journal, Options, Policy};
use plumb_engine::monitor::RunInfo;
use plumb_engine::provider::{MOST_STARTED_EARLY, ProviderHost};
use plumb_engine::{Applied, Deletes, Deployment, Event, Events, Mode, Operation, Program, ProviderPool};
use plumb_plan::{Approval, Approver, Origin, Plan};
use plumb_state::{Key, StackName, State, Update, UpdateResult};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::outcome::Recorder;
use crate::config::RunConfig;
use crate::other_stacks::{Neighbourhood, States};
use crate::{Hosts, Outcome, PolicyPack, ProgramSource, Question, Result, Reviewer, RunOptions, Stack};

pub(crate) struct Runner {
    pub stack: Stack,
    pub options: RunOptions,
    pub reviewer: Arc<dyn Reviewer>,
    /// No update follows its preview.
    pub is_only_preview: bool,
    /// The backend does not have the stack yet, and so cannot be told of a preview.
    pub is_new: bool,
    /// Its link to the other stacks of a run of many.
    pub peers: Option<Arc<dyn Peers>>,
    pub(super) config: RunConfig,
    pub(super) hosts: Hosts,
    /// What the backend asked for when it heard of the present run.
    pub(super) required_policies: Mutex<Vec<PolicyPack>>,
    program: Option<Arc<dyn Program>>,
    /// Shared by the preview and the update, so that they generate the same names.
    seed: [u8; 32],
}

/// The other stacks of a run of many, as one of them sees them.
#[async_trait]
pub(crate) trait Peers: Send + Sync {
    /// What a reference to that stack reads. It waits for a stack of the run.
    async fn outputs(&self, of: &Stack, as_written: &str) -> Result<Properties>;

    /// The states that the run has in hand, which are newer than the backend's.
    fn states(&self) -> States;

    /// The limit on changes that all stacks share.
    fn slots(&self) -> Arc<Semaphore>;

    /// Hands the outputs on, and waits until the stacks that may use the old objects have left them.
    async fn before_deletes(&self, applied: &Applied) -> Deletes;
}

/// One run of the engine. Without a journal it is a preview.
pub(crate) struct Pass<'a> {
    pub snapshot: Snapshot,
    pub recorder: &'a Recorder,
    pub journal: Option<Arc<dyn Journal>>,
    pub gate: Option<Arc<dyn Gate>>,
    pub pool: Option<ProviderPool>,
    /// The run changes, stores and shows nothing until this is known to work.
    pub key: Option<Arc<Key>>,
}

impl Runner {
    pub async fn new(stack: &Stack, mut options: RunOptions, reviewer: Arc<dyn Reviewer>) -> Result<Self> {
        if !options.previews() && !options.engine.adopt.is_empty() {
            let message = "an object is adopted only after a preview that shows how it would change";
            return Err(crate::errors::usage(
                message,
                "run `plumb up --adopt PATTERN`, with no --skip-preview",
            ));
        }
        let is_projects_habit = stack.find_project()?.is_some_and(|project| project.always_refresh)
            && !options.engine.keep_unregistered;
        options.engine.refresh |=
            options.operation != Operation::Refresh && options.refresh.unwrap_or(is_projects_habit);
        let config = RunConfig::load(stack, options.checks_config()).await?;
        if options.operation == Operation::Update {
            options.engine.depends_on =
                stack.declared_needs().await?.all().map(ToString::to_string).collect();
        }
        reviewer.prepare(stack, config.masked());
        let hosts = Hosts::for_run(stack, &config)?;
        hosts.terraform.expect(options.terraform_objects.clone());
        let program = match &options.program {
            ProgramSource::None => None,
            ProgramSource::Project => Some(hosts.program(stack.project()?).await?),
            ProgramSource::Served(address) => Some(hosts.plugins.inline_program(address)),
            ProgramSource::Given(program) => Some(program.clone()),
            #[cfg(feature = "rust-programs")]
            ProgramSource::Rust(program) => {
                let program = program.clone();
                Some(hosts.plugins.closure_program(Arc::new(move |given: crate::Environment| {
                    plumb::run_inline(|name| given.get(name).map(str::to_owned), || program())
                })))
            }
        };
        let seed = options.plan.as_ref().map_or_else(rand::random, Plan::seed);
        let (is_only_preview, required_policies) = Default::default();
        Ok(Self {
            stack: stack.clone(),
            options,
            reviewer,
            is_only_preview,
            is_new: false,
            peers: None,
            required_policies,
            config,
            hosts,
            program,
            seed,
        })
    }

    /// Starts the program's runtime, which loads its SDK while the key is derived and the state is read.
    pub async fn expect_runs(&self, runs: usize) {
        if matches!(self.options.program, ProgramSource::Project) {
            self.hosts.plugins.expect_runs(runs, &self.config.values).await;
        }
    }

    /// Starts the providers of `state`, which load while it is decrypted and decoded.
    pub fn expect_providers(&self, state: &State, recorder: &Recorder) -> Result<()> {
        let info = self.info(self.is_only_preview || self.options.previews())?;
        let packages = state.packages_in_use(MOST_STARTED_EARLY);
        // The engine is its own provider.
        for package in packages.iter().filter(|package| package.plugin != "pulumi") {
            self.hosts.providers.expect(package, &info, &recorder.events);
        }
        Ok(())
    }

    fn info(&self, is_preview: bool) -> Result<RunInfo> {
        Ok(RunInfo {
            organization: self.stack.name().organization().to_owned(),
            project: self.stack.project_name()?.to_owned(),
            stack: self.stack.name().stack().to_owned(),
            config: self.config.values.clone(),
            preview: is_preview,
            parallel: self.options.parallel,
            debug: self.options.debug,
        })
    }

    /// A stream to the reviewer.
    pub fn recorder(&self) -> Recorder {
        let (reviewer, name) = (self.reviewer.clone(), self.stack.name().clone());
        self.recorder_to(move |event| reviewer.event(&name, event))
    }

    pub fn recorder_to(&self, sink: impl Fn(Event) + Send + Sync + 'static) -> Recorder {
        let recorder = Recorder::new(self.stack.name().clone(), sink);
        self.config.hide_secrets(&recorder.events);
        self.reviewer.secrets(self.stack.name(), &recorder.events);
        recorder
    }

    pub async fn run(&self, pass: Pass<'_>) -> Result<Outcome> {
        let (is_preview, recorder, run) =
            (pass.journal.is_none(), pass.recorder, Box::pin(self.run_engine(pass)));
        if is_preview { Box::pin(self.reported(recorder, run)).await } else { run.await }
    }

    async fn run_engine(&self, pass: Pass<'_>) -> Result<Outcome> {
        let Pass { snapshot, recorder, journal, gate, pool, key } = pass;
        let is_preview = journal.is_none();
        let info = self.info(is_preview)?;
        let neighbourhood = Arc::new(Neighbourhood {
            plugins: self.hosts.plugins.clone(),
            stack: self.stack.clone(),
            own: snapshot.clone(),
            peers: self.peers.clone(),
        });
        let deployment = Deployment {
            mode: journal.map_or(Mode::Preview, |journal| Mode::Update { journal, gate }),
            operation: self.options.operation,
            options: Options { seed: Some(self.seed), ..self.options.engine.clone() },
            snapshot: self.config.complete(&snapshot).unwrap_or(snapshot),
            program: self.program.clone(),
            providers: self.hosts.providers.clone(),
            variables: self.hosts.variables(),
            pool,
            assets: neighbourhood.clone(),
            stacks: neighbourhood,
            slots: self.peers.as_ref().map(|peers| peers.slots()),
            policies: self.start_policies(&info, &recorder.events).await?,
            interrupt: self.stack.workspace.settings().frontend.interrupt(),
            info,
            events: recorder.events.clone(),
        };
        let peers = self.peers.clone();
        let run = async move {
            let applied = match key {
                Some(key) => {
                    deployment.apply_if(Box::pin(async move { key.unlocked().await.map(drop) })).await?
                }
                None => deployment.apply().await,
            };
            let deletes = match peers {
                Some(peers) => peers.before_deletes(&applied).await,
                None => Deletes::Run,
            };
            Result::<_>::Ok(applied.finish(deletes).await)
        };
        // On the workers that serve the providers' connections, a call wakes no other thread.
        let ended = AbortOnDropHandle::new(tokio::spawn(run)).await;
        let ended = ended.unwrap_or_else(|end| std::panic::resume_unwind(end.into_panic()))?;
        Ok(recorder.outcome(is_preview, ended))
    }

    /// Each pack ends when it is dropped.
    async fn start_policies(&self, info: &RunInfo, events: &Events) -> Result<Vec<Arc<dyn Policy>>> {
        let mut packs: Vec<Arc<dyn Policy>> = Vec::new();
        let required = self.required_policies.lock().clone();
        for pack in required.iter().chain(&self.options.policies) {
            let config = pack.config.as_ref().map(|file| self.stack.workspace.environment().absolute(file));
            let mut tags =
                if self.is_new { plumb_state::Tags::new() } else { self.stack.stored.tags().await? };
            tags.extend(self.project_info()?.tags);
            packs.push(Arc::new(
                self.hosts.plugins.policy_pack(&pack.folder, config.as_deref(), info, &tags, events).await?,
            ));
        }
        Ok(packs)
    }

    /// The gate that holds an update to `preview`.
    pub fn gate(&self, preview: &Outcome) -> Arc<dyn Gate> {
        let approver = Asking { reviewer: self.reviewer.clone(), stack: self.stack.name().clone() };
        Arc::new(Approval::new(&preview.steps, Some(Arc::new(approver))))
    }

    pub fn origin(&self, snapshot: &Snapshot) -> Result<Origin> {
        Ok(Origin::new(self.stack.project_name()?, self.stack.name().stack(), snapshot))
    }

    /// The `steps` of a preview of the state `before`, as a plan. `recorder` took its events.
    pub fn plan(&self, before: &Snapshot, steps: &[Arc<Step>], recorder: &Recorder) -> Result<Plan> {
        let masked = |step: &Step| plumb_display::masked_inputs(step, &recorder.events);
        Ok(Plan::new(self.origin(before)?, self.seed, steps, masked))
    }

    /// The history's entry for an update that starts now.
    pub fn history_entry(&self) -> Result<Update> {
        let mut update = self.stack.history_entry(self.options.kind(), &self.options.message)?;
        update.environment.extend(self.options.metadata.clone());
        Ok(Update { project: self.project_info()?, ..update })
    }
}

/// Completes the history's entry for an update.
pub(crate) fn with_result(update: Update, outcome: &Outcome) -> Update {
    let name = |op| json!(op).as_str().unwrap_or_default().to_owned();
    Update {
        result: if outcome.succeeded() { UpdateResult::Succeeded } else { UpdateResult::Failed },
        resource_changes: outcome.summary.changes.iter().map(|(op, count)| (name(op), *count)).collect_map(),
        ..update
    }
}

struct Asking {
    reviewer: Arc<dyn Reviewer>,
    stack: StackName,
}

#[async_trait]
impl Approver for Asking {
    async fn approve(&self, step: &Step, deviation: &Diagnostic) -> bool {
        self.reviewer.confirm(Question::Unpreviewed { stack: &self.stack, step, deviation }).await.is_ok()
    }
}
