//! The project, config and workspace files, through the crate's interface.
#![allow(clippy::unwrap_used)]

mod digits;
mod home;
mod project_file;
mod stack_file;
