//! The files that Plumb shares with Pulumi: `Pulumi.yaml`, `Pulumi.<stack>.yaml` and those in `PULUMI_HOME`.
//!
//! Nothing here reads the environment or talks to the user.

pub mod codes;
pub mod config;
mod declaration;
mod document;
pub mod files;
mod home;
mod key;
mod project;
mod stack_file;

pub use config::Config;
pub use home::Home;
pub use key::{Key, KeyPath};
pub use project::{LocalPlugin, PackageSpec, Project, Runtime};
pub use stack_file::{Encryption, StackFile};
