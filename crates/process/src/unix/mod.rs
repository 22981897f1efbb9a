//! Linux and macOS.

pub mod group;
pub mod janitor;
pub mod liveness;
pub mod peer;
pub mod signals;
