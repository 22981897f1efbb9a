//! The host against real providers, through the engine's `Provider` trait.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod failures;
mod published;
mod registry;
mod session;
mod values;
