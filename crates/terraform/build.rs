//! Compiles the wire definitions.

fn main() {}
