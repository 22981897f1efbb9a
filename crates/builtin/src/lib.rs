//! The providers that need no download, and the [`Router`] that chooses between them and plugins.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod command;
mod fallback;
mod random;
mod router;
mod spec;

pub use router::Router;

/// The schema of a built-in package, in Pulumi's JSON format.
pub fn schema_json(package: &str) -> Option<String> {
    match package {
        "command" => Some(command::PACKAGE.json()),
        "random" => Some(random::PACKAGE.json()),
        _ => None,
    }
}
