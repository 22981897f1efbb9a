//! The one interface behind which all state is kept, and the choice of a store by its URL.

mod bucket;
mod file;
mod postgres;
mod remote;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use plumb_base::retry::{Patience, retrying};
use plumb_core::Diagnostic;

pub(crate) use self::file::write_durably;
use crate::location::Location;
use crate::{Result, Settings, codes, redact_url};

/// How many requests one operation has in flight.
const CONCURRENCY: usize = 32;

/// How long a request that is safe to repeat is tried again.
const HICCUP: Duration = Duration::from_secs(3);

/// Tells the writes to one key apart. Only the store that gave it can read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Version(pub String);

impl Version {
    /// A version of the same form that the object does not have, and that its next write will not give it either:
    /// where versions count up, this one is lower.
    fn another(&self) -> Self {
        let (head, tail) = self.0.split_at(self.0.rfind(|c| matches!(c, '1'..='9')).unwrap_or_default());
        let mut tail = tail.chars();
        let digit = tail.next().and_then(|digit| digit.to_digit(10)?.checked_sub(1)).unwrap_or(1);
        Self(format!("{head}{digit}{}", tail.as_str()))
    }
}

#[derive(Clone)]
pub(crate) struct Object {
    pub bytes: Bytes,
    pub version: Version,
    /// By the store's clock.
    pub modified: Timestamp,
}

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    /// The rest of the key, after the folder that was listed.
    pub name: String,
    pub is_empty: bool,
    pub version: Version,
    pub modified: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) enum Condition<'a> {
    Always,
    Absent,
    Unchanged(&'a Version),
}

/// Whole objects under `/`-separated keys. A write is atomic, and durable once it has returned.
#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// Where `key` is, for a message. Holds no password.
    fn locate(&self, key: &str) -> String;

    /// Tells apart stores that [`Self::locate`] does not: two accounts may each have a bucket named `state`.
    fn server(&self) -> &str {
        ""
    }

    async fn get(&self, key: &str) -> Result<Option<Object>>;

    /// Gives `None` if the condition does not hold.
    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>>;

    /// Succeeds if there is no such key.
    async fn delete(&self, key: &str) -> Result<()>;

    /// Everything under `folder`, at any depth and in any order.
    async fn list(&self, folder: &str) -> Result<Vec<Listed>>;

    /// Checks that the store's conditions keep two writers apart, on an object that has just been given `bytes`.
    async fn prove_fencing(&self, _key: &str, _bytes: Bytes, _version: &Version) -> Result<()> {
        Ok(())
    }

    /// The store as a folder of this machine, if it is one.
    fn as_folder(&self) -> Option<&file::Folder> {
        None
    }
}

pub(crate) async fn open(url: &str, settings: &Settings) -> Result<Arc<dyn Store>> {
    let invalid = |reason: String| invalid_url(url, reason);
    let location = || Location::parse(url).map_err(invalid);
    Ok(match url.split_once("://").unwrap_or_default() {
        ("file", _) => Arc::new(file::Folder::open(location()?, &settings.environment).map_err(invalid)?),
        ("s3", _) => Arc::new(bucket::s3::open(location()?, settings).await.map_err(invalid)?),
        ("azblob", _) => Arc::new(bucket::azure::open(location()?, settings).map_err(invalid)?),
        ("gs", _) => Arc::new(bucket::google::open(location()?, settings).map_err(invalid)?),
        ("postgres" | "postgresql", _) => {
            Arc::new(postgres::Postgres::new(location()?, settings).map_err(invalid)?.prepare().await?)
        }
        _ => {
            return Err(invalid("it is not a kind of backend that Plumb supports".into())
                .remedy("log in to a file://, s3://, gs://, azblob://, postgres:// or https:// URL, or run `plumb login --local`"));
        }
    })
}

pub(crate) fn invalid_url(url: &str, reason: String) -> Diagnostic {
    Diagnostic::error(codes::INVALID_BACKEND, format!("cannot use the backend {}: {reason}", redact_url(url)))
        .remedy("correct the URL; docs/backends.md lists each backend's options")
}

impl dyn Store {
    /// A `put` that outlasts a short outage, and knows its own write when only the reply was lost.
    /// No other writer may be sending the same bytes.
    pub async fn put_surely(
        &self,
        key: &str,
        bytes: Bytes,
        condition: Condition<'_>,
        patience: Duration,
    ) -> Result<Option<Version>> {
        let attempt = || async {
            match self.put(key, bytes.clone(), condition).await? {
                Some(version) => Ok(Some(version)),
                None => {
                    Ok(self.get(key).await?.filter(|found| found.bytes == bytes).map(|found| found.version))
                }
            }
        };
        self.patiently(patience, attempt).await
    }

    /// Tries again until `patience` has run out. A local disk that fails is not waited for.
    pub async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        patience: Duration,
        attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let may_pass = |error: &Diagnostic| error.code == codes::STORE_FAILED && self.as_folder().is_none();
        retrying(Patience::For(patience), may_pass, attempt).await
    }

    pub async fn overwrite(&self, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
        let bytes = bytes.into();
        self.patiently(HICCUP, || self.put(key, bytes.clone(), Condition::Always)).await.map(drop)
    }

    /// The objects directly in `folder`, sorted by name.
    pub async fn children(&self, folder: &str) -> Result<Vec<Listed>> {
        let mut listed = self.list(folder).await?;
        listed.retain(|entry| !entry.name.contains('/'));
        listed.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(listed)
    }

    pub async fn get_all(&self, keys: Vec<String>) -> Result<Vec<Option<Object>>> {
        let reads = futures::stream::iter(keys).map(|key| async move { self.get(&key).await });
        reads.buffered(CONCURRENCY).try_collect().await
    }

    pub async fn delete_all(&self, keys: Vec<String>) -> Result<()> {
        let deletes = futures::stream::iter(keys)
            .map(|key| async move { self.patiently(HICCUP, || self.delete(&key)).await });
        deletes.buffer_unordered(CONCURRENCY).try_collect().await
    }

    pub async fn clear(&self, folder: &str) -> Result<()> {
        let listed = self.children(folder).await?;
        self.delete_all(listed.iter().map(|entry| format!("{folder}/{}", entry.name)).collect()).await
    }
}

fn failure(verb: &str, place: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(codes::STORE_FAILED, format!("cannot {verb} {place}: {cause}"))
}

fn cannot_fence(place: &str) -> Diagnostic {
    let message = format!("{place} does not honour conditional writes, so it cannot keep two updates apart");
    Diagnostic::error(codes::STORE_CANNOT_FENCE, message).remedy(
        "upgrade the storage server, or move the stack with `plumb stack export` and `plumb stack import`",
    )
}
