use clap::Args;

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Make an empty stack, and select it
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack init dev\n  \
    plumb stack init prod --copy-config-from dev --secrets-provider awskms://alias/state")]
pub struct Init {
    name: Option<String>,
    /// `passphrase`, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
    /// Start with the config of this stack
    #[arg(long, value_name = "NAME")]
    copy_config_from: Option<String>,
    /// Leave the selected stack as it is
    #[arg(long)]
    no_select: bool,
    #[arg(short, long, hide = true)]
    yes: bool,
}

impl Init {
    pub async fn run(self, context: &Context) -> Outcome {
        let name = match self.name.or(context.globals.stack.clone()) {
            Some(name) => name,
            None if context.interactive => terminal::ask("The new stack's name:").await?,
            None => return Err(exit::usage("the stack needs a name", "run `plumb stack init dev`").into()),
        };
        let stack = context.stack_called(Some(&name)).await?;
        let model = match &self.copy_config_from {
            Some(name) => Some(context.stack_or(Some(name)).await?.existing().await?),
            None => None,
        };
        stack.create(self.secrets_provider.as_deref()).await?;
        if let Some(model) = model {
            model.copy_config_to(&stack).await?;
        }
        if !self.no_select && stack.find_project()?.is_some() {
            context.select_stack(Some(stack.name()))?;
        }
        Ok(terminal::print(&format!(
            "Created stack '{}' in {}",
            stack.label(),
            stack.stored.backend().url()
        ))?)
    }
}
