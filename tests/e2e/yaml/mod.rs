//! YAML programs and the built-in providers.

mod builtin;
mod examples;
mod programs;
