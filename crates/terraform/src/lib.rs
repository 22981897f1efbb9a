//! Hosts Terraform providers over plugin protocols 5 and 6.

pub mod codes;
mod host;

pub use host::Host;

/// The plugin that a package names when it is a Terraform provider.
pub const PLUGIN: &str = "terraform-provider";
