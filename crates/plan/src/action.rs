//! What a step does to an object, in the terms in which a person approves it.

use plumb_core::Urn;
use plumb_core::step::{Op, Step};
use serde::{Deserialize, Serialize};

/// The names are those of the plan file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Create,
    Import,
    Update,
    Replace,
    ReplaceDeletingFirst,
    Delete,
    /// Deletes the old object that a replacement in an earlier run left behind.
    DeleteLeftover,
}

impl Action {
    pub const ALL: [Self; 7] = [
        Self::Create,
        Self::Import,
        Self::Update,
        Self::Replace,
        Self::ReplaceDeletingFirst,
        Self::Delete,
        Self::DeleteLeftover,
    ];

    /// Nothing for a step that changes no object, or that a `Replace` step speaks for.
    pub fn of(step: &Step) -> Option<Self> {
        Some(match (step.op, &step.replacement) {
            (Op::Create, _) => Self::Create,
            (Op::Import, _) => Self::Import,
            (Op::Update, _) => Self::Update,
            (Op::Replace | Op::DeleteReplaced, Some(how)) if how.delete_first => Self::ReplaceDeletingFirst,
            (Op::Replace, _) | (Op::DeleteReplaced, Some(_)) => Self::Replace,
            (Op::DeleteReplaced, None) => Self::DeleteLeftover,
            (Op::Delete, _) => Self::Delete,
            _ => return None,
        })
    }

    /// Whether whoever approved `self` has accepted the loss that `other` brings.
    pub fn covers(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Delete | Self::ReplaceDeletingFirst, Self::Replace)
                    | (Self::Delete, Self::ReplaceDeletingFirst)
            )
    }

    pub fn destroys(self) -> bool {
        !matches!(self, Self::Create | Self::Import | Self::Update)
    }

    /// "delete `web`".
    pub fn phrase(self, urn: &Urn) -> String {
        let name = match urn.provided_package() {
            Some(package) if urn.is_default_provider() => format!("the default provider for {package}"),
            _ => format!("`{}`", urn.name()),
        };
        match self {
            Self::Create => format!("create {name}"),
            Self::Import => format!("import {name}"),
            Self::Update => format!("update {name}"),
            Self::Replace => format!("replace {name}"),
            Self::ReplaceDeletingFirst => format!("delete {name} and then make it again"),
            Self::Delete => format!("delete {name}"),
            Self::DeleteLeftover => format!("delete an old object of {name}"),
        }
    }
}

/// The name under which the state knows the step's object. An alias can give the step another.
pub fn target(step: &Step) -> &Urn {
    step.old.as_ref().map_or(&step.urn, |old| &old.urn)
}
