//! Credentials and requests, against stand-ins that accept only what each service documents.

#![allow(clippy::unwrap_used)]

mod aws;
mod requests;
mod tokens;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use plumb_base::Environment;
use serde_json::Value as Json;
use tempfile::TempDir;

/// A machine with a home of its own, on which every metadata service is a stand-in that refuses.
struct Machine {
    home: TempDir,
    environment: Environment,
}

impl Machine {
    fn new() -> Self {
        let (home, nowhere) = (tempfile::tempdir().unwrap(), plumb_teststores::serve(|_| None));
        let environment = Environment::empty(home.path()).with("HOME", home.path()).with_all([
            ("PATH", "/usr/bin:/bin"),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &nowhere),
            ("AZURE_POD_IDENTITY_AUTHORITY_HOST", &nowhere),
            ("GCE_METADATA_HOST", &nowhere["http://".len()..]),
        ]);
        Self { home, environment }
    }

    fn with(&self, variables: &[(&str, &str)]) -> Environment {
        self.environment.clone().with_all(variables.iter().copied())
    }

    fn write(&self, path: &str, text: impl ToString) {
        let path = self.home.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.to_string()).unwrap();
    }
}

/// A token's header, its claims and its signature.
fn parts_of(token: &str) -> (Json, Json, Vec<u8>) {
    let parts: Vec<_> = token.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).collect();
    (serde_json::from_slice(&parts[0]).unwrap(), serde_json::from_slice(&parts[1]).unwrap(), parts[2].clone())
}
