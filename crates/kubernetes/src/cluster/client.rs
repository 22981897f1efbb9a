//! Requests to the API server: limited in number, retried, and with credentials that are renewed.

use std::error::Error;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::AsyncBufRead;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{Method, Request};
use kube::Config;
use kube::client::AuthError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::error::ApiError;
use super::kubeconfig::server_of;
use crate::settings::Limits;

/// Each request in flight takes a connection, and more than these only queue up in the server.
const MOST_IN_FLIGHT: usize = 32;
/// A little more than the server allows itself.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(70);
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub struct Call {
    method: Method,
    path: String,
    content_type: &'static str,
    body: Vec<u8>,
    /// How long to go on retrying.
    patience: Duration,
    /// Sending it twice does no more than sending it once.
    repeatable: bool,
}

impl Call {
    pub fn get(path: String) -> Self {
        let (content_type, body) = ("application/json", Vec::new());
        Self { method: Method::GET, path, content_type, body, patience: PATIENCE, repeatable: true }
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

    fn request(&self) -> Result<Request<Vec<u8>>, ApiError> {
        Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header(ACCEPT, "application/json, */*")
            .header(CONTENT_TYPE, self.content_type)
            .header(USER_AGENT, concat!("plumb/", env!("CARGO_PKG_VERSION")))
            .body(self.body.clone())
            .map_err(|error| {
                ApiError::unanswered(format!("cannot ask for {}: {error}", self.path), false, false)
            })
    }
}

pub struct Reply<T = Json> {
    pub body: T,
    pub warnings: Vec<String>,
}

pub struct Client {
    config: Config,
    limits: Limits,
    /// With a count of logins, so that many requests that fail on one token cause one new login.
    login: Mutex<(u64, Option<kube::Client>)>,
    in_flight: Semaphore,
    next_turn: parking_lot::Mutex<Instant>,
}

impl Client {
    pub fn new(mut config: Config, limits: Limits) -> Self {
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let (in_flight, next_turn) = (Semaphore::new(MOST_IN_FLIGHT), Instant::now().into());
        Self { config, limits, login: Mutex::default(), in_flight, next_turn }
    }

    pub fn server(&self) -> String {
        server_of(&self.config)
    }

    pub async fn send(&self, call: &Call) -> Result<Reply, ApiError> {
        let Reply { body, warnings } = self.send_raw(call).await?;
        let body = serde_json::from_slice(&body).map_err(|error| {
            ApiError::unanswered(format!("{} did not answer with JSON: {error}", self.server()), true, false)
        })?;
        Ok(Reply { body, warnings })
    }

    pub async fn send_raw(&self, call: &Call) -> Result<Reply<Vec<u8>>, ApiError> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_jitter();
        let mut pauses = backoff.with_max_delay(LONGEST_PAUSE).without_max_times().build();
        let (mut in_doubt, mut renewed, mut deadline) = (false, false, None);
        loop {
            let (login, client) = self.logged_in().await.map_err(|error| error.after(in_doubt))?;
            let error = match self.attempt(&client, call).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error.after(in_doubt),
            };
            in_doubt = error.in_doubt;
            if error.is(401) && !std::mem::replace(&mut renewed, true) {
                self.log_out(login).await;
                continue;
            }
            let asked = Duration::from_secs(error.details.retry_after_seconds.into());
            let pause = pauses.next().unwrap_or(LONGEST_PAUSE).max(asked);
            let deadline = *deadline.get_or_insert(Instant::now() + call.patience);
            if !error.transient || in_doubt && !call.repeatable || Instant::now() + pause > deadline {
                return Err(error);
            }
            sleep(pause).await;
        }
    }

    /// Opens an answer that goes on for as long as the server likes.
    pub async fn stream(&self, call: &Call) -> Option<impl AsyncBufRead + use<>> {
        self.logged_in().await.ok()?.1.request_stream(call.request().ok()?).await.ok()
    }

    async fn attempt(&self, client: &kube::Client, call: &Call) -> Result<Reply<Vec<u8>>, ApiError> {
        self.wait_for_turn().await;
        let _slot = self.in_flight.acquire().await;
        let request = call.request()?.map(Into::into);
        let exchange = async {
            let (head, body) = client.send(request).await?.into_parts();
            Ok((head, body.collect_bytes().await?))
        };
        let limit = self.limits.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let late =
            |_| ApiError::unanswered(format!("{} did not answer in {limit:?}", self.server()), true, true);
        let (head, body) =
            timeout(limit, exchange).await.map_err(late)?.map_err(|error| self.lost(&error))?;
        let headers = |name| head.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        if !head.status.is_success() {
            let mut error = ApiError::answered(head.status.as_u16(), &body);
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

    /// The library renews a token that states its expiry. A certificate, or a token that does not, needs a new client.
    async fn logged_in(&self) -> Result<(u64, kube::Client), ApiError> {
        let mut login = self.login.lock().await;
        let soon = k8s_openapi::jiff::Timestamp::now() + Duration::from_secs(10);
        if let Some(client) =
            login.1.as_ref().filter(|client| client.valid_until().is_none_or(|end| end > soon))
        {
            return Ok((login.0, client.clone()));
        }
        let config = self.config.clone();
        // It runs the credential program, and waits for it.
        let built = tokio::task::spawn_blocking(|| kube::Client::try_from(config)).await;
        let client = built.map_err(|error| kube::Error::Service(error.into())).flatten();
        let client = client.map_err(|error| self.no_credentials(&error))?;
        *login = (login.0 + 1, Some(client.clone()));
        Ok((login.0, client))
    }

    async fn log_out(&self, stale: u64) {
        let mut login = self.login.lock().await;
        if login.0 == stale {
            login.1 = None;
        }
    }

    fn lost(&self, error: &kube::Error) -> ApiError {
        if causes(error).any(|cause| cause.is::<AuthError>()) {
            return self.no_credentials(error);
        }
        let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
        let connected = !causes(error).any(|cause| cause.to_string().contains("(Connect)"));
        let message = format!("cannot reach the cluster at {}: {cause}", self.server());
        ApiError::unanswered(message, connected, !cause.contains("certificate"))
    }

    fn no_credentials(&self, error: &kube::Error) -> ApiError {
        let program =
            self.config.auth_info.exec.as_ref().and_then(|exec| exec.command.as_deref()).unwrap_or_default();
        // What the program printed may be a credential.
        let problem = match causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(AuthError::AuthExecRun { out, .. }) => {
                format!(
                    "`{program}` ended with {} {}",
                    out.status,
                    String::from_utf8_lossy(&out.stderr).trim()
                )
            }
            Some(AuthError::AuthExecParse(_)) => format!("`{program}` printed no ExecCredential"),
            Some(AuthError::AuthExecStart(error)) => format!("cannot run `{program}`: {error}"),
            _ => error.to_string(),
        };
        ApiError::unanswered(
            format!("the kubeconfig gives no credentials for {}: {problem}", self.server()),
            false,
            false,
        )
    }
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&error| error.source())
}
