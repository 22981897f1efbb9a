//! Black-box tests of the `plumb` binary.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod backends;
mod cli;
mod environments;
mod guarantees;
mod harness;
mod installing;
mod kubernetes;
mod manual;
mod released;
mod review;
mod sdk;
mod stacks;
mod terraform;
mod yaml;
