//! Many independent calls, started in batches. Those that leave together wake a provider once, where single ones keep
//! interrupting it.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// How long a free slot may wait for others.
const GATHERING: Duration = Duration::from_millis(1);

/// Runs at most `slots` of `calls` at a time, and gives their results in the order in which they came.
pub(super) async fn in_batches<F: Future>(
    mut calls: impl Iterator<Item = F>,
    slots: usize,
) -> Vec<F::Output> {
    let (mut running, mut results) = (FuturesUnordered::new(), Vec::new());
    loop {
        running.extend(calls.by_ref().take(slots - running.len()));
        let Some(result) = running.next().await else { return results };
        results.push(result);
        let gather = async {
            while running.len() > slots / 2 {
                results.extend(running.next().await);
            }
        };
        let _ = tokio::time::timeout(GATHERING, gather).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// The millisecond at which each call started, given how many it takes.
    async fn starts(durations: &[u64], slots: usize) -> Vec<u128> {
        let began = Instant::now();
        let calls = durations.iter().map(|&duration| async move {
            let start = began.elapsed().as_millis();
            sleep(Duration::from_millis(duration)).await;
            start
        });
        let mut starts = in_batches(calls, slots).await;
        starts.sort_unstable();
        starts
    }

    #[tokio::test(start_paused = true)]
    async fn a_free_slot_does_not_wait_for_slow_calls() {
        assert_eq!(starts(&[900, 900, 900, 10, 10, 10], 4).await, [0, 0, 0, 0, 11, 22]);
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_waits_once_half_the_slots_are_free() {
        assert_eq!(starts(&[900, 900, 10, 10, 10, 10], 4).await, [0, 0, 0, 0, 10, 10]);
        assert_eq!(starts(&[10, 10, 10], 1).await, [0, 10, 20]);
    }
}
