//! Plumb as a library: all that the `plumb` command does, without its arguments, prompts and rendering.
//!
//! A [`Workspace`] is a folder, with the project and the backend that belong to it. It hands out [`Stack`]s, which are
//! configured, previewed, applied and edited. Nothing here prints, exits or reads the process's variables, so any number
//! of stacks can run at once, each with an [`Environment`] of its own. Questions go to a [`Reviewer`].
//! [`Stacks`] runs stacks that read each other's outputs as one.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod config;
mod edit;
mod environments;
pub mod errors;
mod frontend;
mod hosts;
mod import;
pub mod keys;
mod many;
mod migrate;
mod other_stacks;
mod pending;
mod run;
mod stack;
mod template;
pub mod variables;
mod workspace;

pub use config::{Assignment, EffectiveConfig};
pub use edit::{Move, Replacement, resolve_all};
pub use environments::Environments;
pub use frontend::{Frontend, Proposal, Question, Reviewer, Unattended};
pub use hosts::Hosts;
pub use import::{ImportRequest, Imported, TerraformImport};
pub use many::{Ending, Filter, OutputUse, StackOutcome, Stacks, StacksOptions, StacksOutcome, StacksPlan};
pub use migrate::{Migrated, Migration, in_order_of_references};
pub use plumb_base::Environment;
pub use plumb_environments::Mode;
pub use run::{Outcome, PolicyPack, ProgramSource, RunOptions};
pub use stack::{Removal, Revision, Stack};
pub use template::{Template, TemplateSettings, TemplateValues, set_runtime_options};
pub use workspace::{Settings, Workspace};

/// Every failure is a [`plumb_core::Diagnostic`], with a code, a cause and a remedy.
pub type Result<T, E = plumb_core::Diagnostic> = std::result::Result<T, E>;
