//! Tells the log of `--verbose` what a slow or stuck run is waiting for.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

/// A wait is first logged after this long, and then at intervals that double.
const NOTICEABLE: Duration = Duration::from_secs(1);

/// Awaits `work`. `what` ends the sentence "waiting for".
pub(super) async fn waiting_for<T>(what: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    let (mut work, began) = (pin!(work), Instant::now());
    if !tracing::enabled!(tracing::Level::DEBUG) {
        return work.await;
    }
    loop {
        match timeout(began.elapsed().max(NOTICEABLE), &mut work).await {
            Ok(done) if began.elapsed() < NOTICEABLE => return done,
            Ok(done) => {
                tracing::debug!(took = ?began.elapsed(), "done waiting for {}", what());
                return done;
            }
            Err(_) => tracing::debug!(so_far = ?began.elapsed(), "waiting for {}", what()),
        }
    }
}
