//! An entry of a stack's history.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plumb_core::CollectMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use crate::{StackName, Tags};

/// An entry of a stack's history, in Pulumi's form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Update {
    /// `update`, `refresh`, `destroy`, `import` (of a state), `resource-import`, `rename` or `edit`.
    pub kind: String,
    /// Seconds since 1970.
    pub start_time: i64,
    pub message: String,
    #[serde(deserialize_with = "or_default")]
    pub environment: BTreeMap<String, String>,
    /// By full key, as in a config file: a secret is `{"secure": ciphertext}`.
    #[serde(deserialize_with = "or_default")]
    pub config: Map<String, Json>,
    /// The entry's place in the history, from 1. It is set on reading.
    pub version: usize,
    pub result: UpdateResult,
    /// Unless it is given, it is set on saving.
    pub end_time: i64,
    /// The number of steps of each kind.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub resource_changes: BTreeMap<String, usize>,
    /// Only a service is told this.
    #[serde(skip)]
    pub project: ProjectInfo,
}

/// What `Pulumi.yaml` says of the program that an update runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectInfo {
    pub runtime: String,
    pub main: String,
    pub description: String,
    /// The config's `pulumi:tags`.
    pub tags: Tags,
}

/// The most bytes in a tag's value.
const LONGEST_TAG: usize = 256;

impl ProjectInfo {
    /// The tags that an update lays over the stack's.
    pub(crate) fn all_tags(&self, name: &StackName) -> Tags {
        let description = &self.description[..self.description.floor_char_boundary(LONGEST_TAG)];
        let own = [
            ("project", name.project().unwrap_or_default()),
            ("runtime", &self.runtime),
            ("description", description),
        ];
        let own = own.into_iter().filter(|(_, value)| !value.is_empty());
        own.map(|(key, value)| (format!("pulumi:{key}"), value.to_owned()))
            .chain(self.tags.clone())
            .collect_map()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpdateResult {
    #[default]
    Succeeded,
    InProgress,
    #[serde(other)]
    Failed,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(source: D) -> Result<T, D::Error> {
    Option::deserialize(source).map(Option::unwrap_or_default)
}

impl Update {
    /// An update that starts now, and succeeds unless it is told otherwise.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            message: message.into(),
            start_time: Timestamp::now().as_second(),
            ..Self::default()
        }
    }
}
