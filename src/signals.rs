//! Ctrl-C and SIGTERM. Until a command asks for [`interrupt`], they end the process as they do any other.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use plumb_process::signals::Signals;
use tokio_util::sync::CancellationToken;

use crate::{exit, terminal};

/// A supervisor, or a wrapper such as `npm run`, signals both a process and its group. That is one request.
const ECHO: Duration = Duration::from_millis(500);

/// Fires at the first signal. A later one ends the process at once.
pub fn interrupt() -> CancellationToken {
    static INTERRUPT: OnceLock<CancellationToken> = OnceLock::new();
    INTERRUPT.get_or_init(listen).clone()
}

fn listen() -> CancellationToken {
    let token = CancellationToken::new();
    let Ok(mut signals) = Signals::listen() else { return token };
    let fired = token.clone();
    tokio::spawn(async move {
        let mut first = None;
        loop {
            signals.next().await;
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                stop_at_once();
            }
            fired.cancel();
        }
    });
    token
}

/// This is as safe as a crash: the journal is durable, and the children die with their parent.
#[expect(clippy::exit, reason = "the user asked not to wait for anything")]
fn stop_at_once() -> ! {
    plumb_display::abandon_live_view();
    terminal::tell(
        "\nStopped at once. The next `plumb up` or `plumb refresh` settles the calls that were in flight.",
    );
    std::process::exit(exit::CANCELLED.into())
}
