//! The pure rules that need no engine around them.
#![allow(clippy::unwrap_used)]

mod fields;
mod readers;
mod real_schemas;
mod snapshots;
mod stringified;
