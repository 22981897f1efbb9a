//! Requests to the service: tokens, compression, retries and errors.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use plumb_base::retry::{Patience, Retries};
use plumb_base::{Environment, http};
use plumb_core::Diagnostic;
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::logins::{Account, Logins};
use crate::checkpoint::{Compression, expand};
use crate::{Result, blocking, codes};

/// How long a request that is safe to repeat is tried again, unless results depend on it.
pub(super) const HICCUP: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
/// The most of a complaint that is passed on.
const MAX_COMPLAINT: usize = 400;

/// Sends one account's token to one host.
pub(crate) struct Client {
    pub url: String,
    /// How long a request that results depend on is tried again.
    pub patience: Duration,
    http: reqwest::Client,
    account: tokio::sync::Mutex<Account>,
    logins: Logins,
    /// Each warning of the service, and whether it has been passed on.
    warnings: Mutex<BTreeMap<String, bool>>,
    /// How many seconds the service's clock is ahead of ours.
    skew: Mutex<i64>,
}

pub(super) struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Bytes>,
    is_zipped: bool,
    /// For how long it may be sent again once it may have had its effect.
    repeat_for: Duration,
    lease: Option<&'a Mutex<String>>,
    tag: Option<String>,
}

pub(super) struct Answer {
    pub body: Bytes,
    /// Its `ETag`.
    pub tag: Option<String>,
}

/// A request that was refused, or not answered.
pub(super) struct Failure {
    /// Absent where there was no answer.
    pub status: Option<u16>,
    pub body: Json,
    message: String,
    url: String,
    retry_after: Option<Duration>,
    /// It is known not to have reached the service.
    is_unsent: bool,
}

impl Client {
    pub fn new(url: &str, account: Account, environment: &Environment, patience: Duration) -> Result<Self> {
        // A redirect would take a body of secrets to another host.
        let built = http::builder(environment).and_then(|builder| {
            let builder = builder.redirect(reqwest::redirect::Policy::none());
            builder.tls_danger_accept_invalid_certs(account.insecure).build().map_err(http::describe)
        });
        Ok(Self {
            url: url.to_owned(),
            patience,
            http: built.map_err(|cause| crate::store::invalid_url(url, cause))?,
            account: account.into(),
            logins: Logins::new(environment)?,
            warnings: Mutex::default(),
            skew: Mutex::default(),
        })
    }

    pub(super) fn get(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::GET, path).repeatable()
    }

    pub(super) fn post(&self, path: impl Into<String>) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub(super) fn request(&self, method: Method, path: impl Into<String>) -> Request<'_> {
        let (query, body, is_zipped, repeat_for, lease, tag) = Default::default();
        Request { client: self, method, path: path.into(), query, body, is_zipped, repeat_for, lease, tag }
    }

    /// The account as it is now: its tokens may have been renewed.
    pub(super) async fn account(&self) -> Account {
        self.account.lock().await.clone()
    }

    /// Seconds since 1970, by the service's clock as far as its answers have shown it.
    pub(super) fn now(&self) -> i64 {
        Timestamp::now().as_second() + *self.skew.lock()
    }

    /// The warnings that came with answers. Each is given once.
    pub(super) fn take_warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.warnings.lock();
        let fresh =
            warnings.iter_mut().filter_map(|(text, told)| (!std::mem::replace(told, true)).then_some(text));
        fresh.map(|text| Diagnostic::warning(codes::SERVICE_MESSAGE, text)).collect()
    }

    /// Trades a grant for tokens. It carries its own proof, and no header.
    pub(super) async fn grant(&self, form: &[(&str, &str)]) -> Result<Grant, Failure> {
        let request = self.http.post(format!("{}/api/oauth/token", self.url)).form(form);
        let secrets: Vec<_> =
            form.iter().filter(|(key, _)| key.ends_with("token")).map(|pair| pair.1).collect();
        self.parse(&self.exchange(request, &secrets).await?.body)
    }

    /// Gets a new token in place of `refused`, if the account can. Gives whether there is a new one.
    async fn refresh(&self, refused: &str) -> bool {
        let mut account = self.account.lock().await;
        if account.access_token != refused {
            return true;
        }
        let Some(token) = &account.refresh_token else { return false };
        let Ok(grant) = self.grant(&[("grant_type", "refresh_token"), ("refresh_token", token)]).await else {
            return false;
        };
        account.access_token = grant.access_token;
        account.refresh_token = grant.refresh_token.or(account.refresh_token.take());
        if let Err(error) = self.logins.save_account(&self.url, &account) {
            self.warnings.lock().insert(format!("the renewed login was not saved: {error}"), false);
        }
        true
    }

    async fn exchange(&self, request: reqwest::RequestBuilder, tokens: &[&str]) -> Result<Answer, Failure> {
        let unanswered = |error: reqwest::Error| {
            let is_unsent = error.is_connect();
            Failure { is_unsent, ..self.failure(http::cause(error)) }
        };
        let response = http::send(request).await.map_err(unanswered)?;
        self.note_headers(&response);
        let seconds = text_header(&response, header::RETRY_AFTER).and_then(|text| text.parse().ok());
        let tag = text_header(&response, header::ETAG).map(str::to_owned);
        let (status, body) = (response.status(), response.bytes().await.map_err(unanswered)?);
        let body = blocking(|| expand(body)).await.map_err(|cause| self.failure(cause.to_string()))?;
        if status.is_success() {
            return Ok(Answer { body, tag });
        }
        let json: Json = serde_json::from_slice(&body).unwrap_or_default();
        let said = json["message"].as_str().or(status.canonical_reason()).unwrap_or_default().to_owned();
        let tokens = tokens.iter().filter(|token| !token.is_empty());
        let said = tokens.fold(said, |said, token| said.replace(token, "[token]"));
        // The body's code counts, but for the statuses that a gateway may give.
        let code = json["code"].as_u64().and_then(|code| code.try_into().ok());
        let code = code.filter(|code| *code >= 400 && !matches!(status.as_u16(), 401 | 403 | 429));
        Err(Failure {
            status: Some(code.unwrap_or(status.as_u16())),
            body: json,
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
            ..self.failure(said.chars().take(MAX_COMPLAINT).collect())
        })
    }

    fn note_headers(&self, response: &Response) {
        for warning in response.headers().get_all("x-pulumi-warning").iter().flat_map(HeaderValue::to_str) {
            self.warnings.lock().entry(warning.to_owned()).or_default();
        }
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(Ok(date)) = text_header(response, header::DATE).map(|text| parser.parse_timestamp(text)) {
            *self.skew.lock() = date.as_second() - Timestamp::now().as_second();
        }
    }

    /// The parser's message could quote a token or a secret.
    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Failure> {
        serde_json::from_slice(body).map_err(|_| self.unexpected())
    }

    pub(super) fn unexpected(&self) -> Failure {
        self.failure("its answer has an unexpected form".into())
    }

    fn failure(&self, message: String) -> Failure {
        let url = self.url.clone();
        Failure { status: None, body: Json::Null, message, url, retry_after: None, is_unsent: false }
    }
}

#[derive(serde::Deserialize)]
pub(super) struct Grant {
    pub access_token: String,
    refresh_token: Option<String>,
}

fn text_header(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

impl<'a> Request<'a> {
    pub fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn json(self, body: Json) -> Self {
        Self { body: Some(body.to_string().into()), ..self }
    }

    /// A body that is to replace the version with that `ETag`, and no other.
    pub fn replacing(self, tag: Option<String>, body: String) -> Self {
        Self { body: Some(body.into()), tag, ..self }
    }

    /// JSON text, which is sent compressed. Only some routes take that.
    pub fn zipped(self, body: impl Into<Bytes>) -> Self {
        Self { body: Some(body.into()), is_zipped: true, ..self }
    }

    pub fn repeatable(self) -> Self {
        let time = HICCUP.min(self.client.patience);
        self.repeat_for(time)
    }

    pub fn repeat_for(self, repeat_for: Duration) -> Self {
        Self { repeat_for, ..self }
    }

    /// Sends an update's token, as it is at each attempt, in place of the user's.
    pub fn leased(self, token: &'a Mutex<String>) -> Self {
        Self { lease: Some(token), ..self }
    }

    pub async fn answer<T: DeserializeOwned>(self) -> Result<T, Failure> {
        let client = self.client;
        client.parse(&self.send().await?)
    }

    /// [`Self::answer`], where "not found" is no failure.
    pub async fn find<T: DeserializeOwned>(self) -> Result<Option<T>, Failure> {
        match self.answer().await {
            Err(failure) if failure.status == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn send(self) -> Result<Bytes, Failure> {
        Ok(self.send_for_tag().await?.body)
    }

    pub async fn send_for_tag(mut self) -> Result<Answer, Failure> {
        if let Some(body) = self.body.take_if(|_| self.is_zipped) {
            self.body = Some(blocking(|| Compression::Gzip.compress(body)).await);
        }
        let (mut retries, mut may_refresh) = (Retries::default(), self.lease.is_none());
        loop {
            let (kind, token) = match self.lease {
                Some(token) => ("update-token", token.lock().clone()),
                None => ("token", self.client.account.lock().await.access_token.clone()),
            };
            let failure = match self.client.exchange(self.build(kind, &token), &[&token]).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let limit = match failure.status {
                Some(401) if std::mem::take(&mut may_refresh) && self.client.refresh(&token).await => {
                    continue;
                }
                Some(429) => self.client.patience,
                None if failure.is_unsent => self.repeat_for.max(HICCUP.min(self.client.patience)),
                None | Some(500..) => self.repeat_for,
                Some(_) => Duration::ZERO,
            };
            if !retries.wait(Patience::For(limit), failure.retry_after).await {
                return Err(failure);
            }
        }
    }

    fn build(&self, kind: &str, token: &str) -> reqwest::RequestBuilder {
        let mut request =
            (self.client.http.request(self.method.clone(), self.client.url.clone() + &self.path))
                .query(&self.query)
                .header(header::ACCEPT, "application/vnd.pulumi+9")
                .header(header::ACCEPT_ENCODING, "gzip")
                .header(header::CONTENT_TYPE, "application/json");
        // A token that no header can hold is left out, and the service says that there is none.
        if let Ok(mut proof) = HeaderValue::try_from(format!("{kind} {token}")) {
            proof.set_sensitive(true);
            request = request.header(header::AUTHORIZATION, proof);
        }
        // The service takes the condition in this header, and not in `If-Match`.
        if let Some(tag) = &self.tag {
            request = request.header(header::ETAG, tag);
        }
        if self.is_zipped {
            request = request.header(header::CONTENT_ENCODING, "gzip");
        }
        self.body.iter().fold(request, |request, body| request.body(body.clone()))
    }
}

impl Failure {
    pub fn says(&self, words: &str) -> bool {
        self.message.contains(words)
    }
}

impl From<Failure> for Diagnostic {
    fn from(Failure { status, message, url, .. }: Failure) -> Self {
        let Some(status) = status else {
            return Diagnostic::error(codes::SERVICE_FAILED, format!("cannot reach {url}: {message}"))
                .remedy("check the URL and the network, and run the command again");
        };
        let (code, remedy) = match status {
            401 => {
                (codes::NOT_LOGGED_IN, format!("run `plumb login {url}`, or set PULUMI_ACCESS_TOKEN anew"))
            }
            429 | 500.. => (codes::SERVICE_FAILED, "run the command again when the service is back".into()),
            _ => (codes::SERVICE_REFUSED, "check the names, and your rights: `plumb whoami -v`".into()),
        };
        // The Automation API knows errors by this form.
        Diagnostic::error(code, format!("[{status}] {message}"))
            .note(format!("the backend is {url}"))
            .remedy(remedy)
    }
}
