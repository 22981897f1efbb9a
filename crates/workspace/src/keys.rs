//! Where passphrases come from, and how a stack gets its key.

use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};

use plumb_base::{Environment, text};
use plumb_core::Diagnostic;
use plumb_project::files::{self, Readers};
use plumb_project::{Config, Encryption, Home, config};
use plumb_state::{Key, Keyring, PassphraseRequest, SecretsProvider};
use serde_json::Value as Json;

use crate::{Frontend, Result, Workspace, codes, errors, variables};

/// A keyring, and the passphrase that the variables give it.
pub(crate) struct Keys {
    pub keyring: Keyring,
    given: Arc<dyn Fn() -> Result<Option<String>> + Send + Sync>,
}

impl Keys {
    /// They try the passphrase of the environment, and then the one that Plumb made. With neither, they ask.
    pub fn new(environment: Environment, home: Home, frontend: Arc<dyn Frontend>) -> Arc<Self> {
        // The file may be a pipe, whose second reading would be the empty passphrase.
        let (variables, read) = (environment.clone(), OnceLock::new());
        let given = Arc::new(move || read.get_or_init(|| given_passphrase(&variables)).clone());
        let first = given.clone();
        let keyring = Keyring::new(environment, move |PassphraseRequest { salt, attempt }| {
            let generated = files::read(&home.passphrase_file(salt))?.map(|text| text.trim().to_owned());
            let known: Vec<String> = first()?.into_iter().chain(generated).collect();
            if known.is_empty() {
                frontend.passphrase(attempt)
            } else {
                Ok(known.into_iter().nth(attempt as usize))
            }
        });
        Arc::new(Self { keyring, given })
    }
}

/// `environment` with the environments' passphrase in the place of the stacks', if they have one of their own.
pub(crate) fn for_environments(environment: &Environment) -> Option<Environment> {
    let pairs = [
        (variables::PASSPHRASE, environment.get(variables::ENV_PASSPHRASE)),
        (variables::PASSPHRASE_FILE, environment.get(variables::ENV_PASSPHRASE_FILE)),
    ];
    let given: Vec<_> = pairs.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let others = || environment.clone().without(variables::PASSPHRASE).without(variables::PASSPHRASE_FILE);
    (!given.is_empty()).then(|| others().with_all(given))
}

/// As in Pulumi, the empty passphrase is one, unless a file is named too.
fn given_passphrase(environment: &Environment) -> Result<Option<String>> {
    match (
        environment.raw(variables::PASSPHRASE).and_then(OsStr::to_str),
        environment.path(variables::PASSPHRASE_FILE),
    ) {
        (None | Some(""), Some(path)) => match text::read(&path) {
            Ok(text) => Ok(Some(text.trim().to_owned())),
            Err(error) => Err(files::failure("read", &path, &error)
                .note(format!("{} names it", variables::PASSPHRASE_FILE))),
        },
        (passphrase, _) => Ok(passphrase.map(str::to_owned)),
    }
}

/// The key service that a `--secrets-provider` or a config file names. `None` stands for a passphrase.
pub fn key_service(provider: Option<&str>) -> Option<&str> {
    provider.filter(|name| !matches!(*name, "" | "default" | "passphrase"))
}

/// A new key from that secrets provider. Without a passphrase in the environment, one is made up and kept.
pub(crate) async fn new_key(workspace: &Workspace, keys: &Keys, provider: Option<&str>) -> Result<Arc<Key>> {
    if let Some(url) = key_service(provider) {
        if !url.contains("://") {
            let remedy =
                "use `passphrase`, or an awskms://, gcpkms://, azurekeyvault:// or hashivault:// URL";
            return Err(errors::usage(format!("`{url}` is not a secrets provider"), remedy));
        }
        return keys.keyring.new_cloud_key(url).await;
    }
    if let Some(passphrase) = (keys.given)()? {
        return keys.keyring.new_passphrase_key(passphrase).await;
    }
    let passphrase = hex::encode(rand::random::<[u8; 32]>());
    let key = keys.keyring.new_passphrase_key(passphrase.clone()).await?;
    let path = workspace.home().passphrase_file(&describe(key.provider()).salt.unwrap_or_default());
    files::write(&path, format!("{passphrase}\n").as_bytes(), Readers::Owner)?;
    let message = format!("no passphrase is set, so a random one was saved in {}", path.display());
    workspace.notice(&Diagnostic::info(codes::GENERATED_PASSPHRASE, message).remedy(format!(
        "back that file up; elsewhere, name a copy of it in {}",
        variables::PASSPHRASE_FILE
    )));
    Ok(key)
}

/// The key that a config file names, if it names one whole.
pub fn named_by(encryption: &Encryption) -> Option<SecretsProvider> {
    match key_service(encryption.provider.as_deref()) {
        Some(url) => Some(SecretsProvider::Cloud {
            url: url.to_owned(),
            encrypted_key: encryption.encrypted_key.clone()?,
        }),
        None => Some(SecretsProvider::Passphrase { salt: encryption.salt.clone()? }),
    }
}

/// The reverse of [`named_by`].
pub fn describe(provider: &SecretsProvider) -> Encryption {
    match provider.clone() {
        SecretsProvider::Passphrase { salt } => Encryption { salt: Some(salt), ..Encryption::default() },
        SecretsProvider::Cloud { url, encrypted_key } => {
            Encryption { provider: Some(url), encrypted_key: Some(encrypted_key), salt: None }
        }
        _ => Encryption::default(),
    }
}

/// The same config with its secrets under another key.
pub async fn encrypt_anew(config: &Config, old: &Key, new: &Key) -> Result<Config> {
    let ciphertexts = new.encrypt_all(old.decrypt_all(ciphertexts(config)?).await?).await?;
    with_secrets(config, ciphertexts.into_iter().map(config::secure))
}

/// The same config with its secrets in the clear, and each of them on its own.
pub(crate) async fn decrypt(config: &Config, key: &Key) -> Result<(Config, Vec<String>)> {
    let plaintexts = key.decrypt_all(ciphertexts(config)?).await?;
    Ok((with_secrets(config, plaintexts.iter().map(|text| text.as_str().into()))?, plaintexts))
}

fn ciphertexts(config: &Config) -> Result<Vec<String>> {
    let mut found = Vec::new();
    config.map_secrets(|ciphertext| {
        found.push(ciphertext.to_owned());
        Ok(Json::Null)
    })?;
    Ok(found)
}

/// `values` are in the order of [`ciphertexts`].
fn with_secrets(config: &Config, mut values: impl Iterator<Item = Json>) -> Result<Config> {
    config.map_secrets(|_| Ok(values.next().unwrap_or_default()))
}
