//! The files that Plumb shares with Pulumi: `Pulumi.yaml`, `Pulumi.<stack>.yaml` and those in `PULUMI_HOME`.
//!
//! Nothing here reads the environment or talks to the user.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
pub mod config;
mod declaration;
mod document;
mod edit;
pub mod files;
mod home;
mod key;
mod project;
mod stack_file;
pub mod yaml;

pub use config::Config;
pub use document::{Document, Fields};
pub use home::Home;
pub use key::{Key, KeyPath};
pub use project::{LocalPlugin, PROJECT_KEYS, PackageSpec, Project, Runtime};
pub use stack_file::{Encryption, StackFile};
