//! `s3://bucket/prefix?options`.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential};

use super::{Bucket, client_options, no_credentials, quick_retries};
use crate::Settings;
use crate::cloud::aws::Aws;
use crate::cloud::{Attempt, Location, causes};
use crate::store::remote::Remote;

pub async fn open(mut location: Location, settings: &Settings) -> Attempt<impl crate::store::Store + use<>> {
    let aws = Aws::configure(&mut location, "S3", &settings.variables).await?;
    let bucket = location.host.clone();
    // Stores that only speak S3's protocol seldom care for a region, but a signature must name one.
    let region = aws.region.clone().or(aws.endpoint.as_ref().map(|_| "us-east-1".into()));
    let region = region.ok_or("no AWS region is set; add `?region=` to the URL, or set AWS_REGION")?;
    let path_style =
        location.flag(&["s3ForcePathStyle", "use_path_style"])? | location.flag(&["hostname_immutable"])?;
    let service = match (location.flag(&["accelerate"])?, &aws.endpoint) {
        (_, Some(endpoint)) => endpoint.clone(),
        (true, None) => "https://s3-accelerate.amazonaws.com".into(),
        (false, None) => format!("https://{}", aws.host("s3", &region)),
    };
    let virtual_host = if path_style { None } else { virtual_host(&service, &bucket)? };
    // At AWS itself, the name of a bucket is unique.
    let server = aws.endpoint.clone().unwrap_or_default();
    let mut builder = AmazonS3Builder::new()
        .with_client_options(client_options(&service))
        .with_retry(quick_retries())
        .with_bucket_name(bucket)
        .with_region(region)
        .with_virtual_hosted_style_request(virtual_host.is_some())
        .with_endpoint(virtual_host.unwrap_or(service))
        .with_disable_bulk_delete(true)
        .with_skip_signature(aws.anonymous)
        .with_credentials(Arc::new(aws));
    for (option, key) in [("ssetype", "aws_server_side_encryption"), ("kmskeyid", "aws_sse_kms_key_id")] {
        if let Some(value) = location.take(option) {
            let value = if value.eq_ignore_ascii_case("aes256") { "AES256".into() } else { value };
            builder = builder.with_config(key.parse().map_err(|error| causes(&error))?, value);
        }
    }
    let client = Box::new(builder.build().map_err(|error| causes(&error))?);
    let remote = Remote::new(&location, settings);
    location.finish().map(|()| Bucket { client, deleter: None, server, remote })
}

/// The service's URL with the bucket in its host, unless the host is an address, or no certificate would fit.
fn virtual_host(service: &str, bucket: &str) -> Attempt<Option<String>> {
    let url = url::Url::parse(service).map_err(|cause| format!("the endpoint is not a URL: {cause}"))?;
    let fits = url.domain().is_some()
        && bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    Ok(fits.then(|| service.trim_end_matches('/').replacen("://", &format!("://{bucket}."), 1)))
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let credentials = self.credentials().await.map_err(no_credentials)?;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_goes_in_the_host_where_it_can() {
        let aws = "https://s3.eu-west-1.amazonaws.com";
        assert_eq!(virtual_host(aws, "state").unwrap().unwrap(), "https://state.s3.eu-west-1.amazonaws.com");
        assert_eq!(virtual_host(aws, "state.example").unwrap(), None);
        assert_eq!(virtual_host("http://127.0.0.1:9000", "state").unwrap(), None);
    }
}
