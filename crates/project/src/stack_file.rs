//! `Pulumi.<stack>.yaml`.

use std::collections::BTreeMap;
use std::path::Path;

use plumb_core::path::Segment;
use plumb_core::{CollectMap, Diagnostic, Severity};
use serde_json::Value as Json;

use crate::document::{Document, Fields};
use crate::yaml::Digits;
use crate::{Config, Key, Project, config};

const KEYS: [&str; 5] = ["config", "environment", "secretsprovider", "encryptionsalt", "encryptedkey"];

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

impl Encryption {
    pub fn read(document: &Document) -> Result<Self, Diagnostic> {
        let setting =
            |key| Ok::<_, Diagnostic>(document.get::<String>(&[key], "text")?.filter(|s| !s.is_empty()));
        Ok(Self {
            provider: setting("secretsprovider")?,
            salt: setting("encryptionsalt")?,
            encrypted_key: setting("encryptedkey")?,
        })
    }

    /// The reverse of [`Self::read`].
    pub fn write(self, fields: &mut Fields) {
        let Self { provider, salt, encrypted_key } = self;
        for (key, value) in
            [("secretsprovider", provider), ("encryptionsalt", salt), ("encryptedkey", encrypted_key)]
        {
            match value {
                Some(value) => fields.insert(key.to_owned(), value.into()),
                None => fields.remove(key),
            };
        }
    }
}

/// The public fields may be changed, and then saved.
#[derive(Clone, Debug)]
pub struct StackFile {
    pub config: Config,
    pub encryption: Encryption,
    /// `environment:`, which is a list of imports or a map that may hold one.
    environment: Json,
    /// The keys as the file has them, which may be without their namespace.
    spellings: BTreeMap<Key, String>,
    document: Document,
}

impl StackFile {
    /// A file that does not exist counts as empty.
    pub fn load(path: &Path, project: &str) -> Result<Self, Diagnostic> {
        Self::new(Document::load(path)?, project)
    }

    /// Reads `text` as the contents of the file at `path`.
    pub fn parse(path: &Path, text: &str, project: &str) -> Result<Self, Diagnostic> {
        Self::new(Document::parse(path, text)?, project)
    }

    fn new(document: Document, project: &str) -> Result<Self, Diagnostic> {
        let encryption = Encryption::read(&document)?;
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
        let environment = document.fields.get("environment").cloned().unwrap_or_default();
        Ok(Self { config, encryption, environment, spellings, document })
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// The file as it was read.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The values, for a command that uses them. It fails if an unquoted one would lose digits.
    pub fn checked_config(&self, project: Option<&Project>) -> Result<&Config, Diagnostic> {
        for entry in self.document.entries(&["config"]) {
            let digits = project.map_or(Digits::All, |project| project.digits_of(&entry.key));
            entry
                .value
                .check_digits(digits)
                .map_err(|unclear| unclear.into_diagnostic(&self.document.file()))?;
        }
        Ok(&self.config)
    }

    /// The names of the environments that it imports.
    pub fn imports(&self) -> Vec<&str> {
        let list = self.environment.get("imports").unwrap_or(&self.environment);
        list.as_array().into_iter().flatten().filter_map(import_name).collect()
    }

    /// Lays that environment over the others.
    pub fn add_import(&mut self, name: &str) -> Result<(), Diagnostic> {
        let way = [Segment::Key("imports".to_owned()), Segment::Index(self.imports().len())];
        let way = &way[usize::from(!self.environment.is_object())..];
        config::set_at(&mut self.environment, way, name.into()).map_err(|_| {
            self.document
                .error(&["environment"], "these imports are no list")
                .remedy("write them as `- name` lines")
        })
    }

    /// Removes the last import of that name, and says whether there was one.
    pub fn remove_import(&mut self, name: &str) -> bool {
        let list = if self.environment.is_object() {
            self.environment.get_mut("imports")
        } else {
            Some(&mut self.environment)
        };
        let Some(Json::Array(list)) = list else { return false };
        list.iter().rposition(|import| import_name(import) == Some(name)).map(|at| list.remove(at)).is_some()
    }

    /// Of keys that have no effect.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.document.strays(&[], &KEYS).map(|(stray, _)| stray.with_severity(Severity::Warning)).collect()
    }

    /// The file's contents with the changes made.
    pub fn to_text(&self) -> Result<String, Diagnostic> {
        self.document.rewritten(&self.fields())
    }

    pub fn save(&self) -> Result<(), Diagnostic> {
        self.document.save(&self.fields())
    }

    fn fields(&self) -> Fields {
        let spell = |key: &Key| self.spellings.get(key).cloned().unwrap_or_else(|| key.to_string());
        let config: Fields =
            self.config.0.iter().map(|(key, value)| (spell(key), value.clone())).collect_map();
        let mut fields = self.document.fields.clone();
        self.encryption.clone().write(&mut fields);
        if !config.is_empty() || !self.spellings.is_empty() {
            fields.insert("config".to_owned(), config.into());
        }
        match &self.environment {
            same if fields.get("environment").unwrap_or(&Json::Null) == same => None,
            Json::Array(list) if list.is_empty() => fields.remove("environment"),
            changed => fields.insert("environment".to_owned(), changed.clone()),
        };
        fields
    }
}

fn import_name(import: &Json) -> Option<&str> {
    import.as_str().or_else(|| import.as_object()?.keys().next().map(String::as_str))
}
