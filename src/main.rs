//! The `plumb` command: arguments, the terminal, and the wiring of the other crates.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod arguments;
mod commands;
mod context;
mod deploy;
mod editing;
mod env;
mod exit;
mod logging;
mod signals;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use plumb_allocator as _;
use plumb_workspace::codes;

/// Values nest 200 deep, and their codecs recurse. Only the pages that are touched take memory.
const STACK_SIZE: usize = 64 << 20;
/// A prompt that was interrupted has a thread waiting for input, which never ends.
const THREAD_PATIENCE: Duration = Duration::from_millis(250);

fn main() -> std::io::Result<ExitCode> {
    plumb_base::http::install_tls();
    // The program and the providers need a core too. A worker more would only hand tasks to and fro.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(workers).thread_stack_size(STACK_SIZE).enable_all().build()?;
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let status = runtime.block_on(arguments::run());
        // Threads that end are joined: to detach one just as it ends can crash glibc, which frees a stack this large at once.
        runtime.shutdown_timeout(THREAD_PATIENCE);
        status
    })?;
    Ok(thread.join().unwrap_or(ExitCode::from(exit::INTERNAL_ERROR)))
}
