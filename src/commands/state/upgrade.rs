use clap::Args;

use crate::arguments::Consent;
use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

/// Move the backend's stacks from the legacy layout into folders of their projects
#[derive(Args)]
#[command(after_help = "Example:\n  plumb state upgrade --yes")]
pub struct Upgrade {
    #[command(flatten)]
    consent: Consent,
}

impl Upgrade {
    pub async fn run(self, context: &Context) -> Outcome {
        let backend = context.backend().await?;
        let question = format!("Upgrade {}? Pulumi before 3.61 cannot read it afterwards.", backend.url());
        self.consent.obtain(context, &question).await?;
        let names = backend.upgrade(context.project_name()?).await?;
        let moved = names.iter().map(|name| format!("\n  {name}")).collect::<String>();
        Ok(terminal::print(&format!("Upgraded {}.{moved}", terminal::count(names.len(), "stack")))?)
    }
}
