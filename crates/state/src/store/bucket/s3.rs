//! `s3://bucket/prefix?options`.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use md5::{Digest, Md5};
use plumb_cloud::aws::{Aws, Service};
use plumb_cloud::{Answer, Attempt, escape};
use reqwest::RequestBuilder;
use serde::Deserialize;

use super::{Bucket, Page, Protocol, conditional_put, escape_path, unquoted};
use crate::Settings;
use crate::location::Location;
use crate::store::remote::Remote;
use crate::store::{Condition, Listed, Store};

const ENCRYPTIONS: [&str; 3] = ["AES256", "aws:kms", "aws:kms:dsse"];

struct S3 {
    aws: Aws,
    region: String,
    is_anonymous: bool,
    /// The bucket's URL, with no slash at its end.
    url: String,
    /// The headers that ask for server-side encryption.
    encryption: Vec<(&'static str, String)>,
}

pub async fn open(mut location: Location, settings: &Settings) -> Attempt<impl Store + use<>> {
    let (remote, bucket) = (Remote::new(&mut location, settings)?, location.bucket()?);
    let aws = Aws::new(&settings.environment, location.aws_options()?)?;
    let in_path = location.flag(&["s3ForcePathStyle", "use_path_style", "hostname_immutable"])?;
    let (is_accelerated, is_anonymous) = (location.flag(&["accelerate"])?, location.flag(&["anonymous"])?);
    let encryption = encryption(&mut location)?;
    location.finish()?;
    let custom = aws.custom_endpoint(Service::S3).map(str::to_owned);
    let region = match (&custom, aws.configured_region()) {
        // Stores that only speak S3's protocol seldom care for a region, but a signature must name one.
        (Some(_), None) => "us-east-1".into(),
        _ => aws.region().await?,
    };
    let service = match custom.clone() {
        Some(endpoint) => endpoint,
        None if is_accelerated => "https://s3-accelerate.amazonaws.com".into(),
        None => aws.own_endpoint(Service::S3, &region)?,
    };
    let url = bucket_url(service.trim_end_matches('/'), &bucket, in_path)?;
    let (is_imitation, server) = (custom.is_some(), custom.unwrap_or_default());
    Ok(Bucket::new(S3 { aws, region, is_anonymous, url, encryption }, remote, server, is_imitation))
}

fn encryption(location: &mut Location) -> Attempt<Vec<(&'static str, String)>> {
    let known = |given: String| ENCRYPTIONS.into_iter().find(|kind| kind.eq_ignore_ascii_case(&given));
    let kind = location
        .take("ssetype")
        .map(|given| known(given).ok_or("`ssetype` is not AES256, aws:kms or aws:kms:dsse"));
    let key = location.take("kmskeyid");
    let kind = kind.transpose()?.or(key.as_ref().map(|_| "aws:kms")).map(str::to_owned);
    let headers =
        [("x-amz-server-side-encryption", kind), ("x-amz-server-side-encryption-aws-kms-key-id", key)];
    Ok(headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// The bucket goes in the host, unless that is an address, or no certificate would fit.
fn bucket_url(service: &str, bucket: &str, in_path: bool) -> Attempt<String> {
    let url = url::Url::parse(service).map_err(|cause| format!("the endpoint is not a URL: {cause}"))?;
    let fits = url.domain().is_some()
        && bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    Ok(if fits && !in_path {
        service.replacen("://", &format!("://{bucket}."), 1)
    } else {
        format!("{service}/{bucket}")
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    #[serde(default)]
    contents: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    key: String,
    size: u64,
    last_modified: Timestamp,
    #[serde(default)]
    e_tag: String,
}

impl S3 {
    fn object(&self, name: &str) -> String {
        format!("{}/{}", self.url, escape_path(name))
    }
}

#[async_trait]
impl Protocol for S3 {
    fn get(&self, name: &str) -> RequestBuilder {
        self.aws.client().get(self.object(name))
    }

    fn put(&self, name: &str, bytes: Bytes, condition: Condition<'_>) -> RequestBuilder {
        // A bucket with Object Lock takes no write without a checksum, and this is the one that all servers know.
        let sum = BASE64_STANDARD.encode(Md5::digest(&bytes));
        let request = self.aws.client().put(self.object(name)).header("content-md5", sum);
        let request =
            self.encryption.iter().fold(request, |request, (name, value)| request.header(*name, value));
        conditional_put(request, bytes, condition)
    }

    fn delete(&self, name: &str) -> RequestBuilder {
        self.aws.client().delete(self.object(name))
    }

    fn list(&self, prefix: &str, after: Option<&str>) -> RequestBuilder {
        let after = after.map(|token| format!("&continuation-token={}", escape(token))).unwrap_or_default();
        self.aws.client().get(format!("{}?list-type=2&prefix={}{after}", self.url, escape(prefix)))
    }

    async fn authorize(&self, request: RequestBuilder) -> Attempt<RequestBuilder> {
        if self.is_anonymous { Ok(request) } else { self.aws.sign(request, Service::S3, &self.region).await }
    }

    fn page(&self, answer: &Answer) -> Attempt<Page> {
        let listing: Listing = answer.xml()?;
        let next = listing.next_continuation_token.filter(|token| listing.is_truncated && !token.is_empty());
        if listing.is_truncated && next.is_none() {
            return Err("the server gives only a part of the list, as it does not know ListObjectsV2".into());
        }
        let entries = listing.contents.into_iter().map(|entry| Listed {
            name: entry.key,
            is_empty: entry.size == 0,
            modified: entry.last_modified,
            version: unquoted(&entry.e_tag),
        });
        Ok(Page { entries: entries.collect(), next })
    }

    fn complaint(&self, answer: &Answer) -> String {
        match answer.header("x-amz-bucket-region").filter(|region| *region != self.region) {
            Some(region) => {
                format!("{}; the bucket is in {region}, so give `?region={region}`", answer.complaint())
            }
            None => answer.complaint(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_goes_in_the_host_where_it_can() {
        let aws = "https://s3.eu-west-1.amazonaws.com";
        assert_eq!(bucket_url(aws, "state", false).unwrap(), "https://state.s3.eu-west-1.amazonaws.com");
        assert_eq!(bucket_url(aws, "state.example", false).unwrap(), format!("{aws}/state.example"));
        assert_eq!(
            bucket_url("http://127.0.0.1:9000", "state", false).unwrap(),
            "http://127.0.0.1:9000/state"
        );
    }
}
