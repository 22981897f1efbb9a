//! Credentials that expire, and are renewed before they do.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use crate::Attempt;

/// Renewal starts this long before the end.
pub(crate) const MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// It is not tried more often than this, for a source that fails or has nothing fresher.
const PAUSE: Duration = Duration::from_secs(10);
/// How long a request waits for a renewal that it could do without.
const EARLY_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub(crate) struct Expiring<T> {
    pub value: T,
    pub end: Option<Timestamp>,
}

impl<T> Expiring<T> {
    pub fn lasts(&self, span: SignedDuration) -> bool {
        self.end.is_none_or(|end| Timestamp::now().duration_until(end) > span)
    }
}

impl Expiring<String> {
    /// Reads the answer of an OAuth token endpoint. Azure writes its numbers as strings.
    pub fn from_oauth(answer: &Json) -> Attempt<Self> {
        let number = |name| answer[name].as_i64().or_else(|| answer[name].as_str()?.parse().ok());
        let end = number("expires_on").and_then(|second| Timestamp::from_second(second).ok());
        let end = end.or_else(|| in_seconds(number("expires_in").unwrap_or(600)));
        Ok(Self { value: crate::field(answer, "/access_token")?, end })
    }
}

pub(crate) fn in_seconds(seconds: i64) -> Option<Timestamp> {
    Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok()
}

/// The time at a JSON pointer. Older releases of AWS's command line end theirs in `UTC`.
pub(crate) fn time_at(answer: &Json, pointer: &str) -> Attempt<Option<Timestamp>> {
    let text = answer.pointer(pointer).and_then(Json::as_str);
    let time = text.map(|text| text.replace("UTC", "Z").parse());
    time.transpose().map_err(|_| format!("{pointer} of the credentials is not a time"))
}

pub(crate) struct Renewing<T> {
    /// With when its source was last asked.
    held: parking_lot::Mutex<Option<(Expiring<T>, Instant)>>,
    turn: tokio::sync::Mutex<()>,
}

impl<T: Clone> Renewing<T> {
    pub fn new() -> Self {
        Self { held: None.into(), turn: ().into() }
    }

    /// What is held, if it is still valid, and whether it is time to renew it.
    fn valid(&self) -> Option<(T, bool)> {
        let held = self.held.lock();
        let (held, asked) = held.as_ref().filter(|(held, _)| held.lasts(SignedDuration::ZERO))?;
        Some((held.value.clone(), !held.lasts(MARGIN) && asked.elapsed() >= PAUSE))
    }

    /// `fetch` is only awaited when it is needed. Its failure counts only once the old value has expired.
    pub async fn get(&self, fetch: impl Future<Output = Attempt<Expiring<T>>>) -> Attempt<T> {
        let _turn = match (self.valid(), self.turn.try_lock()) {
            (Some((value, false)), _) | (Some((value, true)), Err(_)) => return Ok(value),
            (_, Ok(turn)) => turn,
            (None, Err(_)) => self.turn.lock().await,
        };
        let fetched = match self.valid() {
            Some((value, false)) => return Ok(value),
            Some(_) => tokio::time::timeout(EARLY_PATIENCE, fetch).await.unwrap_or(Err("no answer".into())),
            None => fetch.await,
        };
        match fetched {
            Ok(fresh) => Ok(self.held.lock().insert((fresh, Instant::now())).0.value.clone()),
            Err(cause) => {
                tracing::info!("credentials could not be renewed: {cause}");
                if let Some((_, asked)) = &mut *self.held.lock() {
                    *asked = Instant::now();
                }
                self.valid().map(|(value, _)| value).ok_or(cause)
            }
        }
    }
}
