//! The engine with programs and providers in the same process. Every run checks every prefix of its journal.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

mod cloud;
mod extensions;
mod guards;
mod habits;
mod histories;
mod hostile;
mod lifecycle;
mod other_stacks;
mod pool;
mod program;
mod recovery;
mod secret_ids;
mod secrets;
mod stack;
mod targets;
mod wild;
