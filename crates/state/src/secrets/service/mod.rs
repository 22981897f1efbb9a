//! Key services, which wrap a stack's key. Each keeps the wrapped key in the form that Pulumi does.

mod age;
mod aws;
mod azure;
mod google;
mod vault;

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_base::Environment;
use plumb_cloud::Attempt;
use plumb_core::Diagnostic;
use zeroize::Zeroizing;

use super::key::KeyBytes;
use crate::location::Location;
use crate::{Result, codes, redact_url};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Encrypt,
    Decrypt,
}

impl Direction {
    /// The last word of a service's URL.
    fn verb(self) -> &'static str {
        match self {
            Self::Encrypt => "encrypt",
            Self::Decrypt => "decrypt",
        }
    }
}

/// Gives `encryptedkey`.
pub(super) async fn wrap(url: &str, key: &KeyBytes, environment: &Environment) -> Result<String> {
    let wrapped = transform(url, Direction::Encrypt, &**key, environment).await;
    wrapped
        .map(|bytes| BASE64_STANDARD.encode(bytes))
        .map_err(|cause| failed(url, Direction::Encrypt, &cause))
}

pub(super) async fn unwrap(url: &str, encrypted_key: &str, environment: &Environment) -> Result<KeyBytes> {
    // It reaches the same key in another way, such as without the profile that the URL names.
    let url = environment.get("PULUMI_CLOUD_SECRET_OVERRIDE").unwrap_or(url);
    let key = async {
        let wrapped = BASE64_STANDARD.decode(encrypted_key).map_err(|_| "`encryptedkey` is not base64")?;
        let key = Zeroizing::new(transform(url, Direction::Decrypt, &wrapped, environment).await?);
        key.as_slice().try_into().map(Zeroizing::new).map_err(|_| "the key is not 32 bytes long".to_owned())
    };
    key.await.map_err(|cause| failed(url, Direction::Decrypt, &cause))
}

async fn transform(
    url: &str,
    direction: Direction,
    input: &[u8],
    environment: &Environment,
) -> Attempt<Vec<u8>> {
    match (url.strip_prefix("age://"), direction) {
        (Some(recipients), Direction::Encrypt) => return age::wrap(recipients, input, environment).await,
        (Some(recipients), Direction::Decrypt) => return age::unwrap(recipients, input, environment).await,
        (None, _) => {}
    }
    let unknown =
        "Plumb knows `passphrase`, age://, awskms://, azurekeyvault://, gcpkms:// and hashivault://";
    let location = Location::parse(url).map_err(|cause| format!("{cause}; {unknown}"))?;
    match location.scheme.as_str() {
        "awskms" => aws::transform(location, direction, input, environment).await,
        "azurekeyvault" => azure::transform(location, direction, input, environment).await,
        "gcpkms" => google::transform(location, direction, input, environment).await,
        "hashivault" => vault::transform(location, direction, input, environment).await,
        _ => Err(unknown.into()),
    }
}

fn decoded(text: String) -> Attempt<Vec<u8>> {
    BASE64_STANDARD.decode(Zeroizing::new(text)).map_err(|_| "the server's answer is not base64".into())
}

fn failed(url: &str, direction: Direction, cause: &str) -> Diagnostic {
    let message = format!("cannot {} the key with {}: {cause}", direction.verb(), redact_url(url));
    Diagnostic::error(codes::SECRETS_PROVIDER_FAILED, message)
        .remedy("check the URL, and that your credentials may both encrypt and decrypt with that key")
}
