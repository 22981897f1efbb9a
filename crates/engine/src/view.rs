//! Views: the objects inside a resource, such as those of a Terraform module, which its provider reports.
//!
//! The engine shows and stores them, and takes no step of its own on one.

use plumb_core::Properties;
use plumb_core::diff::Diff;
use plumb_core::step::Op;

/// The kind of call in which a provider has reported views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ViewSource {
    /// A read.
    Read,
    /// A create, an update or a delete.
    Change,
}

/// What a provider has done to one view, or found of it.
#[derive(Clone, Debug)]
pub struct ViewStep {
    /// The operation.
    pub op: Op,
    /// With `name`, tells the view from the others of its owner.
    pub type_token: String,
    /// The view's name.
    pub name: String,
    /// Its inputs and outputs after the step. `None` if it has no such state.
    pub new: Option<(Properties, Properties)>,
    /// What has changed.
    pub diff: Diff,
    /// Why the step failed, if it did.
    pub failure: Option<String>,
}
