//! S3, Google Cloud Storage and Azure Blob Storage. Each is four requests, which a [`Protocol`] words.

pub(super) mod azure;
pub(super) mod google;
pub(super) mod s3;

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use plumb_cloud::{Answer, Attempt, escape, exchange};
use plumb_core::Diagnostic;
use reqwest::RequestBuilder;

use super::remote::Remote;
use super::{Condition, Listed, Object, Store, Version, cannot_fence};
use crate::Result;

/// A name is a key with its prefix.
#[async_trait]
pub(super) trait Protocol: Send + Sync {
    fn get(&self, name: &str) -> RequestBuilder;

    /// The version in `condition` is quoted as the header is to have it.
    fn put(&self, name: &str, bytes: Bytes, condition: Condition<'_>) -> RequestBuilder;

    fn delete(&self, name: &str) -> RequestBuilder;

    fn list(&self, prefix: &str, after: Option<&str>) -> RequestBuilder;

    async fn authorize(&self, request: RequestBuilder) -> Attempt<RequestBuilder>;

    /// Reads the answer to [`Self::list`].
    fn page(&self, answer: &Answer) -> Attempt<Page>;

    /// That of the object which was read or written.
    fn version(&self, answer: &Answer) -> Option<Version> {
        answer.header("etag").map(unquoted)
    }

    /// Whether versions are entity tags, which HTTP puts in quotes.
    fn quotes_versions(&self) -> bool {
        true
    }

    fn complaint(&self, answer: &Answer) -> String {
        answer.complaint()
    }
}

/// The entries have their whole names.
pub(super) struct Page {
    entries: Vec<Listed>,
    next: Option<String>,
}

pub(super) struct Bucket<P> {
    protocol: P,
    remote: Remote,
    /// Empty where the bucket's name is enough to tell it from all others.
    server: String,
    /// Whether the server is not the cloud's own, and so may follow the protocol only in part.
    is_imitation: bool,
    /// Ceph, and so Spaces, compare `If-Match` with the bare tag.
    wants_bare_tags: AtomicBool,
}

fn unquoted(tag: &str) -> Version {
    Version(tag.trim_start_matches("W/").trim_matches('"').to_owned())
}

/// Completes a write with HTTP's own conditions.
fn conditional_put(request: RequestBuilder, bytes: Bytes, condition: Condition<'_>) -> RequestBuilder {
    let request = request.header("content-length", bytes.len()).body(bytes);
    match condition {
        Condition::Always => request,
        Condition::Absent => request.header("if-none-match", "*"),
        Condition::Unchanged(Version(tag)) => request.header("if-match", tag),
    }
}

fn escape_path(name: &str) -> String {
    name.split('/').map(escape).collect::<Vec<_>>().join("/")
}

fn http_time(text: &str) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

/// A missing bucket is a 404 too, and must not be taken for an empty one.
fn is_missing(answer: &Answer) -> bool {
    answer.status == 404 && !answer.mentions(&["NoSuchBucket", "ContainerNotFound", "bucket does not exist"])
}

impl<P: Protocol> Bucket<P> {
    fn new(protocol: P, remote: Remote, server: String, is_imitation: bool) -> Self {
        Self { protocol, remote, server, is_imitation, wants_bare_tags: false.into() }
    }

    async fn send(&self, verb: &str, key: &str, request: RequestBuilder) -> Result<Answer> {
        let request =
            self.protocol.authorize(request).await.map_err(|cause| self.remote.refused(verb, key, cause))?;
        exchange(request, self.remote.patience).await.map_err(|cause| self.remote.failed(verb, key, cause))
    }

    fn success(&self, verb: &str, key: &str, answer: Answer) -> Result<Answer> {
        match answer {
            _ if answer.status.is_success() => Ok(answer),
            _ if answer.may_pass() => Err(self.remote.failed(verb, key, self.protocol.complaint(&answer))),
            _ => Err(self.remote.refused(verb, key, self.protocol.complaint(&answer))),
        }
    }

    async fn write(&self, key: &str, bytes: &Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        let request = self.protocol.put(&self.remote.key(key), bytes.clone(), condition);
        let answer = self.send("write", key, request).await?;
        match (condition, answer.status.as_u16()) {
            (Condition::Always, _) => {}
            (_, 412) => return Ok(None),
            (_, 501) => return Err(self.cannot_fence()),
            (Condition::Absent, 409) if answer.mentions(&["BlobAlreadyExists"]) => return Ok(None),
            (Condition::Unchanged(_), _) if is_missing(&answer) => return Ok(None),
            _ => {}
        }
        let answer = self.success("write", key, answer)?;
        self.protocol.version(&answer).map(Some).ok_or_else(|| self.cannot_fence())
    }

    /// `version` as a condition is to name it, by what is known of the server so far.
    fn spelt(&self, version: &Version) -> Version {
        match self.protocol.quotes_versions() && !self.wants_bare_tags.load(Ordering::Relaxed) {
            true => Version(format!("\"{}\"", version.0)),
            false => version.clone(),
        }
    }

    /// A store that refuses a condition which holds is asked again with a bare tag. It must then refuse a wrong one
    /// first: a store that cannot read a tag might ignore it.
    async fn replace(&self, key: &str, bytes: &Bytes, version: &Version) -> Result<Option<Version>> {
        let tag = self.spelt(version);
        let written = self.write(key, bytes, Condition::Unchanged(&tag)).await?;
        if written.is_some() || !self.is_imitation || tag == *version {
            return Ok(written);
        }
        let Some(current) = self.get(key).await?.filter(|current| current.version == *version) else {
            return Ok(None);
        };
        if self.write(key, &current.bytes, Condition::Unchanged(&version.another())).await?.is_some() {
            return Err(self.cannot_fence());
        }
        let written = self.write(key, bytes, Condition::Unchanged(version)).await?;
        self.wants_bare_tags.fetch_or(written.is_some(), Ordering::Relaxed);
        Ok(written)
    }

    fn cannot_fence(&self) -> Diagnostic {
        cannot_fence(&self.remote.locate(""))
    }
}

#[async_trait]
impl<P: Protocol> Store for Bucket<P> {
    fn locate(&self, key: &str) -> String {
        self.remote.locate(key)
    }

    fn server(&self) -> &str {
        &self.server
    }

    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let answer = self.send("read", key, self.protocol.get(&self.remote.key(key))).await?;
        if is_missing(&answer) {
            return Ok(None);
        }
        let answer = self.success("read", key, answer)?;
        let modified = answer.header("last-modified").and_then(http_time);
        let modified = modified.ok_or_else(|| self.remote.refused("read", key, "the answer has no time"))?;
        // A store without versions can still be read. A condition on the empty version never holds.
        let version = self.protocol.version(&answer).unwrap_or(Version(String::new()));
        Ok(Some(Object { bytes: answer.body, version, modified }))
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        match condition {
            Condition::Unchanged(Version(tag)) if tag.is_empty() => Err(self.cannot_fence()),
            Condition::Unchanged(version) => self.replace(key, &bytes, version).await,
            _ => self.write(key, &bytes, condition).await,
        }
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let answer = self.send("delete", key, self.protocol.delete(&self.remote.key(key))).await?;
        if is_missing(&answer) { Ok(()) } else { self.success("delete", key, answer).map(drop) }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        let (prefix, mut listed, mut after) = (self.remote.key(folder) + "/", Vec::new(), None);
        loop {
            let answer = self.send("list", folder, self.protocol.list(&prefix, after.as_deref())).await?;
            let page = self.protocol.page(&self.success("list", folder, answer)?);
            let Page { entries, next } = page.map_err(|cause| self.remote.refused("list", folder, cause))?;
            // A console marks a folder with an empty object whose name ends in a slash.
            let files = entries.into_iter().filter(|entry| !entry.name.ends_with('/'));
            listed.extend(files.filter_map(|entry| {
                Some(Listed { name: entry.name.strip_prefix(&prefix)?.into(), ..entry })
            }));
            match next.filter(|token| !token.is_empty()) {
                None => return Ok(listed),
                next if next == after => {
                    return Err(self.remote.refused("list", folder, "the server repeats a page"));
                }
                next => after = next,
            }
        }
    }

    async fn prove_fencing(&self, key: &str, bytes: Bytes, version: &Version) -> Result<()> {
        let takes_what_holds = async {
            if !self.is_imitation
                || self.put(key, bytes.clone(), Condition::Unchanged(version)).await?.is_some()
            {
                return Ok(true);
            }
            // A new version shows that the write went through, and only its reply was lost.
            Result::<_>::Ok(self.get(key).await?.is_none_or(|found| found.version != *version))
        };
        // Each is waited for whatever the others give, so that none arrives after the object has been deleted.
        let other = self.spelt(&version.another());
        let (as_absent, as_other, as_it_is) = futures::join!(
            self.write(key, &bytes, Condition::Absent),
            self.write(key, &bytes, Condition::Unchanged(&other)),
            takes_what_holds
        );
        match (as_absent?, as_other?, as_it_is?) {
            (None, None, true) => Ok(()),
            _ => Err(self.cannot_fence()),
        }
    }
}
