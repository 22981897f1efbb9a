//! The parts of Pulumi's gRPC protocol that Plumb speaks, generated from the files in `proto/`.
//!
//! [`Struct`] is `google.protobuf.Struct` on the wire, but is decoded one level at a time.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

include!(concat!(env!("OUT_DIR"), "/pulumirpc.rs"));

/// The largest message that either side accepts, in bytes.
pub const MAX_MESSAGE: usize = 400 << 20;
