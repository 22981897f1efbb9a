//! `--verbose`: what Plumb is doing and waiting for, on standard error.

use std::io::{self, Write};
use std::sync::Mutex;

use plumb_engine::Events;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use crate::terminal;

/// The event streams of the process. Each knows the secrets of its stack.
static STREAMS: Mutex<Vec<Events>> = Mutex::new(Vec::new());

/// Pulumi's levels go up to 11, and its users know 9 as the one that says all.
pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1..9 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines =
        tracing_subscriber::fmt::layer().with_timer(uptime()).with_level(false).with_writer(|| Masked);
    // Libraries log whole requests, with their credentials.
    let own = Targets::new().with_target("plumb", level);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(own));
}

/// Masks in the log whatever `events` masks.
pub fn mask_secrets_of(events: &Events) {
    STREAMS.lock().into_iter().for_each(|mut streams| streams.push(events.clone()));
}

/// Gets each entry in one write.
struct Masked;

impl Write for Masked {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let mut text = String::from_utf8_lossy(entry).trim_end().to_owned();
        if let Ok(streams) = STREAMS.lock() {
            streams.iter().for_each(|events| events.mask(&mut text));
            terminal::tell(&text);
        }
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
