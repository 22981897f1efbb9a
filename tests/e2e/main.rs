//! Black-box tests of the `plumb` binary.
#![allow(clippy::unwrap_used)]

mod backends;
mod cli;
mod guarantees;
mod harness;
mod installing;
mod kubernetes;
mod review;
mod sdk;
mod terraform;
mod yaml;
