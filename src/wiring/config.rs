//! The config that a run gets: the stack's, over the project's, checked and decrypted.

use std::collections::BTreeMap;

use plumb_core::Diagnostic;
use plumb_core::value::json::{Cipher, MASK};
use plumb_engine::Events;
use plumb_engine::monitor::ConfigValue;
use plumb_project::config::{is_secret, to_text};

use crate::stack::Stack;

#[derive(Default)]
pub struct RunConfig {
    pub values: BTreeMap<String, ConfigValue>,
    /// Each secret on its own, as one may be a small part of a structured value.
    secrets: Vec<String>,
}

impl RunConfig {
    /// With `check`, the config must meet the project's declarations.
    pub async fn load(stack: &Stack<'_>, check: bool) -> Result<Self, Diagnostic> {
        let Some(file) = stack.find_file()? else { return Ok(Self::default()) };
        file.check_self_contained()?;
        let project = stack.find_project()?;
        let stored =
            project.map_or(Ok(file.config.clone()), |project| project.with_defaults(&file.config))?;
        let key = if stored.has_secrets() { Some(stack.key().await?) } else { None };
        let mut secrets = Vec::new();
        let revealed = stored.map_secrets(|ciphertext| {
            let plaintext = key.as_ref().map(|key| key.decrypt(ciphertext)).transpose()?;
            secrets.extend(plaintext.clone());
            Ok(plaintext.into())
        })?;
        if let Some(project) = project.filter(|_| check) {
            project.check_config(stack.name().stack(), &stored, &revealed)?;
        }
        let values = stored.0.iter().zip(revealed.0.values()).map(|((key, stored), value)| {
            (key.to_string(), ConfigValue { text: to_text(value), secret: is_secret(stored) })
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
