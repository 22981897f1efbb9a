//! Storage servers for tests and benchmarks, and a proxy that slows or breaks the way to them.
//!
//! Each server starts on first use, listens on loopback only, and ends with the process that started it.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod cloud;
mod proxy;
mod server;
mod stand_in;
mod stores;

pub use cloud::Cloud;
pub use proxy::{Fault, Proxy};
pub use server::{free_port, http};
pub use stand_in::{Authority, Reply, Request, openssl, serve};
pub use stores::{Kind, Place, VAULT_TOKEN, azure_sas, psql, vault};
