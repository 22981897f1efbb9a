//! `customTimeouts`. A type that has a `timeouts` block keeps the time itself, and can say what it left behind.

use std::time::Duration;

use plumb_engine::provider::{Effect, ProviderError, ProviderResult};
use prost::bytes::Bytes;
use serde_json::Value as Json;

use crate::cty::Cty;
use crate::schema::Kind;

pub const BLOCK: &str = "timeouts";
/// How long a provider that keeps the time itself gets to report that it has run out.
const GRACE: Duration = Duration::from_secs(60);
/// Where the older provider SDK keeps timeouts in private state, in nanoseconds.
const PRIVATE_KEY: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";

/// Writes the timeout of `operation` into `object`, if its type has one. Returns how long to wait for an answer.
pub fn hand_over(
    kind: &Kind,
    object: &mut Cty,
    operation: &str,
    timeout: Option<Duration>,
) -> Option<Duration> {
    let timeout = timeout?;
    let Some(block) = kind.ty.field(BLOCK).filter(|block| block.ty.field(operation).is_some()) else {
        return Some(timeout);
    };
    let own = block
        .ty
        .fields()
        .iter()
        .map(|field| (field.name.clone(), object.get(BLOCK).get(&field.name).clone()));
    let mut timeouts = Cty::Map(own.collect());
    timeouts.set(operation, Cty::String(format!("{}ms", timeout.as_millis())));
    object.set(BLOCK, timeouts);
    Some(timeout.saturating_add(GRACE))
}

/// A delete has no configuration, so the older SDK takes its timeout from private state.
pub fn with_delete_timeout(private: &[u8], timeout: Duration) -> Option<Bytes> {
    let mut notes: Json = serde_json::from_slice(private).ok()?;
    let nanoseconds = u64::try_from(timeout.as_nanos()).ok()?;
    notes.get_mut(PRIVATE_KEY)?.as_object_mut()?.insert("delete".into(), nanoseconds.into());
    Some(notes.to_string().into())
}

/// Gives up on `call` after `limit`, which cancels it in the provider. `effect` is what it may have done by then.
pub async fn within<T>(
    limit: Option<Duration>,
    effect: Effect,
    call: impl Future<Output = ProviderResult<T>>,
) -> ProviderResult<T> {
    let Some(limit) = limit else { return call.await };
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
        let mut error = ProviderError::new(
            effect,
            format!("timed out after {limit:?} without an answer from the provider"),
        );
        error.diagnostic.remedy = Some("raise the resource's `customTimeouts`".into());
        Err(error)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_older_sdks_private_state_is_touched() {
        let private = format!(r#"{{"{PRIVATE_KEY}":{{"create":1,"delete":1}}}}"#);
        let changed = with_delete_timeout(private.as_bytes(), Duration::from_secs(2)).unwrap();
        assert_eq!(changed, private.replace(r#""delete":1"#, r#""delete":2000000000"#));
        assert_eq!(with_delete_timeout(br#"{"other":"e30="}"#, Duration::from_secs(2)), None);
    }
}
