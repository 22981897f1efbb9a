//! Edits and comparisons of a stack's state. Each edit takes a snapshot and gives a new one.
//!
//! Nothing here does I/O. The caller shows what [`compare`] finds, verifies the result and saves it.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod compare;
mod delete;
mod providers;
mod rename;
mod repair;
mod select;
mod transfer;

use std::collections::HashSet;
use std::sync::Arc;

use plumb_core::{Resource, Snapshot, Status, Urn};

pub use compare::{Difference, FieldChange, compare};
pub use delete::{Deletion, delete};
pub use providers::complete_providers;
pub use rename::{rename, rename_stack};
pub use repair::repair;
pub use select::resolve;
pub use transfer::{Transfer, Transferred, transfer};

/// Applies `change` to the entries with these URNs, but for those that only wait to be deleted.
pub fn mark(snapshot: &Snapshot, urns: &[Urn], change: impl Fn(&mut Resource)) -> Snapshot {
    let urns: HashSet<_> = urns.iter().collect();
    let live: HashSet<_> = (snapshot.resources.iter())
        .filter_map(|resource| (resource.status != Status::Condemned).then_some(&resource.urn))
        .collect();
    let mut marked = snapshot.clone();
    for resource in marked.resources.iter_mut().filter(|resource| urns.contains(&resource.urn)) {
        // With no live twin, the condemned entry is all that the user can have meant.
        if resource.status != Status::Condemned || !live.contains(&resource.urn) {
            change(Arc::make_mut(resource));
        }
    }
    marked
}
