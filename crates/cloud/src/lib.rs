//! Credentials and signed requests for AWS, Google Cloud, Azure and Vault.
//!
//! Each service's own client is followed in where it looks for credentials and settings. All of them come from an
//! [`Environment`](plumb_base::Environment), so two stacks in one process can use two accounts. The vendors' SDKs
//! read the process's variables, and so cannot be used for that.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod aws;
pub mod azure;
pub mod google;
mod jwt;
mod renewal;
mod request;
pub mod vault;

use std::path::Path;

use serde_json::Value as Json;
use tokio::process::Command;

pub use self::request::{Answer, call, exchange, strict_client};

/// A cause in words, which holds no credential. The caller knows what was being done, and makes the diagnostic.
pub type Attempt<T> = Result<T, String>;

/// The string at a JSON pointer of a server's answer.
pub fn field(answer: &Json, pointer: &str) -> Attempt<String> {
    let text = answer.pointer(pointer).and_then(Json::as_str);
    text.map(str::to_owned).ok_or_else(|| format!("the answer lacks {pointer}"))
}

/// Percent-encodes all but letters, digits and `-._~`, as signatures require.
pub fn escape(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn read_file(path: &Path) -> Attempt<String> {
    let text =
        plumb_base::text::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()));
    Ok(text?.trim().to_owned())
}

/// The parser's message is left out, since it could quote a key.
fn parse_json(text: &[u8], what: &str) -> Attempt<Json> {
    serde_json::from_slice(plumb_base::text::bytes_without_bom(text))
        .map_err(|_| format!("{what} is not JSON"))
}

fn certificates(pem: &str) -> Attempt<Vec<reqwest::Certificate>> {
    let found = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| "it holds no PEM certificate".into())
}

/// Runs a helper that prints credentials as JSON.
async fn output_of(mut command: Command, name: &str) -> Attempt<Json> {
    tracing::debug!("running {name}");
    let child = command.stdout(std::process::Stdio::piped()).kill_on_drop(true).spawn();
    let failed = |cause| format!("cannot run {name}: {cause}");
    let output = child.map_err(failed)?.wait_with_output().await.map_err(failed)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{name} failed with {} {}", output.status, request::brief(&said)).trim().into());
    }
    parse_json(&output.stdout, &format!("the output of {name}"))
}
