//! A stack's config: setting it, and what a run gets.

use std::collections::BTreeMap;

use plumb_core::value::json::MASK;
use plumb_engine::Events;
use plumb_engine::monitor::ConfigValue;
use plumb_project::config::{is_secret, secure, to_text};
use plumb_project::{Config, KeyPath};
use serde_json::Value as Json;

use crate::{Result, Stack, keys};

/// A value on its way into the config file.
pub struct Assignment {
    /// Its key, and its place inside that key's value.
    pub path: KeyPath,
    /// In the clear.
    pub value: Json,
    /// It is to be encrypted.
    pub secret: bool,
}

impl Stack {
    /// The stack's values over the project's, with secrets encrypted: see [`Self::reveal`].
    pub fn config(&self) -> Result<Config> {
        let file = self.file()?;
        self.find_project()?.map_or(Ok(file.config.clone()), |project| project.with_defaults(&file.config))
    }

    /// Sets `key`, which is in the project's namespace unless it names another.
    pub async fn set_config(&self, key: &str, value: impl Into<Json>, secret: bool) -> Result<()> {
        let path = KeyPath::parse(key, self.project_name()?, false)?;
        self.set_all_config(vec![Assignment { path, value: value.into(), secret }]).await
    }

    /// Sets several values in one write. The file's comments and order stay.
    pub async fn set_all_config(&self, mut assignments: Vec<Assignment>) -> Result<()> {
        if assignments.is_empty() {
            return Ok(());
        }
        // A secret is text, so a structured value that is secret is stored as its JSON text.
        let secrets: Vec<_> = assignments.iter_mut().filter(|own| own.secret).collect();
        if !secrets.is_empty() {
            let plaintexts = secrets.iter().map(|own| to_text(&own.value)).collect();
            let ciphertexts = self.key().await?.encrypt_all(plaintexts).await?;
            secrets.into_iter().zip(ciphertexts).for_each(|(own, ciphertext)| own.value = secure(ciphertext));
        }
        let mut file = self.file()?;
        assignments.into_iter().try_for_each(|own| file.config.set(&own.path, own.value))?;
        file.save()
    }

    /// Removes values in one write. One that is not set is no error.
    pub fn remove_config(&self, paths: &[KeyPath]) -> Result<()> {
        let mut file = self.file()?;
        let before = file.config.clone();
        paths.iter().for_each(|path| file.config.remove(path));
        if file.config == before { Ok(()) } else { file.save() }
    }
}

/// The config that a run gets: the stack's, over the project's, checked and decrypted.
#[derive(Default)]
pub(crate) struct RunConfig {
    pub values: BTreeMap<String, ConfigValue>,
    /// Each secret on its own, as one may be a small part of a structured value.
    secrets: Vec<String>,
}

impl RunConfig {
    /// With `check`, the config must meet the project's declarations.
    pub async fn load(stack: &Stack, check: bool) -> Result<Self> {
        stack.workspace.check_config_file()?;
        let Some(file) = stack.find_file()? else { return Ok(Self::default()) };
        file.check_self_contained()?;
        let project = stack.find_project()?;
        let stored =
            project.map_or(Ok(file.config.clone()), |project| project.with_defaults(&file.config))?;
        let (revealed, secrets) = match stored.has_secrets() {
            true => keys::decrypt(&stored, &*stack.key().await?).await?,
            false => (stored.clone(), Vec::new()),
        };
        if let Some(project) = project.filter(|_| check) {
            project.check_config(stack.name().stack(), &stored, &revealed)?;
        }
        let values = stored.0.iter().zip(revealed.0.values()).map(|((key, stored), value)| {
            (
                key.to_string(),
                ConfigValue { text: to_text(value), secret: is_secret(stored), quoted: value.is_string() },
            )
        });
        Ok(Self { values: values.collect(), secrets })
    }

    /// The values as they may be shown.
    pub fn masked(&self) -> BTreeMap<String, String> {
        let shown = |value: &ConfigValue| if value.secret { MASK.to_owned() } else { value.text.clone() };
        self.values.iter().map(|(key, value)| (key.clone(), shown(value))).collect()
    }

    pub fn hide_secrets(&self, events: &Events) {
        self.secrets.iter().for_each(|secret| events.hide(secret));
    }
}
