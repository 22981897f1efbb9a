//! Key services, which wrap a stack's key.

use plumb_core::Diagnostic;

use super::key::KeyBytes;
use crate::{Result, Variables, codes};

pub(super) async fn wrap(url: &str, _: &KeyBytes, _: &Variables) -> Result<String> {
    Err(unsupported(url))
}

pub(super) async fn unwrap(url: &str, _: &str, _: &Variables) -> Result<KeyBytes> {
    Err(unsupported(url))
}

fn unsupported(url: &str) -> Diagnostic {
    let message = format!("the secrets provider {} is not supported", crate::redact_url(url));
    Diagnostic::error(codes::SECRETS_PROVIDER_FAILED, message).remedy("use `passphrase`")
}
