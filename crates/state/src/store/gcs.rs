//! `gs://bucket/prefix`, through the JSON API.
//!
//! Pulumi uses that API too, and so the emulators do. `object_store` speaks only the XML one.

use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::remote::Remote;
use super::{Condition, Listed, Object, Store, Version};
use crate::cloud::google::Google;
use crate::cloud::{self, Attempt, Location, causes};
use crate::{Result, Settings, codes};

pub(super) struct Gcs {
    client: Client,
    /// Absent for an emulator, and for anonymous access.
    google: Option<Google>,
    service: String,
    bucket: String,
    remote: Remote,
}

#[derive(Deserialize)]
struct Item {
    name: String,
    generation: String,
    size: Option<String>,
    updated: Timestamp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    items: Option<Vec<Item>>,
    next_page_token: Option<String>,
}

impl Gcs {
    pub fn open(mut location: Location, settings: &Settings) -> Attempt<Self> {
        // These only serve to sign URLs, which a backend never does.
        location.ignore(&["access_id", "private_key_path"]);
        let (client, emulator) =
            (plumb_base::http::client(&settings.variables)?, settings.variables.get("STORAGE_EMULATOR_HOST"));
        let universe = location.take("universe_domain").unwrap_or_else(|| "googleapis.com".into());
        let service = match emulator {
            Some(url) if url.contains("://") => url.trim_end_matches('/').to_owned(),
            Some(host) => format!("http://{host}"),
            None => format!("https://storage.{universe}"),
        };
        let is_anonymous = location.flag(&["anonymous"])? || emulator.is_some();
        let google = (!is_anonymous).then(|| Google::new(&settings.variables));
        let (bucket, remote) = (location.host.clone(), Remote::new(&location, settings));
        location.finish().map(|()| Self { client, google, service, bucket, remote })
    }

    fn objects(&self) -> String {
        format!("{}/storage/v1/b/{}/o", self.service, self.bucket)
    }

    fn object(&self, key: &str) -> String {
        format!("{}/{}", self.objects(), utf8_percent_encode(&self.remote.key(key), NON_ALPHANUMERIC))
    }

    /// Gives `None` for the status `expected`. Google asks that throttled and failed requests be sent again.
    async fn send(
        &self,
        task: Task<'_>,
        expected: Option<StatusCode>,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Option<Response>> {
        let Task { verb, key, size } = task;
        let attempt = || async {
            let mut request = request();
            if let Some(google) = &self.google {
                request = request.bearer_auth(
                    google.token().await.map_err(|cause| self.remote.refused(verb, key, cause))?,
                );
            }
            let response = self.remote.in_time(verb, key, size, request.send()).await?;
            let response = response.map_err(|error| self.remote.failed(verb, key, causes(&error)))?;
            let status = response.status();
            if status.is_success() || Some(status) == expected {
                return Ok(status.is_success().then_some(response));
            }
            let cause = cloud::complaint(status, &String::from_utf8_lossy(&self.body(task, response).await?));
            let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            Err(if may_pass {
                self.remote.failed(verb, key, cause)
            } else {
                self.remote.refused(verb, key, cause)
            })
        };
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200));
        attempt.retry(pauses).when(|error| error.code == codes::STORE_FAILED).await
    }

    async fn body(&self, Task { verb, key, .. }: Task<'_>, response: Response) -> Result<Bytes> {
        let size = response.content_length().unwrap_or_default();
        let body = self.remote.in_time(verb, key, size, response.bytes()).await?;
        body.map_err(|error| self.remote.failed(verb, key, causes(&error)))
    }

    async fn json<T: DeserializeOwned>(
        &self,
        task: Task<'_>,
        response: Option<Response>,
    ) -> Result<Option<T>> {
        let Some(response) = response else { return Ok(None) };
        serde_json::from_slice(&self.body(task, response).await?)
            .map_err(|cause| self.remote.failed(task.verb, task.key, cause))
    }
}

/// What a request is for.
#[derive(Clone, Copy)]
struct Task<'a> {
    verb: &'a str,
    key: &'a str,
    size: u64,
}

const MISSING: Option<StatusCode> = Some(StatusCode::NOT_FOUND);

#[async_trait]
impl Store for Gcs {
    fn locate(&self, key: &str) -> String {
        self.remote.locate(key)
    }

    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let task = Task { verb: "read", key, size: 0 };
        let request = || self.client.get(self.object(key)).query(&[("alt", "media")]);
        let Some(response) = self.send(task, MISSING, request).await? else { return Ok(None) };
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let modified = header("last-modified")
            .and_then(|text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
        let facts =
            header("x-goog-generation").map(|generation| Version(generation.to_owned())).zip(modified);
        let (version, modified) = facts
            .ok_or_else(|| self.remote.refused("read", key, "the answer has no generation or no time"))?;
        Ok(Some(Object { bytes: self.body(task, response).await?, version, modified }))
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        let generation = match condition {
            Condition::Always => None,
            Condition::Absent => Some("0"),
            Condition::Unchanged(Version(generation)) => Some(generation.as_str()),
        };
        let (url, name) =
            (format!("{}/upload/storage/v1/b/{}/o", self.service, self.bucket), self.remote.key(key));
        let query = [("uploadType", Some("media")), ("name", Some(&name)), ("ifGenerationMatch", generation)];
        let headers = [
            ("content-type", "application/octet-stream".into()),
            ("content-length", bytes.len().to_string()),
        ];
        let request = || {
            let request = self.client.post(&url).query(&query).body(bytes.clone());
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
        };
        let task = Task { verb: "write", key, size: bytes.len() as u64 };
        let response =
            self.send(task, generation.and(Some(StatusCode::PRECONDITION_FAILED)), request).await?;
        Ok(self.json::<Item>(task, response).await?.map(|item| Version(item.generation)))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.send(Task { verb: "delete", key, size: 0 }, MISSING, || self.client.delete(self.object(key)))
            .await
            .map(drop)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let (task, prefix) = (Task { verb: "list", key: folder, size: 0 }, self.remote.key(folder) + "/");
        let (mut listed, mut token) = (Vec::new(), None);
        loop {
            let query = [("prefix", Some(&prefix)), ("pageToken", token.as_ref())];
            let response = self.send(task, None, || self.client.get(self.objects()).query(&query)).await?;
            let Some(page) = self.json::<Page>(task, response).await? else { return Ok(listed) };
            listed.extend(page.items.into_iter().flatten().filter_map(|item| {
                let name = item.name.strip_prefix(&prefix).filter(|name| !name.is_empty())?.to_owned();
                Some(Listed {
                    name,
                    is_empty: item.size.is_none_or(|size| size == "0"),
                    modified: item.updated,
                })
            }));
            token = page.next_page_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(listed);
            }
        }
    }
}
