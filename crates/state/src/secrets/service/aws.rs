//! `awskms://<id>`, `awskms://alias/<name>` or `awskms:///<arn>`.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use plumb_cloud::aws::{Aws, Service};
use plumb_cloud::{Attempt, field};
use serde_json::json;

use super::{Direction, decoded};
use crate::location::Location;

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    environment: &Environment,
) -> Attempt<Vec<u8>> {
    let (key, context) = (location.name(), location.take_prefixed("context_"));
    if let Some(region) = key.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)) {
        location.set_default("region", region);
    }
    location.ignore(&["hostname_immutable"]);
    let aws = Aws::new(environment, location.aws_options()?)?;
    location.finish()?;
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
    decoded(field(&aws.call(Service::KMS, action, &body).await?, output)?)
}
