//! `awskms://<id>`, `awskms://alias/<name>` or `awskms:///<arn>`.

use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use serde_json::json;

use super::{Direction, decoded};
use crate::cloud::aws::Aws;
use crate::cloud::{Attempt, Location, call, causes, field};

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    variables: &Environment,
) -> Attempt<Vec<u8>> {
    let (key, context) = (location.name(), location.take_prefixed("context_"));
    if let Some(region) = key.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)) {
        location.set_default("region", region);
    }
    location.ignore(&["hostname_immutable"]);
    let aws = Aws::configure(&mut location, "KMS", variables).await?;
    location.finish()?;
    let region =
        aws.region.as_deref().ok_or("no AWS region is set; add `?region=` to the URL, or set AWS_REGION")?;
    let input = BASE64_STANDARD.encode(input);
    let (action, mut body, output) = match direction {
        Direction::Encrypt => {
            ("TrentService.Encrypt", json!({ "KeyId": key, "Plaintext": input }), "/CiphertextBlob")
        }
        Direction::Decrypt => ("TrentService.Decrypt", json!({ "CiphertextBlob": input }), "/Plaintext"),
    };
    if !context.is_empty() {
        body["EncryptionContext"] = json!(context);
    }
    let (url, body) = (
        aws.endpoint.clone().unwrap_or_else(|| format!("https://{}", aws.host("kms", region))),
        body.to_string(),
    );
    let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", action)];

    let identity = aws.credentials().await?.into();
    let parameters =
        SigningParams::builder().identity(&identity).region(region).name("kms").time(SystemTime::now());
    let parameters =
        parameters.settings(SigningSettings::default()).build().map_err(|error| causes(&error))?;
    let signable =
        SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(body.as_bytes()));
    let signed =
        signable.and_then(|signable| sign(signable, &parameters.into())).map_err(|error| causes(&error))?;

    let headers = headers.into_iter().chain(signed.output().headers());
    let request = headers.fold(plumb_base::http::client(variables)?.post(&url), |request, (name, value)| {
        request.header(name, value)
    });
    decoded(field(&call(request.body(body)).await?, output)?)
}
