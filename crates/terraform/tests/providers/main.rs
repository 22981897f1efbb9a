//! The host against real providers, through the engine's `Provider` trait.
#![allow(clippy::unwrap_used)]

mod failures;
mod published;
mod registry;
mod session;
mod values;
