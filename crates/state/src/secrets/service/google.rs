//! `gcpkms://projects/<p>/locations/<l>/keyRings/<r>/cryptoKeys/<k>`.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use plumb_cloud::google::Google;
use plumb_cloud::{Attempt, call, field};
use serde_json::json;

use super::{Direction, decoded};
use crate::location::Location;

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    environment: &Environment,
) -> Attempt<Vec<u8>> {
    let service = environment
        .get("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS")
        .unwrap_or("https://cloudkms.googleapis.com");
    let url = format!("{}/v1/{}:{}", service.trim_end_matches('/'), location.plain_name()?, direction.verb());
    let (sent, received) = match direction {
        Direction::Encrypt => ("plaintext", "/ciphertext"),
        Direction::Decrypt => ("ciphertext", "/plaintext"),
    };
    let mut body = json!({ sent: BASE64_STANDARD.encode(input) });
    if let Some(data) = location.take("additional_authenticated_data") {
        body["additionalAuthenticatedData"] = data.into();
    }
    location.finish()?;
    let client = plumb_base::http::client(environment)?;
    let token = Google::new(environment).token().await?;
    decoded(field(&call(client.post(url).bearer_auth(token).json(&body)).await?, received)?)
}
