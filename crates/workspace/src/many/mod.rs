//! Stacks that read each other's outputs, previewed and changed as one.
//!
//! `find` chooses the stacks. `passes` takes them through a preview and an update, and `turn` is one stack's share of
//! each. They meet at a `board`, which waits as the pure rules of `schedule` say.

mod board;
mod find;
mod graph;
mod outcome;
mod passes;
mod plan;
mod schedule;
mod survey;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use plumb_core::{Diagnostic, Snapshot};
use plumb_engine::Operation;
use plumb_plan::Origin;
use plumb_state::StackName;

use self::board::Board;
pub use self::find::Filter;
pub use self::outcome::{Ending, StackOutcome, StacksOutcome};
use self::passes::{Part, Run};
pub use self::plan::StacksPlan;
pub use self::survey::OutputUse;
use crate::other_stacks::links::Declared;
use crate::{Question, Result, Reviewer, RunOptions, Stack, codes, errors};

/// How many states are read at once.
const CONCURRENCY: usize = 16;

/// The stacks of many projects. Start from [`Self::find`].
pub struct Stacks(Vec<Member>);

#[derive(Clone)]
struct Member {
    stack: Stack,
    /// Equal for the stacks of one backend. No reference leads to another.
    backend: String,
    /// Its project's, from the folder that was searched.
    folder: String,
    /// It has a config file, and the backend does not have it yet.
    is_new: bool,
    declared: Declared,
}

impl Member {
    fn runtime(&self) -> &str {
        let project = self.stack.find_project().ok().flatten();
        project.and_then(|project| project.runtime.as_ref()).map_or("", |runtime| &runtime.name)
    }

    /// The position among `all` of the stack that this one knows as `name`.
    fn find(&self, all: &[Self], name: &StackName) -> Option<usize> {
        all.iter().position(|other| other.stack.name() == name && other.backend == self.backend)
    }

    fn find_all<'a>(&self, all: &[Self], names: impl IntoIterator<Item = &'a StackName>) -> BTreeSet<usize> {
        names.into_iter().filter_map(|name| self.find(all, name)).collect()
    }

    /// Whether a URN, or a pattern of them, is one of its own.
    fn has(&self, urn: &str) -> bool {
        let (stack, project) = (self.stack.name().stack(), self.stack.project_name().unwrap_or_default());
        urn.starts_with(&format!("urn:pulumi:{stack}::{project}::"))
    }

    fn origin(&self, state: &Snapshot) -> Result<Origin> {
        Ok(Origin::new(self.stack.project_name()?, self.stack.name().stack(), state))
    }

    /// Its state, read with no lock. Without `decrypts`, each secret is an unknown.
    async fn read(&self, decrypts: bool) -> Result<Snapshot> {
        if self.is_new {
            return Ok(Snapshot::default());
        }
        self.stack.stored.read().await?.snapshot(decrypts.then(|| self.stack.workspace.keyring())).await
    }

    fn blame(&self, error: Diagnostic) -> Diagnostic {
        error.note(format!("in the stack {}", self.stack.title()))
    }
}

/// What to do with many stacks. Start from [`Self::new`].
#[derive(Clone)]
pub struct StacksOptions {
    /// What to do with each. `parallel` holds over all of them, and `continue_on_error` also finishes the stacks that do
    /// not need a failed one. It can have no targets, and no plan of its own.
    pub run: RunOptions,
    /// How many stacks may work at once. Each has its program and its providers in memory.
    pub parallel_stacks: usize,
    /// Apply only what this plan holds.
    pub plan: Option<StacksPlan>,
}

impl StacksOptions {
    /// `run` for every stack, two for each core at a time.
    pub fn new(run: RunOptions) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { run, parallel_stacks: (2 * cores).max(4), plan: None }
    }
}

impl Stacks {
    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Stack> {
        self.0.iter().map(|member| &member.stack)
    }

    /// Finds what [`Self::apply`] would do, with each stack's planned outputs handed to those that read them. It takes
    /// no lock, and changes nothing.
    pub async fn preview(
        &self,
        options: StacksOptions,
        reviewer: Arc<dyn Reviewer>,
    ) -> Result<StacksOutcome> {
        Ok(self.look_ahead(options, reviewer, false).await?.0)
    }

    /// [`Self::preview`], which if it succeeds also gives a plan for [`StacksOptions::plan`].
    pub async fn plan(
        &self,
        options: StacksOptions,
        reviewer: Arc<dyn Reviewer>,
    ) -> Result<(StacksOutcome, Option<StacksPlan>)> {
        self.look_ahead(options, reviewer, true).await
    }

    async fn look_ahead(
        &self,
        options: StacksOptions,
        reviewer: Arc<dyn Reviewer>,
        wants_plan: bool,
    ) -> Result<(StacksOutcome, Option<StacksPlan>)> {
        self.check(&options).await?;
        let (mut run, mut parts) = self.start_preview(options, reviewer).await;
        run.makes_plans = wants_plan;
        let board = run.preview(&mut parts).await;
        let outcome = run.outcome(&board, &parts);
        let plans =
            self.iter().zip(parts).filter_map(|(stack, part)| Some((stack.name().to_string(), part.plan?)));
        let plan = (wants_plan && outcome.succeeded()).then(|| StacksPlan(plans.collect()));
        Ok((outcome, plan))
    }

    async fn read_all(&self, decrypts: bool) -> Vec<Result<Snapshot>> {
        let reads: Vec<_> = self.0.iter().map(|member| member.read(decrypts)).collect();
        stream::iter(reads).buffered(CONCURRENCY).collect().await
    }

    async fn start_preview(&self, options: StacksOptions, reviewer: Arc<dyn Reviewer>) -> (Run, Vec<Part>) {
        let mut parts: Vec<Part> = self.iter().map(|_| Part::default()).collect();
        let states = self.usable(self.read_all(true).await, &mut parts).await;
        let mut run = Run::new(&self.0, states, options, reviewer);
        run.is_only_preview = true;
        (run, parts)
    }

    /// A state that cannot be used fails its stack alone. What can be seen of it still counts for the others.
    async fn usable(&self, states: Vec<Result<Snapshot>>, parts: &mut [Part]) -> Vec<Snapshot> {
        let mut usable = Vec::new();
        for ((member, part), state) in self.0.iter().zip(parts).zip(states) {
            usable.push(match state.and_then(|state| state.verify().map(|()| state)) {
                Ok(state) => state,
                Err(error) => {
                    part.fault = Some(error);
                    member.read(false).await.unwrap_or_default()
                }
            });
        }
        usable
    }

    async fn check(&self, options: &StacksOptions) -> Result<()> {
        let engine = &options.run.engine;
        if !engine.targets.is_empty() || !engine.excludes.is_empty() || options.run.plan.is_some() {
            let message = "a run of many stacks takes no targets, as their outputs would be left half done";
            return Err(errors::usage(
                message,
                "choose stacks with --only, or run that one stack without --all",
            ));
        }
        let mut named = engine.replace.iter().chain(&engine.adopt);
        if let Some(urn) = named.find(|urn| !self.0.iter().any(|member| member.has(urn))) {
            let message = format!("`{urn}` is not a URN of any stack of the run");
            return Err(errors::usage(message, "give the whole URN, as `plumb stack --show-urns` shows it"));
        }
        for member in self.0.iter().filter(|_| options.run.operation == Operation::Update) {
            for name in member.declared.listed.iter().filter(|name| member.find(&self.0, name).is_none()) {
                let declares =
                    |error: Diagnostic| error.note(format!("{} depends on {name}", member.stack.title()));
                member.stack.sibling(name.clone()).existing().await.map_err(declares)?;
            }
            if member.is_new {
                let message = format!(
                    "the stack {} is not in the backend yet, and an update makes it",
                    member.stack.title()
                );
                let backend = format!("the backend is {}", member.stack.stored.backend().url());
                member.stack.workspace.notice(&Diagnostic::warning(codes::NEW_STACK, message).note(backend));
            }
        }
        Ok(())
    }

    /// Locks all stacks, previews them, asks the reviewer once, and makes the changes: creates and updates down the graph,
    /// and then deletes back up it.
    ///
    /// An error means that no object was changed. Each state is saved whatever comes of the run.
    pub async fn apply(&self, options: StacksOptions, reviewer: Arc<dyn Reviewer>) -> Result<StacksOutcome> {
        self.check(&options).await?;
        let mut parts: Vec<Part> = self.iter().map(|_| Part::default()).collect();
        let result = self.apply_locking(options, reviewer, &mut parts).await;
        let held = self.iter().zip(parts).filter_map(|(stack, part)| Some((stack, part.session?)));
        let releases = held.map(|(stack, session)| async move {
            session.release().await.unwrap_or_else(|error| stack.workspace.notice(&error));
        });
        join_all(releases).await;
        result
    }

    async fn apply_locking(
        &self,
        options: StacksOptions,
        reviewer: Arc<dyn Reviewer>,
        parts: &mut [Part],
    ) -> Result<StacksOutcome> {
        // In the order of their names, so that two runs cannot wait for each other.
        for (member, part) in self.0.iter().zip(&mut *parts).filter(|(member, _)| !member.is_new) {
            part.session = Some(member.stack.lock().await.map_err(|error| member.blame(error))?);
        }
        let loads = self.iter().zip(&mut *parts).map(|(stack, part)| async move {
            match &mut part.session {
                Some(session) => session.load(stack.workspace.keyring()).await,
                None => Ok(Snapshot::default()),
            }
        });
        let states = join_all(loads).await;
        let states = self.usable(states, parts).await;
        let mut run = Run::new(&self.0, states, options, reviewer);
        run.makes_plans = run.options.plan.is_some();

        let mut preview = None;
        if !run.options.run.skip_preview || run.makes_plans {
            self.check_origins(&run, parts)?;
            let board = run.preview(parts).await;
            let outcome = run.outcome(&board, parts);
            let is_hopeless = board.schedule.borrow().has_cycle || outcome.is_interrupted();
            if !outcome.succeeded() && (is_hopeless || !run.keeps_going()) {
                return Ok(outcome);
            }
            run.reviewer.previewed(&outcome);
            if run.options.run.expect_no_changes && outcome.has_changes() {
                return Err(errors::unexpected_changes());
            }
            self.check_changes(&run, parts)?;
            run.reviewer.confirm(Question::Apply).await?;
            preview = Some(board);
        }
        self.get_ready(&run, parts, preview.as_deref()).await?;
        let board = run.update(parts, preview.as_deref()).await;
        Ok(run.outcome(&board, parts))
    }

    fn check_origins(&self, run: &Run, parts: &[Part]) -> Result<()> {
        let Some(plans) = &run.options.plan else { return Ok(()) };
        for ((member, state), part) in self.0.iter().zip(&run.shared.before).zip(parts) {
            part.fault.clone().map_or(Ok(()), |fault| Err(member.blame(fault)))?;
            plans.require(&member.stack)?.check_origin(&member.origin(state)?)?;
        }
        Ok(())
    }

    fn check_changes(&self, run: &Run, parts: &[Part]) -> Result<()> {
        let Some(plans) = &run.options.plan else { return Ok(()) };
        for (member, now) in
            self.0.iter().zip(parts).filter_map(|(member, part)| Some((member, part.plan.as_ref()?)))
        {
            plans.require(&member.stack)?.check_changes(now).map_err(|error| member.blame(error))?;
        }
        Ok(())
    }

    /// Makes the new stacks, and has the key of each stack with changes before the first of them.
    async fn get_ready(&self, run: &Run, parts: &mut [Part], preview: Option<&Board>) -> Result<()> {
        let due = preview.map_or_else(|| (0..parts.len()).collect(), |preview| run.previewed(preview));
        for &at in due.iter().filter(|&&at| self.0[at].is_new) {
            let member = &self.0[at];
            member.stack.create(None).await.map_err(|error| member.blame(error))?;
            let session = parts[at].session.insert(member.stack.lock().await?);
            if session.load(member.stack.workspace.keyring()).await? != Snapshot::default() {
                return Err(member.blame(errors::usage(
                    "another run has just deployed the stack",
                    "run the command again",
                )));
            }
        }
        let needy = due
            .into_iter()
            .filter(|&at| parts[at].fault.is_none() && !parts[at].is_idle())
            .map(|at| &self.0[at]);
        let keys =
            needy.map(|member| async move { member.stack.key().await.map_err(|error| member.blame(error)) });
        join_all(keys).await.into_iter().try_for_each(|key| key.map(drop))
    }
}
