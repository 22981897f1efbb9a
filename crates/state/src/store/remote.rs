//! What the stores across a network share: a prefix, a time limit, and their errors.

use std::fmt::Display;
use std::time::Duration;

use plumb_cloud::Attempt;
use plumb_core::Diagnostic;

use super::failure;
use crate::location::Location;
use crate::{Settings, codes};

pub(super) struct Remote {
    /// The URL without its login and options.
    place: String,
    /// The option `prefix`, and then the URL's path. Pulumi puts that before every key, even where it is the name
    /// of a database.
    prefix: String,
    /// How long a server may stay silent.
    pub patience: Duration,
}

impl Remote {
    pub fn new(location: &mut Location, settings: &Settings) -> Attempt<Self> {
        let (prefix, path) = (location.prefix()?, location.path.trim_matches('/'));
        Ok(Self {
            place: format!("{}://{}", location.scheme, location.host),
            prefix: if path.is_empty() { prefix } else { format!("{prefix}{path}/") },
            patience: settings.patience,
        })
    }

    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn locate(&self, key: &str) -> String {
        format!("{}/{}", self.place, self.key(key))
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
