//! What the engine does, or would do, to one resource.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diff::Diff;
use crate::{Resource, Urn};

/// Pulumi's step operations, under Pulumi's names.
///
/// A replacement is three steps: `CreateReplacement`, the marker `Replace`, and `DeleteReplaced`,
/// which comes first or last. Only the marker counts in a summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    /// Leaves the object as it is.
    Same,
    /// Makes an object.
    Create,
    /// Changes an object in place.
    Update,
    /// Deletes an object that the program no longer has.
    Delete,
    /// Stands for a whole replacement.
    Replace,
    /// Makes the new object of a replacement.
    CreateReplacement,
    /// Deletes the old one.
    DeleteReplaced,
    /// Reads an object that the stack does not manage.
    Read,
    /// A read that takes the place of a managed object.
    ReadReplacement,
    /// Brings an entry in line with its object.
    Refresh,
    /// Forgets an external resource.
    Discard,
    /// Forgets an external resource whose name a managed one has taken.
    DiscardReplaced,
    /// Forgets a resource that was deleted for a replacement that the program no longer wants.
    RemovePendingReplace,
    /// Takes over an object that exists.
    Import,
    /// An import that takes the place of another object.
    ImportReplacement,
}

/// Why a resource is replaced.
#[derive(Clone, Debug, PartialEq)]
pub enum ReplaceCause {
    /// The diff says which properties.
    Properties,
    /// `--replace`.
    Requested,
    /// `plumb state taint`.
    Tainted,
    /// The resource's `replacementTrigger` changed.
    Trigger,
    /// It moves to a provider that cannot reach the old object.
    Provider,
    /// This resource is replaced, and takes the other down with it.
    Upstream(Urn),
    /// An earlier run deleted it and did not get to make it again.
    Resumed,
    /// The program now reads or imports another object under this name, or manages what it only read.
    Ownership,
}

/// Why, and in which order, a resource is replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    /// Why.
    pub cause: ReplaceCause,
    /// The old object goes before the new one is made.
    pub delete_first: bool,
}

/// One operation on one resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// What it does.
    pub op: Op,
    /// The resource, under its present name.
    pub urn: Urn,
    /// The entry before the step.
    pub old: Option<Arc<Resource>>,
    /// Has its id and outputs once the step has finished. After a refresh, `None` means that the object is gone.
    pub new: Option<Arc<Resource>>,
    /// What differs between the two. The steps of a replacement share it.
    pub diff: Arc<Diff>,
    /// Set on each step of a replacement, but for the delete of what an earlier run replaced.
    pub replacement: Option<Replacement>,
    /// A previewed delete that may not happen: the program met unknown values and may register it yet.
    pub uncertain: bool,
    /// A delete that only drops the entry: its object lives on.
    pub retained: bool,
}

impl Step {
    /// A step with no diff, which is part of no replacement.
    pub fn new(op: Op, urn: Urn, old: Option<Arc<Resource>>, new: Option<Arc<Resource>>) -> Self {
        Self { op, urn, old, new, diff: Arc::default(), replacement: None, uncertain: false, retained: false }
    }

    /// The operation under which a finished step counts in a summary, if it does.
    pub fn counts_as(&self) -> Option<Op> {
        match self.op {
            _ if self.urn.is_default_provider() => None,
            Op::CreateReplacement | Op::ReadReplacement | Op::ImportReplacement | Op::DiscardReplaced => None,
            Op::RemovePendingReplace => None,
            Op::DeleteReplaced => self.replacement.is_none().then_some(Op::Delete),
            Op::Refresh if self.new.is_none() => Some(Op::Delete),
            Op::Refresh if self.diff.has_changes() => Some(Op::Update),
            Op::Refresh => Some(Op::Same),
            // Reading what was read before changes nothing.
            Op::Read if self.old.is_some() && !self.diff.has_changes() => None,
            op => Some(op),
        }
    }
}
