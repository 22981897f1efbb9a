use clap::Args;
use plumb_core::Diagnostic;
use plumb_project::files::{self, Readers};
use plumb_project::{Config, Key};
use plumb_state::Update;
use plumb_workspace::{Stack, keys};

use crate::{codes, terminal};

/// Write the config file anew, from the last update in the history
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config refresh")]
pub struct Refresh {
    /// Keep no copy of the present file
    #[arg(short, long)]
    force: bool,
}

impl Refresh {
    pub async fn run(self, stack: &Stack) -> Result<(), Diagnostic> {
        // Only these are sure to have been run with the config file at hand.
        let is_run = |update: &Update| matches!(update.kind.as_str(), "update" | "resource-import");
        let update =
            stack.stored.history(0..usize::MAX).await?.into_iter().find(is_run).ok_or_else(|| {
                Diagnostic::error(codes::NO_SUCH_VALUE, "no previous deployment found")
                    .remedy("run `plumb up` first")
            })?;
        let (config, then) = (config_of(&update)?, stack.stored.read_version(update.version).await?);
        let now = stack.stored.read().await?;

        let mut file = stack.file()?;
        file.config = match (then.secrets_provider(), now.secrets_provider()) {
            (Some(old), Some(new)) if old != new && config.has_secrets() => {
                let keyring = stack.workspace.keyring();
                keys::encrypt_anew(&config, &*keyring.unlock(old).await?, &*keyring.unlock(new).await?)
                    .await?
            }
            _ => config,
        };
        file.encryption = now.secrets_provider().map_or(file.encryption.clone(), keys::describe);
        if let Some(present) = files::read(file.path())?.filter(|_| !self.force) {
            let mut copy = file.path().with_added_extension("bak");
            while copy.exists() {
                copy.add_extension("bak");
            }
            files::write(&copy, present.as_bytes(), Readers::Owner)?;
            terminal::print(&format!("The file as it was is in {}.", copy.display()))?;
        }
        file.save()?;
        terminal::print(&format!("The config of '{}' is that of version {}.", stack.label(), update.version))
    }
}

/// The config that an update was run with. Its keys all have their namespaces.
pub fn config_of(update: &Update) -> Result<Config, Diagnostic> {
    let values = update.config.iter().map(|(key, value)| Ok((Key::parse(key, "")?, value.clone())));
    values.collect::<Result<_, _>>().map(Config)
}
