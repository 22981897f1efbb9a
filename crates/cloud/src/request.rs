//! Sending a request until it has an answer that waiting would not change.

use std::time::Duration;

use bytes::Bytes;
use plumb_base::retry::{Patience, Retries};
use plumb_base::{Environment, http};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Request, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::Attempt;

/// How long a small request is waited for, and a throttled one sent again.
const CALL_PATIENCE: Duration = Duration::from_secs(30);
/// A signature grows stale, so no request is sent again for longer than this.
const LONGEST_THROTTLE: Duration = Duration::from_secs(120);
/// The slowest upload that is waited for.
const BYTES_PER_SECOND: u64 = 50_000;
/// The most of a server's complaint that is passed on.
const MAX_COMPLAINT: usize = 400;
/// AWS throttles with the statuses 400 and 403 too, and Google with 403.
const THROTTLED: [&str; 6] = [
    "Throttl",
    "TooManyRequests",
    "RequestLimitExceeded",
    "SlowDown",
    "rateLimitExceeded",
    "RateLimitExceeded",
];
/// The codes of faults that pass, though their status puts the blame on the client.
const TRANSIENT: [&str; 4] =
    ["RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "IDPCommunicationError"];

/// A whole response, with any status.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// An error as S3, STS and Azure write it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct XmlError {
    code: String,
    message: String,
    error: Option<Box<XmlError>>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> &str {
        plumb_base::text::without_bom(str::from_utf8(&self.body).unwrap_or_default())
    }

    /// The answer, if its status is a success.
    pub fn success(self) -> Attempt<Self> {
        if self.status.is_success() { Ok(self) } else { Err(self.complaint()) }
    }

    pub fn json(&self) -> Attempt<Json> {
        crate::parse_json(&self.body, "the server's answer")
    }

    /// The parser's message is left out, since it could quote a key.
    pub fn xml<T: serde::de::DeserializeOwned>(&self) -> Attempt<T> {
        quick_xml::de::from_str(self.text()).map_err(|_| "the server's answer has an unexpected form".into())
    }

    /// The status, and what the server says of it.
    pub fn complaint(&self) -> String {
        // The rest of an XML error can repeat the request, with its session token.
        let said = match self.xml::<XmlError>() {
            Ok(XmlError { error: Some(error), .. }) => format!("{} {}", error.code, error.message),
            Ok(error) if !error.code.is_empty() => format!("{} {}", error.code, error.message),
            _ => self.text().to_owned(),
        };
        format!("the server answered {}: {}", self.status, brief(&said)).trim_end_matches([':', ' ']).into()
    }

    /// Whether it is a failure that names one of these error codes.
    pub fn mentions(&self, codes: &[&str]) -> bool {
        !self.status.is_success() && {
            let said = self.complaint();
            codes.iter().any(|code| said.contains(code))
        }
    }

    fn is_throttled(&self) -> bool {
        match self.status.as_u16() {
            429 => true,
            400 | 403 => self.mentions(&THROTTLED),
            503 => self.mentions(&["SlowDown", "ServerBusy"]) || self.header("retry-after").is_some(),
            _ => false,
        }
    }

    /// Whether the same request may succeed later.
    pub fn may_pass(&self) -> bool {
        match self.status.as_u16() {
            501 => false,
            408 | 500..600 => true,
            400 | 409 if self.mentions(&TRANSIENT) => true,
            _ => self.is_throttled(),
        }
    }
}

pub(crate) fn brief(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_COMPLAINT).collect()
}

/// Sends a small request that is safe to repeat, and reads the JSON of a successful answer.
pub async fn call(request: RequestBuilder) -> Attempt<Json> {
    fetch(request).await?.json()
}

pub(crate) async fn fetch(request: RequestBuilder) -> Attempt<Answer> {
    exchange(request, CALL_PATIENCE).await?.success()
}

/// Sends a request that is safe to repeat: a few times while it fails in a way that may pass, and for as long as
/// `patience` while it is throttled. A server that stays silent for that long is given up.
pub async fn exchange(request: RequestBuilder, patience: Duration) -> Attempt<Answer> {
    let (client, request) = request.build_split();
    let request = request.map_err(http::cause)?;
    let mut retries = Retries::default();
    loop {
        let copy = request.try_clone().ok_or("the request cannot be sent twice")?;
        let outcome = once(&client, copy, patience).await?;
        let patience = match &outcome {
            Ok(answer) if answer.is_throttled() => Patience::For(patience.min(LONGEST_THROTTLE)),
            Ok(answer) if !answer.may_pass() => return outcome,
            _ => Patience::Few,
        };
        let asked = outcome.as_ref().ok().and_then(|answer| answer.header("retry-after")?.parse().ok());
        if !retries.wait(patience, asked.map(Duration::from_secs)).await {
            return outcome;
        }
    }
}

/// The outer error is silence, and the inner one a connection that failed.
async fn once(client: &Client, request: Request, patience: Duration) -> Attempt<Attempt<Answer>> {
    let size = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
    let limit = patience + Duration::from_secs(size as u64 / BYTES_PER_SECOND);
    let silence = |_| format!("no answer came within {} s", limit.as_secs());
    let sent = http::send(RequestBuilder::from_parts(client.clone(), request));
    let mut response = match tokio::time::timeout(limit, sent).await.map_err(silence)? {
        Ok(response) => response,
        Err(error) => return Ok(Err(http::describe(error))),
    };
    let mut body = Vec::new();
    loop {
        match tokio::time::timeout(patience, response.chunk()).await.map_err(silence)? {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(error) => return Ok(Err(http::describe(error))),
        }
    }
    Ok(Ok(Answer { status: response.status(), headers: response.headers().clone(), body: body.into() }))
}

/// Asks the service by which a machine learns its own identity. It is never reached through a proxy, and outside
/// its cloud it is not there, which must not take long to find out.
pub(crate) async fn ask_machine(
    environment: &Environment,
    request: impl FnOnce(Client) -> RequestBuilder,
) -> Attempt<Answer> {
    let builder = strict_client(environment)?.no_proxy().connect_timeout(Duration::from_secs(1));
    exchange(request(builder.build().map_err(http::describe)?), Duration::from_secs(3)).await
}

/// A client for [`exchange`], which sets its own time limits. It follows no redirect: one would take a token to
/// another host, and turn a write into a read that seems to have succeeded.
pub fn strict_client(environment: &Environment) -> Attempt<ClientBuilder> {
    Ok(http::builder(environment)?.redirect(Policy::none()).read_timeout(Duration::from_secs(24 * 60 * 60)))
}
