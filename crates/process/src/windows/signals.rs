//! Ctrl-C, Ctrl-Break, and the rest of what comes from a console.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::ExitStatus;

use tokio::process::Child;
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};
use windows_sys::Win32::System::Console::FlushConsoleInputBuffer;

use crate::Signal;

/// Once there is one of these, the keys no longer end this process.
pub struct Signals(CtrlC, CtrlBreak);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?))
    }

    /// This may be cancelled, and called again.
    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.0.recv() => Signal::Interrupt,
            _ = self.1.recv() => Signal::Terminate,
        }
    }
}

/// The console has told the child already, as it is in Plumb's own group.
pub fn forward(_: Signal, _: &Child) {}

/// Every process ends with a status.
pub fn killer(_: ExitStatus) -> Option<i32> {
    None
}

/// Drops what has been typed and not yet read.
pub fn discard_typed_input() {
    // SAFETY: the call fails without harm on a handle that is not a console's.
    unsafe { FlushConsoleInputBuffer(io::stdin().as_raw_handle()) };
}
