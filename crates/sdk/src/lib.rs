//! Write infrastructure in Rust.
//!
//! A program hands a function to [`run`]. The function declares resources, with types that
//! `plumb package add` generates. Each declaration returns at once, and what a resource will report is an
//! [`Output`], which is `Copy` and can be given to other resources wherever a plain value can.
//!
//! ```ignore
//! use plumb_random::{RandomPet, RandomPetArgs};
//!
//! fn main() {
//!     plumb::run(|| {
//!         let pet = RandomPet::new("pet", RandomPetArgs::new().length(3));
//!         plumb::export("greeting", plumb::format!("hello, {}", pet.id()));
//!         Ok(())
//!     })
//! }
//! ```
//!
//! A program runs on one thread, so its closures need not be `Send`. The [`testing`] module runs one with
//! no engine.

#![warn(missing_docs)]
#![allow(clippy::disallowed_methods, reason = "this runs in the program's own process")]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod asset;
mod component;
mod config;
mod context;
mod data;
mod error;
mod format;
#[doc(hidden)]
pub mod generated;
mod grpc;
mod hook;
mod input;
mod invoke;
pub mod log;
mod macros;
mod marks;
mod options;
mod output;
mod package;
mod promise;
mod resource;
mod run;
pub mod testing;
mod transform;
mod untyped;
mod view;
mod wire;

pub use asset::{Archive, Asset};
pub use component::{Component, component, component_with_options};
pub use config::Config;
pub use data::{Data, Map};
pub use error::{Error, Result};
pub use hook::{ErrorHook, Hook, HookCall};
pub use input::{Input, Mixed};
pub use invoke::InvokeOptions;
pub use options::{Alias, Options};
pub use output::{Join, Output, all, secret};
pub use resource::{Handle, ProviderResource, Resource};
pub use run::{export, is_preview, organization, project, run, run_inline, stack};
pub use serde_json::Value;
pub use transform::{Transformed, transform_all};
pub use untyped::{CustomResource, StackReference, invoke};
pub use view::{Known, MaybePending, Pending, Set, Source, Unset};
