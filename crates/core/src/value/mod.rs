//! Property values: JSON, plus secrets, unknowns, assets and references.

pub mod json;
pub mod map;

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};

pub use self::map::Map;
use crate::{Diagnostic, Urn, codes};

/// The key that marks an object as one of the special values.
pub const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
/// Under [`SIGNATURE_KEY`]: a secret.
pub const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";
/// Under [`SIGNATURE_KEY`]: an [`Asset`].
pub const ASSET_SIGNATURE: &str = "c44067f5952c0a294b673a41bacd8c17";
/// Under [`SIGNATURE_KEY`]: an [`Archive`].
pub const ARCHIVE_SIGNATURE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
/// Under [`SIGNATURE_KEY`]: a [`Reference`].
pub const REFERENCE_SIGNATURE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
/// Under [`SIGNATURE_KEY`]: an [`Output`].
pub const OUTPUT_SIGNATURE: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
/// Marks a string that is not UTF-8.
pub const BYTES_SIGNATURE: &str = "803fd3297a5875dc03ca845dda5d2a98";
/// How an unknown value, or an unknown id, is written.
pub const UNKNOWN_STRING: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// The deepest nesting of arrays and objects in a value. Every reader refuses more, so other code may recurse.
pub const MAX_DEPTH: usize = 200;

/// A resource's inputs or outputs, or the fields of an object.
pub type Properties = Map<Value>;

/// `==` is exact. [`Value::same_content`] ignores secrecy. `Debug` never shows a secret.
#[derive(Clone, PartialEq, Default)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// A flag.
    Bool(bool),
    /// Every number is a double, as on the wire.
    Number(f64),
    /// Text.
    String(String),
    /// A string that is not UTF-8, such as the output of a command.
    Bytes(Vec<u8>),
    /// A list.
    Array(Vec<Value>),
    /// A map, or a record.
    Object(Properties),
    /// One file.
    Asset(Box<Asset>),
    /// A set of files.
    Archive(Box<Archive>),
    /// A resource.
    Reference(Box<Reference>),
    /// A value that is stored only encrypted, and never shown.
    Secret(Box<Value>),
    /// Not known until the update runs.
    Unknown,
    /// A value with the resources that it came from. Only transforms, remote components and methods see these.
    Output(Box<Output>),
}

/// The contents of one file, as an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    /// Hex SHA-256 of the contents, once the engine has computed it.
    pub hash: Option<String>,
    /// Where the contents come from.
    pub source: AssetSource,
}

/// Where an asset's contents come from.
#[derive(Clone, Debug, PartialEq)]
pub enum AssetSource {
    /// The program has given them.
    Text(String),
    /// A local file.
    Path(String),
    /// A URL.
    Uri(String),
}

/// A set of files, as an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    /// Hex SHA-256 of the contents, once the engine has computed it.
    pub hash: Option<String>,
    /// Where the files come from.
    pub source: ArchiveSource,
}

/// Where an archive's files come from.
#[derive(Clone, Debug, PartialEq)]
pub enum ArchiveSource {
    /// Each member is an asset or an archive.
    Members(Properties),
    /// A local folder, or an archive file.
    Path(String),
    /// The URL of an archive file.
    Uri(String),
}

/// A resource passed as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The resource.
    pub urn: Urn,
    /// Its object's id.
    pub id: ReferenceId,
    /// The version of the SDK that is to rebuild it.
    pub package_version: Option<String>,
}

/// The id in a [`Reference`].
#[derive(Clone, Debug, PartialEq)]
pub enum ReferenceId {
    /// Components have no id.
    None,
    /// The object has not been made yet.
    Unknown,
    /// The object's id.
    Known(String),
}

/// A value that knows where it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// May itself be `Unknown` or a `Secret`.
    pub value: Value,
    /// The resources that it came from.
    pub dependencies: Vec<Urn>,
}

impl Value {
    /// Marks a value as secret, unless it is already.
    pub fn secret(value: impl Into<Value>) -> Self {
        match value.into() {
            secret @ Self::Secret(_) => secret,
            plain => Self::Secret(Box::new(plain)),
        }
    }

    /// Reads a byte string. One that is UTF-8 is an ordinary string.
    pub fn from_base64(text: &str) -> Result<Self, Diagnostic> {
        let not_base64 = |_| Diagnostic::error(codes::INVALID_VALUE, "a byte string is not in base64");
        let bytes = BASE64_STANDARD.decode(text).map_err(not_base64)?;
        Ok(String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::String))
    }

    /// Looks through the secret and output wrappers at the top of this value.
    pub fn unwrapped(&self) -> &Value {
        match self {
            Self::Secret(inner) => inner.unwrapped(),
            Self::Output(output) => output.value.unwrapped(),
            plain => plain,
        }
    }

    /// [`Self::unwrapped`], to change the value.
    pub fn unwrapped_mut(&mut self) -> &mut Value {
        match self {
            Self::Secret(inner) => inner.unwrapped_mut(),
            Self::Output(output) => output.value.unwrapped_mut(),
            plain => plain,
        }
    }

    /// Like the other `as_` methods, this looks through a secret: the caller must keep the result from the screen.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.unwrapped() { Some(text) } else { None }
    }

    /// The flag, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self.unwrapped() { Some(*flag) } else { None }
    }

    /// The number, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self.unwrapped() { Some(*number) } else { None }
    }

    /// The items, if it is a list.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self.unwrapped() { Some(items) } else { None }
    }

    /// The fields, if it is an object.
    pub fn as_object(&self) -> Option<&Properties> {
        if let Self::Object(fields) = self.unwrapped() { Some(fields) } else { None }
    }

    /// Whether it is null, in a secret or not.
    pub fn is_null(&self) -> bool {
        matches!(self.unwrapped(), Self::Null)
    }

    /// Whether the whole of it is unknown.
    pub fn is_unknown(&self) -> bool {
        matches!(self.unwrapped(), Self::Unknown)
    }

    /// Whether the whole of it is a secret.
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// Whether this value, or one inside it, passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Value) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(items) => items.iter().any(|item| item.any(test)),
                Self::Object(fields) => fields.values().any(|field| field.any(test)),
                Self::Secret(inner) => inner.any(test),
                Self::Output(output) => output.value.any(test),
                _ => false,
            }
    }

    /// Visits every value, the inner ones first. Archives count as leaves.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Value)) {
        match self {
            Self::Array(items) => items.iter_mut().for_each(|item| item.rewrite(change)),
            Self::Object(fields) => fields.values_mut().for_each(|field| field.rewrite(change)),
            Self::Secret(inner) => inner.rewrite(change),
            Self::Output(output) => output.value.rewrite(change),
            _ => {}
        }
        change(self);
    }

    /// Whether any part of it is unknown.
    pub fn contains_unknown(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Unknown))
    }

    /// Whether any part of it is a secret.
    pub fn contains_secret(&self) -> bool {
        self.any(&mut Self::is_secret)
    }

    /// The same value with every secret mark taken off.
    pub fn revealed(mut self) -> Value {
        self.rewrite(&mut |value| {
            if let Self::Secret(inner) = value {
                *value = std::mem::take(inner);
            }
        });
        self
    }

    /// Replaces each output with its value, and adds the resources that they came from to `dependencies`.
    pub fn lower_outputs(&mut self, dependencies: &mut Vec<Urn>) {
        self.rewrite(&mut |value| {
            if let Self::Output(output) = value {
                dependencies.append(&mut output.dependencies);
                *value = std::mem::take(&mut output.value);
            }
        });
    }

    /// Equality as a diff sees it: secrecy is ignored, a null field is an absent one, assets are their hashes.
    pub fn same_content(&self, other: &Value) -> bool {
        match (self.unwrapped(), other.unwrapped()) {
            (Self::Array(left), Self::Array(right)) => {
                left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.same_content(b))
            }
            (Self::Object(left), Self::Object(right)) => same_content(left, right),
            (Self::Asset(left), Self::Asset(right)) if left.hash.is_some() && right.hash.is_some() => {
                left.hash == right.hash
            }
            (Self::Archive(left), Self::Archive(right)) if left.hash.is_some() && right.hash.is_some() => {
                left.hash == right.hash
            }
            (Self::Reference(left), Self::Reference(right)) => left.urn == right.urn && left.id == right.id,
            (Self::Number(left), Self::Number(right)) => left == right || left.is_nan() && right.is_nan(),
            (left, right) => left == right,
        }
    }

    /// Marks as secret each part of this value whose counterpart in `source` is secret.
    ///
    /// The items of a list are counterparts only if they are equal. Otherwise a secret marks the whole list, unless
    /// the list still has each mark in its place: a provider may take a mark that has moved for a change.
    pub fn inherit_secrecy(&mut self, source: &Value) {
        let lines_up = |items: &[Value], sources: &[Value]| {
            let mut secret = sources.iter().enumerate().filter(|(_, source)| source.contains_secret());
            secret.all(|(index, source)| items.get(index).is_some_and(|item| item.same_content(source)))
        };
        match (&mut *self, source) {
            (Self::Object(fields), Self::Object(sources)) => inherit_secrecy(fields, sources),
            (Self::Array(items), Self::Array(sources)) if lines_up(items, sources) => {
                items.iter_mut().zip(sources).for_each(|(item, source)| item.inherit_secrecy(source));
            }
            (value, source) if !value.has_marks_of(source) => *value = Self::secret(std::mem::take(value)),
            _ => {}
        }
    }

    fn has_marks_of(&self, source: &Value) -> bool {
        let has = |own: Option<&Value>, source| own.unwrap_or(&Self::Null).has_marks_of(source);
        match (self, source) {
            (Self::Array(items), Self::Array(sources)) => {
                sources.iter().enumerate().all(|(index, source)| has(items.get(index), source))
            }
            (Self::Object(fields), Self::Object(sources)) => {
                sources.iter().all(|(key, source)| has(fields.get(key), source))
            }
            _ => self.is_secret() || !source.contains_secret(),
        }
    }
}

/// [`Value::same_content`] for two sets of properties.
pub fn same_content(left: &Properties, right: &Properties) -> bool {
    left.iter().all(|(key, value)| value.same_content(right.get(key).unwrap_or(&Value::Null)))
        && right.iter().all(|(key, value)| left.contains_key(key) || value.is_null())
}

/// [`Value::inherit_secrecy`] for two sets of properties.
pub fn inherit_secrecy(target: &mut Properties, source: &Properties) {
    for (key, source) in source.iter().filter(|(_, source)| source.contains_secret()) {
        if let Some(value) = target.get_mut(key) {
            value.inherit_secrecy(source);
        }
    }
}

/// [`Value::contains_unknown`] for a set of properties.
pub fn contains_unknown(properties: &Properties) -> bool {
    properties.values().any(Value::contains_unknown)
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
            Self::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Self::Array(items) => items.fmt(f),
            Self::Object(fields) => fields.fmt(f),
            Self::Asset(asset) => asset.fmt(f),
            Self::Archive(archive) => archive.fmt(f),
            Self::Reference(reference) => reference.fmt(f),
            Self::Secret(_) => f.write_str("[secret]"),
            Self::Unknown => f.write_str("[unknown]"),
            Self::Output(output) => output.fmt(f),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::Array(items)
    }
}

impl From<Properties> for Value {
    fn from(fields: Properties) -> Self {
        Self::Object(fields)
    }
}

/// Takes plain JSON as it is. [`json::decode`] also reads signatures.
impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => Self::String(text),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Json::Object(fields) => Self::Object(fields.into_iter().map(|(k, v)| (k, v.into())).collect()),
        }
    }
}

/// Builds [`Properties`] from the inside of a JSON object: `props! { "name": "a", "size": 3 }`.
#[macro_export]
macro_rules! props {
    ($($fields:tt)*) => {
        match $crate::Value::from(::serde_json::json!({ $($fields)* })) {
            $crate::Value::Object(fields) => fields,
            _ => $crate::Properties::new(),
        }
    };
}
