//! A running provider: its process, and the calls that can be made to it.

mod client;
mod start;

pub use client::{Client, Method};
pub use start::Binary;
