//! What stores and key services share: their URLs, HTTP, and each cloud's credentials.

pub(crate) mod aws;
pub(crate) mod azure;
pub(crate) mod google;
mod location;

use std::error::Error;
use std::time::Duration;

use plumb_base::{http, text};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub use self::location::redact_url;
pub(crate) use self::location::{Location, plain_path};

/// A cause in words. The caller knows what was being done, and makes the diagnostic.
pub(crate) type Attempt<T> = Result<T, String>;

pub(crate) const CONNECT_TIMEOUT: Duration = http::CONNECT_TIME;
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The most of a server's complaint that is passed on.
const MAX_COMPLAINT: usize = 400;

/// An error with all that lies beneath it, each said once.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    chain
        .reduce(|said, next| if said.contains(&next) { said } else { format!("{said}: {next}") })
        .unwrap_or_default()
}

/// Sends a small request, and reads a successful answer.
pub(crate) async fn call<T: DeserializeOwned>(request: RequestBuilder) -> Attempt<T> {
    let response = http::send(request.timeout(CALL_TIMEOUT)).await.map_err(|error| causes(&error))?;
    let status = response.status();
    let body = response.text().await.map_err(|error| causes(&error))?;
    if !status.is_success() {
        return Err(complaint(status, &body));
    }
    // The parser's message could quote a token or a key.
    serde_json::from_str(&body).map_err(|_| "the server's answer has an unexpected form".into())
}

pub(crate) fn complaint(status: reqwest::StatusCode, body: &str) -> String {
    let words = body.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("the server answered {status}: {}", words.chars().take(MAX_COMPLAINT).collect::<String>())
}

/// The string at a JSON pointer of a server's answer.
pub(crate) fn field(answer: &Json, pointer: &str) -> Attempt<String> {
    let text = answer.pointer(pointer).and_then(Json::as_str);
    text.map(str::to_owned).ok_or_else(|| format!("the server's answer lacks {pointer}"))
}

pub(crate) fn read_file(path: impl AsRef<std::path::Path>) -> Attempt<String> {
    let text =
        text::read(&path).map_err(|error| format!("cannot read {}: {error}", path.as_ref().display()))?;
    Ok(text.trim().to_owned())
}
