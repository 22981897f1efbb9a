//! What Plumb takes from the machine that it runs on: variables, folders, files and HTTP.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
#![warn(missing_docs)]

mod environment;
pub mod file;
pub mod http;
pub mod retry;
pub mod text;

pub use environment::{Environment, PATH_SEPARATOR, SHELL};
