//! `azurekeyvault://<vault>.vault.azure.net/keys/<name>[/<version>]`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use plumb_base::Environment;
use plumb_cloud::azure::Entra;
use plumb_cloud::{Attempt, call, field};
use serde_json::json;

use super::Direction;
use crate::location::Location;

/// A token goes only to the vaults of Azure's own clouds, whatever a state file says.
const DOMAINS: [&str; 3] = ["vault.azure.net", "vault.azure.cn", "vault.usgovcloudapi.net"];

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    environment: &Environment,
) -> Attempt<Vec<u8>> {
    let name = location.plain_name()?;
    let parts = name.split_once("/keys/").and_then(|(host, key)| Some((host, host.split_once('.')?.1, key)));
    let (host, domain, key) = (parts.filter(|(_, domain, _)| DOMAINS.contains(domain)))
        .ok_or("the URL does not read azurekeyvault://<vault>.vault.azure.net/keys/<name>")?;
    let algorithm = location.take("algorithm").unwrap_or_else(|| "RSA-OAEP-256".into());
    location.finish()?;
    // Pulumi keeps the wrapped key as the service's own base64 text. A few of its releases kept the bytes.
    let is_text = direction == Direction::Decrypt && BASE64_URL_SAFE_NO_PAD.decode(input).is_ok();
    let value = if is_text {
        String::from_utf8_lossy(input).into_owned()
    } else {
        BASE64_URL_SAFE_NO_PAD.encode(input)
    };

    let client = plumb_base::http::client(environment)?;
    let token = Entra::new(environment, &format!("https://{domain}")).token().await?;
    let service = environment
        .get("PLUMB_AZURE_KEY_VAULT_ENDPOINT")
        .map_or_else(|| format!("https://{host}"), str::to_owned);
    let url = format!("{service}/keys/{key}/{}?api-version=7.4", direction.verb());
    let request = client.post(url).bearer_auth(token).json(&json!({ "alg": algorithm, "value": value }));
    let output = field(&call(request).await?, "/value")?;
    let output = output.trim_end_matches('=');
    match direction {
        Direction::Encrypt => Ok(output.into()),
        Direction::Decrypt => {
            BASE64_URL_SAFE_NO_PAD.decode(output).map_err(|_| "the server's answer is not base64".into())
        }
    }
}
