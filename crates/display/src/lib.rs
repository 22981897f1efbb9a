//! Renders the engine's events for terminals, logs, tools and reviews.
//!
//! Every renderer is a pure function from events to lines. Only the `terminal` module touches
//! the terminal, the clock or a file.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod conceal;
mod context;
mod diagnostic;
mod diff;
mod inputs;
mod json;
mod live;
mod report;
mod review;
mod share;
mod stacks;
mod terminal;
mod text;
mod transcript;

pub mod graph;
pub mod stack_graph;
#[cfg(test)]
mod tests;

pub use context::Options;
pub use inputs::masked_inputs;
pub use json::masked_event_log;
pub use report::Report;
pub use share::Reviewable;
pub use stacks::{StackReport, StacksReport};
pub use terminal::{Display, Format, Pause, Settings, abandon_live_view, print_diagnostic};
pub use text::printable;
