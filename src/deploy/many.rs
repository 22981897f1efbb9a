//! `--all`: the stacks of every project below the folder, as one run.

use std::path::Path;
use std::sync::Arc;

use clap::Args;
use plumb_engine::deployment::RunStatus;
use plumb_workspace::{Filter, Stacks, StacksOptions, StacksOutcome, StacksPlan};

use super::screen::Screen;
use super::{Job, Stages, review};
use crate::commands;
use crate::context::Context;
use crate::exit::{self, Exit};

#[derive(Args, Default)]
#[command(next_help_heading = "Many stacks")]
pub struct ManyFlags {
    /// Run the projects below this folder as one. --stack may then be a list with patterns: 'prod-*,shared'
    #[arg(long)]
    pub all: bool,
    /// Take only this project, project/stack or folder
    #[arg(long, value_name = "PATTERN", requires = "all", value_delimiter = ',')]
    only: Vec<String>,
    /// And the stacks that need those
    #[arg(long, requires = "only")]
    with_dependents: bool,
    /// And the stacks that those need
    #[arg(long, requires = "only")]
    with_dependencies: bool,
    /// Leave out this project, project/stack or folder
    #[arg(long, value_name = "PATTERN", requires = "all", value_delimiter = ',')]
    except: Vec<String>,
    /// How many stacks may work at once
    #[arg(long, value_name = "N", requires = "all", value_parser = clap::value_parser!(u16).range(1..))]
    parallel_stacks: Option<u16>,
}

impl ManyFlags {
    pub async fn find(&self, job: &Job, context: &Context) -> Result<Stacks, Exit> {
        job.asks(context)?;
        // Each project has its own selection, and nobody means `dev` of one with `prod` of another.
        let names = context
            .globals
            .stack
            .as_deref()
            .ok_or_else(|| exit::usage("--all needs the stacks' name", "add --stack NAME"))?;
        if job.flags.automation.drives_one_stack() || job.review.import_file.is_some() {
            let message = "--import-file, --client and --event-log are for one stack";
            return Err(exit::usage(message, "run that stack without --all").into());
        }
        let filter = Filter {
            stacks: names.split(',').map(|name| name.trim().to_owned()).collect(),
            only: self.only.clone(),
            except: self.except.clone(),
            with_dependents: self.with_dependents,
            with_dependencies: self.with_dependencies,
        };
        Ok(Box::pin(Stacks::find(context, &filter, job.options.operation)).await?)
    }

    /// Does `job` on `stacks`, held to the plan in the file `plan`.
    pub async fn run(
        &self,
        job: &Job,
        context: &Context,
        stacks: &Stacks,
        plan: Option<&Path>,
    ) -> Result<StacksOutcome, Exit> {
        let mut options = StacksOptions::new(job.options.clone());
        options.parallel_stacks = self.parallel_stacks.map_or(options.parallel_stacks, usize::from);
        options.plan = plan.map(|path| review::read_plan(path, StacksPlan::from_json)).transpose()?;
        for stack in stacks.iter() {
            commands::config::save_assignments(stack, &job.flags.config, job.flags.config_path).await?;
        }
        let screen = Arc::new(Screen::new(context, &job.flags, None, job.asks(context)?).for_many());
        let result = Box::pin(run_on(job, &screen, stacks, options)).await;
        screen.close();
        result
    }

    /// [`Self::find`] and [`Self::run`].
    pub async fn find_and_run(&self, job: &Job, context: &Context) -> Result<StacksOutcome, Exit> {
        self.run(job, context, &self.find(job, context).await?, None).await
    }
}

async fn run_on(
    job: &Job,
    screen: &Arc<Screen>,
    stacks: &Stacks,
    options: StacksOptions,
) -> Result<StacksOutcome, Exit> {
    let (reviewer, is_only_preview) = (screen.clone(), matches!(job.stages, Stages::Preview));
    let (outcome, plan) = match is_only_preview {
        true if job.review.save_plan.is_some() => stacks.plan(options, reviewer).await?,
        true => (stacks.preview(options, reviewer).await?, None),
        false => (stacks.apply(options, reviewer).await?, None),
    };
    let report = screen.sum_up(&outcome, is_only_preview)?;
    let status = match outcome.succeeded() {
        _ if outcome.is_interrupted() => RunStatus::Interrupted,
        true => RunStatus::Succeeded,
        false => RunStatus::Failed,
    };
    let judged = job.judge(status, outcome.has_changes());
    match is_only_preview {
        true => job.review.conclude(&report, judged, plan.map(|plan| plan.to_json()))?,
        false => judged?,
    }
    Ok(outcome)
}
