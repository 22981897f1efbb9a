//! The asynchronous driver that takes a stack to what its program asks for.
//!
//! It reaches the world only through the traits here, and never prints or reads the environment.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod deployment;
pub mod event;
mod held;
pub mod monitor;
mod pool;
pub mod provider;
mod run;
pub mod view;

pub use deployment::{Applied, Deletes, Deployment, Mode, Operation, Outcome};
pub use event::{Event, Events};
pub use monitor::{Monitor, Program};
pub use pool::ProviderPool;
pub use provider::{Provider, ProviderError, ProviderHost};
