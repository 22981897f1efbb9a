//! The six guarantees, as rules over schemas, state and providers' answers. See `docs/guarantees.md`.

pub mod errors;
pub mod fields;
pub mod hidden;
pub mod identity;
pub mod inline;
pub mod pairs;
pub mod paths;
pub mod reach;
pub mod recovery;
pub mod secret_ids;
pub mod stringified;
pub mod unkept;
pub mod unreadable;
pub mod users;

use serde::Deserialize;

use crate::{Diagnostic, Severity};

/// A guard that a config key can lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    /// A second create while the first is in doubt.
    PendingCreates,
    /// A delete of an object that another resource holds.
    SharedIds,
    /// Inputs that the schema lacks.
    UnknownFields,
    /// An inline list that drops a standalone child.
    TwoOwners,
    /// Endless replacement.
    UnkeptInputs,
    /// An Output formatted into a string.
    StringifiedOutputs,
    /// "Not found" from a provider that may reach another account.
    ChangedSettings,
    /// A delete of what another stack uses.
    OtherStacks,
    /// Secrets and file patterns that an SDK keeps from the engine.
    HiddenInputs,
    /// A secret in an id, which Pulumi stores in the clear.
    SecretIds,
}

/// How far a guard goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Steps in.
    #[default]
    On,
    /// Says what it has found, and changes nothing.
    Warn,
    /// Does not look.
    Off,
}

impl Guard {
    /// Every guard.
    pub const ALL: [Self; 10] = [
        Self::PendingCreates,
        Self::SharedIds,
        Self::UnknownFields,
        Self::TwoOwners,
        Self::UnkeptInputs,
        Self::StringifiedOutputs,
        Self::ChangedSettings,
        Self::OtherStacks,
        Self::HiddenInputs,
        Self::SecretIds,
    ];

    /// The key that holds its [`Level`].
    pub fn config_key(self) -> &'static str {
        match self {
            Self::PendingCreates => "plumb:pendingCreates",
            Self::SharedIds => "plumb:sharedIds",
            Self::UnknownFields => "plumb:unknownFields",
            Self::TwoOwners => "plumb:twoOwners",
            Self::UnkeptInputs => "plumb:unkeptInputs",
            Self::StringifiedOutputs => "plumb:stringifiedOutputs",
            Self::ChangedSettings => "plumb:changedSettings",
            Self::OtherStacks => "plumb:otherStacks",
            Self::HiddenInputs => "plumb:hiddenInputs",
            Self::SecretIds => "plumb:secretIds",
        }
    }

    /// A finding of this guard as it is to be told at `level`, with the way to lower it further.
    pub fn grade(self, level: Level, finding: Diagnostic) -> Option<Diagnostic> {
        let lower = |to: &str| format!("to lower this guard: plumb config set {} {to}", self.config_key());
        match level {
            Level::On if finding.is_error() => Some(finding.note(lower("warn"))),
            Level::On | Level::Warn => Some(finding.with_severity(Severity::Warning).note(lower("off"))),
            Level::Off => None,
        }
    }
}
