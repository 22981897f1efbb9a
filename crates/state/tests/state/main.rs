//! The state crate through its public API, on real disks and servers, and beside Pulumi itself.

#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod buckets;
mod checkpoints;
mod conformance;
mod fuzz;
mod journal;
mod key_services;
mod locks;
mod postgres;
mod pulumi;
mod remote;
mod secrets;
mod service;
mod support;
