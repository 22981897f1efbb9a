//! Fetches plugins, and the assets that a program names by URL.

use plumb_base::http;
use plumb_base::retry::{Patience, retrying};
use reqwest::{RequestBuilder, Response};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

/// A download, in a file that has no name.
pub struct Fetched {
    pub file: std::fs::File,
    pub sha256: [u8; 32],
}

enum Fault {
    Network(reqwest::Error),
    Disk(std::io::Error),
}

/// Tries again after a broken connection or a server's error. `progress` is told the bytes so far, and in all.
pub async fn fetch(
    request: impl Fn() -> RequestBuilder,
    progress: impl Fn(u64, Option<u64>),
) -> Result<Fetched, String> {
    let attempt = || async {
        let response =
            http::send(request()).await.and_then(Response::error_for_status).map_err(Fault::Network)?;
        save(response, &progress).await
    };
    let may_pass = |fault: &Fault| matches!(fault, Fault::Network(error) if http::may_pass(error));
    retrying(Patience::Few, may_pass, attempt).await.map_err(|fault| match fault {
        Fault::Network(error) => http::describe(error),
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
