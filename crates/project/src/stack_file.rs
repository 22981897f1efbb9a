//! `Pulumi.<stack>.yaml`.

use std::collections::BTreeMap;
use std::path::Path;

use plumb_core::Diagnostic;
use serde_json::Value as Json;

use crate::document::{Document, Fields};
use crate::files::{self, Readers};
use crate::{Config, Key, codes};

/// How the file's secrets are encrypted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encryption {
    /// `secretsprovider`: `passphrase`, or the URL of a key service.
    pub provider: Option<String>,
    /// `encryptionsalt`, for a passphrase.
    pub salt: Option<String>,
    /// `encryptedkey`, for a key service.
    pub encrypted_key: Option<String>,
}

/// The public fields may be changed, and then saved.
#[derive(Clone, Debug)]
pub struct StackFile {
    pub config: Config,
    pub encryption: Encryption,
    /// The keys as the file has them, which may be without their namespace.
    spellings: BTreeMap<Key, String>,
    document: Document,
}

impl StackFile {
    /// A file that does not exist counts as empty.
    pub fn load(path: &Path, project: &str) -> Result<Self, Diagnostic> {
        Self::parse(path, &files::read(path)?.unwrap_or_default(), project)
    }

    /// Reads `text` as the contents of the file at `path`.
    pub fn parse(path: &Path, text: &str, project: &str) -> Result<Self, Diagnostic> {
        let document = Document::parse(path, text)?;
        let setting =
            |key| Ok::<_, Diagnostic>(document.get::<String>(&[key], "text")?.filter(|s| !s.is_empty()));
        let encryption = Encryption {
            provider: setting("secretsprovider")?,
            salt: setting("encryptionsalt")?,
            encrypted_key: setting("encryptedkey")?,
        };
        let (mut config, mut spellings) = (Config::default(), BTreeMap::new());
        let block: Fields = document.get(&["config"], "a mapping of keys to values")?.unwrap_or_default();
        for (spelling, value) in block {
            let place = ["config", spelling.as_str()];
            let key =
                Key::parse(&spelling, project).map_err(|error| error.at_source(document.position(&place)))?;
            if let Some(twin) = spellings.insert(key.clone(), spelling.clone()) {
                let message = format!("`{twin}` and `{spelling}` are the same config key");
                return Err(document.error(&place, message).remedy("remove one of them"));
            }
            config.0.insert(key, value);
        }
        Ok(Self { config, encryption, spellings, document })
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// Fails if some of the config lives in Pulumi ESC: a program must not run on the rest alone.
    pub fn check_self_contained(&self) -> Result<(), Diagnostic> {
        match self.document.fields.get("environment") {
            None | Some(Json::Null) => Ok(()),
            Some(Json::Array(imports)) if imports.is_empty() => Ok(()),
            Some(_) => Err(Diagnostic::error(
                codes::ESC_ENVIRONMENT,
                "the stack's config imports Pulumi ESC environments, which Plumb does not support",
            )
            .at_source(self.document.position(&["environment"]))
            .remedy("copy their values in with `plumb config set`, and remove `environment:`")),
        }
    }

    /// The file's contents with the changes made.
    pub fn to_text(&self) -> Result<String, Diagnostic> {
        let spell = |key: &Key| self.spellings.get(key).cloned().unwrap_or_else(|| key.to_string());
        let config: Fields = self.config.0.iter().map(|(key, value)| (spell(key), value.clone())).collect();
        let Encryption { provider, salt, encrypted_key } = self.encryption.clone();
        let mut fields = self.document.fields.clone();
        for (key, value) in
            [("secretsprovider", provider), ("encryptionsalt", salt), ("encryptedkey", encrypted_key)]
        {
            match value {
                Some(value) => fields.insert(key.to_owned(), value.into()),
                None => fields.remove(key),
            };
        }
        if !config.is_empty() || !self.spellings.is_empty() {
            fields.insert("config".to_owned(), config.into());
        }
        self.document.rewritten(&fields)
    }

    pub fn save(&self) -> Result<(), Diagnostic> {
        files::write(self.path(), self.to_text()?.as_bytes(), Readers::Anyone)
    }
}
