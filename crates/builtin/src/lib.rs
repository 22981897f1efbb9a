//! The providers that need no download, and the [`Router`] that chooses between them and plugins.

pub mod codes;
mod command;
mod fallback;
mod random;
mod router;
mod spec;

pub use router::Router;
