//! Holds an update to what its preview showed, at once or across a review.
//!
//! An [`Approval`] is the gate of one run: it lets no delete or replacement through that the preview did not
//! show. A [`Plan`] is a preview in a file, against which a later preview is checked.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod action;
mod approval;
pub mod codes;
mod compare;
mod origin;
mod plan;

pub use approval::{Approval, Approver};
pub use origin::Origin;
pub use plan::Plan;
