//! S3 and Azure Blob Storage, through `object_store`.

pub(super) mod azure;
pub(super) mod s3;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{FutureExt, TryStreamExt};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{
    ClientOptions, Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
};
use plumb_core::Diagnostic;

use super::remote::Remote;
use super::{Condition, Listed, Object, Store, Version};
use crate::Result;
use crate::cloud::{CONNECT_TIMEOUT, causes};

pub(super) struct Bucket {
    client: Box<dyn ObjectStore>,
    /// Stands in for the client's own delete.
    deleter: Option<azure::Deleter>,
    server: String,
    remote: Remote,
}

/// The time limits are [`Remote`]'s, which grow with the size of an object.
fn client_options(endpoint: &str) -> ClientOptions {
    let options = ClientOptions::new().with_timeout_disabled().with_connect_timeout(CONNECT_TIMEOUT);
    options.with_allow_http(endpoint.starts_with("http://"))
}

/// Enough for a hiccup. The writes that must outlast an outage have their own patience.
fn quick_retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(5), ..RetryConfig::default() }
}

fn no_credentials(cause: String) -> Error {
    Error::Unauthenticated { path: String::new(), source: cause.into() }
}

impl Bucket {
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(self.remote.key(key)).map_err(|cause| self.remote.refused("use", key, cause))
    }

    fn fault(&self, verb: &str, key: &str, error: Error) -> Diagnostic {
        match error {
            Error::Unauthenticated { source, .. }
            | Error::PermissionDenied { source, .. }
            | Error::NotFound { source, .. } => self.remote.refused(verb, key, causes(&*source)),
            other if ["401", "403", "404"].iter().any(|status| has_status(&other, status)) => {
                self.remote.refused(verb, key, causes(&other))
            }
            other => self.remote.failed(verb, key, causes(&other)),
        }
    }

    fn version(&self, tag: Option<String>) -> Result<Version> {
        tag.map(Version).ok_or_else(|| super::cannot_fence(&self.locate("")))
    }
}

/// For most failures, the client gives the server's status only as text.
fn has_status(error: &Error, status: &str) -> bool {
    causes(error).contains(&format!("status code: {status} "))
}

fn modified(meta: &ObjectMeta) -> Timestamp {
    Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or_default()
}

#[async_trait]
impl Store for Bucket {
    fn locate(&self, key: &str) -> String {
        self.remote.locate(key)
    }

    fn server(&self) -> &str {
        &self.server
    }

    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let found = match self.remote.in_time("read", key, 0, self.client.get(&self.path(key)?)).await? {
            Err(Error::NotFound { .. }) => return Ok(None),
            other => other.map_err(|error| self.fault("read", key, error))?,
        };
        let meta = found.meta.clone();
        let bytes = self.remote.in_time("read", key, meta.size, found.bytes()).await?;
        let bytes = bytes.map_err(|error| self.fault("read", key, error))?;
        // A store without versions can still be read. A condition on the empty version never holds.
        Ok(Some(Object {
            bytes,
            modified: modified(&meta),
            version: Version(meta.e_tag.unwrap_or_default()),
        }))
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        let mode = match condition {
            Condition::Always => PutMode::Overwrite,
            Condition::Absent => PutMode::Create,
            Condition::Unchanged(Version(tag)) => {
                PutMode::Update(UpdateVersion { e_tag: Some(tag.clone()), version: None })
            }
        };
        let (path, size, is_conditional) = (self.path(key)?, bytes.len() as u64, mode != PutMode::Overwrite);
        match self
            .remote
            .in_time("write", key, size, self.client.put_opts(&path, bytes.into(), mode.into()))
            .await?
        {
            Ok(written) => self.version(written.e_tag).map(Some),
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) if is_conditional => Ok(None),
            Err(error) if is_conditional && has_status(&error, "501") => {
                Err(super::cannot_fence(&self.locate("")))
            }
            Err(error) => Err(self.fault("write", key, error)),
        }
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let path = self.path(key)?;
        let request = match &self.deleter {
            Some(deleter) => deleter.delete(&path).boxed(),
            None => self.client.delete(&path).boxed(),
        };
        match self.remote.in_time("delete", key, 0, request).await? {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.fault("delete", key, error)),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let path = self.path(folder)?;
        let (prefix, mut objects, mut listed) =
            (format!("{path}/"), self.client.list(Some(&path)), Vec::new());
        let fault = |error| self.fault("list", folder, error);
        while let Some(meta) =
            self.remote.in_time("list", folder, 0, objects.try_next()).await?.map_err(fault)?
        {
            if let Some(name) = meta.location.as_ref().strip_prefix(&prefix) {
                listed.push(Listed {
                    name: name.to_owned(),
                    is_empty: meta.size == 0,
                    modified: modified(&meta),
                });
            }
        }
        Ok(listed)
    }
}
