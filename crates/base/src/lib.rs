//! What Plumb takes from the machine that it runs on: variables, folders, text files and HTTP.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
#![warn(missing_docs)]

mod environment;
pub mod http;
pub mod text;

pub use environment::Environment;
