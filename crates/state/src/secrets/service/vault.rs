//! `hashivault://<key>`, a key of Vault's transit engine.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use reqwest::Certificate;
use serde_json::json;

use super::{Direction, decoded};
use crate::cloud::{self, Attempt, Location, call, causes, field, read_file};

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    variables: &Environment,
) -> Attempt<Vec<u8>> {
    let server = variables.first(&["VAULT_SERVER_URL", "VAULT_ADDR"]).ok_or("VAULT_ADDR is not set")?;
    let token = variables.first(&["VAULT_SERVER_TOKEN", "VAULT_TOKEN"]);
    let engine = cloud::plain_path(location.take("engine").unwrap_or_else(|| "transit".into()))?;
    let url = format!(
        "{}/v1/{engine}/{}/{}",
        server.trim_end_matches('/'),
        direction.verb(),
        location.plain_name()?
    );
    location.finish()?;
    let mut client = plumb_base::http::builder(variables)?;
    if let Some(path) = variables.get("VAULT_CACERT") {
        let authorities = Certificate::from_pem_bundle(read_file(path)?.as_bytes());
        client = client.tls_certs_only(authorities.map_err(|error| causes(&error))?);
    }
    let request = client.build().map_err(|error| causes(&error))?.put(url);
    // An agent on this machine may add the token itself.
    let headers = [
        ("X-Vault-Token", token),
        ("X-Vault-Namespace", variables.get("VAULT_NAMESPACE")),
        ("X-Vault-Request", Some("true")),
    ];
    let present = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let request = present.fold(request, |request, (name, value)| request.header(name, value));
    match direction {
        Direction::Encrypt => {
            let answer = call(request.json(&json!({ "plaintext": BASE64_STANDARD.encode(input) }))).await?;
            field(&answer, "/data/ciphertext").map(String::into_bytes)
        }
        Direction::Decrypt => {
            let answer = call(request.json(&json!({ "ciphertext": String::from_utf8_lossy(input) }))).await?;
            decoded(field(&answer, "/data/plaintext")?)
        }
    }
}
