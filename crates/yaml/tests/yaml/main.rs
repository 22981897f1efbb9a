#![allow(clippy::unwrap_used)]

mod errors;
mod expressions;
mod harness;
mod resources;
