use std::sync::Arc;

use clap::Args;
use plumb_core::Diagnostic;
use plumb_state::Key;
use plumb_workspace::{Stack, keys};

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Encrypt the stack's state and config with a new key. If it is interrupted, run it again
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack change-secrets-provider awskms://alias/state\n  \
    plumb stack change-secrets-provider passphrase < new-passphrase.txt")]
pub struct ChangeSecretsProvider {
    /// `passphrase`, `default` for Pulumi Cloud's key, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL
    provider: String,
}

impl ChangeSecretsProvider {
    pub async fn run(self, context: &Context) -> Outcome {
        let stack = context.stack().await?.existing().await?;
        // First, so that a new passphrase is also tried on a state that an earlier attempt has changed.
        stack.change_key(self.new_key(context, &stack).await?).await?;
        Ok(terminal::print(
            "The state and the config have the new key. Earlier versions in the history keep the old one.",
        )?)
    }

    async fn new_key(&self, context: &Context, stack: &Stack) -> Result<Arc<Key>, Diagnostic> {
        let (encryption, has_own_key) = (stack.file()?.encryption, stack.stored.backend_key().is_some());
        let has_passphrase = keys::key_service(encryption.provider.as_deref()).is_none()
            && (!has_own_key || encryption.salt.is_some() && self.provider != "default");
        // The environment's passphrase is then the old one.
        if has_passphrase && keys::key_service(Some(&self.provider)).is_none() {
            return context.keyring().new_passphrase_key(read_new_passphrase(context)?).await;
        }
        stack.new_key(Some(&self.provider)).await
    }
}

pub fn read_new_passphrase(context: &Context) -> Result<String, Diagnostic> {
    if !context.interactive {
        let line = terminal::read_piped_text()?.lines().next().map(|line| line.trim().to_owned());
        return line.ok_or_else(|| exit::usage("no new passphrase was given", "pass it on standard input"));
    }
    let passphrase = terminal::ask_hidden("The new passphrase:")?;
    if terminal::ask_hidden("And again:")? != passphrase {
        return Err(exit::usage("the two passphrases differ", "try again"));
    }
    Ok(passphrase)
}
