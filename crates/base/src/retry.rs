//! The one schedule on which a request to any server is sent again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How often a request is repeated under [`Patience::Few`].
const FEW: u32 = 3;
/// No pause under [`Patience::Few`] is longer, whatever the server asks for.
const LONGEST_OF_FEW: Duration = Duration::from_secs(30);

/// How long a failure is worth trying again. Which failures are is for each protocol to say.
#[derive(Clone, Copy, Debug)]
pub enum Patience {
    /// Three more times.
    Few,
    /// Until this long after the first failure.
    For(Duration),
}

/// The pauses between the tries of one request. They double, up to a limit, and are spread at random.
pub struct Retries {
    pauses: ExponentialBackoff,
    first_failure: Option<Instant>,
    few_used: u32,
}

impl Default for Retries {
    fn default() -> Self {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
        Self { pauses: pauses.with_jitter().without_max_times().build(), first_failure: None, few_used: 0 }
    }
}

impl Retries {
    /// Waits for the next try after a failure, or says at once that there is to be none. `asked` is the pause that the
    /// server wants, as in `Retry-After`.
    pub async fn wait(&mut self, patience: Patience, asked: Option<Duration>) -> bool {
        let left = match patience {
            Patience::Few if self.few_used == FEW => Duration::ZERO,
            Patience::Few => {
                self.few_used += 1;
                LONGEST_OF_FEW
            }
            Patience::For(time) => {
                time.saturating_sub(self.first_failure.get_or_insert_with(Instant::now).elapsed())
            }
        };
        let asked = asked.unwrap_or_default();
        if left <= asked {
            return false;
        }
        let pause = self.pauses.next().unwrap_or(LONGEST_PAUSE).clamp(asked, left);
        tracing::debug!("trying again in {pause:?}");
        sleep(pause).await;
        true
    }
}

/// Runs `attempt` again for as long as its error `may_pass`, and `patience` lasts.
pub async fn retrying<T, E, F: Future<Output = Result<T, E>>>(
    patience: Patience,
    may_pass: impl Fn(&E) -> bool,
    mut attempt: impl FnMut() -> F,
) -> Result<T, E> {
    let mut retries = Retries::default();
    loop {
        let error = match attempt().await {
            Err(error) if may_pass(&error) => error,
            settled => return settled,
        };
        if !retries.wait(patience, None).await {
            return Err(error);
        }
    }
}
