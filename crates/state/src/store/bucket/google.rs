//! `gs://bucket/prefix`, through the JSON API, which Pulumi uses and so the emulators have.

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use plumb_base::http;
use plumb_cloud::google::Google;
use plumb_cloud::{Answer, Attempt, escape, field, strict_client};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;

use super::{Bucket, Page, Protocol};
use crate::Settings;
use crate::location::Location;
use crate::store::remote::Remote;
use crate::store::{Condition, Listed, Store, Version};

struct Storage {
    client: Client,
    /// Absent for an emulator, and for anonymous access.
    google: Option<Google>,
    objects: String,
    uploads: String,
}

pub fn open(mut location: Location, settings: &Settings) -> Attempt<impl Store + use<>> {
    let (remote, bucket) = (Remote::new(&mut location, settings)?, location.bucket()?);
    let environment = &settings.environment;
    let emulator = environment.get("STORAGE_EMULATOR_HOST");
    let universe = location.take("universe_domain");
    let universe = universe.as_deref().or(environment.get("GOOGLE_CLOUD_UNIVERSE_DOMAIN"));
    let service = match emulator {
        Some(url) if url.contains("://") => url.trim_end_matches('/').to_owned(),
        Some(host) => format!("http://{host}"),
        None => format!("https://storage.{}", universe.unwrap_or("googleapis.com")),
    };
    // But for the id `-`, these only serve to sign URLs, which a backend never does.
    let has_no_id = location.take("access_id").is_some_and(|id| id == "-");
    location.ignore(&["private_key_path"]);
    let is_anonymous = location.flag(&["anonymous"])? || has_no_id || emulator.is_some();
    location.finish()?;
    let storage = Storage {
        client: strict_client(environment)?.build().map_err(http::describe)?,
        google: (!is_anonymous).then(|| Google::new(environment)),
        objects: format!("{service}/storage/v1/b/{bucket}/o"),
        uploads: format!("{service}/upload/storage/v1/b/{bucket}/o"),
    };
    Ok(Bucket::new(storage, remote, String::new(), emulator.is_some()))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    items: Option<Vec<Item>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    name: String,
    generation: String,
    size: Option<String>,
    updated: Timestamp,
}

#[async_trait]
impl Protocol for Storage {
    fn get(&self, name: &str) -> RequestBuilder {
        self.client.get(format!("{}/{}?alt=media", self.objects, escape(name)))
    }

    fn put(&self, name: &str, bytes: Bytes, condition: Condition<'_>) -> RequestBuilder {
        let generation = match condition {
            Condition::Always => None,
            Condition::Absent => Some("0"),
            Condition::Unchanged(Version(generation)) => Some(generation.as_str()),
        };
        let query = [("uploadType", Some("media")), ("name", Some(name)), ("ifGenerationMatch", generation)];
        let request = self.client.post(&self.uploads).query(&query).header("content-length", bytes.len());
        request.header("content-type", "application/octet-stream").body(bytes)
    }

    fn delete(&self, name: &str) -> RequestBuilder {
        self.client.delete(format!("{}/{}", self.objects, escape(name)))
    }

    fn list(&self, prefix: &str, after: Option<&str>) -> RequestBuilder {
        self.client.get(&self.objects).query(&[("prefix", Some(prefix)), ("pageToken", after)])
    }

    async fn authorize(&self, request: RequestBuilder) -> Attempt<RequestBuilder> {
        Ok(match &self.google {
            Some(google) => request.bearer_auth(google.token().await?),
            None => request,
        })
    }

    fn page(&self, answer: &Answer) -> Attempt<Page> {
        let listing: Listing = serde_json::from_slice(&answer.body).map_err(|cause| cause.to_string())?;
        let entries = listing.items.into_iter().flatten().map(|item| Listed {
            name: item.name,
            is_empty: item.size.is_none_or(|size| size == "0"),
            modified: item.updated,
            version: Version(item.generation),
        });
        Ok(Page { entries: entries.collect(), next: listing.next_page_token })
    }

    /// A read has it in a header, and a write in its body.
    fn version(&self, answer: &Answer) -> Option<Version> {
        let in_header = answer.header("x-goog-generation").map(str::to_owned);
        in_header.or_else(|| field(&answer.json().ok()?, "/generation").ok()).map(Version)
    }

    fn quotes_versions(&self) -> bool {
        false
    }
}
