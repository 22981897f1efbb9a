//! Everything that speaks Pulumi's protocol: programs, provider plugins and policy packs, and their downloads.
//!
//! A [`Host`] is the way in. It starts a project's program and providers for the engine.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod assets;
mod cache;
mod child;
pub mod codes;
mod event_stream;
mod folder;
mod host;
mod http;
mod members;
mod policy;
mod project;
mod provider;
mod runtime;
mod server;
mod wire;

pub use event_stream::EventStream;
pub use folder::{InstalledPlugin, PluginFolder, PluginKind, git_package};
pub use host::Host;
pub use plumb_core::package::PULUMI_VERSION;
pub use policy::PolicyPack;
pub use project::{LocalPlugin, Project, Runtime};
pub use runtime::Closure;

/// Checks [`PULUMI_VERSION`] against a range that a project, a plugin or a program requires.
pub fn check_pulumi_version(range: &str) -> Result<(), plumb_core::Diagnostic> {
    plumb_core::package::check_pulumi_version(range, codes::PULUMI_VERSION_UNMET)
}
