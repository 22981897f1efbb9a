//! Hosts Terraform providers over plugin protocols 5 and 6.
//!
//! `cty`, `naming`, `convert` and `plan` are pure rules over the types of `schema`. `plugin` runs a provider,
//! `provider` drives it for the engine, and `registry` finds its binary.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod convert;
mod cty;
mod foreign;
mod host;
mod naming;
mod plan;
mod plugin;
mod provider;
mod registry;
mod schema;
mod wire;

pub use foreign::{ForeignObject, ForeignObjects, ResourceTypes, is_package_of, read_foreign_state};
pub use host::Host;

/// The plugin that a package names when it is a Terraform provider.
pub const PLUGIN: &str = "terraform-provider";
