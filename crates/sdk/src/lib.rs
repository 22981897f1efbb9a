//! The crate that Rust programs for Plumb link.
