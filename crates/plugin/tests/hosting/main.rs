//! Real SDKs and plugins, run by the real engine on a state in memory.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod assets;
mod compiled;
mod components;
mod downloads;
mod endings;
mod harness;
mod migrations;
mod modern;
mod node;
mod policies;
mod privacy;
mod providers;
mod python;
mod remote_languages;
mod speed;
mod toolchains;
