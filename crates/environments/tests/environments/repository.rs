//! A repository with environments in it, and a product around it that has one key and one other stack.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::value::json::Cipher;
use plumb_core::{Diagnostic, Properties};
use plumb_environments::{Host, Key, Library, Mode, Name, Opened, Opener, codes};
use plumb_project::Encryption;
use serde_json::{Value as Json, json};

pub struct Repository {
    folder: tempfile::TempDir,
    pub environment: Environment,
}

/// Its ciphertext is the text backwards, after a `~`.
pub struct Backwards;

impl Cipher for Backwards {
    fn encrypt(&self, plaintext: &str) -> Result<String, Diagnostic> {
        Ok("~".chars().chain(plaintext.chars().rev()).collect())
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String, Diagnostic> {
        let damaged = || Diagnostic::error(codes::INVALID_ENVIRONMENT, "cannot decrypt");
        Ok(ciphertext.strip_prefix('~').ok_or_else(damaged)?.chars().rev().collect())
    }
}

#[async_trait]
impl Host for Repository {
    async fn unlock(&self, encryption: &Encryption) -> Result<Key, Diagnostic> {
        match encryption.salt.as_deref() {
            Some("right") => Ok(Arc::new(Backwards)),
            _ => Err(Diagnostic::error(codes::INVALID_ENVIRONMENT, "incorrect passphrase")),
        }
    }

    async fn stack_outputs(&self, name: &str) -> Result<Properties, Diagnostic> {
        use plumb_core::Value;
        assert_eq!(name, "network/prod");
        let outputs =
            [("vpc", json!({"zones": 2}).into()), ("key", Value::secret("k-1")), ("late", Value::Unknown)];
        Ok(outputs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
}

impl Repository {
    pub fn new(environments: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let environment = Environment::empty(folder.path()).with("PATH", "/usr/bin:/bin");
        let repository = Self { folder, environment };
        repository.write(".git", "");
        environments
            .iter()
            .for_each(|(name, text)| repository.write(&format!("environments/{name}.yaml"), text));
        repository
    }

    /// One with only `main`, which has these values.
    pub fn of_values(values: Json) -> Self {
        Self::new(&[("main", &format!("{:#}", json!({ "values": values })))])
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        Self { environment: self.environment.with(name, value), ..self }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    /// Opens `main`, from a project two folders down.
    pub async fn open(&self, mode: Mode) -> Result<Opened, Diagnostic> {
        let library = &Library::around(&self.path("infra/app"));
        let opener = Opener { library, environment: &self.environment, host: self };
        opener.open_named(&Name::parse("main").unwrap(), mode).await
    }

    /// What `main` opens to, revealed and masked.
    pub async fn json(&self) -> (Json, Json) {
        let value = self.open(Mode::Open).await.unwrap().value;
        (value.to_json(), value.masked().to_json())
    }

    pub async fn error(&self) -> Diagnostic {
        self.open(Mode::Open).await.unwrap_err()
    }
}
