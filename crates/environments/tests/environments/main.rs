//! Environments, from their files to what a stack takes from them.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod clouds;
mod editing;
mod evaluation;
mod exports;
mod providers;
mod published;
mod repository;
