//! Fetches plugins, and the assets that a program names by URL.

use std::error::Error;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, RequestBuilder, Response};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long a server may send nothing.
const SILENCE: Duration = Duration::from_secs(120);

/// A download, in a file that has no name.
pub struct Fetched {
    pub file: std::fs::File,
    pub sha256: [u8; 32],
}

enum Fault {
    Network(reqwest::Error),
    Disk(std::io::Error),
}

pub fn client() -> Result<Client, String> {
    let agent = concat!("plumb/", env!("CARGO_PKG_VERSION"));
    Client::builder()
        .user_agent(agent)
        .connect_timeout(CONNECT_TIME)
        .read_timeout(SILENCE)
        .build()
        .map_err(describe)
}

/// The cause, and the URL without the parts that may hold credentials.
fn describe(error: reqwest::Error) -> String {
    let place = error.url().map(|url| format!("{}{}: ", url.origin().ascii_serialization(), url.path()));
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    let cause = error.status().map(|status| status.to_string()).or(root.map(ToString::to_string));
    place.unwrap_or_default() + &cause.unwrap_or_default()
}

/// Tries again after a broken connection or a server's error. `progress` is told the bytes so far, and in all.
pub async fn fetch(
    request: impl Fn() -> RequestBuilder,
    progress: impl Fn(u64, Option<u64>),
) -> Result<Fetched, String> {
    let attempt = || async {
        let response = request().send().await.and_then(Response::error_for_status).map_err(Fault::Network)?;
        save(response, &progress).await
    };
    let may_pass = |fault: &Fault| match fault {
        Fault::Network(error) => {
            error.status().map_or(!error.is_builder(), |status| status.is_server_error())
        }
        Fault::Disk(_) => false,
    };
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(3);
    attempt.retry(pauses).when(may_pass).await.map_err(|fault| match fault {
        Fault::Network(error) => describe(error),
        Fault::Disk(error) => format!("cannot write a temporary file: {error}"),
    })
}

async fn save(mut response: Response, progress: impl Fn(u64, Option<u64>)) -> Result<Fetched, Fault> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(Fault::Disk)?);
    let (total, mut received, mut hash) = (response.content_length(), 0, Sha256::new());
    progress(0, total);
    while let Some(chunk) = response.chunk().await.map_err(Fault::Network)? {
        file.write_all(&chunk).await.map_err(Fault::Disk)?;
        hash.update(&chunk);
        received += chunk.len() as u64;
        progress(received, total);
    }
    file.flush().await.and(file.rewind().await).map_err(Fault::Disk)?;
    Ok(Fetched { file: file.into_std().await, sha256: hash.finalize().into() })
}
