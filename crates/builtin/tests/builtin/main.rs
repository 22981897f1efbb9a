#![allow(clippy::unwrap_used)]

mod command;
mod harness;
mod random;
mod router;
