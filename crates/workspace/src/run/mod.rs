//! Previews and updates of one stack.

mod options;
pub(crate) mod outcome;
mod report;
pub(crate) mod runner;

use std::sync::Arc;

use plumb_core::Snapshot;
use plumb_engine::ProviderPool;
use plumb_plan::Plan;
use plumb_state::{Key, Session};

pub use self::options::{PolicyPack, ProgramSource, RunOptions};
pub use self::outcome::Outcome;
use self::outcome::Recorder;
use self::runner::{Pass, Runner};
use crate::{Question, Result, Reviewer, Revision, Stack, errors};

impl Stack {
    /// Finds what [`Self::apply`] would do. It takes no lock, and changes nothing.
    ///
    /// An error means that the run could not start. One that starts and fails gives an [`Outcome`] that says so.
    pub async fn preview(&self, options: RunOptions, reviewer: Arc<dyn Reviewer>) -> Result<Outcome> {
        Ok(self.look_ahead(options, reviewer, false).await?.0)
    }

    /// [`Self::preview`], which if it succeeds also gives a plan for [`RunOptions::plan`].
    pub async fn plan(
        &self,
        options: RunOptions,
        reviewer: Arc<dyn Reviewer>,
    ) -> Result<(Outcome, Option<Plan>)> {
        self.look_ahead(options, reviewer, true).await
    }

    async fn look_ahead(
        &self,
        options: RunOptions,
        reviewer: Arc<dyn Reviewer>,
        wants_plan: bool,
    ) -> Result<(Outcome, Option<Plan>)> {
        let mut runner = Runner::new(self, options, reviewer).await?;
        runner.is_only_preview = true;
        runner.expect_runs(1).await;
        let recorder = &runner.recorder();
        let before = {
            let state = self.stored.read().await?;
            runner.expect_providers(&state, recorder)?;
            state.snapshot(Some(self.workspace.keyring())).await?
        };
        before.verify()?;
        let pass =
            Pass { snapshot: before.clone(), recorder, journal: None, gate: None, pool: None, key: None };
        let outcome = runner.run(pass).await?;
        let plan =
            (wants_plan && outcome.succeeded()).then(|| runner.plan(&before, &outcome.steps, recorder));
        Ok((outcome, plan.transpose()?))
    }

    /// Previews, asks the reviewer and makes the changes, all under the stack's lock.
    ///
    /// The state is saved whatever comes of the run.
    pub async fn apply(&self, options: RunOptions, reviewer: Arc<dyn Reviewer>) -> Result<Outcome> {
        // Credentials and caches can go stale while a person thinks.
        let pool = (options.previews() && !reviewer.may_pause()).then(ProviderPool::default);
        let runner = Runner::new(self, options, reviewer).await?;
        // A runtime goes as stale as a provider.
        runner.expect_runs(if pool.is_some() { 2 } else { 1 }).await;
        let recorder = &runner.recorder();
        let mut locked = self.lock_for_run(&runner, recorder).await?;
        let result = apply_locked(&runner, recorder, &mut locked, pool.clone()).await;
        let result = self.conclude(locked.session, result).await;
        if let Some(pool) = pool {
            pool.close().await;
        }
        result
    }

    /// Takes the lock, and starts to derive the key. A [`Pass`] waits for it, so no result is ever lost for want of one.
    async fn lock_for_run(&self, runner: &Runner, recorder: &Recorder) -> Result<Locked> {
        let settings = self.workspace.settings();
        // It is derived while the state loads and the providers start, unless a question or a long wait could come between.
        if settings.frontend.is_interactive() || settings.lock_timeout.is_some() {
            self.key().await?;
        }
        let key = async {
            let key = self.deferred_key().await?;
            let derived = key.clone();
            tokio::spawn(async move { derived.unlocked().await.is_ok() });
            Ok(key)
        };
        let load = async {
            let mut session = self.lock().await?;
            let snapshot = async {
                runner.expect_providers(&session.state()?, recorder)?;
                session.load(self.workspace.keyring()).await
            };
            let snapshot = snapshot.await;
            Result::<_>::Ok((session, snapshot))
        };
        let (key, loaded): (Result<_>, _) = futures::join!(key, load);
        let (session, snapshot) = loaded?;
        match key.and_then(|key| snapshot.and_then(|snapshot| snapshot.verify().map(|()| (key, snapshot)))) {
            Ok((key, snapshot)) => Ok(Locked { session, key, snapshot }),
            Err(error) => self.conclude(session, Err(error)).await,
        }
    }
}

/// A stack that is ready for an update.
pub(crate) struct Locked {
    pub session: Session,
    pub key: Arc<Key>,
    pub snapshot: Snapshot,
}

async fn apply_locked(
    runner: &Runner,
    recorder: &Recorder,
    locked: &mut Locked,
    pool: Option<ProviderPool>,
) -> Result<(Outcome, Option<Revision>)> {
    let (options, before) = (&runner.options, &locked.snapshot.clone());
    let key = Some(locked.key.clone());
    let pass = |journal, gate| Pass {
        snapshot: before.clone(),
        recorder,
        journal,
        gate,
        pool: pool.clone(),
        key: key.clone(),
    };
    let mut gate = None;
    if options.previews() {
        options.plan.iter().try_for_each(|plan| plan.check_origin(&runner.origin(before)?))?;
        if pool.is_some()
            && runner.config.complete(before).is_none()
            && locked.session.may_journal_early(&locked.key)
        {
            locked.session.journal(locked.key.clone()).await?;
        }
        let preview = runner.run(pass(None, None)).await?;
        if !preview.succeeded() {
            return Ok((preview, None));
        }
        if options.expect_no_changes && preview.summary.has_changes() {
            return Err(errors::unexpected_changes());
        }
        options
            .plan
            .iter()
            .try_for_each(|plan| plan.check_changes(&runner.plan(before, &preview.steps, recorder)?))?;
        runner.reviewer.confirm(Question::Apply).await?;
        gate = Some(runner.gate(&preview));
    }
    let (update, journal) = runner.start_update(locked, recorder).await?;
    let outcome = runner.run(pass(Some(journal), gate)).await?;
    let revision =
        Revision { snapshot: outcome.snapshot.clone(), update: runner::with_result(update, &outcome) };
    Ok((outcome, Some(revision)))
}
