//! The names of config values.

use std::fmt;

use plumb_core::path::Segment;
use plumb_core::{Diagnostic, PropertyPath};

use crate::codes;

/// `<namespace>:<name>`, where the namespace is the project's name or a package's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    /// Reads `name`, `namespace:name` or the old `namespace:config:name`.
    pub fn parse(text: &str, project: &str) -> Result<Self, Diagnostic> {
        let parts: Vec<&str> = text.split(':').collect();
        let (namespace, name) = match parts[..] {
            [name] => (project, name),
            [namespace, name] | [namespace, "config", name] => (namespace, name),
            _ => return Err(invalid(text, "it has too many colons")),
        };
        if namespace.is_empty() || name.is_empty() {
            return Err(invalid(text, "a part of it is empty"));
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.namespace, self.name)
    }
}

/// A key, and perhaps a place inside its value.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyPath {
    pub key: Key,
    pub inside: Vec<Segment>,
}

impl KeyPath {
    /// With `is_path`, dots and brackets lead into the value. Without, they are part of the name.
    pub fn parse(text: &str, project: &str, is_path: bool) -> Result<Self, Diagnostic> {
        if !is_path {
            return Key::parse(text, project).map(Self::from);
        }
        // A colon further in belongs to a nested key, as in `tags.kubernetes:role`.
        let (namespace, path) = match text.split_once(':') {
            Some((namespace, path)) if namespace == project || !namespace.contains(['.', '[']) => {
                (namespace, path.strip_prefix("config:").unwrap_or(path))
            }
            _ => (project, text),
        };
        let mut segments = path.parse::<PropertyPath>()?.0.into_iter().map(|segment| match segment {
            Segment::Any => Segment::Key("*".to_owned()),
            segment => segment,
        });
        let Some(Segment::Key(name)) = segments.next() else {
            return Err(invalid(text, "it starts with an index"));
        };
        Ok(Self { key: Key::parse(&format!("{namespace}:{name}"), project)?, inside: segments.collect() })
    }
}

impl From<Key> for KeyPath {
    fn from(key: Key) -> Self {
        Self { key, inside: Vec::new() }
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.inside.is_empty() { "" } else { " at " };
        write!(f, "{}{separator}{}", self.key, PropertyPath(self.inside.clone()))
    }
}

pub(crate) fn invalid(text: impl fmt::Display, reason: &str) -> Diagnostic {
    Diagnostic::error(codes::INVALID_CONFIG_KEY, format!("`{text}` cannot be a config key: {reason}"))
        .remedy("write `name` or `package:name`; with --path, `name.field[0]`")
}
