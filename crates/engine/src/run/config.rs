//! What a run has been asked to do, and the config keys that steer the engine.

use std::collections::BTreeMap;
use std::time::Duration;

use plumb_core::autonaming::Rules;
use plumb_core::guard::pairs::Pairs;
use plumb_core::guard::reach::Variables;
use plumb_core::guard::{Guard, Level};
use plumb_core::{CollectMap, Diagnostic, Properties, Urn, Value, setting};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::deployment::{Deployment, Mode, Operation, Options};
use crate::event::Events;
use crate::monitor::{ConfigValue, RunInfo};

pub(super) const PROVIDER_SETTINGS: &str = "plumb:providerSettings";
pub(super) const DISABLED_DEFAULTS: &str = "pulumi:disable-default-providers";
const DEFAULT_PROPAGATION_SECONDS: u32 = 120;
/// Checks, diffs and reads change nothing, so a low `--parallel` need not slow them.
const LEAST_PLANNING_SLOTS: usize = 32;

type Values = BTreeMap<String, ConfigValue>;

pub(super) struct Config {
    pub operation: Operation,
    pub mode: Mode,
    pub info: RunInfo,
    pub options: Options,
    pub seed: [u8; 32],
    pub variables: Variables,
    /// The program can register resources from code that waits for a value.
    pub may_register_late: bool,
    pub pairs: Pairs,
    pub propagation: Duration,
    pub autonaming: Rules,
    levels: BTreeMap<Guard, Level>,
    disabled_defaults: Vec<String>,
    provider_settings: BTreeMap<String, Properties>,
    planning_slots: Semaphore,
}

impl Config {
    /// Also makes the config's secrets known to the events.
    pub fn new(deployment: &Deployment) -> Result<Self, Diagnostic> {
        let Deployment { operation, mode, info, options, events, .. } = deployment;
        let config = &info.config;
        config.values().filter(|value| !value.secret).for_each(|value| events.note_public(&value.text));
        config.values().filter(|value| value.secret).for_each(|value| events.hide(&value.text));
        let level = |guard: Guard| {
            Ok((guard, read(config, guard.config_key(), "`on`, `warn` or `off`")?.unwrap_or_default()))
        };
        let pairs = read(config, "plumb:ownership", "a list of {parents, property, children, pointer}")?;
        let seconds = read(config, "plumb:propagationSeconds", "a whole number of seconds")?;
        let autonaming =
            read(config, "pulumi:autonaming", "an object with `mode`, `pattern` or `providers`")?;
        let parallel = info.parallel.clamp(1, Semaphore::MAX_PERMITS);
        Ok(Self {
            operation: *operation,
            mode: mode.clone(),
            info: RunInfo { preview: mode.is_preview(), parallel, ..info.clone() },
            options: options.clone(),
            seed: options.seed.unwrap_or_else(rand::random),
            may_register_late: deployment
                .program
                .as_ref()
                .is_none_or(|program| program.runtime() != Some("yaml")),
            variables: deployment.variables.clone(),
            pairs: Pairs::with(pairs.unwrap_or_default()),
            propagation: Duration::from_secs(seconds.unwrap_or(DEFAULT_PROPAGATION_SECONDS).into()),
            autonaming: autonaming.unwrap_or_default(),
            levels: Guard::ALL.into_iter().map(level).collect_map::<Result<_, Diagnostic>>()?,
            disabled_defaults: read(config, DISABLED_DEFAULTS, "a list of package names")?
                .unwrap_or_default(),
            provider_settings: provider_settings(config, events)?,
            planning_slots: Semaphore::new(parallel.max(LEAST_PLANNING_SLOTS)),
        })
    }

    pub fn is_preview(&self) -> bool {
        self.mode.is_preview()
    }

    /// Waits for a turn to make a provider call that changes nothing.
    pub async fn planning_slot(&self) -> Option<SemaphorePermit<'_>> {
        self.planning_slots.acquire().await.ok()
    }

    pub fn level(&self, guard: Guard) -> Level {
        self.levels.get(&guard).copied().unwrap_or_default()
    }

    pub fn forbids_default_provider(&self, package: &str) -> bool {
        package != "pulumi" && self.disabled_defaults.iter().any(|name| [package, "*"].contains(&name.trim()))
    }

    /// What is to be laid over the stored settings of the provider `urn`.
    pub fn fresh_settings(&self, urn: &Urn) -> Option<&Properties> {
        self.provider_settings.get(urn.as_str()).or_else(|| self.provider_settings.get(settings_name(urn)))
    }
}

/// What a provider is called under `plumb:providerSettings`.
pub(super) fn settings_name(urn: &Urn) -> &str {
    urn.provided_package().filter(|_| urn.is_default_provider()).unwrap_or(urn.name())
}

fn provider_settings(config: &Values, events: &Events) -> Result<BTreeMap<String, Properties>, Diagnostic> {
    let all: Option<BTreeMap<String, BTreeMap<String, serde_json::Value>>> =
        read(config, PROVIDER_SETTINGS, "an object of settings for each provider name")?;
    let secret = config.get(PROVIDER_SETTINGS).is_some_and(|value| value.secret);
    let convert = |(name, settings): (String, BTreeMap<String, serde_json::Value>)| {
        let mark = |json: serde_json::Value| if secret { Value::secret(json) } else { json.into() };
        let settings: Properties = settings.into_iter().map(|(key, json)| (key, mark(json))).collect();
        events.hide_secrets_of(&settings);
        (name, settings)
    };
    Ok(all.into_iter().flatten().map(convert).collect_map())
}

fn read<T: DeserializeOwned>(config: &Values, key: &str, form: &str) -> Result<Option<T>, Diagnostic> {
    config.get(key).map_or(Ok(None), |value| setting::parse(key, form, &value.text, value.secret))
}
