//! A stack's config: setting it, and what a run gets.

use std::collections::BTreeMap;

use plumb_core::value::json::MASK;
use plumb_core::{CollectMap, Snapshot};
use plumb_engine::Events;
use plumb_engine::monitor::ConfigValue;
use plumb_environments::{Exports, Mode, TemporaryFiles, Value};
use plumb_project::config::{is_secret, is_structured, secure, to_text};
use plumb_project::{Config, KeyPath, Project, StackFile};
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

/// A stack's values, over those of its environments, over the project's.
pub struct EffectiveConfig {
    /// In the form of a config file, which tells what is secret. It is not fit to be saved or decrypted.
    pub stored: Config,
    /// The same for [`Stack::reveal`]: only the stack's own secrets are still encrypted.
    pub half_revealed: Config,
    exports: Exports,
}

impl Stack {
    /// Its config, with its environments opened as far as `mode` says.
    pub async fn config(&self, mode: Mode) -> Result<EffectiveConfig> {
        let file = self.file()?;
        self.config_over(&file, self.open_environment(&file, mode).await?.as_ref())
    }

    fn config_over(&self, file: &StackFile, environment: Option<&Value>) -> Result<EffectiveConfig> {
        let project = self.find_project()?;
        let own = file.checked_config(project)?;
        let exports = environment.map(Exports::of).transpose()?.unwrap_or_default();
        let (stored, revealed) = exports.config(self.project_name()?)?;
        let complete = |shared| match project {
            Some(project) => project.with_defaults(&own.over(shared)),
            None => Ok(own.over(shared)),
        };
        Ok(EffectiveConfig { stored: complete(stored)?, half_revealed: complete(revealed)?, exports })
    }

    /// One value, as it is stored and as it is revealed. Keys and providers are used only if it needs them.
    pub async fn config_value(&self, path: &KeyPath) -> Result<Option<(Json, Json)>> {
        let mut config = self.config(Mode::Check).await?;
        let is_own =
            self.file()?.config.get(path).is_some_and(|value| !value.is_object() || !is_structured(value));
        if !is_own && config.exports.may_give_unknown(&path.key, self.project_name()?) {
            config = self.config(Mode::Open).await?;
        }
        let Some((stored, value)) = config.stored.get(path).zip(config.half_revealed.get(path)) else {
            return Ok(None);
        };
        let revealed = self.reveal(&Config([(path.key.clone(), value.clone())].into())).await?;
        Ok(revealed.0.into_values().next().map(|revealed| (stored.clone(), revealed)))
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

/// The config and the variables that a run gets, checked and decrypted.
#[derive(Default)]
pub(crate) struct RunConfig {
    pub values: BTreeMap<String, ConfigValue>,
    /// What its environments set for the program and the providers.
    pub variables: BTreeMap<String, String>,
    /// Each secret on its own, as one may be a small part of a structured value.
    secrets: Vec<String>,
    _files: TemporaryFiles,
}

impl RunConfig {
    /// With `check`, the config must meet the project's declarations.
    pub async fn load(stack: &Stack, check: bool) -> Result<Self> {
        let workspace = &stack.workspace;
        workspace.check_config_file()?;
        let Some(file) = stack.find_file()? else { return Ok(Self::default()) };
        let project = stack.find_project()?;
        let warnings = project.map(Project::warnings).into_iter().flatten().chain(file.warnings());
        warnings.for_each(|warning| workspace.notice(&warning));

        let environment = stack.open_environment(&file, Mode::Open).await?;
        environment.iter().try_for_each(Exports::check_known)?;
        let EffectiveConfig { stored, half_revealed, exports } =
            stack.config_over(&file, environment.as_ref())?;
        exports.warnings.iter().for_each(|warning| workspace.notice(warning));
        let (revealed, mut secrets) = match half_revealed.has_secrets() {
            true => keys::decrypt(&half_revealed, &*stack.key().await?).await?,
            false => (half_revealed, Vec::new()),
        };
        secrets.extend(exports.secrets().map(str::to_owned));
        if let Some(project) = project.filter(|_| check) {
            project.check_config(stack.name().stack(), &stored, &revealed)?;
        }
        let values = stored.0.iter().zip(revealed.0.values()).map(|((key, stored), value)| {
            let secret = is_secret(stored) || project.is_some_and(|project| project.declares_secret(key));
            (key.to_string(), ConfigValue { text: to_text(value), secret, quoted: value.is_string() })
        });
        let (variables, _files) = exports.write(workspace.environment())?;
        Ok(Self { values: values.collect(), variables, secrets, _files })
    }

    /// `snapshot` with the default providers that a very old state leaves unsaid, if it does.
    pub fn complete(&self, snapshot: &Snapshot) -> Option<Snapshot> {
        plumb_edit::complete_providers(snapshot, |package| {
            let setting = |(key, value): (&String, &ConfigValue)| {
                let text = plumb_core::Value::from(value.text.as_str());
                let text = if value.secret { plumb_core::Value::secret(text) } else { text };
                Some((key.strip_prefix(package)?.strip_prefix(':')?.to_owned(), text))
            };
            self.values.iter().filter_map(setting).collect()
        })
    }

    /// The values as they may be shown.
    pub fn masked(&self) -> BTreeMap<String, String> {
        let shown = |value: &ConfigValue| if value.secret { MASK.to_owned() } else { value.text.clone() };
        self.values.iter().map(|(key, value)| (key.clone(), shown(value))).collect_map()
    }

    pub fn hide_secrets(&self, events: &Events) {
        self.secrets.iter().for_each(|secret| events.hide(secret));
    }
}
