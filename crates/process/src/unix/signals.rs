//! Ctrl-C, requests to end, and the rest of what comes from a terminal or a supervisor.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal as Number, kill_process};
use rustix::termios::{QueueSelector, tcflush};
use tokio::process::Child;
use tokio::signal::unix::{self, SignalKind};

use crate::Signal;

/// Once there is one of these, the signals no longer end this process.
pub struct Signals {
    interrupts: unix::Signal,
    terminations: unix::Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let interrupts = unix::signal(SignalKind::interrupt())?;
        Ok(Self { interrupts, terminations: unix::signal(SignalKind::terminate())? })
    }

    /// This may be cancelled, and called again.
    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupts.recv() => Signal::Interrupt,
            _ = self.terminations.recv() => Signal::Terminate,
        }
    }
}

/// Passes a signal on to a child that is in no [`crate::Group`].
pub fn forward(signal: Signal, child: &Child) {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        kill_process(pid, number(signal)).ok();
    }
}

/// The number of the signal that killed a process.
pub fn killer(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Drops what has been typed and not yet read.
pub fn discard_typed_input() {
    tcflush(io::stdin(), QueueSelector::IFlush).ok();
}

pub(super) fn number(signal: Signal) -> Number {
    match signal {
        Signal::Interrupt => Number::INT,
        Signal::Terminate => Number::TERM,
    }
}
