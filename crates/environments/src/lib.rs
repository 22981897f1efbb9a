//! Environments in the format of Pulumi ESC, kept as files in a repository.
//!
//! A [`Definition`] is what a file says. [`evaluate`] makes a [`Value`] of definitions, and does no I/O: it asks its
//! [`Sources`], and takes "not known" for an answer. An [`Opener`] evaluates, fetches all that was asked for at once,
//! and evaluates again until nothing is unknown. So no provider is called for an environment that has an error.
//! [`Exports`] are what a stack or a command takes from the result.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod convert;
mod definition;
mod evaluate;
mod exports;
mod file;
mod functions;
mod library;
mod mask;
mod open;
mod providers;
mod schema;
mod template;
mod temporary;
mod value;

pub use convert::UNKNOWN;
pub use definition::{Definition, ROTATED};
pub use evaluate::{Evaluation, Sources, evaluate};
pub use exports::Exports;
pub use file::{EnvironmentFile, Setting};
pub use library::{Library, Name};
pub use mask::Masker;
pub use open::{Host, Key, Mode, Opened, Opener};
pub use schema::validate;
pub use template::{Part, parse as parse_template};
pub use temporary::TemporaryFiles;
pub use value::{Data, Origin, Value};
