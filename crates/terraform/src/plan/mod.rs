//! The host's part in planning: what to propose to a provider, and what its answer means.

mod diff;
mod ignore;
mod proposed;

pub use diff::Change;
pub use ignore::{inputs_of, keep_prior};
pub use proposed::proposed_state;
