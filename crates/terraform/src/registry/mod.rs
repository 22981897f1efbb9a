//! From a declaration to a binary on this machine: a path, a mirror or a registry.

mod address;
mod client;
mod constraint;
mod declaration;
mod install;
mod pins;
mod signature;

pub use declaration::{Declaration, Origin};
pub use install::Installer;
