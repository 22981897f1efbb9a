//! What the stores across a network share: a prefix, time limits, and their errors.

use std::fmt::Display;
use std::time::Duration;

use plumb_core::Diagnostic;

use super::failure;
use crate::cloud::Location;
use crate::{Result, Settings, codes};

/// The slowest transfer that is waited for.
const BYTES_PER_SECOND: u64 = 50_000;

pub(super) struct Remote {
    /// The URL without its login and options.
    place: String,
    /// The URL's path. Pulumi puts it before every key, even where it is the name of a database.
    prefix: String,
    patience: Duration,
}

impl Remote {
    pub fn new(location: &Location, settings: &Settings) -> Self {
        let path = location.path.trim_matches('/');
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        Self {
            place: format!("{}://{}", location.scheme, location.host),
            prefix,
            patience: settings.patience,
        }
    }

    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn locate(&self, key: &str) -> String {
        format!("{}/{}", self.place, self.key(key))
    }

    /// Gives up on a request of `size` bytes that the server neither answers nor refuses.
    pub async fn in_time<T>(
        &self,
        verb: &str,
        key: &str,
        size: u64,
        request: impl Future<Output = T>,
    ) -> Result<T> {
        let limit = self.patience + Duration::from_secs(size / BYTES_PER_SECOND);
        let silence = |_| self.failed(verb, key, format!("no answer came within {} s", limit.as_secs()));
        tokio::time::timeout(limit, request).await.map_err(silence)
    }

    /// A fault that may pass.
    pub fn failed(&self, verb: &str, key: &str, cause: impl Display) -> Diagnostic {
        failure(verb, &self.locate(key), cause)
            .remedy("check that the store is up and within reach, and run the command again")
    }

    /// A fault that waiting will not mend.
    pub fn refused(&self, verb: &str, key: &str, cause: impl Display) -> Diagnostic {
        Diagnostic::error(codes::STORE_REFUSED, format!("cannot {verb} {}: {cause}", self.locate(key)))
            .remedy("check that the bucket or database exists, and that your credentials may read, write, list and delete in it")
    }
}
