//! The commands that change an environment's file.

use std::path::{Path, PathBuf};

use clap::Args;
use plumb_core::{Diagnostic, PropertyPath};
use plumb_environments::{Name, Setting};
use plumb_workspace::{Environments, keys};

use crate::commands::config::{check_not_secret, read_value};
use crate::commands::stack::read_new_passphrase;
use crate::context::Context;
use crate::{codes, exit, terminal};

const PROVIDERS: &str =
    "`passphrase`, or an age://, awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL";

fn read_text(context: &Context, path: &Path) -> Result<String, Diagnostic> {
    let path = (path != Path::new("-")).then(|| context.environment().absolute(path));
    String::from_utf8(terminal::read_input(path.as_deref())?).map_err(|_| {
        exit::usage("that file is not UTF-8", "store binary data in base64, under `fn::fromBase64`")
    })
}

/// Make an environment
#[derive(Args)]
#[command(after_help = "Example:\n  plumb env init team/dev --secrets-provider awskms://alias/environments")]
pub struct Init {
    /// `name` or `group/name`
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// Take its definition from this file, or from standard input for `-`. Its secrets are encrypted
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[arg(long, value_name = "PROVIDER", help = PROVIDERS)]
    secrets_provider: Option<String>,
}

impl Init {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let definition = self.file.map_or(Ok("values:\n".to_owned()), |path| read_text(context, &path))?;
        let path = environments.create(&self.name, &definition, self.secrets_provider.as_deref()).await?;
        let place = path.map_or("Pulumi Cloud".to_owned(), |path| super::show::relative(context, &path));
        terminal::print(&format!("The environment `{}` is in {place}.", self.name))
    }
}

/// Set one value. The file's comments and order stay
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb env set shared pulumiConfig.aws:region eu-west-1\n  \
    plumb env set shared 'imports[0]' base\n  plumb env set shared --secret files.KEY --file key.pem")]
pub struct Set {
    #[arg(value_parser = Name::parse)]
    name: Name,
    /// Under `values`, unless it starts with `imports`
    path: PropertyPath,
    /// As YAML. Without one, it is asked for or read from standard input
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Encrypt the value, as text
    #[arg(long)]
    secret: bool,
    /// Store it in the clear, though it looks like a secret
    #[arg(long, conflicts_with = "secret")]
    plaintext: bool,
    /// Store it as text, though it looks like a number, a list or a map
    #[arg(long)]
    string: bool,
    /// Take the text of this file, or of standard input for `-`
    #[arg(short, long, conflicts_with = "value")]
    file: Option<PathBuf>,
}

impl Set {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let (text, setting) = match (self.value, self.file) {
            (Some(text), _) => (text, if self.string { Setting::Text } else { Setting::Yaml }),
            (None, Some(path)) => (read_text(context, &path)?, Setting::Verbatim),
            (None, None) => (read_value(context.interactive, self.secret, false).await?, Setting::Verbatim),
        };
        if !self.secret && !self.plaintext {
            check_not_secret(&self.path.to_string(), &text)?;
        }
        let setting = if self.secret { Setting::Secret } else { setting };
        environments.edit(&self.name, |file| file.set(&self.path, &text, setting)).await
    }
}

/// Remove one value, or a whole environment
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb env rm shared pulumiConfig.size\n  plumb env rm shared --yes")]
pub struct Remove {
    #[arg(value_parser = Name::parse)]
    name: Name,
    path: Option<PropertyPath>,
    /// Do not ask before removing a whole environment
    #[arg(short, long)]
    yes: bool,
}

impl Remove {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        if let Some(path) = &self.path {
            let missing =
                || super::no_such_value(&self.name, path).note("what it imports is not its own to remove");
            return environments
                .edit(&self.name, |file| file.remove(path).then_some(()).ok_or_else(missing))
                .await;
        }
        let name = self.name.to_string();
        if !self.yes && !context.environment().is_on("PULUMI_SKIP_CONFIRMATIONS") {
            if !context.interactive {
                let message = format!("removing the environment `{name}` and its secrets must be confirmed");
                return Err(Diagnostic::error(codes::CONFIRMATION_NEEDED, message).remedy("pass --yes"));
            }
            if terminal::ask(&format!("This removes its secrets too. Type `{name}` to go on:")).await? != name
            {
                return Err(terminal::declined());
            }
        }
        environments.remove(&self.name).await
    }
}

/// Encrypt an environment's secrets with a new key
#[derive(Args)]
#[command(after_help = "Example:\n  plumb env change-secrets-provider shared age://age1abc,age1def")]
pub struct ChangeSecretsProvider {
    #[arg(value_parser = Name::parse)]
    name: Name,
    #[arg(help = PROVIDERS)]
    provider: String,
}

impl ChangeSecretsProvider {
    pub async fn run(self, context: &Context, environments: &Environments) -> Result<(), Diagnostic> {
        let mut file = environments.file(&self.name).await?;
        // The passphrase in the variables is then the old one.
        let key = match file.encryption.salt.is_some() && keys::key_service(Some(&self.provider)).is_none() {
            true => context.keyring().new_passphrase_key(read_new_passphrase(context)?).await?,
            false => environments.new_key(&self.provider).await?,
        };
        environments.change_key(&mut file, key).await?;
        terminal::print("The environment has the new key. Its earlier versions keep the old one.")
    }
}
