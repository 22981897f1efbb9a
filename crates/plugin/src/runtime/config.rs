//! A stack's config on its way to a process.

use std::collections::BTreeMap;

use plumb_core::{CollectMap, Diagnostic};
use plumb_engine::monitor::{ConfigValue, RunInfo};
use serde::Serialize;
use serde_json::json;
use tokio::process::Command;

use crate::codes;

pub const VARIABLE: &str = "PULUMI_CONFIG";
const SECRET_KEYS_VARIABLE: &str = "PULUMI_CONFIG_SECRET_KEYS";
/// Linux starts no process with a variable of 128 KiB, its name included.
const LONGEST_VARIABLE: usize = 131_000;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub values: BTreeMap<String, String>,
    pub secret_keys: Vec<String>,
}

impl Config {
    pub fn of(info: &RunInfo) -> Self {
        Self::new(&info.config)
    }

    pub fn new(config: &BTreeMap<String, ConfigValue>) -> Self {
        Self {
            values: config.iter().map(|(key, value)| (key.clone(), value.text.clone())).collect_map(),
            secret_keys: config
                .iter()
                .filter(|(_, value)| value.secret)
                .map(|(key, _)| key.clone())
                .collect(),
        }
    }

    /// The variables in which all SDKs look for it.
    pub fn as_variables(&self) -> [(&'static str, String); 2] {
        [
            (VARIABLE, json!(self.values).to_string()),
            (SECRET_KEYS_VARIABLE, json!(self.secret_keys).to_string()),
        ]
    }

    /// [`Self::as_variables`], if a process can be started with them.
    pub fn variables(&self) -> Option<[(&'static str, String); 2]> {
        Some(self.as_variables()).filter(|all| all.iter().all(|(_, text)| text.len() <= LONGEST_VARIABLE))
    }

    /// Puts it into the variables. It is handed back if it must go another way.
    pub fn pass(self, command: &mut Command) -> Option<Self> {
        command.env_remove(VARIABLE).env_remove(SECRET_KEYS_VARIABLE);
        self.variables().map(|variables| command.envs(variables)).is_none().then_some(self)
    }
}

/// For a program that can be given its config in no other way than in the variables.
pub fn too_large_for(program: &str) -> Diagnostic {
    let message = format!("the stack's config is larger than the 128 KiB that {program} can be given");
    Diagnostic::error(codes::PROGRAM_FAILED, message)
        .remedy("move large values to files that the program reads")
}
