//! `hashivault://<key>`, a key of Vault's transit engine.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use plumb_cloud::vault::Vault;
use plumb_cloud::{Attempt, field};
use serde_json::json;

use super::{Direction, decoded};
use crate::location::{Location, plain_path};

pub(super) async fn transform(
    mut location: Location,
    direction: Direction,
    input: &[u8],
    environment: &Environment,
) -> Attempt<Vec<u8>> {
    let vault = Vault::new(environment)?;
    let engine = plain_path(location.take("engine").unwrap_or_else(|| "transit".into()))?;
    let path = format!("{engine}/{}/{}", direction.verb(), location.plain_name()?);
    location.finish()?;
    match direction {
        Direction::Encrypt => {
            let answer = vault.write(&path, &json!({ "plaintext": BASE64_STANDARD.encode(input) })).await?;
            field(&answer, "/data/ciphertext").map(String::into_bytes)
        }
        Direction::Decrypt => {
            let answer = vault.write(&path, &json!({ "ciphertext": String::from_utf8_lossy(input) })).await?;
            decoded(field(&answer, "/data/plaintext")?)
        }
    }
}
