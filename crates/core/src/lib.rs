//! The pure rules of Plumb: values, state, the journal and the guards.
//!
//! Nothing here does I/O, waits, reads a clock or draws a random number.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod alias;
pub mod autonaming;
pub mod codes;
mod collect;
pub mod decide;
pub mod deletes;
pub mod diagnostic;
pub mod diff;
pub mod encrypted_parts;
pub mod evidence;
pub mod graph;
pub mod guard;
pub mod ignore;
pub mod journal;
pub mod migration;
pub mod package;
pub mod path;
pub mod resource;
pub mod schema;
pub mod secrets;
pub mod setting;
pub mod snapshot;
pub mod sparse;
pub mod step;
pub mod stored;
pub mod targets;
pub mod urn;
pub mod value;

pub use collect::CollectMap;
pub use diagnostic::{Code, Diagnostic, Severity, SourcePosition};
pub use package::Package;
pub use path::PropertyPath;
pub use resource::{Resource, Role, Status};
pub use snapshot::Snapshot;
pub use urn::{ProviderRef, Urn};
pub use value::{Properties, Value};
