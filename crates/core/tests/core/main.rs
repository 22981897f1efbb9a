//! The pure rules that need no engine around them.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod errors;
mod fields;
mod hidden;
mod migrations;
mod reach;
mod readers;
mod real_schemas;
mod secrets;
mod snapshots;
mod stringified;
