use clap::Args;
use plumb_project::files;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Give the stack another name, with its URNs, history, tags and config file
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb stack rename staging\n  plumb stack rename organization/other-project/dev"
)]
pub struct Rename {
    new_name: String,
    #[command(flatten)]
    consent: Consent,
}

impl Rename {
    pub async fn run(self, context: &Context) -> Outcome {
        let old = context.stack().await?.existing().await?;
        let new = old.stored.backend().parse_name(&self.new_name, old.name().project())?;
        let files = old
            .find_project()?
            .map(|project| [old.name(), &new].map(|name| project.stack_file(name.stack())));
        let files = files.filter(|[from, to]| from != to && from.exists());
        if let Some([_, to]) = &files
            && to.exists()
            && !old.stored.backend().stack(new.clone()).exists().await?
        {
            return Err(
                exit::usage(format!("{} is in the way", to.display()), "move or delete it first").into()
            );
        }
        let question = format!(
            "Names that the program makes from the stack's will change. Rename {} to {new}?",
            old.name()
        );
        self.consent.or_unattended(context).obtain(context, &question).await?;

        let was_selected = context.selected_stack().await?.as_ref() == Some(old.name());
        old.lock().await?.rename(new.clone()).await?;
        if let Some([from, to]) = files {
            std::fs::rename(&from, to).map_err(|error| files::failure("rename", &from, &error))?;
        }
        if was_selected {
            context.select_stack(Some(&new))?;
        }
        if new.project() != old.name().project() {
            terminal::tell(
                "Change `name` in Pulumi.yaml, and the namespace of the project's config keys, to match.",
            );
        }
        Ok(terminal::print(&format!("Renamed {} to {new}.", old.name()))?)
    }
}
