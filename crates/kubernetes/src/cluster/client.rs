//! Requests to the API server: limited in number, retried, and with credentials that are renewed.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufRead, TryStreamExt};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use plumb_base::retry::{Patience, Retries};
use plumb_base::{Environment, http};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, RETRY_AFTER, WARNING};
use reqwest::{Method, RequestBuilder};
use serde_json::Value as Json;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};

use super::error::ApiError;
use super::kubeconfig::Access;
use super::login::Credentials;
use super::transport::Transport;
use crate::settings::Limits;

/// Each request in flight takes a connection, and more than these only queue up in the server.
const MOST_IN_FLIGHT: usize = 32;
/// A little more than the server allows itself.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(70);
const PATIENCE: Duration = Duration::from_secs(60);

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub struct Call {
    method: Method,
    path: String,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
    /// How long to go on retrying.
    patience: Duration,
    /// Sending it twice does no more than sending it once.
    repeatable: bool,
}

impl Call {
    pub fn get(path: String) -> Self {
        let (accept, content_type, body) = ("application/json, */*", "application/json", Vec::new());
        Self { method: Method::GET, path, accept, content_type, body, patience: PATIENCE, repeatable: true }
    }

    /// Lists a collection without the bodies of its objects.
    pub fn names(path: String) -> Self {
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";
        Self { accept, ..Self::get(path) }
    }

    fn with(method: Method, path: String, body: &Json) -> Self {
        Self { method, body: body.to_string().into(), ..Self::get(path) }
    }

    pub fn post(path: String, object: &Json) -> Self {
        Self { repeatable: object["metadata"]["name"].is_string(), ..Self::with(Method::POST, path, object) }
    }

    pub fn apply(path: String, object: &Json) -> Self {
        Self { content_type: "application/apply-patch+yaml", ..Self::with(Method::PATCH, path, object) }
    }

    pub fn merge(path: String, patch: &Json) -> Self {
        Self { content_type: "application/merge-patch+json", ..Self::with(Method::PATCH, path, patch) }
    }

    pub fn delete(path: String, options: &Json) -> Self {
        Self::with(Method::DELETE, path, options)
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        self.path += &format!("{separator}{key}={}", escape(value));
        self
    }

    pub fn query_if(self, wanted: bool, key: &str, value: &str) -> Self {
        if wanted { self.query(key, value) } else { self }
    }

    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }
}

/// One set of credentials, for as long as they last.
struct Login {
    transport: Transport,
    headers: HeaderMap,
    expires: Option<Timestamp>,
}

impl Login {
    fn request(&self, call: &Call) -> RequestBuilder {
        let Transport { client, base, .. } = &self.transport;
        let request = client.request(call.method.clone(), format!("{base}{}", call.path));
        let request = request.headers(self.headers.clone()).header(ACCEPT, call.accept);
        request.header(CONTENT_TYPE, call.content_type).body(call.body.clone())
    }
}

pub struct Reply<T = Json> {
    pub body: T,
    pub warnings: Vec<String>,
}

pub struct Client {
    server: String,
    environment: Environment,
    limits: Limits,
    /// The access is here as a login may renew its tokens.
    login: Mutex<(Access, Option<Arc<Login>>)>,
    in_flight: Semaphore,
    next_turn: parking_lot::Mutex<Instant>,
}

impl Client {
    pub fn new(access: Access, environment: Environment, limits: Limits) -> Self {
        let (in_flight, next_turn) = (Semaphore::new(MOST_IN_FLIGHT), Instant::now().into());
        let (server, login) = (access.server(), Mutex::new((access, None)));
        Self { server, environment, limits, login, in_flight, next_turn }
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// A kubeconfig for another program, with the credentials as they are now.
    pub async fn kubeconfig(&self) -> Result<Option<Json>, ApiError> {
        self.logged_in().await?;
        Ok(self.login.lock().await.0.kubeconfig())
    }

    /// The error for an answer that is not the one that an API server gives.
    pub fn stranger(&self) -> ApiError {
        let message = format!("{} did not answer as a Kubernetes API server does", self.server);
        ApiError::unanswered(message, true, false)
    }

    pub async fn send(&self, call: &Call) -> Result<Reply, ApiError> {
        let Reply { body, warnings } = self.send_raw(call).await?;
        Ok(Reply { body: serde_json::from_slice(&body).map_err(|_| self.stranger())?, warnings })
    }

    pub async fn send_raw(&self, call: &Call) -> Result<Reply<Vec<u8>>, ApiError> {
        let (mut retries, mut in_doubt, mut renewed) = (Retries::default(), false, false);
        loop {
            let login = self.logged_in().await.map_err(|error| error.after(in_doubt))?;
            let error = match self.attempt(&login, call).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error.after(in_doubt),
            };
            in_doubt = error.in_doubt;
            if error.is(401) && !std::mem::replace(&mut renewed, true) {
                self.log_out(&login).await;
                continue;
            }
            let asked = Duration::from_secs(error.details.retry_after_seconds.into());
            let may_repeat = error.transient && (call.repeatable || !in_doubt);
            if !may_repeat || !retries.wait(Patience::For(call.patience), Some(asked)).await {
                return Err(error);
            }
        }
    }

    /// Opens an answer that goes on for as long as the server likes.
    pub async fn stream(&self, call: &Call) -> Option<impl AsyncBufRead + use<>> {
        let answer = http::send(self.logged_in().await.ok()?.request(call)).await.ok()?;
        Some(answer.error_for_status().ok()?.bytes_stream().map_err(io::Error::other).into_async_read())
    }

    fn time_limit(&self) -> Duration {
        self.limits.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    async fn attempt(&self, login: &Login, call: &Call) -> Result<Reply<Vec<u8>>, ApiError> {
        self.wait_for_turn().await;
        let _slot = self.in_flight.acquire().await;
        let exchange = async {
            let mut answer = http::send(login.request(call)).await?;
            Ok((answer.status(), std::mem::take(answer.headers_mut()), answer.bytes().await?))
        };
        let limit = self.time_limit();
        let late = |_| {
            let message = format!("{} did not answer in {limit:?}", self.server);
            ApiError::unanswered(message, true, true).in_silence(!login.transport.proxied)
        };
        let (status, headers, body) =
            timeout(limit, exchange).await.map_err(late)?.map_err(|error| self.lost(login, error))?;
        let headers = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        if !status.is_success() {
            let mut error = ApiError::answered(status.as_u16(), &body);
            let asked = headers(RETRY_AFTER).find_map(|seconds| seconds.parse().ok());
            error.details.retry_after_seconds = asked.unwrap_or(error.details.retry_after_seconds);
            return Err(error);
        }
        // A warning reads `299 - "text"`.
        let warnings =
            headers(WARNING).filter_map(|warning| serde_json::from_str(warning.splitn(3, ' ').nth(2)?).ok());
        Ok(Reply { body: body.into(), warnings: warnings.collect() })
    }

    /// Keeps to `kubeClientSettings.qps`, with its burst.
    async fn wait_for_turn(&self) {
        let Some(interval) = self.limits.per_second.map(|rate| Duration::from_secs_f64(1.0 / rate)) else {
            return;
        };
        let turn = {
            let mut next = self.next_turn.lock();
            *next = (*next).max(Instant::now()) + interval;
            next.checked_sub(interval * self.limits.burst.map_or(1, Into::into))
        };
        sleep_until(turn.unwrap_or_else(Instant::now)).await;
    }

    async fn logged_in(&self) -> Result<Arc<Login>, ApiError> {
        let (access, login) = &mut *self.login.lock().await;
        let now = Timestamp::now();
        if let Some(login) = login.as_ref().filter(|login| login.expires.is_none_or(|end| end > now)) {
            return Ok(login.clone());
        }
        let failed = |lack: &str, why| {
            ApiError::unanswered(format!("the kubeconfig {lack} {}: {why}", self.server), false, false)
        };
        let Credentials { headers, key_pair, expires } = (Credentials::obtain(access, &self.environment)
            .await)
            .map_err(|why| failed("gives no credentials for", why))?;
        let silence = self.time_limit().max(http::SILENCE);
        let transport = Transport::new(access, &self.environment, key_pair, silence)
            .map_err(|why| failed("cannot be used for", why))?;
        Ok(login.insert(Arc::new(Login { transport, headers, expires })).clone())
    }

    /// Many requests that fail on one token cause one new login.
    async fn log_out(&self, stale: &Arc<Login>) {
        self.login.lock().await.1.take_if(|login| Arc::ptr_eq(login, stale));
    }

    fn lost(&self, login: &Login, error: reqwest::Error) -> ApiError {
        let (sent, lasting) =
            (!error.is_connect() && !error.is_builder(), error.is_builder() || is_tls(&error));
        let message = format!("cannot reach the cluster at {}: {}", self.server, http::cause(error));
        ApiError::unanswered(message, sent, !lasting).in_silence(!lasting && !login.transport.proxied)
    }
}

/// Whether a server did answer, but one side refused the other's certificate or protocol.
fn is_tls(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref).map(|inner| inner as &dyn Error);
    error.is::<rustls::Error>() || wrapped.or(error.source()).is_some_and(is_tls)
}
