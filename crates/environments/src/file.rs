//! Changing an environment's file. Its comments and its order stay.

use std::path::Path;

use plumb_core::path::Segment;
use plumb_core::value::MAX_DEPTH;
use plumb_core::value::json::{Cipher, MASK};
use plumb_core::{Diagnostic, PropertyPath, Severity};
use plumb_project::yaml::{self, Content, Digits, Node};
use plumb_project::{Document, Encryption, config};
use serde_json::{Value as Json, json};

use crate::codes;
use crate::definition::{CIPHERTEXT, Definition, SECRET};
use crate::template::{self, Part};

pub struct EnvironmentFile {
    pub encryption: Encryption,
    root: Json,
    document: Document,
}

/// How the text that is given for a value is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// As a piece of a definition.
    Yaml,
    /// As text, in which references count.
    Text,
    /// As text, sign for sign.
    Verbatim,
    Secret,
}

impl EnvironmentFile {
    /// A definition on its way to being saved. As in ESC, a secret in the clear is then taken sign for sign.
    pub fn new(document: Document) -> Result<Self, Diagnostic> {
        Ok(Self { encryption: Encryption::read(&document)?, root: document.fields.clone().into(), document })
    }

    /// A file that is in use. A secret that it has in the clear keeps the value that it evaluates to.
    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let mut file = Self::new(Document::load(path)?)?;
        for secret in secrets_in(&mut file.root) {
            match secret.as_str().map(template::parse) {
                None => {}
                Some(Ok(parts)) if parts.iter().all(|part| matches!(part, Part::Text(_))) => {
                    *secret = secret.as_str().unwrap_or_default().replace("$$", "$").into();
                }
                Some(_) => {
                    let message = format!("a `{SECRET}` in {} holds a reference", path.display());
                    return Err(Diagnostic::error(codes::INVALID_ENVIRONMENT, message)
                        .remedy("take the reference out of it, or write `$$` for a dollar sign"));
                }
            }
        }
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// What is written at that path of its values, or at `imports`. Secrets are as they are held, or masked.
    pub fn get(&self, path: &PropertyPath, show_secrets: bool) -> Option<Json> {
        let mut root = self.root.clone();
        if let Json::Object(fields) = &mut root {
            Encryption::default().write(fields);
        }
        if !show_secrets {
            secrets_in(&mut root).into_iter().for_each(|secret| *secret = MASK.into());
        }
        let way = if path.0.is_empty() { Vec::new() } else { way_to(path) };
        config::get_at(&root, &way).cloned()
    }

    /// A secret stays in the clear until [`Self::encrypt`].
    pub fn set(&mut self, path: &PropertyPath, text: &str, setting: Setting) -> Result<(), Diagnostic> {
        let value = match setting {
            Setting::Yaml => read_yaml(text)?,
            Setting::Text => text.into(),
            Setting::Verbatim => template::escaped(text).into(),
            Setting::Secret => json!({ SECRET: text }),
        };
        config::set_at(&mut self.root, &way_to(path), value).map_err(|reason| {
            Diagnostic::error(codes::INVALID_ENVIRONMENT, format!("`{path}` cannot be set: {reason}"))
                .remedy("check the path with `plumb env get`")
        })
    }

    /// Says whether there was such a value.
    pub fn remove(&mut self, path: &PropertyPath) -> bool {
        config::remove_at(&mut self.root, &way_to(path))
    }

    /// Whether it holds a secret in the clear.
    pub fn needs_encrypting(&mut self) -> bool {
        secrets_in(&mut self.root).iter().any(|secret| secret.is_string())
    }

    /// Encrypts the secrets that are in the clear.
    pub fn encrypt(&mut self, key: &dyn Cipher) -> Result<(), Diagnostic> {
        for secret in secrets_in(&mut self.root) {
            if let Some(text) = secret.as_str() {
                *secret = json!({ CIPHERTEXT: key.encrypt(text)? });
            }
        }
        Ok(())
    }

    /// Puts all secrets in the clear, for [`Self::encrypt`] with another key.
    pub fn decrypt(&mut self, key: &dyn Cipher) -> Result<(), Diagnostic> {
        for secret in secrets_in(&mut self.root) {
            if let Some(ciphertext) = secret[CIPHERTEXT].as_str() {
                *secret = key.decrypt(ciphertext)?.into();
            }
        }
        Ok(())
    }

    /// Its text as it is now, for a service that checks and encrypts it.
    pub fn to_text(&self) -> Result<String, Diagnostic> {
        self.document.rewritten(&self.root.as_object().cloned().unwrap_or_default())
    }

    /// Saves nothing if the file would be no valid definition, or hold a secret in the clear.
    pub fn save(&self) -> Result<(), Diagnostic> {
        let mut fields = self.root.as_object().cloned().unwrap_or_default();
        self.encryption.clone().write(&mut fields);
        let draft = Document::parse(self.path(), &self.document.rewritten(&fields)?)?;
        if let Some(mut fault) = Definition::of_file("", &draft)?.faults.into_iter().next() {
            // The line is the draft's, and may not be the file's.
            let place =
                fault.source.take().map(|place| format!("it would be at {place}, which was not changed"));
            return Err(place.into_iter().fold(fault, Diagnostic::note).with_severity(Severity::Error));
        }
        self.document.save(&fields)
    }
}

fn way_to(path: &PropertyPath) -> Vec<Segment> {
    let values = (path.root_key() != Some("imports")).then(|| Segment::Key("values".to_owned()));
    values.into_iter().chain(path.0.iter().cloned()).collect()
}

/// Text that YAML would cut short or read as another number stays as it is.
fn read_yaml(text: &str) -> Result<Json, Diagnostic> {
    const PLACE: &str = "the value";
    let node: Option<Node> = yaml::parse(text, MAX_DEPTH).map_err(|fault| {
        fault.into_diagnostic(codes::INVALID_ENVIRONMENT, PLACE).remedy("pass --string to store it as text")
    })?;
    let Some(node) = node else { return Ok(if text == "null" { Json::Null } else { text.into() }) };
    match (&node.content, node.check_digits(Digits::All)) {
        (Content::Scalar { text: read, plain: true }, digits) if **read != *text || digits.is_err() => {
            Ok(text.into())
        }
        (_, digits) => digits.map(|()| node.to_json()).map_err(|unclear| unclear.into_diagnostic(PLACE)),
    }
}

/// The argument of each `fn::secret`.
fn secrets_in(value: &mut Json) -> Vec<&mut Json> {
    match value {
        Json::Array(items) => items.iter_mut().flat_map(secrets_in).collect(),
        Json::Object(fields) => (fields.iter_mut())
            .flat_map(|(key, field)| if key == SECRET { vec![field] } else { secrets_in(field) })
            .collect(),
        _ => Vec::new(),
    }
}
