use clap::Args;
use plumb_core::Diagnostic;
use plumb_state::{Backend, StackName};
use plumb_workspace::{Migration, Stack, in_order_of_references};

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Copy a stack from another backend into this one, with its config, tags and history
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack migrate https://api.pulumi.com acme/prod\n  \
    plumb stack migrate s3://old-state --all --secrets-provider awskms://alias/state")]
pub struct Migrate {
    /// The backend that has it. It is only read
    url: String,
    /// Its name there
    name: Option<String>,
    /// Every stack there. Config files are looked for in the projects below this folder
    #[arg(long, conflicts_with_all = ["name", "target"])]
    all: bool,
    /// With --all, only the stacks of this organization
    #[arg(short, long, value_name = "NAME", requires = "all")]
    organization: Option<String>,
    /// Its name here. By default the same, in the default organization
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// `passphrase`, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
    /// Leave the earlier versions behind
    #[arg(long)]
    no_history: bool,
    /// Take a state that contradicts itself
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Migrate {
    pub async fn run(self, context: &Context) -> Outcome {
        let source = context.open_source(&self.url).await?;
        let moves = self.moves(context, &source).await?;
        for (from, to) in &moves {
            terminal::print(&format!("  {from} => {}", to.name()))?;
        }
        let (count, here) = (terminal::count(moves.len(), "stack"), context.backend().await?.url());
        self.consent.obtain(context, &format!("Copy {count} from {} to {here}?", source.url())).await?;
        for (from, to) in &moves {
            let (source, secrets_provider) = (&source.stack(from.clone()), self.secrets_provider.as_deref());
            let done = to
                .migrate(Migration {
                    source,
                    secrets_provider,
                    with_history: !self.no_history,
                    force: self.force,
                })
                .await?;
            let (resources, versions) = (
                terminal::count(done.resources, "resource"),
                terminal::count(done.versions, "earlier version"),
            );
            terminal::print(&match done.was_done {
                true => format!("{} was copied already.", to.name()),
                false => format!("Copied and checked {}: {resources}, {versions}.", to.name()),
            })?;
            if let Some(path) = done.old_config {
                terminal::print(&format!("The config file as it was is in {}.", path.display()))?;
            }
        }
        if let [(_, to)] = &moves[..]
            && !self.all
            && to.find_project()?.is_some()
        {
            context.select_stack(Some(to.name()))?;
        }
        Ok(terminal::print("The source is as it was: update only one of the two from now on.")?)
    }

    /// Each stack of the source that is to move, in order, with the stack that it becomes.
    async fn moves(
        &self,
        context: &Context,
        source: &Backend,
    ) -> Result<Vec<(StackName, Stack)>, Diagnostic> {
        let (names, projects) = match self.name.as_ref().or(context.globals.stack.as_ref()) {
            _ if self.all => (
                in_order_of_references(source, self.organization.as_deref()).await?,
                context.projects_below(),
            ),
            Some(name) => (vec![source.parse_name(name, context.project_name()?)?], Vec::new()),
            None => return Err(exit::usage("no stack is named", "name one after the URL, or pass --all")),
        };
        let (backend, mut moves) = (context.backend().await?, Vec::<(StackName, Stack)>::new());
        for from in names {
            let project = from.project().or(context.project_name()?);
            let name = backend.parse_name(self.target.as_deref().unwrap_or(from.stack()), project)?;
            if name.project().is_some_and(|own| Some(own) != project) {
                return Err(exit::usage(
                    "a stack keeps its project when it moves",
                    "run `plumb stack rename` afterwards",
                ));
            }
            if let Some((other, _)) = moves.iter().find(|(_, to)| *to.name() == name) {
                let message = format!("{other} and {from} would both become {name}");
                return Err(exit::usage(
                    message,
                    "move one --organization at a time, or each stack with --target",
                ));
            }
            let workspace = projects.iter().find(|own| own.project_name().is_ok_and(|own| own == project));
            moves.push((from, Stack::new(workspace.unwrap_or(context), backend.stack(name))));
        }
        Ok(moves)
    }
}
